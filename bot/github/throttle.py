"""Keeps all the requests of one installation within GitHub's rate limits."""

from collections import deque

from bot.core.errors import Unavailable

WRITES_PER_MINUTE = 80
# A second more than GitHub's minute, as requests do not arrive at the pace at which they leave.
_WINDOW = 61
_FIRST_BACKOFF = 60
_LONGEST_BACKOFF = 960


class Throttle:
    def __init__(self) -> None:
        self._writes: deque[float] = deque(maxlen=WRITES_PER_MINUTE)
        self._held_until = 0.0
        self._backoff = _FIRST_BACKOFF

    def reserve(self, now: float, *, write: bool, patience: float) -> float:
        """Seconds until this request may go. A burst goes at once; only a full minute makes a write wait."""
        turn = max(now, self._held_until)
        if write and len(self._writes) == WRITES_PER_MINUTE:
            turn = max(turn, self._writes[0] + _WINDOW)
        if turn - now > patience:
            raise rate_limited(turn - now)
        if write:
            self._writes.append(turn)
        return turn - now

    def hold(self, now: float, seconds: float | None) -> float:
        """GitHub refused a request as one too many. Where it names no wait, ours grows. Returns the wait."""
        if seconds is None and now >= self._held_until:
            seconds, self._backoff = self._backoff, min(self._backoff * 2, _LONGEST_BACKOFF)
        self._held_until = max(self._held_until, now + (seconds or 0))
        return self._held_until - now

    def succeeded(self) -> None:
        self._backoff = _FIRST_BACKOFF


def rate_limited(seconds: float) -> Unavailable:
    return Unavailable("GitHub's rate limit has been reached.", f"Try again in {seconds:.0f} seconds.", seconds)
