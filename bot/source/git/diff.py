"""Finds what differs between two trees."""

from collections.abc import Iterator
from dataclasses import replace

from bot.core.config.globs import is_selected
from bot.core.diff.change import BINARY, SUBMODULE_MODE, Edit, FileChange, Status
from bot.core.errors import SourceError
from bot.source.decoding import UTF16_MARKS, is_binary
from bot.source.git.edits import Pair, count_changes, find_edits
from bot.source.git.objects import Objects
from bot.source.git.path_names import PathNames
from bot.source.git.process import split_fields
from bot.source.git.tree import Tree, TreeEntry

# Files that are too large to review still get line counts, within two limits: on the bytes of two versions that are
# compared, and on the bytes read for all such files.
_MAX_COMPARED_BYTES = 64 * 1024 * 1024
_MAX_COUNTED_BYTES = 1024 * 1024 * 1024
# Starting git costs about as much as reading this many bytes.
_PROCESS_COST_BYTES = 1024 * 1024


async def find_changes(objects: Objects, old: Tree, new: Tree, within: tuple[str, ...] = ()) -> tuple[FileChange, ...]:
    """Lists the changed files by path, each with its edits or with the reason why it cannot be read."""
    listed = _mark_secrets_in_paths(await _list_changes(objects, old, new, within), old)
    classified = [await _classify(objects, old, new, change) for change in listed]
    different_pairs = {(old_blob, new_blob) for _, (old_blob, new_blob) in classified if old_blob != new_blob}
    edits = await find_edits(objects.git, list(different_pairs))
    changes = []
    bytes_left = _MAX_COUNTED_BYTES
    for change, pair in classified:
        if not change.unreadable:
            change = _with_edits(change, edits.get(pair, ()))
        elif change.unreadable != BINARY:
            cost = _cost_of_counting(change, old, new)
            if cost and cost <= bytes_left:
                bytes_left -= max(cost, _PROCESS_COST_BYTES)
                added, deleted = await count_changes(objects.git, _blob_pair(change))
                change = replace(change, added=added, deleted=deleted)
        changes.append(change)
    return tuple(changes)


async def _classify(objects: Objects, old: Tree, new: Tree, change: FileChange) -> tuple[FileChange, Pair]:
    """Decides whether a change can be shown, and returns it with the two text blobs to compare.

    Content is needed only where it changes, and binary content that goes away leaves nothing to review.
    """
    no_blobs = (None, None)
    old_blob, new_blob = _blob_pair(change)
    if old_blob == new_blob:
        return change, no_blobs
    if new_blob:
        if reason := new.unreadable_reason(new.entries[change.path]):
            return replace(change, unreadable=reason), no_blobs
        new_blob = await objects.text_blob(new_blob)
        if new_blob is None:
            return replace(change, unreadable=BINARY), no_blobs
    if old_blob:
        reason = old.unreadable_reason(old.entries[change.old_path])
        if reason and not await _starts_as_binary(old, change.old_path):
            return replace(change, unreadable=reason), no_blobs
        old_blob = None if reason else await objects.text_blob(old_blob)
        if old_blob is None:
            change = replace(change, was_binary=True, shown_as_new=change.status != "deleted")
    return change, (old_blob, new_blob)


async def _starts_as_binary(tree: Tree, path: str) -> bool:
    start = await tree.read_sample(path)
    return start is not None and is_binary(start) and not start.startswith(UTF16_MARKS)


def _mark_secrets_in_paths(changes: list[FileChange], old: Tree) -> list[FileChange]:
    """Sets `adds_secret_in_path` on each change whose path has a secret that no old path has."""
    secrets = {change.path: old.names.secrets_in([change.path]) for change in changes}
    known = old.names.secrets_in(old.entries) if any(secrets.values()) else set()
    return [replace(change, adds_secret_in_path=True) if secrets[change.path] - known else change for change in changes]


async def _list_changes(objects: Objects, old: Tree, new: Tree, within: tuple[str, ...]) -> list[FileChange]:
    """Returns the changed files, sorted by path and still without edits. Raises SourceError if there are too many."""
    limit = objects.limits.max_files
    if not within:
        # Refuse a huge change before git searches it for renames.
        _check_file_count(_min_changed_files(old, new), limit)
    listing = await objects.masked_git.run(
        "diff-tree", "-r", "-z", "--name-status", "--find-renames", old.commit, new.commit
    )
    changes = []
    for old_path, new_path in _parse_listing(listing, objects.names):
        old_entry, new_entry = old.entries.get(old_path), new.entries.get(new_path)
        if (old_entry or new_entry) and is_selected(within, new_path or old_path):
            changes.append(_make_change(old_path, old_entry, new_path, new_entry))
    _check_file_count(len(changes), limit)
    return sorted(changes, key=lambda change: change.path)


def _min_changed_files(old: Tree, new: Tree) -> int:
    """Counts the changed files, supposing that as many deleted and added files as possible pair off as renames."""
    deleted = sum(path not in new.entries for path in old.entries)
    added = sum(path not in old.entries for path in new.entries)
    modified = sum(path in old.entries and old.entries[path] != entry for path, entry in new.entries.items())
    return modified + max(deleted, added)


def _check_file_count(files: int, limit: int) -> None:
    if files > limit:
        raise SourceError(
            f"The change has at least {files:,} files, and the limit is {limit:,}.",
            "Split the change, or raise max_files (DIFFPROOF_MAX_FILES).",
        )


def _parse_listing(listing: bytes, names: PathNames) -> Iterator[tuple[str, str]]:
    """Yields each file's old and new path from `--name-status` output. An absent side is empty."""
    fields = iter(split_fields(listing))
    for status in fields:
        path = names.name_of(next(fields))
        if status.startswith(b"R"):
            yield path, names.name_of(next(fields))
        elif status == b"A":
            yield "", path
        elif status == b"D":
            yield path, ""
        else:
            yield path, path


def _make_change(old_path: str, old: TreeEntry | None, path: str, new: TreeEntry | None) -> FileChange:
    status: Status
    if not old:
        status = "added"
    elif not new:
        status = "deleted"
    elif path == old_path:
        status = "modified"
    else:
        status = "renamed"
    return FileChange(
        path=path if new else old_path,
        old_path=old_path if old else path,
        status=status,
        old_mode=old.mode if old else None,
        new_mode=new.mode if new else None,
        old_blob=old.blob if old else None,
        new_blob=new.blob if new else None,
    )


def _blob_pair(change: FileChange) -> Pair:
    """Returns the old and the new blob. A submodule has none."""
    return (
        None if change.old_mode == SUBMODULE_MODE else change.old_blob,
        None if change.new_mode == SUBMODULE_MODE else change.new_blob,
    )


def _with_edits(change: FileChange, edits: tuple[Edit, ...] | None) -> FileChange:
    """Returns the change with its edits and line counts. `edits` is None if git found the file binary."""
    if edits is None:
        return replace(change, unreadable=BINARY)
    deleted, added = sum(len(edit.old) for edit in edits), sum(len(edit.new) for edit in edits)
    if SUBMODULE_MODE in (change.old_mode, change.new_mode) and change.old_blob != change.new_blob:
        # A submodule was compared as no content, and reads as one line.
        if change.old_mode == SUBMODULE_MODE:
            deleted += 1
        if change.new_mode == SUBMODULE_MODE:
            added += 1
        edits = (Edit(range(1, 1 + deleted), range(1, 1 + added)),)
    return replace(change, added=added, deleted=deleted, edits=edits)


def _cost_of_counting(change: FileChange, old: Tree, new: Tree) -> int | None:
    """Returns the bytes that counting a file's changed lines would read, or None if they cannot be counted."""
    entries = []
    if change.old_blob:
        entries.append(old.entries[change.old_path])
    if change.new_blob:
        entries.append(new.entries[change.path])
    if any(entry.is_missing for entry in entries):
        return None
    cost = sum(entry.size or 0 for entry in entries)
    return cost if len(entries) == 1 or cost <= _MAX_COMPARED_BYTES else None
