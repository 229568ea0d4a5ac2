"""Finds the blocks that a line stands in, by indentation, so that it works for any language."""

import re
from array import array
from collections.abc import Sequence

from bot.core.diff.scope import Scope

_WORD = re.compile(r"\w")


class Blocks:
    """The nesting of one file's lines."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines
        # For each line, the number of the line that opens its block, or 0.
        self._openers = array("I")
        # The depth and number of each line that the present one may stand under.
        above: list[tuple[int, int]] = []
        for number, line in enumerate(lines, 1):
            # A section's heading holds the lines after it, although they are not indented.
            depth = -1 if line.startswith("[") else len(line) - len(line.lstrip())
            is_opener = _WORD.search(line) is not None
            while is_opener and above and above[-1][0] >= depth:
                above.pop()
            self._openers.append(above[-1][1] if above else 0)
            if is_opener:
                above.append((depth, number))

    def around(self, number: int) -> list[str]:
        """Returns the lines that open the blocks round a line, innermost first."""
        found = []
        opener = self._openers[number - 1] if 0 < number <= len(self._openers) else 0
        while opener:
            found.append(self._lines[opener - 1].strip())
            opener = self._openers[opener - 1]
        return found


def enclosing_lines(scope: Scope, old: Blocks, new: Blocks) -> list[str]:
    """Returns the lines that open the blocks in which each hunk's first change stands."""
    found = []
    for hunk in scope.hunks:
        if first := next((line for line in hunk if line.mark != " " and line.text.strip()), None):
            found += new.around(first.new) if first.new else old.around(first.old or 0)
    return found
