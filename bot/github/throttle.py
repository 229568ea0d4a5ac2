"""Keeps all the requests of one installation within GitHub's rate limits. No I/O."""

from collections import deque

from bot.github.errors import WriteLimitReached

WRITES_PER_MINUTE = 80
# A second more than GitHub's minute, as requests do not arrive at the pace at which they leave.
_WINDOW_SECONDS = 61
# The waits after a rate limit for which GitHub names no time.
_FIRST_BACKOFF_SECONDS = 60
_MAX_BACKOFF_SECONDS = 960


class Throttle:
    """Tracks one installation's recent writes, and any wait that GitHub has asked for."""

    def __init__(self) -> None:
        self._writes: deque[float] = deque(maxlen=WRITES_PER_MINUTE)
        self._last_slot = 0.0
        self._paused_until = 0.0
        self._backoff = _FIRST_BACKOFF_SECONDS

    def count_write(self, now: float) -> None:
        """Counts a write that is about to be sent, or raises `WriteLimitReached`. A burst may use the whole limit."""
        if not self.allows_write(now):
            raise WriteLimitReached(self._next_write_at() - now)
        self._writes.append(now)

    def allows_write(self, now: float) -> bool:
        return self._next_write_at() <= now

    def reserve_write_slot(self, now: float) -> float:
        """Reserves a time for a job whose write was refused to retry, and returns the seconds until then.

        These times are spaced at the allowed rate of writes, so that a long backlog does not come back all at once.
        """
        self._last_slot = max(now, self._next_write_at(), self._last_slot + _WINDOW_SECONDS / WRITES_PER_MINUTE)
        return self._last_slot - now

    def has_writes_to_spare(self, now: float) -> bool:
        """Whether no job is waiting to write, and less than half of the minute's writes are used."""
        return self._last_slot <= now and sum(at > now - _WINDOW_SECONDS for at in self._writes) < WRITES_PER_MINUTE / 2

    def pause_left(self, now: float) -> float:
        """Returns the seconds that are left of the wait that GitHub asked for."""
        return max(self._paused_until - now, 0)

    def pause(self, now: float, seconds: float | None) -> None:
        """Pauses requests after a rate-limit error, for `seconds` or else for a backoff that doubles each time."""
        if seconds is None and now >= self._paused_until:
            seconds = self._backoff
            self._backoff = min(self._backoff * 2, _MAX_BACKOFF_SECONDS)
        self._paused_until = max(self._paused_until, now + (seconds or 0))

    def reset_backoff(self) -> None:
        self._backoff = _FIRST_BACKOFF_SECONDS

    def _next_write_at(self) -> float:
        return self._writes[0] + _WINDOW_SECONDS if len(self._writes) == WRITES_PER_MINUTE else 0
