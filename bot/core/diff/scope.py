"""A scope: the smallest piece of a change that is reviewed, completed and reused as one."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from bot.core.diff.text import Side
from bot.core.value import digest


class Line(NamedTuple):
    """One line of a diff. An added line has no old number, a deleted one no new number."""

    mark: Literal[" ", "+", "-"]
    old: int | None
    new: int | None
    text: str


@dataclass(frozen=True)
class Scope:
    """Some hunks of one file's diff.

    `key` is a hash of everything that decides the scope's result, and of no line number. `note` says what the lines
    cannot show, such as a rename.
    """

    id: str
    key: str
    path: str
    old_path: str
    hunks: tuple[tuple[Line, ...], ...]
    note: str = ""
    # The most bytes that it takes in a request.
    size: int = 0
    # False if its lines are not whole lines of code in one file, so that no code is to be shown around or beside them.
    wants_context: bool = True
    # If it has one piece of a long line: which piece, counting from 1.
    piece: int = 0
    # If it is a list of renames: the scope that each file would have had, and the path and number of each line that
    # may still use an old path. `path` is that of one of the files.
    members: tuple["Scope", ...] = ()
    references: tuple[tuple[str, int], ...] = ()
    # It is reviewed after all the others, apart from the files that it is related to.
    goes_last: bool = False

    @property
    def paths(self) -> list[str]:
        """The files that it stands for."""
        return [member.path for member in self.members] or [self.path]

    def changed(self, side: Side) -> Sequence[int]:
        """Returns the numbers of the lines added (new side) or deleted (old side), in order."""
        return self._changed[side]

    @cached_property
    def _changed(self) -> dict[Side, Sequence[int]]:
        lines = [line for hunk in self.hunks for line in hunk]
        return {
            "new": [line.new for line in lines if line.new and line.mark == "+"],
            "old": [line.old for line in lines if line.old and line.mark == "-"],
        }

    def distance(self, side: Side, start: int, end: int) -> int:
        """Counts the lines from a span to the nearest changed line. It is 0 only if the span contains one."""
        changed = self.changed(side)
        if not changed:
            return min((abs(start - number) for number in self.shown(side)), default=0) + 1
        index = bisect_left(changed, start)
        neighbours = changed[max(index - 1, 0) : index + 1]
        return min(max(start - number, number - end, 0) for number in neighbours)

    def shown(self, side: Side) -> list[int]:
        """Returns the numbers of all the scope's lines on one side, unchanged ones included."""
        numbers = (line.new if side == "new" else line.old for hunk in self.hunks for line in hunk)
        return [number for number in numbers if number]

    @cached_property
    def content(self) -> str:
        """A hash of what the scope shows. Unlike `key`, it does not depend on the model or the rules."""
        if self.members:
            return digest([member.content for member in self.members])
        return digest(self.path, self.note, [[line.mark + line.text for line in hunk] for hunk in self.hunks])

    @property
    def changed_lines(self) -> int:
        """How many changed lines it has. A line in pieces counts in the first."""
        if self.piece > 1:
            return 0
        return sum(line.mark != " " for hunk in self.hunks for line in hunk)
