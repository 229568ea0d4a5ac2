"""Finds what differs between two trees."""

from collections.abc import Iterator
from dataclasses import replace

from bot.core.config.globs import selects
from bot.core.diff.change import BINARY, SUBMODULE_MODE, Edit, FileChange, Status
from bot.core.errors import SourceError
from bot.source.decoding import UTF16_MARKS, is_binary
from bot.source.git.edits import Pair, count_changes, find_edits
from bot.source.git.objects import Objects
from bot.source.git.path_names import PathNames
from bot.source.git.tree import Tree, TreeEntry

# What we spend on the line counts of files too large to review: on comparing two versions, and on all of them.
COMPARED_BYTES = 64 * 1024 * 1024
COUNTED_BYTES = 1024 * 1024 * 1024


async def find_changes(objects: Objects, old: Tree, new: Tree, within: tuple[str, ...] = ()) -> tuple[FileChange, ...]:
    """Lists the changed files by path, each with its edits or with the reason why it cannot be read."""
    listed = _mark_secrets_in_paths(await _list_changes(objects, old, new, within), old)
    classified = [await _classify(objects, old, new, change) for change in listed]
    edits = await find_edits(objects.git, list({pair for _, pair in classified if pair[0] != pair[1]}))
    changes, allowance = [], COUNTED_BYTES
    for change, pair in classified:
        if not change.unreadable:
            change = _with_edits(change, edits.get(pair, ()))
        elif change.unreadable != BINARY and (cost := _cost_of_counting(change, old, new)) and cost <= allowance:
            # Starting git costs about as much as reading a megabyte.
            allowance -= max(cost, 1024 * 1024)
            added, deleted = await count_changes(objects.git, _pair(change))
            change = replace(change, added=added, deleted=deleted)
        changes.append(change)
    return tuple(changes)


async def _classify(objects: Objects, old: Tree, new: Tree, change: FileChange) -> tuple[FileChange, Pair]:
    """Decides whether a change can be shown, and returns it with the two text blobs to compare.

    Content is needed only where it changes, and binary content that goes away leaves nothing to review.
    """
    nothing = (None, None)
    old_blob, new_blob = _pair(change)
    if old_blob == new_blob:
        return change, nothing
    if new_blob:
        obstacle = new.obstacle(new.entries[change.path])
        if obstacle or (new_blob := await objects.text_blob(new_blob)) is None:
            return replace(change, unreadable=obstacle or BINARY), nothing
    if old_blob:
        obstacle = old.obstacle(old.entries[change.old_path])
        if obstacle and not await _starts_as_binary(old, change.old_path):
            return replace(change, unreadable=obstacle), nothing
        if obstacle or (old_blob := await objects.text_blob(old_blob)) is None:
            return replace(change, was_binary=True, shown_as_new=change.status != "deleted"), (None, new_blob)
    return change, (old_blob, new_blob)


async def _starts_as_binary(tree: Tree, path: str) -> bool:
    start = await tree.sample(path)
    return start is not None and is_binary(start) and not start.startswith(UTF16_MARKS)


def _mark_secrets_in_paths(changes: list[FileChange], old: Tree) -> list[FileChange]:
    secrets = {change.path: old.names.secrets_in([change.path]) for change in changes}
    known = old.names.secrets_in(old.entries) if any(secrets.values()) else set()
    return [replace(change, adds_secret_in_path=True) if secrets[change.path] - known else change for change in changes]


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
    names = _names(listing, objects.names)
    sides = ((before, old.entries.get(before), after, new.entries.get(after)) for before, after in names)
    changes = [_change(*side) for side in sides if (side[1] or side[3]) and selects(within, side[2] or side[0])]
    _check_count(len(changes), limit)
    return sorted(changes, key=lambda change: change.path)


def _check_count(files: int, limit: int) -> None:
    if files > limit:
        raise SourceError(
            f"The change has at least {files:,} files, and the limit is {limit:,}.",
            "Split the change, or raise max_files (DIFFPROOF_MAX_FILES).",
        )


def _names(listing: bytes, names: PathNames) -> Iterator[tuple[str, str]]:
    """Each file's old and new path; empty on a side that lacks it."""
    fields = iter(listing.split(b"\0")[:-1])
    for status in fields:
        path = names.name_of(next(fields))
        if status.startswith(b"R"):
            yield path, names.name_of(next(fields))
        else:
            yield "" if status == b"A" else path, "" if status == b"D" else path


def _change(old_path: str, old: TreeEntry | None, path: str, new: TreeEntry | None) -> FileChange:
    status: Status = "added" if not old else "deleted" if not new else "modified" if path == old_path else "renamed"
    return FileChange(
        path=path if new else old_path,
        old_path=old_path if old else path,
        status=status,
        old_mode=old.mode if old else None,
        new_mode=new.mode if new else None,
        old_blob=old.blob if old else None,
        new_blob=new.blob if new else None,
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
    """The bytes to read, or None where the lines cannot be counted."""
    sides = ((change.old_blob, old, change.old_path), (change.new_blob, new, change.path))
    entries = [tree.entries[path] for blob, tree, path in sides if blob]
    if any(entry.is_missing for entry in entries):
        return None
    cost = sum(entry.size or 0 for entry in entries)
    return cost if len(entries) == 1 or cost <= COMPARED_BYTES else None
