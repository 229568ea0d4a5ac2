"""What differs between two trees."""

from dataclasses import dataclass
from typing import Literal

from bot.core.diff.text import Side

Status = Literal["added", "deleted", "modified", "renamed"]
EXECUTABLE_MODE = "100755"
SYMLINK_MODE = "120000"
SUBMODULE_MODE = "160000"
# The value of `FileChange.unreadable` for a binary file.
BINARY = "binary file"


@dataclass(frozen=True, slots=True)
class Edit:
    """Old lines replaced by new ones. An empty range starts at the line that follows the gap."""

    old: range
    new: range


@dataclass(frozen=True, slots=True)
class FileChange:
    """One changed file. `old_path` differs from `path` only for a rename; a side that is absent has no mode.

    `unreadable` says why the content cannot be shown (binary, too large, missing). Then `edits` is empty,
    while `added` and `deleted` are still git's counts where it has them.
    """

    path: str
    old_path: str
    status: Status
    old_mode: str | None
    new_mode: str | None
    old_blob: str | None
    new_blob: str | None
    added: int = 0
    deleted: int = 0
    edits: tuple[Edit, ...] = ()
    unreadable: str | None = None
    # What to do about `unreadable`, where the usual advice does not fit.
    remedy: str = ""
    # The old side is binary, so it has no lines to show.
    was_binary: bool = False
    # The old side was excluded or binary, so all lines of the new side count as added.
    shown_as_new: bool = False
    # It has the name of a picture or archive, but its content is something else.
    not_media: bool = False
    # Its new path contains a secret that is in no path of the old tree. `path` has a placeholder for it.
    adds_secret_in_path: bool = False

    @property
    def changed_lines(self) -> int:
        return self.added + self.deleted

    @property
    def is_pure_rename(self) -> bool:
        """Whether only its path changed. That never holds for a link, whose target depends on where it is."""
        is_same = (self.old_blob, self.old_mode) == (self.new_blob, self.new_mode)
        is_file = self.new_mode not in (SYMLINK_MODE, SUBMODULE_MODE)
        return self.status == "renamed" and is_same and is_file and not self.edits and not self.shown_as_new

    def changed(self, side: Side) -> set[int]:
        """Returns the numbers of the lines added (new side) or deleted (old side)."""
        return {number for edit in self.edits for number in (edit.new if side == "new" else edit.old)}

    def touches(self, side: Side, start: int, end: int) -> bool:
        """Whether any of these lines was added (new side) or deleted (old side)."""
        spans = (edit.new if side == "new" else edit.old for edit in self.edits)
        return any(span and span.start <= end and start < span.stop for span in spans)
