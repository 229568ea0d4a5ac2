"""Pure rules for GitHub's stacks, in which each pull request is based on the branch of the one below."""

from collections.abc import Sequence

from bot.github.replies import PullSummary


def layers_below(base_ref: str, target: str, open_pulls: Sequence[PullSummary]) -> list[int] | None:
    """Returns the pull requests that lead from a layer's base down to `target`, or None if they do not get there."""
    by_branch = {
        pull.head.ref: pull for pull in open_pulls if pull.target == target and pull.head.repo == pull.base.repo
    }
    numbers = []
    while base_ref != target:
        if (below := by_branch.pop(base_ref, None)) is None:
            return None
        numbers.append(below.number)
        base_ref = below.base.ref
    return numbers
