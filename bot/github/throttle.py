"""Keeps all the requests of one installation within GitHub's rate limits. No I/O."""

from collections import deque

from bot.github.errors import WritesUsedUp

WRITES_PER_MINUTE = 80
# A second more than GitHub's minute, as requests do not arrive at the pace at which they leave.
_WINDOW = 61
_FIRST_BACKOFF = 60
_LONGEST_BACKOFF = 960


class Throttle:
    def __init__(self) -> None:
        self._writes: deque[float] = deque(maxlen=WRITES_PER_MINUTE)
        self._last_turn = 0.0
        self._held_until = 0.0
        self._backoff = _FIRST_BACKOFF

    def count_write(self, now: float) -> None:
        """Counts a write that is about to go, or raises `WritesUsedUp`. A burst may use a minute's writes at once."""
        if not self.allows_write(now):
            raise WritesUsedUp(self._next_write_at() - now)
        self._writes.append(now)

    def allows_write(self, now: float) -> bool:
        return self._next_write_at() <= now

    def take_turn(self, now: float) -> float:
        """Returns the seconds after which a job that was refused a write should come back.

        Turns are spaced at the pace of the writes, so that a long backlog does not come back all at once.
        """
        self._last_turn = max(now, self._next_write_at(), self._last_turn + _WINDOW / WRITES_PER_MINUTE)
        return self._last_turn - now

    def has_writes_to_spare(self, now: float) -> bool:
        """Whether no job waits for its turn, and less than half of the minute's writes are used."""
        return self._last_turn <= now and sum(at > now - _WINDOW for at in self._writes) < WRITES_PER_MINUTE / 2

    def held_for(self, now: float) -> float:
        """Returns the seconds that are left of the wait that GitHub asked for."""
        return max(self._held_until - now, 0)

    def hold(self, now: float, seconds: float | None) -> None:
        """Notes that GitHub refused a request as one too many. Where it names no wait, ours grows."""
        if seconds is None and now >= self._held_until:
            seconds, self._backoff = self._backoff, min(self._backoff * 2, _LONGEST_BACKOFF)
        self._held_until = max(self._held_until, now + (seconds or 0))

    def succeeded(self) -> None:
        self._backoff = _FIRST_BACKOFF

    def _next_write_at(self) -> float:
        return self._writes[0] + _WINDOW if len(self._writes) == WRITES_PER_MINUTE else 0
