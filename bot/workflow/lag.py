"""Tells when a read of a pull request came from a replica that is behind what we already know."""

import time
from collections import Counter
from collections.abc import Sequence

from bot.core.errors import Unavailable
from bot.core.ledger.facts import LedgerEntry
from bot.core.runs.run import PullRequestKey, Run
from bot.core.value import digest
from bot.github.events import Event
from bot.github.recent import REPLICA_LAG_SECONDS
from bot.github.values import PullRequest
from bot.store.ledger import Facts
from bot.workflow import admission
from bot.workflow.jobs import Job, recheck_job

# The seconds between attempts to read something that GitHub does not show yet. They add up to LAG_SECONDS.
LAG_WAITS = (0.5, 1, 2, 3, 4, 6, 8, 10, 10.5)


class ReplicaBehind(Unavailable):
    def __init__(self) -> None:
        super().__init__("GitHub still shows an earlier state of the pull request.", "Try again in a moment.")


async def ensure_current(facts: Facts, pull_key: PullRequestKey, pull: PullRequest, last: Run | None) -> None:
    """Raises `ReplicaBehind` for a read that is known to be old. Acting on it would stop the run of the true head."""
    now = time.time()
    is_older = last is not None and pull.updated < last.pull_updated and now < last.created + REPLICA_LAG_SECONDS
    if is_older or was_just_replaced(pull.head, await facts.pushes(pull_key), now):
        raise ReplicaBehind


def was_just_replaced(head: str, entries: Sequence[LedgerEntry], now: float) -> bool:
    """Whether the pushes that we have heard of lead away from this head, and the last was a moment ago.

    Deliveries come in any order, and a branch can return to a head. So arrivals at each are set against departures.
    """
    pushes = admission.pushes_in(entries)
    arrivals, departures = Counter(push.head for push in pushes), Counter(push.before or "" for push in pushes)
    present = arrivals - departures
    return head in departures and bool(present) and head not in present and now < entries[-1].at + REPLICA_LAG_SECONDS


def may_be_older(pull: PullRequest, run: Run) -> bool:
    """Whether a read differs from the one that a run was scheduled on, and their times cannot tell which came first."""
    return pull.updated <= run.pull_updated and admission.metadata_of(pull) != run.seen


def recheck_jobs(run: Run) -> list[Job]:
    """Returns jobs that read a run's pull request again, a few times, until every replica has caught up."""
    return [
        recheck_job(run, f"look-{run.id}-{delay}").model_copy(update={"delay": delay})
        for delay in (2, 5, 15, REPLICA_LAG_SECONDS)
    ]


def may_predate(pull: PullRequest, event: Event, entries: Sequence[LedgerEntry]) -> bool:
    """Whether a read may be from before the change that an event announced. A later change can look the same."""
    if event.updated and pull.updated > event.updated:
        return False
    if event.action == "synchronize":
        replaced = {push.before for push in admission.pushes_in(entries)}
        return pull.open and event.head not in ("", pull.head, *replaced)
    return any(digest(getattr(pull, part)) != announced for part, announced in event.announced.items())
