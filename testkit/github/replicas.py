"""Replicas that answer from a state of some seconds ago."""

import contextlib
import random
import time


class Replicas:
    """Pull requests, check runs and comments lag. What is too new is left out of lists, and gives 404 by itself."""

    def __init__(self):
        self.lag = 0  # seconds
        self.stale_answers = 0
        self._lag_share = 1
        self._lag_random = random.Random(0)
        self._created_at = {}

    @contextlib.contextmanager
    def lagging(self, seconds, share=1, seed=0):
        """Sends this share of the requests to a replica. Below 1, a read can show less than the one before it."""
        self.lag, self._lag_share, self._lag_random = seconds, share, random.Random(seed)
        try:
            yield
        finally:
            self.lag = 0

    def record_creation(self, id):
        self._created_at[id] = time.monotonic()
        return id

    def pick_replica(self):
        """Returns the moment whose state one request sees."""
        is_behind = self.lag and self._lag_random.random() < self._lag_share
        return time.monotonic() - self.lag if is_behind else float("inf")

    def existing_at(self, moment, things):
        shown = [thing for thing in things if self._created_at[thing["id"]] <= moment]
        if len(shown) < len(things):
            self.stale_answers += 1
        return shown

    def version_at(self, moment, pull):
        """Returns a pull request as it was, or None if it had not been opened."""
        if pull.versions and pull.versions[-1][0] <= moment:
            return pull.json()
        self.stale_answers += 1
        return next((shape for since, shape in reversed(pull.versions) if since <= moment), None)
