"""A run's running time, which leaves out what a provider's rate limit has cost it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class RunClock:
    """Each second is shared among the calls that are under way, and the shares of those held back are not counted.

    So the clock stands still while all calls wait, and runs at a quarter of its speed while three of four do.
    """

    def __init__(self, elapsed: float, now: Callable[[], float] = time.monotonic) -> None:
        self._now = now
        self._read_at = now()
        self._elapsed = elapsed
        self._one_share = 0.0
        self._calls = 0
        self._held_back = 0

    @property
    def elapsed(self) -> float:
        self._advance()
        return self._elapsed

    @contextmanager
    def calling(self) -> Iterator[None]:
        self._advance()
        self._calls += 1
        try:
            yield
        finally:
            self._advance()
            self._calls -= 1

    @contextmanager
    def held_back(self) -> Iterator[None]:
        """Marks a wait inside `calling`."""
        self._advance()
        self._held_back += 1
        try:
            yield
        finally:
            self._advance()
            self._held_back -= 1

    def add(self, seconds: float) -> None:
        self._elapsed += seconds

    def mark(self) -> float:
        """Returns the present moment, for `give_back`."""
        self._advance()
        return self._one_share

    def give_back(self, since: float) -> None:
        """Takes one call's share of the time since a mark off the clock."""
        self._advance()
        self._elapsed -= self._one_share - since

    def _advance(self) -> None:
        now = self._now()
        passed, self._read_at = now - self._read_at, now
        share = passed / max(self._calls, 1)
        self._one_share += share
        self._elapsed += passed - share * self._held_back
