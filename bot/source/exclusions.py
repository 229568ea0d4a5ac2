"""Keeps a change from hiding code behind an exclusion."""

import re
from dataclasses import replace

from bot.core.diff.change import BINARY, SUBMODULE_MODE, Edit, FileChange
from bot.source.decoding import as_utf8
from bot.source.git.snapshot import Snapshot
from bot.source.media import is_media
from bot.source.notebooks import has_notebook_name
from bot.source.rules import Rules

# Cells and outputs both have such lines, and git pairs them freely.
_JSON_FRAME = re.compile(r'\s*(?:"metadata": )?[][{},]*')


async def apply_exclusions(snapshot: Snapshot, rules: Rules) -> Snapshot:
    """Returns the snapshot with three corrections to its changes.

    A text file with the name of a picture or archive is marked `not_media`. A file that is renamed from an excluded
    path to a reviewed one counts as new code. So does a line that enters or leaves a notebook's outputs.
    """
    changes = []
    for change in snapshot.changes:
        if rules.has_media_name(change.path) or rules.has_media_name(change.old_path):
            change = replace(change, not_media=await _is_not_media(snapshot, change))
        if rules.leaves_exclusion(change):
            change = await _as_new_code(snapshot, change)
        elif has_notebook_name(change.old_path) or has_notebook_name(change.path):
            change = await _with_lines_that_change_sides(snapshot, change)
        changes.append(change)
    return replace(snapshot, changes=tuple(changes))


async def _is_not_media(snapshot: Snapshot, change: FileChange) -> bool:
    """Whether the file's latest content is not a picture or archive. False if the clone lacks the content."""
    tree = snapshot.old if change.status == "deleted" else snapshot.new
    if tree.entries[change.path].mode == SUBMODULE_MODE:
        return True
    sample = await tree.read_sample(change.path)
    return sample is not None and not is_media(as_utf8(sample))


async def _with_lines_that_change_sides(snapshot: Snapshot, change: FileChange) -> FileChange:
    """Counts as edited each line that git finds unchanged, but that is an output on one side only.

    An edit of the brackets around an output can turn it into code, which no review has seen.
    """
    if change.unreadable or change.shown_as_new:
        return change
    old, new = await snapshot.old.text(change.old_path), await snapshot.new.text(change.path)
    if old is None or new is None:
        return change
    deleted, added = change.changed("old"), change.changed("new")
    kept_old = (number for number in range(1, len(old.lines) + 1) if number not in deleted)
    kept_new = (number for number in range(1, len(new.lines) + 1) if number not in added)
    more = [
        Edit(range(before, before + 1), range(after, after + 1))
        for before, after in zip(kept_old, kept_new, strict=False)
        if (before in old.outputs) != (after in new.outputs)
        and not _JSON_FRAME.fullmatch(old.lines[before - 1] if before in old.outputs else new.lines[after - 1])
    ]
    edits = sorted([*change.edits, *more], key=lambda edit: (edit.new.start, edit.old.start))
    return replace(change, edits=tuple(edits), added=change.added + len(more), deleted=change.deleted + len(more))


async def _as_new_code(snapshot: Snapshot, change: FileChange) -> FileChange:
    """Returns the change with all lines of the new side counted as added.

    No review saw the old side, so the difference from it would not be enough.
    """
    old_reason = snapshot.old.unreadable_reason(snapshot.old.entries[change.old_path])
    if change.unreadable and not old_reason:
        return change
    text = await snapshot.new.text(change.path)
    if text is None:
        new_reason = snapshot.new.unreadable_reason(snapshot.new.entries[change.path])
        return replace(change, unreadable=change.unreadable or new_reason or BINARY)
    count = len(text.lines)
    edits = (Edit(range(1, 1), range(1, count + 1)),) if count else ()
    return replace(change, added=count, deleted=0, edits=edits, unreadable=None, shown_as_new=True)
