"""Finds the blocks that enclose a line. It goes by indentation, so that it works for any language."""

import re
import sys
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property

from bot.core.diff.scope import Scope

_WORD = re.compile(r"\w")


class Blocks:
    """The nesting of one file's lines. It is worked out on demand, since a file may have millions."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines
        # For the lines that were asked about, the number of the line that opens their block, or 0.
        self._openers: dict[int, int] = {}

    def openers_of(self, number: int) -> list[str]:
        """Returns the lines that open the blocks around a line, innermost first."""
        found = []
        opener = self._opener_of(number) if 0 < number <= len(self._lines) else 0
        while opener:
            found.append(self._lines[opener - 1].strip())
            opener = self._opener_of(opener)
        return found

    def _opener_of(self, number: int) -> int:
        if number not in self._openers:
            self._openers[number] = self._find_opener(number)
        return self._openers[number]

    def _find_opener(self, number: int) -> int:
        """Returns the nearest line above that has a word and is less deep."""
        depth = _depth(self._lines[number - 1])
        if depth < 0:
            return 0
        if depth == 0:
            index = bisect_left(self._headings, number)
            return self._headings[index - 1] if index else 0
        above = number - 1
        while above:
            depth_above = _depth(self._lines[above - 1])
            if depth_above < depth:
                break
            # No line between a line and its opener is less deep than it, so those can be skipped.
            above = self._openers.get(above, above - 1)
        return above

    @cached_property
    def _headings(self) -> list[int]:
        return [number for number, line in enumerate(self._lines, 1) if line[:1] == "[" and _WORD.search(line)]


def _depth(line: str) -> int:
    """Returns a line's indentation. A `[section]` heading encloses what follows, and a line without a word nothing."""
    if not _WORD.search(line):
        return sys.maxsize
    return -1 if line.startswith("[") else len(line) - len(line.lstrip())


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
