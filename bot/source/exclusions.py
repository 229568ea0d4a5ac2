"""Keeps a change from hiding code behind an exclusion."""

from dataclasses import replace

from bot.core.diff.change import BINARY, SUBMODULE_MODE, Edit, FileChange
from bot.source.decoding import as_utf8
from bot.source.git.snapshot import Snapshot
from bot.source.media import is_media
from bot.source.rules import Rules


async def apply_exclusions(snapshot: Snapshot, rules: Rules) -> Snapshot:
    """Returns the snapshot with two corrections to its changes.

    A text file with the name of a picture or archive is marked `not_media`. A file that is renamed from an excluded
    path to a reviewed one counts as new code.
    """
    changes = []
    for change in snapshot.changes:
        if rules.has_media_name(change.path) or rules.has_media_name(change.old_path):
            change = replace(change, not_media=await _is_not_media(snapshot, change))
        if rules.leaves_exclusion(change):
            change = await _as_new_code(snapshot, change)
        changes.append(change)
    return replace(snapshot, changes=tuple(changes))


async def _is_not_media(snapshot: Snapshot, change: FileChange) -> bool:
    """Whether the file's latest content is not a picture or archive. False if the clone lacks the content."""
    tree = snapshot.old if change.status == "deleted" else snapshot.new
    if tree.entries[change.path].mode == SUBMODULE_MODE:
        return True
    sample = await tree.read_sample(change.path)
    return sample is not None and not is_media(as_utf8(sample))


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
