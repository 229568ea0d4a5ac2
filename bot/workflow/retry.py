"""Whether a job that GitHub has held up comes back, and when. It holds no worker meanwhile."""

import random

from bot.core.errors import DiffproofError, Unavailable
from bot.github.errors import GitHubRefused, NotFound, WritesUsedUp
from bot.server.runtime import Runtime
from bot.workflow.lag import LOOK_WAITS, ReplicaBehind

_LONGEST_WAIT = 300


def is_final(error: DiffproofError, tries: int) -> bool:
    """Whether to give up. All that a job names was announced by GitHub or made by us, so a 404 is doubted at first."""
    if isinstance(error, NotFound):
        return tries >= len(LOOK_WAITS)
    return isinstance(error, GitHubRefused) and not error.is_about_our_key


def is_lag(error: DiffproofError) -> bool:
    return isinstance(error, NotFound | ReplicaBehind)


def wait_for(runtime: Runtime, installation: int, error: DiffproofError, tries: int) -> float:
    """Returns the seconds until the next try. If the minute's writes are used up, it takes a turn among the waiting."""
    if isinstance(error, WritesUsedUp):
        return runtime.app.take_turn_to_write(installation)
    if is_lag(error):
        return LOOK_WAITS[min(tries, len(LOOK_WAITS) - 1)]
    asked = error.retry_after if isinstance(error, Unavailable) else None
    return max(asked or 0, min(2.0 ** min(tries + 1, 12), _LONGEST_WAIT) * random.uniform(0.8, 1.2))
