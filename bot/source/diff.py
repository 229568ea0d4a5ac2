"""Finds what differs between two trees."""

from collections.abc import Iterator
from dataclasses import replace

from bot.core.change import SUBMODULE_MODE, Edit, FileChange, Status
from bot.core.errors import SourceError
from bot.core.globs import selects
from bot.source.edits import Pair, count_changes, find_edits
from bot.source.git import decode_path
from bot.source.objects import Objects, is_binary
from bot.source.tree import Tree, TreeEntry

BINARY = "binary file"
# What we spend on the line counts of files too large to review: on comparing two versions, and on all of them.
COMPARED_BYTES = 64 * 1024 * 1024
COUNTED_BYTES = 1024 * 1024 * 1024


async def find_changes(objects: Objects, old: Tree, new: Tree, within: tuple[str, ...] = ()) -> tuple[FileChange, ...]:
    listed = await _list_changes(objects, old, new, within)
    pairs = {_pair(change) for change in listed if not change.unreadable}
    edits = await find_edits(objects.git, [pair for pair in pairs if pair[0] != pair[1]])
    for pair in pairs - edits.keys():
        edits[pair] = None if pair[0] and is_binary(await objects.read(pair[0])) else ()
    changes, allowance = [], COUNTED_BYTES
    for change in listed:
        if not change.unreadable:
            change = _with_edits(change, edits[_pair(change)])
        elif (cost := _cost_of_counting(change, old, new)) and cost <= allowance:
            # Starting git costs about as much as reading a megabyte.
            allowance -= max(cost, 1024 * 1024)
            added, deleted = await count_changes(objects.git, _pair(change))
            change = replace(change, added=added, deleted=deleted)
        changes.append(change)
    return tuple(changes)


async def _list_changes(objects: Objects, old: Tree, new: Tree, within: tuple[str, ...]) -> list[FileChange]:
    limit = objects.limits.max_files
    gone = sum(path not in new.entries for path in old.entries)
    come = sum(path not in old.entries for path in new.entries)
    altered = sum(old.entries.get(path, entry) != entry for path, entry in new.entries.items())
    # Renames can pair files off, but no further than this.
    _check_count(0 if within else altered + max(gone, come), limit)
    listing = await objects.masked_git.run(
        "diff-tree", "-r", "-z", "--name-status", "--find-renames", old.commit, new.commit
    )
    sides = ((before, old.entries.get(before), after, new.entries.get(after)) for before, after in _names(listing))
    changes = [_change(new, *side) for side in sides if (side[1] or side[3]) and selects(within, side[2] or side[0])]
    _check_count(len(changes), limit)
    return sorted(changes, key=lambda change: change.path)


def _check_count(files: int, limit: int) -> None:
    if files > limit:
        raise SourceError(
            f"The change has at least {files:,} files, and the limit is {limit:,}.",
            "Split the change, or raise max_files (DIFFPROOF_MAX_FILES).",
        )


def _names(listing: bytes) -> Iterator[tuple[str, str]]:
    """Each file's old and new path; empty on a side that lacks it."""
    fields = map(decode_path, listing.split(b"\0")[:-1])
    for status in fields:
        path = next(fields)
        if status.startswith("R"):
            yield path, next(fields)
        else:
            yield "" if status == "A" else path, "" if status == "D" else path


def _change(tree: Tree, old_path: str, old: TreeEntry | None, path: str, new: TreeEntry | None) -> FileChange:
    status: Status = "added" if not old else "deleted" if not new else "modified" if path == old_path else "renamed"
    return FileChange(
        path=path if new else old_path,
        old_path=old_path if old else path,
        status=status,
        old_mode=old.mode if old else None,
        new_mode=new.mode if new else None,
        old_blob=old.blob if old else None,
        new_blob=new.blob if new else None,
        unreadable=next(filter(None, (tree.obstacle(entry) for entry in (new, old) if entry)), None),
    )


def _pair(change: FileChange) -> Pair:
    return (
        None if change.old_mode == SUBMODULE_MODE else change.old_blob,
        None if change.new_mode == SUBMODULE_MODE else change.new_blob,
    )


def _with_edits(change: FileChange, edits: tuple[Edit, ...] | None) -> FileChange:
    if edits is None:
        return replace(change, unreadable=BINARY)
    deleted, added = sum(len(edit.old) for edit in edits), sum(len(edit.new) for edit in edits)
    if SUBMODULE_MODE in (change.old_mode, change.new_mode) and change.old_blob != change.new_blob:
        # A submodule was compared as no content, and reads as one line.
        deleted += change.old_mode == SUBMODULE_MODE
        added += change.new_mode == SUBMODULE_MODE
        edits = (Edit(range(1, 1 + deleted), range(1, 1 + added)),)
    return replace(change, added=added, deleted=deleted, edits=edits)


def _cost_of_counting(change: FileChange, old: Tree, new: Tree) -> int | None:
    """The bytes to read, or None where the lines cannot be counted or none changed."""
    sides = ((change.old_blob, old, change.old_path), (change.new_blob, new, change.path))
    entries = [tree.entries[path] for blob, tree, path in sides if blob]
    if change.old_blob == change.new_blob or any(entry.is_missing for entry in entries):
        return None
    cost = sum(entry.size or 0 for entry in entries)
    return cost if len(entries) == 1 or cost <= COMPARED_BYTES else None
