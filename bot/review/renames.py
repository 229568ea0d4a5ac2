"""Gathers the files that were only renamed into lists, and searches the head for uses of their old paths."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Sequence

from bot.core.config.globs import is_selected
from bot.core.diff.packing import priority
from bot.core.diff.references import OldPaths, Reference
from bot.core.diff.rename_lists import list_scope, split_into_lists
from bot.core.diff.scope import Scope
from bot.core.errors import SourceError
from bot.core.value import digest
from bot.review.change_source import ChangeSource

# The search reads at most so many files, and so many bytes of them.
_MOST_FILES = 300
_MOST_BYTES = 4_000_000


async def list_renames(
    source: ChangeSource, scopes: Sequence[Scope], max_bytes: int, only: tuple[str, ...]
) -> list[Scope]:
    """Returns the scopes in the order of their paths, with lists of about `max_bytes` in place of the pure renames."""
    others = []
    # A request has the rules for the path that a list goes under, so all of its files must have the same.
    by_rules: dict[str, list[Scope]] = defaultdict(list)
    for scope in scopes:
        if source.changes[scope.path].is_pure_rename and not source.is_excluded(scope.path):
            rules = source.rules
            by_rules[digest(rules.config.instructions_for(scope.path), rules.guides_for(scope.path))].append(scope)
        else:
            others.append(scope)
    if not by_rules:
        return others

    old_paths = [scope.old_path for renames in by_rules.values() for scope in renames]
    references, unsearched = await _find_references(source, old_paths)
    lists = []
    for renames in by_rules.values():
        for members in split_into_lists(renames, max_bytes // 2):
            # A run for some paths reviews the list if it has any of them.
            first = next((member for member in members if is_selected(only, member.path)), members[0])
            lists.append(list_scope(members, first.path, references, unsearched, max_bytes // 2))
    return sorted([*others, *lists], key=lambda scope: scope.path)


async def _find_references(source: ChangeSource, old_paths: Collection[str]) -> tuple[list[Reference], str]:
    """Returns the references, and a hash of the files that could not be searched, or "" if there are none.

    Git only names the files to look in. References come from redacted text.
    """
    tree = source.snapshot.new
    names = await asyncio.to_thread(OldPaths, old_paths, tree.entries)
    words, folders = names.relative_needles()
    try:
        anywhere = await tree.files_containing(names.needles(), whole_word=True)
        nearby = [path for path in await tree.files_containing(words, whole_word=True) if path.startswith(folders)]
    except SourceError:
        return [], source.head

    paths = [path for path in {*anywhere, *nearby} if not source.is_excluded(path)]
    references: list[Reference] = []
    unsearched = []
    free_bytes = _MOST_BYTES
    for count, path in enumerate(sorted(paths, key=lambda path: (priority(path), path))):
        entry = tree.entries[path]
        if count >= _MOST_FILES or (entry.size or 0) > free_bytes:
            unsearched.append((path, entry.blob))
        elif text := await tree.text(path):
            free_bytes -= entry.size or 0
            references += await asyncio.to_thread(names.references_in, path, text.lines)
    return references, digest(unsearched) if unsearched else ""
