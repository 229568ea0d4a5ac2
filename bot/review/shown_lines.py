"""Works out which lines of source a conversation holds, from the text that was sent.

Outside text cannot forge an element, because `markup.escape_tags` breaks whatever looks like one of our tags. A line
also counts only with its text, so a mistake here can send a line twice, but cannot hide one.
"""

import re
from html import unescape

from bot.core.diff.text import Side
from bot.core.markup import escape_tags

_START_TAG = re.compile(r'<(?P<element>scope|excerpt)(?P<attributes>(?: \w+="[^"]*")+)>')
_ATTRIBUTE = re.compile(r'(\w+)="([^"]*)"')
_SOURCE_LINE = re.compile(r"(?P<number>[0-9]{1,9}) (?P<mark>[-+ ]) (?P<text>.*)")

# A path, a side, a line's number, and its text as it was sent.
_Line = tuple[str, str, int, str]


class ShownLines:
    """The numbered lines of the `<scope>` and `<excerpt>` elements in some text, those inside a `<candidate>` too.

    A candidate's own text does not count: a model wrote it.
    """

    def __init__(self) -> None:
        self._lines: set[_Line] = set()

    def copy(self) -> "ShownLines":
        copied = ShownLines()
        copied._lines = set(self._lines)
        return copied

    def add(self, markup: str) -> None:
        """Notes the lines of each whole element in text that is sent to the model."""
        end_tag, attributes = "", {}
        lines: list[_Line] = []
        for line in markup.split("\n"):
            if start := _START_TAG.fullmatch(line):
                end_tag, lines = f"</{start['element']}>", []
                attributes = {key: unescape(value) for key, value in _ATTRIBUTE.findall(start["attributes"])}
            elif end_tag and line == end_tag:
                self._lines.update(lines)
                end_tag = ""
            elif end_tag and (source := _SOURCE_LINE.fullmatch(line)):
                side = "old" if source["mark"] == "-" else attributes.get("side", "new")
                lines.append((attributes.get("path", ""), side, int(source["number"]), source["text"]))

    def has(self, path: str, side: Side, number: int, text: str) -> bool:
        """Whether this line was shown with exactly this text."""
        return (path, side, number, escape_tags(text)) in self._lines
