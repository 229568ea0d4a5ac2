"""Notices when a pull request's merge base has moved. A verdict holds only for the merge base that it was given at."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from bot.core.diff.comparison import Comparison
from bot.core.errors import RunRevoked, SourceError
from bot.core.ledger.facts import ChangePrepared
from bot.core.runs.run import Run
from bot.github.events import Event
from bot.github.repository import Repository
from bot.server.runtime import Runtime
from bot.workflow import comparing


def first_commits(parents: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
    """Returns the commits that build on the base alone. A base that gains any of the commits gains one of these."""
    return tuple(commit for commit, own in parents.items() if not any(parent in parents for parent in own))


async def merge_bases(
    runtime: Runtime, repository: Repository, tip: str, head: str, comparison: Comparison
) -> tuple[str, ...]:
    """Returns the comparison's merge base, and then any other commit of both sides that it does not descend from.

    There are others only where the two branches have merged the same commits separately.
    """
    parents = comparison.parents
    if comparison.messages and not parents:
        parents = await comparing.history(runtime, repository, tip, head)
    others, ancestors = [], {comparison.merge_base}
    # The oldest comes first, and the commits between it and the merge base usually include all the rest.
    for commit in dict.fromkeys(parent for own in parents.values() for parent in own if parent not in parents):
        if commit not in ancestors:
            between = await comparing.compare(runtime, repository, commit, comparison.merge_base)
            ancestors.update(between.parents, *between.parents.values())
            if between.merge_base != commit:
                others.append(commit)
    return (comparison.merge_base, *sorted(others))


async def has_moved(runtime: Runtime, run: Run) -> bool:
    """Whether a review's change is no longer what the pull request would bring into its base."""
    if not run.reviewed or (prepared := await runtime.facts.prepared(run.id)) is None:
        return False
    repository = runtime.repository_of(run)
    tip = (await runtime.mirror_of(run).tips([run.base_ref])).get(run.base_ref)
    if tip is None or tip == run.base_tip:
        return False
    try:
        comparison = await comparing.compare(runtime, repository, tip, run.head)
        now = await merge_bases(runtime, repository, tip, run.head, comparison)
    except SourceError:
        return True
    if now != (run.merge_bases or (prepared.base,)):
        return True
    edits, moves = excluded_edits(prepared), excluded_moves(prepared)
    if edits or moves:
        async with runtime.mirror_of(run).tree(tip, runtime.settings.limits) as tree:
            now_has = {path: tree.entries[path].blob for path in moves if path in tree.entries}
            if not (edits <= tree.entries.keys() and now_has.items() <= moves.items()):
                return True
    with suppress(RunRevoked):
        await runtime.runs.update(run, base_tip=tip)
    return False


async def affected_by(runtime: Runtime, push: Event) -> list[Run]:
    """Returns the latest reviews of the open pull requests whose change a push to their base may have altered."""
    reviews = await runtime.runs.latest_into(str(push.repository_id), push.base_ref)
    if push.commits is not None:
        reviews = [run for run in reviews if await _may_bear_on(runtime, run, push)]
    if not reviews:
        return []
    tips = await runtime.mirror_of(reviews[0]).tips([push.base_ref])
    return [run for run in reviews if run.base_tip != tips.get(push.base_ref)]


async def _may_bear_on(runtime: Runtime, run: Run, push: Event) -> bool:
    """Whether a push that only adds commits takes one of the pull request's, or touches one of its excluded files."""
    if not run.first_commits or not set(run.first_commits).isdisjoint(push.commits or ()):
        return True
    prepared = await runtime.facts.prepared(run.id) if push.touched_paths else None
    return prepared is not None and not {*excluded_edits(prepared), *excluded_moves(prepared)}.isdisjoint(
        push.touched_paths
    )


def excluded_edits(prepared: ChangePrepared) -> set[str]:
    """Returns the excluded files that a change edits. If the base moves one, a merge carries the edit along."""
    return {file.old_path for file in prepared.files if file.excluded and file.status in ("modified", "renamed")}


def excluded_moves(prepared: ChangePrepared) -> dict[str, str]:
    """Returns the files that a change moves out of an excluded path: the old path of each, with its blob there."""
    return {file.old_path: file.excluded_blob for file in prepared.files if file.excluded_blob}
