"""Finds the blocks that enclose a line. It goes by indentation, so that it works for any language."""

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
        # The depth and number of each line that may still enclose the current one.
        open_blocks: list[tuple[int, int]] = []
        for number, line in enumerate(lines, 1):
            # A `[section]` heading encloses the lines after it, although they are not indented.
            depth = -1 if line.startswith("[") else len(line) - len(line.lstrip())
            is_opener = _WORD.search(line) is not None
            while is_opener and open_blocks and open_blocks[-1][0] >= depth:
                open_blocks.pop()
            self._openers.append(open_blocks[-1][1] if open_blocks else 0)
            if is_opener:
                open_blocks.append((depth, number))

    def openers_of(self, number: int) -> list[str]:
        """Returns the lines that open the blocks around a line, innermost first."""
        found = []
        opener = self._openers[number - 1] if 0 < number <= len(self._openers) else 0
        while opener:
            found.append(self._lines[opener - 1].strip())
            opener = self._openers[opener - 1]
        return found


def enclosing_lines(scope: Scope, old: Blocks, new: Blocks) -> list[str]:
    """Returns the lines that open the blocks around the first changed line of each hunk."""
    found = []
    for hunk in scope.hunks:
        first = next((line for line in hunk if line.mark != " " and line.text.strip()), None)
        if first is None:
            continue
        if first.new:
            found += new.openers_of(first.new)
        else:
            found += old.openers_of(first.old or 0)
    return found
