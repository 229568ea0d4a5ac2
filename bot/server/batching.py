"""Lets callers who arrive together share one transaction."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Batcher(Generic[Item]):
    """Writes one batch at a time. The items that arrive meanwhile make up the next."""

    def __init__(self, write: Callable[[Sequence[Item]], Awaitable[None]]) -> None:
        self._write = write
        self._waiting: list[tuple[Item, asyncio.Future[None]]] = []
        self._writer: asyncio.Task[None] | None = None

    async def add(self, item: Item) -> None:
        """Returns once the item is written, or raises the error of its batch."""
        written = asyncio.get_running_loop().create_future()
        self._waiting.append((item, written))
        if self._writer is None:
            self._writer = asyncio.create_task(self._write_all())
        await written

    async def _write_all(self) -> None:
        try:
            # An item whose future is done has been given up by its caller.
            while batch := [(item, written) for item, written in self._waiting if not written.done()]:
                self._waiting = []
                (error,) = await asyncio.gather(self._write([item for item, _ in batch]), return_exceptions=True)
                for _, written in batch:
                    if written.done():
                        continue
                    if error:
                        written.set_exception(error)
                    else:
                        written.set_result(None)
        finally:
            self._writer = None
