"""What this process has just written to GitHub, which a replica may not show yet."""

from collections.abc import Hashable

from cachetools import LRUCache, TTLCache

from bot.github.connection import Clock
from bot.github.locks import Locks
from bot.github.values import LatestCheck

# How long a replica is given to catch up. The lags that users have reported are of a few seconds.
LAG_SECONDS = 45
_MOST = 4096


class RecentWrites:
    """One for the App. Its keys begin with a repository's id."""

    def __init__(self, clock: Clock) -> None:
        # Held from looking for a thing until it is written.
        self.locks = Locks()
        # Checks that were asked for, with no sure answer yet.
        self.unsure_checks: LRUCache[Hashable, bool] = LRUCache(_MOST)
        self.checks: TTLCache[Hashable, LatestCheck] = TTLCache(_MOST, LAG_SECONDS, timer=clock)
        self.comments: TTLCache[Hashable, bool] = TTLCache(_MOST, LAG_SECONDS, timer=clock)
