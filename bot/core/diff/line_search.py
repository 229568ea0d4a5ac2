"""Finds text among the lines of a file, without a pass over them in Python for each search."""

from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice


def normalize_spaces(line: str) -> str:
    """Returns a line without its indentation, and with single spaces between its words."""
    return " ".join(line.split())


class LineSearch:
    """A file's lines with normalised spaces, stored as one string with a line feed before and after each."""

    def __init__(self, lines: Sequence[str]) -> None:
        normalized = list(map(normalize_spaces, lines))
        self._text = "\n" + "\n".join(normalized) + "\n"
        # The offset of the line feed before each line.
        self._starts = array("q", accumulate((len(line) + 1 for line in normalized), initial=0))

    def lines_with(self, needle: str, *, near: int, limit: int) -> list[int]:
        """Returns the sorted numbers of the lines on which a match starts.

        It gives up to `limit` lines before line `near`, and as many from that line on.
        A line feed at the start of the needle stands for the start of a line.
        """
        middle = min(max(near, 1), len(self._starts))
        found = [*islice(self._search_up(needle, middle), limit), *islice(self._search_down(needle, middle), limit)]
        return sorted(found)

    def _search_down(self, needle: str, line: int) -> Iterator[int]:
        """Yields the lines of the matches from this line on."""
        while line < len(self._starts) and (offset := self._text.find(needle, self._starts[line - 1])) >= 0:
            line = bisect_right(self._starts, offset)
            if line < len(self._starts):
                yield line
            line += 1

    def _search_up(self, needle: str, line: int) -> Iterator[int]:
        """Yields the lines of the matches before this line, nearest first."""
        while (offset := self._text.rfind(needle, 0, self._starts[line - 1] + len(needle) - 1)) >= 0:
            line = bisect_right(self._starts, offset)
            yield line
