"""One verdict for a commit. A check belongs to a commit, which several pull requests and merge groups can share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from bot.core.report import Problem, ReportedFinding
from bot.core.run import Conclusion

# Where a pull request's review of a commit stands. Of two on one commit, the one that comes first here decides.
# They reviewed the same code, so a pass outweighs a review that did not take place, but no doubt about a candidate.
Stage = Literal["blocked", "undecided", "passed", "pending", "incomplete", "held", "cancelled", "skipped"]
_CONCLUSIONS: dict[Stage, Conclusion | None] = {
    "blocked": "failure",
    "undecided": "action_required",
    "passed": "success",
    "pending": None,
    "incomplete": "action_required",
    "held": "action_required",
    "cancelled": "cancelled",
    "skipped": "skipped",
}
_WORST_FIRST = ("failure", "action_required", "cancelled", None, "neutral", "skipped", "success")


@dataclass(frozen=True, slots=True)
class Standing:
    """What one pull request has to say about a commit.

    `stage` is None if it has been closed or has moved on. Then only its `blocking` findings still count.
    """

    pull: int
    stage: Stage | None
    blocking: Sequence[ReportedFinding] = ()
    problems: Sequence[Problem] = ()
    advisory: bool = False
    merge_base: str = ""
    # When its latest run of the commit was ordered.
    ordered: float = 0


@dataclass(frozen=True, slots=True)
class CommitVerdict:
    """The `conclusion` of a commit's check, or None while it is being reviewed, and the standing that decides it."""

    conclusion: Conclusion | None
    stage: Stage
    by: Standing


def verdict_of(standings: Sequence[Standing]) -> CommitVerdict | None:
    """Combines the standings on one commit. None if no pull request is at it."""
    newest_first = sorted(standings, key=lambda standing: -standing.ordered)
    present = [standing for standing in newest_first if standing.stage]
    if not present:
        return None
    merge_base = next((standing.merge_base for standing in present if standing.merge_base), "")
    stages: list[tuple[Stage, Standing]] = [("blocked", standing) for standing in newest_first if standing.blocking]
    for standing in present:
        is_outdated = standing.stage == "passed" and standing.merge_base not in ("", merge_base)
        if standing.stage and not is_outdated:
            stages.append((standing.stage, standing))
    stage, by = min(stages, key=lambda pair: get_args(Stage).index(pair[0]))
    return CommitVerdict(in_mode(_CONCLUSIONS[stage], present[0].advisory), stage, by)


def in_mode(conclusion: Conclusion | None, advisory: bool) -> Conclusion | None:
    """Turns whatever would hold up a merge into `neutral` in advisory mode, a review that is still going on too."""
    return "neutral" if advisory and conclusion not in ("success", "skipped") else conclusion


def worst(conclusions: Sequence[Conclusion | None]) -> Conclusion | None:
    """Returns the conclusion of a merge group from those of its members. None stands for one under review."""
    return min(conclusions, key=_WORST_FIRST.index)
