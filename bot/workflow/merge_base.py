"""Notices when a pull request's merge base has moved. A verdict is valid only for the merge base of its review."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from bot.core.errors import RunRevoked, SourceError
from bot.core.ledger.facts import ChangePrepared
from bot.core.runs import lifecycle
from bot.core.runs.run import Run
from bot.github.events import Event
from bot.store.ledger import Facts
from bot.store.store import Store
from bot.workflow.repository_source import RepositorySource


def first_commits(parents: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
    """Returns the commits that build on the base alone. A base that gains any of the commits gains one of these."""
    return tuple(commit for commit, own in parents.items() if not any(parent in parents for parent in own))


async def has_moved(store: Store, source: RepositorySource, run: Run) -> bool:
    """Whether a review's change is no longer what the pull request would bring into its base."""
    if not run.reviewed or (prepared := await store.facts.prepared_change(run.id)) is None:
        return False
    tip = await source.tip(run.base_ref)
    if tip is None or tip == run.base.tip:
        return False
    try:
        merge_bases = await source.merge_bases(tip, run.head, await source.compare(tip, run.head))
    except SourceError:
        return True
    if merge_bases != (run.base.merge_bases or (prepared.base,)) or await _excluded_files_differ(source, tip, prepared):
        return True
    with suppress(RunRevoked):
        await store.runs.apply(run, lifecycle.ConfirmBase(tip))
    return False


async def _excluded_files_differ(source: RepositorySource, tip: str, prepared: ChangePrepared) -> bool:
    """Whether the base has moved an excluded file that the change edits, or edited one that the change moves.

    A merge would then bring an edit that no review saw to a path that is reviewed.
    """
    edits, moves = excluded_edits(prepared), excluded_moves(prepared)
    if not edits and not moves:
        return False
    async with source.tree(tip) as tree:
        was_moved = any(path not in tree.entries for path in edits)
        was_edited = any(path in tree.entries and tree.entries[path].blob != blob for path, blob in moves.items())
    return was_moved or was_edited


async def reviews_affected_by(store: Store, source_of: Callable[[Run], RepositorySource], push: Event) -> list[Run]:
    """Returns the latest reviews of the open pull requests whose change a push to their base may have altered."""
    reviews = await store.runs.latest_reviews_into(str(push.repository_id), push.base_ref)
    if push.commits is not None:
        reviews = [run for run in reviews if await _may_affect(store.facts, run, push)]
    if not reviews:
        return []
    tip = await source_of(reviews[0]).tip(push.base_ref)
    return [run for run in reviews if run.base.tip != tip]


async def _may_affect(facts: Facts, run: Run, push: Event) -> bool:
    """Whether a push that only adds commits takes one of the pull request's, or touches one of its excluded files."""
    if not run.base.first_commits or not set(run.base.first_commits).isdisjoint(push.commits or ()):
        return True
    prepared = await facts.prepared_change(run.id) if push.touched_paths else None
    if prepared is None:
        return False
    return not {*excluded_edits(prepared), *excluded_moves(prepared)}.isdisjoint(push.touched_paths)


def excluded_edits(prepared: ChangePrepared) -> set[str]:
    """Returns the excluded files that a change edits. If the base moves one, a merge takes the edit along."""
    return {file.old_path for file in prepared.files if file.excluded and file.status in ("modified", "renamed")}


def excluded_moves(prepared: ChangePrepared) -> dict[str, str]:
    """Returns the files that a change moves out of an excluded path: the old path of each, with its blob there."""
    return {file.old_path: file.excluded_blob for file in prepared.files if file.excluded_blob}
