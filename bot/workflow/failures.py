"""Decides what becomes of a run after an error. `outcome_of` decides, and the runner carries that out.

When the model provider is down, for example, the review step ends with `Unavailable`. The outcome is `Wait`: the runner
parks the run, its check says why, and a later job resumes it from the ledger. After `max_outage_seconds` the outcome is
`Continue`: the error is recorded, and the review is published as incomplete.
"""

import random
import time
from dataclasses import dataclass
from typing import Literal

from sqlalchemy.exc import SQLAlchemyError

from bot.core.errors import DiffproofError, LimitReached, RunRevoked, SourceError, Unavailable, UsageError
from bot.core.runs import lifecycle
from bot.core.runs.lifecycle import ParkReason, Transition
from bot.core.runs.run import Run
from bot.core.verdict.report import Problem
from bot.github.app import GitHubApp
from bot.github.errors import GitHubRefused, NotFound, RateLimited, WriteLimitReached
from bot.workflow.lag import LAG_WAITS, ReplicaBehind

# Where an error happened. `closing` is writing the check of a run that has failed already.
Step = Literal["reading_pull", "review", "answer", "comments", "closing", "other"]

# GitHub calls a check stale after two weeks.
_LONGEST_PARKED_SECONDS = 14 * 86_400
# A waiting answer holds up the pull request's reviews, so it gives up sooner than they do.
_LONGEST_WAIT_FOR_AN_ANSWER = 120
# How often a run is parked for an outage of its comments, before it goes on without them.
_MOST_COMMENT_OUTAGES = 1
_LONGEST_BACKOFF_SECONDS = 300


@dataclass(frozen=True, slots=True)
class Wait:
    """Park the run, and try again later."""

    error: DiffproofError
    # What to record about the failure before the run is parked.
    record: Transition | None = None
    # Whether the check should say what the run is waiting for.
    is_shown: bool = False


@dataclass(frozen=True, slots=True)
class Continue:
    """Give up this step. The run goes on, and reports the problem with its result."""

    problem: Problem


@dataclass(frozen=True, slots=True)
class Fail:
    """End the run as incomplete, with a check that gives the problem."""

    problem: Problem


@dataclass(frozen=True, slots=True)
class Abandon:
    """End the run as incomplete, and leave its check alone, since GitHub takes no write."""

    problem: Problem


@dataclass(frozen=True, slots=True)
class RetryJob:
    """Leave the run as it is, and let the queue repeat the job. The fault is not the run's, or the run is over."""


NextStep = Wait | Continue | Fail | Abandon | RetryJob


class StepFailed(Exception):
    """Takes an outcome from the step that failed to the runner, which carries it out."""

    def __init__(self, outcome: NextStep) -> None:
        super().__init__(type(outcome).__name__)
        self.outcome = outcome


def outcome_of(error: Exception, step: Step, run: Run, now: float, max_outage_seconds: float = 0) -> NextStep:
    """Decides what follows an error in one step of a run. The `review` step must give `max_outage_seconds`."""
    if isinstance(error, RunRevoked | SQLAlchemyError) or run.state == "done":
        return RetryJob()

    # What some steps do differently.
    wait: Wait | None = None
    match step, error:
        case "reading_pull", Unavailable() as outage:
            wait = Wait(outage, lifecycle.ResetOutageClock())
        case "review", Unavailable() as outage:
            seconds_left = (run.stalled_since or now) + max_outage_seconds - now
            if seconds_left <= 0 or run.request.accept is not None:
                return Continue(problem_of(outage))
            until_the_limit = Unavailable(outage.message, outage.remedy, min(outage.retry_after or 0, seconds_left))
            wait = Wait(until_the_limit, lifecycle.StartOutageClock(), is_shown=True)
        case "review", SourceError() | UsageError() | LimitReached() as mistake:
            return Continue(problem_of(mistake))
        case "answer", DiffproofError() as failure if not isinstance(failure, GitHubRefused):
            can_wait = now - (run.parked_since or now) < _LONGEST_WAIT_FOR_AN_ANSWER
            if not (isinstance(failure, Unavailable) and can_wait):
                return Continue(problem_of(failure))
        case "comments", RateLimited() as limit:
            wait = Wait(limit, lifecycle.CountCommentFailure("rate_limits"))
        case "comments", Unavailable() as outage if not isinstance(outage, WriteLimitReached):
            if run.comments.outages >= _MOST_COMMENT_OUTAGES:
                return Continue(problem_of(outage))
            wait = Wait(outage, lifecycle.CountCommentFailure("outages"))
        case "comments", GitHubRefused() as refusal if is_final(refusal, run.lag_waits):
            return Continue(problem_of(refusal))

    # What all steps have in common.
    if not isinstance(error, Unavailable | GitHubRefused):
        if step == "closing":
            return RetryJob()
        return Fail(internal_problem(run, f"Diffproof failed with an internal error ({type(error).__name__})."))
    if is_final(error, run.lag_waits):
        return Abandon(problem_of(error)) if step == "closing" else Fail(problem_of(error))
    if now - (run.parked_since or now) > _LONGEST_PARKED_SECONDS:
        return Abandon(problem_of(error))
    return wait or Wait(error)


def problem_or_raise(error: DiffproofError, step: Step, run: Run, max_outage_seconds: float = 0) -> Problem:
    """Returns the problem to report if the run can go on after this error. Otherwise raises StepFailed."""
    outcome = outcome_of(error, step, run, time.time(), max_outage_seconds)
    if isinstance(outcome, Continue):
        return outcome.problem
    raise StepFailed(outcome) from error


def is_final(error: DiffproofError, tries: int) -> bool:
    """Whether GitHub has refused for good, so that waiting is of no use.

    A 404 is doubted at first: all that a job names was announced by GitHub or made by us, and a replica may lack it.
    """
    if isinstance(error, NotFound):
        return tries >= len(LAG_WAITS)
    return isinstance(error, GitHubRefused) and not error.is_auth_failure


def park_reason(error: DiffproofError) -> ParkReason:
    if isinstance(error, WriteLimitReached):
        return "write_limit"
    return "replica_lag" if isinstance(error, NotFound | ReplicaBehind) else "outage"


def seconds_to_wait(error: DiffproofError, tries: int, app: GitHubApp | None, installation: int) -> float:
    """Returns the delay before the next try.

    If the minute's writes are used up, this takes a turn among those who wait. An outage backs off exponentially, and
    never for less than the service has asked.
    """
    reason = park_reason(error)
    if reason == "write_limit" and app:
        return app.reserve_write_slot(installation)
    if reason == "replica_lag":
        return LAG_WAITS[min(tries, len(LAG_WAITS) - 1)]
    asked = error.retry_after if isinstance(error, Unavailable) else None
    backoff = min(2.0 ** min(tries + 1, 12), _LONGEST_BACKOFF_SECONDS)
    return max(asked or 0, backoff * random.uniform(0.8, 1.2))


def problem_of(error: DiffproofError) -> Problem:
    return Problem(text=error.message, remedy=error.remedy)


def internal_problem(run: Run, text: str) -> Problem:
    """Describes a fault of Diffproof's own, with where to find its cause."""
    remedy = f"Comment `/review` to try again. The operator finds the cause in the logs, under run `{run.id}`."
    return Problem(text=text, remedy=remedy)
