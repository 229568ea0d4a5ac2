"""Slows a run's calls to one model down to the provider's rate limit."""

import asyncio
import random
import time
from contextlib import suppress

FIRST_WAIT_SECONDS = 0.5
LONGEST_BACKOFF_SECONDS = 15
_ANSWERS_FOR_ONE_MORE_CALL = 4


class Pacer:
    """A refusal pauses all calls and halves the number that may be in flight. Answers slowly raise it again."""

    def __init__(self, most_calls: int) -> None:
        self._most_calls = most_calls
        self._allowed: float = most_calls
        self._in_flight = 0
        self._paused_until = 0.0
        self._refused_since: float | None = None
        self._backoff = 0.0
        self._in_order = asyncio.Lock()
        self._changed = asyncio.Event()

    @property
    def refused_for(self) -> float:
        """Seconds from the first refusal after the last accepted call until now."""
        return 0 if self._refused_since is None else time.monotonic() - self._refused_since

    async def enter(self) -> None:
        """Waits for a call's turn. The caller must `leave` afterwards."""
        async with self._in_order:
            while (pause := self._paused_until - time.monotonic()) > 0 or self._in_flight >= int(self._allowed):
                self._changed.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(pause if pause > 0 else None):
                        await self._changed.wait()
            self._in_flight += 1

    def leave(self) -> None:
        self._in_flight -= 1
        self._changed.set()

    def note_accepted(self) -> None:
        self._refused_since, self._backoff = None, 0
        self._allowed = min(self._allowed + 1 / _ANSWERS_FOR_ONE_MORE_CALL, self._most_calls)

    def note_refusal(self, told_wait: float | None) -> None:
        now = time.monotonic()
        self._refused_since = self._refused_since or now
        self._allowed = max(self._allowed / 2, 1)
        # Calls that were sent together are refused together, and lengthen the wait only once.
        if now >= self._paused_until:
            self._backoff = min(self._backoff * 2 or FIRST_WAIT_SECONDS, LONGEST_BACKOFF_SECONDS)
        wait = self._backoff if told_wait is None else max(told_wait, FIRST_WAIT_SECONDS)
        # The random part keeps runs that share a key from coming back at the same moment.
        self._paused_until = max(self._paused_until, now + wait + random.uniform(0, FIRST_WAIT_SECONDS / 2))
