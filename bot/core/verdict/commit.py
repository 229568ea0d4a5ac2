"""One verdict for a commit. A check belongs to a commit, which several pull requests and merge groups can share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from bot.core.runs.run import Conclusion
from bot.core.verdict.report import Problem, ReportedFinding

# The status of a pull request's review of a commit.
ReviewStatus = Literal[
    "blocked", "undecided", "passed", "pending", "incomplete", "not_reviewed", "cancelled", "skipped"
]
# Of two pull requests on one commit, the lower rank decides. Within a rank the latest does, as it has the newest base.
_RANKS: dict[ReviewStatus, int] = {
    "blocked": 0,
    "undecided": 1,
    "passed": 2,
    "pending": 2,
    "incomplete": 2,
    "not_reviewed": 3,
    "cancelled": 3,
    "skipped": 4,
}
_CONCLUSIONS: dict[ReviewStatus, Conclusion | None] = {
    "blocked": "failure",
    "undecided": "action_required",
    "passed": "success",
    "pending": None,
    "incomplete": "action_required",
    "not_reviewed": "action_required",
    "cancelled": "cancelled",
    "skipped": "skipped",
}
# The conclusions that satisfy a required check.
PASSING = ("success", "neutral", "skipped")
_WORST_FIRST = ("failure", "action_required", "cancelled", None, "neutral", "skipped", "success")


@dataclass(frozen=True, slots=True)
class PullVerdict:
    """One pull request's verdict on a commit.

    `status` is None if it has been closed or has moved on. Then only its `blocking` findings still count.
    """

    pull: int
    status: ReviewStatus | None
    blocking: Sequence[ReportedFinding] = ()
    problems: Sequence[Problem] = ()
    advisory: bool = False
    # When its latest run of the commit was requested, or accepted.
    requested_at: float = 0


@dataclass(frozen=True, slots=True)
class CommitVerdict:
    """The `conclusion` of a commit's check, which is None during its review. `by` is the verdict that decided it."""

    conclusion: Conclusion | None
    status: ReviewStatus
    by: PullVerdict


def combine_verdicts(verdicts: Sequence[PullVerdict]) -> CommitVerdict | None:
    """Combines the verdicts of the pull requests on one commit. Returns None if none of them is still at it."""
    newest_first = sorted(verdicts, key=lambda verdict: -verdict.requested_at)
    present = [verdict for verdict in newest_first if verdict.status]
    if not present:
        return None
    statuses: list[tuple[ReviewStatus, PullVerdict]] = []
    statuses += [("blocked", verdict) for verdict in newest_first if verdict.blocking]
    statuses += [(verdict.status, verdict) for verdict in newest_first if verdict.status]
    status, deciding = min(statuses, key=lambda pair: _RANKS[pair[0]])
    return CommitVerdict(conclusion_in_mode(_CONCLUSIONS[status], present[0].advisory), status, deciding)


def conclusion_in_mode(conclusion: Conclusion | None, advisory: bool) -> Conclusion | None:
    """Turns whatever would block a merge into `neutral` in advisory mode, a review that is still going on too."""
    return "neutral" if advisory and conclusion not in ("success", "skipped") else conclusion


def worst_conclusion(conclusions: Sequence[Conclusion | None]) -> Conclusion | None:
    """Returns the conclusion of a merge group from those of its members. None stands for one under review."""
    return min(conclusions, key=_WORST_FIRST.index)
