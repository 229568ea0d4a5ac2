"""Lets callers who arrive together share one transaction."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item")
_LULL_SECONDS = 0.15


class Batcher(Generic[Item]):
    def __init__(self, write: Callable[[Sequence[Item]], Awaitable[None]]) -> None:
        self._write = write
        self._waiting: list[tuple[Item, asyncio.Future[None]]] = []
        self._writer: asyncio.Task[None] | None = None
        self._last_crowd = float("-inf")

    async def add(self, item: Item) -> None:
        """Returns once the item is written, or raises what its batch raised."""
        written = asyncio.get_running_loop().create_future()
        self._waiting.append((item, written))
        if self._writer:
            self._last_crowd = time.monotonic()
        self._writer = self._writer or asyncio.create_task(self._drain())
        await written

    async def lull(self, most_seconds: float) -> None:
        """Waits until items stop crowding in. A lone one causes no wait."""
        deadline = time.monotonic() + most_seconds
        while (left := min(self._last_crowd + _LULL_SECONDS, deadline) - time.monotonic()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(left)

    async def _drain(self) -> None:
        try:
            while batch := [(item, written) for item, written in self._waiting if not written.done()]:
                self._waiting = []
                (outcome,) = await asyncio.gather(self._write([item for item, _ in batch]), return_exceptions=True)
                for written in (written for _, written in batch if not written.done()):
                    written.set_exception(outcome) if outcome else written.set_result(None)
        finally:
            self._writer = None
