"""Limits how many runs a process works on at once, not counting those that wait for the sandbox."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager


class Places:
    """Each job of the review queue takes a place. Its run gives that up while it waits for set-up or a script.

    The run then goes on at once, even if all places are taken, since a wait would count towards its time limit. No
    new run starts until the number is below the limit again.
    """

    def __init__(self, count: float) -> None:
        self._count = count
        self._taken = 0
        # A run's id is here once for each of its commands in the sandbox.
        self._given_up: list[str] = []
        self._freed = asyncio.Event()
        # Keeps the waiting jobs in the order in which they came.
        self._first_in_line = asyncio.Lock()

    @asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        async with self._first_in_line:
            while self._taken - len(set(self._given_up)) >= self._count:
                self._freed.clear()
                await self._freed.wait()
            self._taken += 1
        try:
            yield
        finally:
            self._taken -= 1
            self._freed.set()

    @contextmanager
    def give_up(self, run_id: str) -> Iterator[None]:
        self._given_up.append(run_id)
        self._freed.set()
        try:
            yield
        finally:
            self._given_up.remove(run_id)
