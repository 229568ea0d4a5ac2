"""Records what a result relied on, and tells whether all of that is still as it was."""

import asyncio
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from bot.core.diff.name_index import NameIndex
from bot.core.diff.names import FileNames, is_prose, names_of_file
from bot.core.diff.scope import Scope
from bot.core.diff.text import Excerpt, Text
from bot.core.ledger.facts import Dependencies
from bot.core.ledger.fingerprint import Lookup, SourceFingerprint
from bot.core.value import digest
from bot.review import retrieval
from bot.review.review_context import ReviewContext
from bot.source.git.tree import Tree


async def index_names(review: ReviewContext) -> NameIndex:
    """Builds the index of the names that the change's scopes define and mention."""
    files = {path: await _file_names(review, scopes) for path, scopes in review.scopes_by_path.items() if scopes}
    return await asyncio.to_thread(NameIndex, list(review.scopes.values()), files)


async def dependencies_of(
    review: ReviewContext,
    scopes: Sequence[Scope],
    basis: Iterable[SourceFingerprint],
    lookups: Iterable[Lookup],
    *,
    paths_seen: Iterable[str] = (),
    scopes_seen: Iterable[Scope] = (),
    withdrawn: Iterable[str] = (),
) -> Dependencies:
    """Describes what a result about these scopes relied on, besides the lines in its `basis`.

    The files in `paths_seen` must stay in the change, and `scopes_seen` must stay exactly as they are. The scopes
    whose content hashes are in `withdrawn` must not come back.
    """
    return Dependencies(
        related=review.names.fingerprint(scopes, await review.lines_of(basis) or ()),
        lookups=tuple(dict.fromkeys(lookups)),
        files_seen={_short(path): _blob_of(review, path) for path in sorted(paths_seen) if not is_prose(path)},
        scopes_seen=tuple(sorted({_short(scope.content) for scope in scopes_seen})),
        scopes_withdrawn=tuple(sorted(map(_short, withdrawn))),
        base=review.snapshot.old.commit,
        change=review.change_hash,
    )


def also_relying_on(relied_on: Dependencies, other: Dependencies) -> Dependencies:
    """Adds the scopes that another result needs in the change, and those that it needs out of it."""
    seen = sorted({*relied_on.scopes_seen, *other.scopes_seen})
    withdrawn = sorted({*relied_on.scopes_withdrawn, *other.scopes_withdrawn})
    return relied_on.model_copy(update={"scopes_seen": tuple(seen), "scopes_withdrawn": tuple(withdrawn)})


def scopes_relied_on(review: ReviewContext, relied_on: Dependencies | None) -> list[Scope]:
    """Returns the scopes that a result needed in the change, as far as they are still there."""
    seen = set(relied_on.scopes_seen if relied_on else ())
    return [scope for scope in review.scopes.values() if _short(scope.content) in seen] if seen else []


class Validator:
    """Checks stored results against one run's trees. It repeats each look-up only once."""

    def __init__(self, review: ReviewContext) -> None:
        self._desk = review
        self._files = {_short(path) for path in review.changes}
        self._scopes = {_short(scope.content) for scope in review.scopes.values()}
        self._lookups: dict[Lookup, bool] = {}

    async def still_holds(
        self, scopes: Sequence[Scope], basis: Iterable[SourceFingerprint], relied_on: Dependencies | None
    ) -> bool:
        """Whether nothing that a result relied on has changed. One that does not say what it relied on never holds."""
        if relied_on is None or not all(self._is_kept(*file) for file in relied_on.files_seen.items()):
            return False
        if not (self._scopes.issuperset(relied_on.scopes_seen) and self._scopes.isdisjoint(relied_on.scopes_withdrawn)):
            return False
        lines = await self._desk.lines_of(basis)
        if lines is None or self._desk.names.fingerprint(scopes, lines) != relied_on.related:
            return False
        for lookup in relied_on.lookups:
            if lookup not in self._lookups:
                self._lookups[lookup] = await retrieval.gives_the_same(self._desk, lookup)
            if not self._lookups[lookup]:
                return False
        return True

    def _is_kept(self, path_hash: str, blob: str) -> bool:
        """Whether a file is still part of the change, or has left it only because the base now has it."""
        if path_hash in self._files:
            return True
        path = self._paths_by_hash.get(path_hash, "")
        return _blob_of(self._desk, path) == blob

    @cached_property
    def _paths_by_hash(self) -> dict[str, str]:
        return {_short(path): path for path in self._desk.snapshot.new.entries}


async def with_new_context(
    review: ReviewContext, segment: Sequence[Scope], room: int, base: str, basis: Collection[SourceFingerprint]
) -> set[str]:
    """Returns the ids of the scopes whose context in a fresh review holds lines that came with a newer base.

    Such a line, a new caller for one, is in no stored result's basis. If the earlier `base` is no longer at hand, every
    line counts as new that the `basis` lacks.
    """
    earlier, seen = await review.snapshot.old.at(base), set(await review.lines_of(basis) or ())
    stale: set[str] = set()
    for context in await review.symbols.context_for(segment, room):
        excerpt, change = context.excerpt, review.changes.get(context.excerpt.path)
        unchanged = {
            number: line
            for number, line in enumerate(excerpt.lines, excerpt.start)
            if line.strip() and not (change and change.touches(excerpt.side, number, number))
        }
        if earlier is None:
            is_stale = not seen.issuperset(unchanged.values())
        else:
            added = await _added_by_the_base(review, earlier, excerpt)
            is_stale = any(number in lines for lines in added for number in unchanged)
        if is_stale:
            stale.update(context.scopes)
    return stale


async def _added_by_the_base(review: ReviewContext, earlier: Tree, excerpt: Excerpt) -> Sequence[range]:
    """Returns the lines of an excerpt's file that are new since an earlier base, if the base has edited that file."""
    change = review.changes.get(excerpt.path)
    old_path = change.old_path if change else excerpt.path
    if earlier.entries.get(old_path) == review.snapshot.old.entries.get(old_path):
        return []
    path = old_path if excerpt.side == "old" else excerpt.path
    return await review.snapshot.tree(excerpt.side).lines_added_since(path, earlier.entries.get(old_path))


async def _file_names(review: ReviewContext, scopes: Sequence[Scope]) -> FileNames:
    path = scopes[0].path
    old, new = [await review.text(path, side) or Text() for side in ("old", "new")]
    definitions, imports = await review.symbols.definitions_by_line(scopes), await review.symbols.imported_by(path)
    return await asyncio.to_thread(names_of_file, scopes, old, new, definitions, imports)


def _blob_of(review: ReviewContext, path: str) -> str:
    """Returns a file's mode and the start of its blob's id in the head, or nothing if there is no such file."""
    entry = review.snapshot.new.entries.get(path)
    return f"{entry.mode} {entry.blob[:10]}" if entry else ""


def _short(text: str) -> str:
    return digest(text)[:10]
