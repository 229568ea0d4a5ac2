"""Asks a language's parser which bytes of a source file are strings and comments."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from bot.source.grammars import GRAMMARS, extension_of, parse
from bot.source.secrets.hit import Extent

if TYPE_CHECKING:
    from tree_sitter import Node

# The grammars' names for nodes that contain text and no code.
_TEXT_NODE = re.compile(r"comment|_content$|_fragment$|^escape_|^(?:jsx_)?text$|^nowdoc_string$|^verbatim_string_lit")
# Backticks in Ruby and PHP.
_COMMAND_NODES = ("subshell", "shell_command_expression")
# The C grammars leave the body of a macro as it is.
_MACRO_BODY = "preproc_arg"
_LONGEST_LINE = 400


class Extents:
    """A set of bytes, given as extents that may touch or overlap."""

    def __init__(self, extents: Iterable[Extent]) -> None:
        self._starts: list[int] = []
        self._ends: list[int] = []
        for start, end in sorted(extents):
            if self._ends and start <= self._ends[-1]:
                self._ends[-1] = max(self._ends[-1], end)
            else:
                self._starts.append(start)
                self._ends.append(end)

    def covers(self, extent: Extent) -> bool:
        index = bisect_right(self._starts, extent[0]) - 1
        return index >= 0 and extent[1] <= self._ends[index]


class Regions(NamedTuple):
    """The parts of a source file that are not ordinary code.

    `text` is the content of strings and comments, `macros` the bodies of C macros, and `errors` the lines that the
    grammar rejects.
    """

    text: Extents
    macros: Extents
    errors: Extents


def find_regions(data: bytes, path: str) -> Regions | None:
    """Parses a file for its regions. Returns None if its language has no grammar here, or it is too large."""
    tree = parse(GRAMMARS.get(extension_of(path)), data)
    if tree is None:
        return None
    text, macros, errors = [], [], []
    for node in _walk(tree.root_node):
        if _TEXT_NODE.search(node.type):
            text.append(node.byte_range)
        elif node.type == _MACRO_BODY:
            macros.append(node.byte_range)
        elif node.is_error:
            # An error can span much of a file, whose statements are then its children. Its own tokens are at fault.
            tokens = [child for child in node.children if not child.child_count]
            errors += [_line_around(data, each.start_byte) for each in (node, *tokens)]
    return Regions(Extents(text), Extents(macros), Extents(errors))


def _walk(root: "Node") -> Iterator["Node"]:
    """Yields all named nodes, except those inside a shell command."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        if node.type not in _COMMAND_NODES:
            pending += node.named_children


def _line_around(data: bytes, position: int) -> Extent:
    """Returns the extent of the line at a position, or of the nearby part of a very long line."""
    earliest, latest = max(position - _LONGEST_LINE, 0), position + _LONGEST_LINE
    start, end = data.rfind(b"\n", earliest, position), data.find(b"\n", position, latest)
    return max(start, earliest), end if end >= 0 else latest
