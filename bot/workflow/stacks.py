"""Pure rules for GitHub's stacks, in which each pull request is based on the branch of the one below."""

from collections.abc import Sequence

from bot.github.replies import PullSummary


def layer_below(base_ref: str, target: str, open_pulls: Sequence[PullSummary]) -> PullSummary | None:
    """Returns the pull request under a layer with this base, or None if no chain of them leads down to `target`."""
    own_branches = (pull for pull in open_pulls if pull.head.repo == pull.base.repo)
    # Of several from one branch, the one that is bound for the target wins.
    by_branch = {pull.head.ref: pull for pull in sorted(own_branches, key=lambda pull: pull.target == target)}
    nearest = by_branch.get(base_ref)
    while base_ref != target:
        if (below := by_branch.pop(base_ref, None)) is None:
            return None
        base_ref = below.base.ref
    return nearest
