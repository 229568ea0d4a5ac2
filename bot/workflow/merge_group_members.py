"""Finds the pull requests in a merge group. GitHub's delivery names only the last, and the others are found in git."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bot.github.events import Event, pull_of_queue_branch
from bot.github.responses import PullSummary
from bot.github.values import PullRequest
from bot.workflow.repository_source import RepositorySource


class QueuedPull(NamedTuple):
    """A pull request that a group brings, with the head and the base whose verdict counts for it."""

    pull: PullRequest
    head: str
    base_ref: str


async def find_members(source: RepositorySource, event: Event) -> list[QueuedPull]:
    """Returns each pull request that a group brings.

    A layer of a stack brings those below it. If they are not found, only a review against the queue's branch counts.
    """
    heads = await _merged_heads(source, event)
    merged = {number for number, head in heads.items() if head}
    pending, members = list(heads), []
    open_pulls: Sequence[PullSummary] = ()
    while pending:
        pull = await source.github.pull(pending.pop())
        head, below = heads[pull.number] or pull.head, None
        if pull.base_ref != event.base_ref:
            open_pulls = open_pulls or await source.github.open_pulls()
            below = layer_below(pull.base_ref, event.base_ref, open_pulls)
        if below and below.number not in merged:
            # The layer may contain an older head of the one below, whose verdict is no longer kept up to date.
            contained = (await source.compare(below.head.sha, head)).merge_base
            if contained != below.head.sha:
                below = None
        members.append(QueuedPull(pull, head, pull.base_ref if below else event.base_ref))
        if below and below.number not in heads:
            heads[below.number] = below.head.sha
            pending.append(below.number)
    return members


async def _merged_heads(source: RepositorySource, event: Event) -> dict[int, str]:
    """Returns, by pull request, the head that the group's commits merge, or "" if it was squashed or rebased."""
    tips = await source.mirror.tips_matching([event.base_ref, f"gh-readonly-queue/{event.base_ref}/*"])
    if event.base_ref not in tips:
        return {}
    queued = {commit: number for branch, commit in tips.items() if (number := pull_of_queue_branch(branch))}
    heads: dict[int, str] = {}
    if event.pull:
        queued[event.head] = event.pull
        heads[event.pull] = ""
    entries = entries_in(event.head, await source.history(tips[event.base_ref], event.head), queued)
    heads |= {number: head for number, head in entries.items() if isinstance(number, int)}
    if unnamed := [head for head in entries if isinstance(head, str)]:
        # Pull requests at one commit share its verdict, so the oldest represents them all.
        into_base = [pull for pull in await source.github.open_pulls() if pull.target == event.base_ref]
        at_head = {pull.head.sha: pull.number for pull in reversed(into_base)}
        heads |= {at_head[head]: head for head in unnamed if head in at_head}
    return heads


def entries_in(group: str, parents: Mapping[str, Sequence[str]], queued: Mapping[str, int]) -> dict[int | str, str]:
    """Follows a group's commits back to the base, and returns the head that each entry merged, or "" for a squash.

    `queued` gives the pull request of each commit that a queue branch names. An entry that none names is returned
    under its head instead of a number.
    """
    entries: dict[int | str, str] = {}
    commit = group
    while parents.get(commit):
        first, *merged = parents[commit]
        if commit in queued:
            entries[queued[commit]] = merged.pop() if merged else ""
        entries |= {head: head for head in merged}
        commit = first
    return entries


def layer_below(base_ref: str, target: str, open_pulls: Sequence[PullSummary]) -> PullSummary | None:
    """Returns the pull request under a layer with this base, or None if no chain of them leads down to `target`.

    In a stack, each pull request is based on the branch of the one below.
    """
    own_branches = (pull for pull in open_pulls if pull.head.repo == pull.base.repo)
    # Of several from one branch, the one that is bound for the target wins.
    by_branch = {pull.head.ref: pull for pull in sorted(own_branches, key=lambda pull: pull.target == target)}
    nearest = by_branch.get(base_ref)
    while base_ref != target:
        if (below := by_branch.pop(base_ref, None)) is None:
            return None
        base_ref = below.base.ref
    return nearest
