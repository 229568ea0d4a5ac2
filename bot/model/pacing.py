"""Slows a run's calls to one model down to the provider's rate limit."""

import asyncio
import random
import time
from contextlib import suppress

FIRST_WAIT_SECONDS = 0.5
LONGEST_BACKOFF_SECONDS = 15
_ANSWERS_FOR_ONE_MORE_CALL = 4


class Pacer:
    """Limits the number of calls in flight, and pauses them after a rate-limit error.

    Each such error pauses all calls and halves the limit. Accepted calls slowly raise it again.
    """

    def __init__(self, max_calls: int) -> None:
        self._max_calls = max_calls
        self._allowed_calls: float = max_calls
        self._in_flight = 0
        self._paused_until = 0.0
        self._refused_since: float | None = None
        self._backoff = 0.0
        # Makes waiting calls start in the order in which they arrived.
        self._in_order = asyncio.Lock()
        self._released = asyncio.Event()

    @property
    def seconds_refused(self) -> float:
        """The seconds since the first rate-limit error that followed the last accepted call, or 0."""
        return 0 if self._refused_since is None else time.monotonic() - self._refused_since

    async def acquire(self) -> None:
        """Waits until a call may start. The caller must `release` afterwards."""
        async with self._in_order:
            while True:
                pause = self._paused_until - time.monotonic()
                if pause <= 0 and self._in_flight < int(self._allowed_calls):
                    break
                self._released.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(pause if pause > 0 else None):
                        await self._released.wait()
            self._in_flight += 1

    def release(self) -> None:
        self._in_flight -= 1
        self._released.set()

    def record_accepted(self) -> None:
        """Records a call that the rate limit let through."""
        self._refused_since, self._backoff = None, 0
        self._allowed_calls = min(self._allowed_calls + 1 / _ANSWERS_FOR_ONE_MORE_CALL, self._max_calls)

    def record_refusal(self, retry_after: float | None) -> None:
        """Records a rate-limit error, and pauses all calls for `retry_after` or else for a growing backoff."""
        now = time.monotonic()
        self._refused_since = self._refused_since or now
        self._allowed_calls = max(self._allowed_calls / 2, 1)
        # Calls that were sent together are refused together, and lengthen the wait only once.
        if now >= self._paused_until:
            self._backoff = min(self._backoff * 2 or FIRST_WAIT_SECONDS, LONGEST_BACKOFF_SECONDS)
        wait = self._backoff if retry_after is None else max(retry_after, FIRST_WAIT_SECONDS)
        # The random part keeps runs that share a key from coming back at the same moment.
        self._paused_until = max(self._paused_until, now + wait + random.uniform(0, FIRST_WAIT_SECONDS / 2))
