"""Finds the blocks that a line stands in, by indentation, so that it works for any language."""

import re
from collections.abc import Sequence

from bot.core.scope import Scope

_WORD = re.compile(r"\w")


class Blocks:
    """The nesting of one file's lines."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines
        self._openers: list[int | None] = []
        # The depth and index of each line that the present one may stand under.
        above: list[tuple[int, int]] = []
        for index, line in enumerate(lines):
            # A section's heading holds the lines after it, although they are not indented.
            depth = -1 if line.startswith("[") else len(line) - len(line.lstrip())
            is_opener = _WORD.search(line) is not None
            while is_opener and above and above[-1][0] >= depth:
                above.pop()
            self._openers.append(above[-1][1] if above else None)
            if is_opener:
                above.append((depth, index))

    def around(self, number: int) -> list[str]:
        """Returns the lines that open the blocks round a line, innermost first."""
        found = []
        index = self._openers[number - 1] if 0 < number <= len(self._openers) else None
        while index is not None:
            found.append(self._lines[index].strip())
            index = self._openers[index]
        return found


def enclosing_lines(scope: Scope, old: Blocks, new: Blocks) -> list[str]:
    """Returns the lines that open the blocks in which each hunk's first change stands."""
    found = []
    for hunk in scope.hunks:
        if first := next((line for line in hunk if line.mark != " " and line.text.strip()), None):
            found += new.around(first.new) if first.new else old.around(first.old or 0)
    return found
