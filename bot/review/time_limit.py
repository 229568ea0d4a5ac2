"""Breaks off a run's work when `max_seconds` has passed, also where no model call is under way."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from bot.core.errors import LimitReached

# Calls end at the limit by themselves. This leaves them time to record what they left unfinished, and why.
GRACE_SECONDS = 2


@asynccontextmanager
async def time_limit(max_seconds: float, elapsed: Callable[[], float]) -> AsyncIterator[None]:
    """Cancels the block and raises LimitReached once `elapsed` is past the limit. That clock may run slow or stop."""

    async def watch(timeout: asyncio.Timeout) -> None:
        # The clock may not have kept pace with a sleep, so it is read again after each.
        while (left := max_seconds + GRACE_SECONDS - elapsed()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(max(left, 0.1))
        timeout.reschedule(0)

    try:
        async with asyncio.timeout(None) as timeout:
            watcher = asyncio.create_task(watch(timeout))
            try:
                yield
            finally:
                watcher.cancel()
    except TimeoutError:
        if not timeout.expired():
            raise
        raise LimitReached(
            "max_seconds",
            f"The review was broken off at its time limit of {max_seconds:g} seconds.",
            "Review again to go on, as finished work is kept. Or exclude very large files, or raise `max_seconds`.",
        ) from None


def stopwatch() -> Callable[[], float]:
    """Returns a function that gives the seconds since now."""
    loop = asyncio.get_running_loop()
    started = loop.time()
    return lambda: loop.time() - started
