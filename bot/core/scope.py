"""A scope: the smallest piece of a change that is reviewed, completed and reused as one."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from bot.core.text import Side
from bot.core.value import digest


class Line(NamedTuple):
    """One line of a diff. An added line has no old number, a deleted one no new number."""

    mark: Literal[" ", "+", "-"]
    old: int | None
    new: int | None
    text: str


@dataclass(frozen=True, slots=True)
class Scope:
    """`key` hashes all that decides the result and no line number. `note` tells what lines cannot, such as a rename."""

    id: str
    key: str
    path: str
    old_path: str
    hunks: tuple[tuple[Line, ...], ...]
    note: str = ""
    # The most bytes that it takes in a request.
    size: int = 0

    def changed(self, side: Side) -> list[int]:
        """The numbers of the lines added (new side) or deleted (old side)."""
        lines = (line for hunk in self.hunks for line in hunk if line.mark == ("+" if side == "new" else "-"))
        return [number for line in lines if (number := line.new or line.old)]

    def shown(self, side: Side) -> list[int]:
        """The numbers of all its lines on one side, unchanged ones included."""
        numbers = (line.new if side == "new" else line.old for hunk in self.hunks for line in hunk)
        return [number for number in numbers if number]

    @property
    def content(self) -> str:
        """A hash of what the scope shows. Unlike `key`, it does not depend on the model or the rules."""
        return digest(self.path, self.note, [[line.mark + line.text for line in hunk] for hunk in self.hunks])

    @property
    def changed_lines(self) -> int:
        return sum(line.mark != " " for hunk in self.hunks for line in hunk)
