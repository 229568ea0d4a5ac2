"""What differs between two trees."""

from dataclasses import dataclass
from typing import Literal

from bot.core.text import Side

Status = Literal["added", "deleted", "modified", "renamed"]
SYMLINK_MODE = "120000"
SUBMODULE_MODE = "160000"


@dataclass(frozen=True, slots=True)
class Edit:
    """Old lines replaced by new ones. An empty range starts at the line that follows the gap."""

    old: range
    new: range


@dataclass(frozen=True, slots=True)
class FileChange:
    """One changed file. `old_path` differs from `path` only for a rename; a side that is absent has no mode.

    `unreadable` says why the content cannot be shown (binary, too large, missing). Then `edits` is empty,
    while `added` and `deleted` still hold git's counts where it has them.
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

    @property
    def changed_lines(self) -> int:
        return self.added + self.deleted

    def touches(self, side: Side, start: int, end: int) -> bool:
        """Whether any of these lines was added (new side) or deleted (old side)."""
        spans = (edit.new if side == "new" else edit.old for edit in self.edits)
        return any(span and span.start <= end and start < span.stop for span in spans)
