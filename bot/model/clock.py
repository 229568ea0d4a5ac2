"""Measures a run's running time, leaving out the time lost to a provider's rate limit."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class RunClock:
    """A clock that does not count the time that calls spend waiting for a rate limit.

    Each second is divided equally among the calls in progress, and the shares of waiting calls are not counted. So the
    clock stops while all calls wait, and runs at a quarter of its speed while three of four do.
    """

    def __init__(self, elapsed: float, now: Callable[[], float] = time.monotonic) -> None:
        self._now = now
        self._read_at = now()
        self._elapsed = elapsed
        # The sum of one call's shares, had it been in progress from the start.
        self._seconds_per_call = 0.0
        self._calls = 0
        self._waiting_calls = 0

    @property
    def elapsed(self) -> float:
        self._advance()
        return self._elapsed

    @contextmanager
    def track_call(self) -> Iterator[None]:
        """Counts a call as in progress for the duration of the block."""
        self._advance()
        self._calls += 1
        try:
            yield
        finally:
            self._advance()
            self._calls -= 1

    @contextmanager
    def track_wait(self) -> Iterator[None]:
        """Counts a call as waiting for the duration of the block. Use it inside `track_call`."""
        self._advance()
        self._waiting_calls += 1
        try:
            yield
        finally:
            self._advance()
            self._waiting_calls -= 1

    def add(self, seconds: float) -> None:
        self._elapsed += seconds

    def mark(self) -> float:
        """Returns a marker of the present moment, to pass to `refund`."""
        self._advance()
        return self._seconds_per_call

    def refund(self, since: float) -> None:
        """Subtracts one call's share of the time that has passed since a `mark`."""
        self._advance()
        self._elapsed -= self._seconds_per_call - since

    def _advance(self) -> None:
        """Accounts for the time that has passed since the clock was last read."""
        now = self._now()
        passed, self._read_at = now - self._read_at, now
        share = passed / max(self._calls, 1)
        self._seconds_per_call += share
        self._elapsed += passed - share * self._waiting_calls
