"""A document model that is independent of the output format: sections of blocks, and lines of parts.

Every string here is plain text. The writers in `markdown` and `terminal` sanitize it.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Tone = Literal["plain", "good", "warn", "bad"]


class Name(NamedTuple):
    """A path, an id or a commit, shown as code. `suffix` follows without a space, as line numbers do after a path."""

    text: str
    url: str | None = None
    suffix: str = ""


class Link(NamedTuple):
    """Text that links to `url`, or plain text if there is none."""

    text: str
    url: str | None


class Strong(NamedTuple):
    """Bold text. `tone` gives its colour, in the formats that have colours."""

    text: str
    tone: Tone = "plain"


Part = str | Name | Link | Strong
# Parts are written with a space between them.
Line = tuple[Part, ...]


@dataclass(frozen=True, slots=True)
class Paragraph:
    line: Line
    style: Literal["plain", "heading", "bullet", "small"] = "plain"


@dataclass(frozen=True, slots=True)
class Prose:
    """Free text after a bold label, which may be empty. The text can have paragraphs, lists and code."""

    label: str
    text: str


@dataclass(frozen=True, slots=True)
class CodeBlock:
    """Code from the file at `path`. `start` is its first line's number, or 0 if the code is not in the file."""

    text: str
    path: str
    start: int = 0


@dataclass(frozen=True, slots=True)
class Row:
    """A row of a table. Neighbouring rows with the same columns make one table."""

    columns: tuple[str, ...]
    cells: tuple[Line, ...]


@dataclass(frozen=True, slots=True)
class Group:
    """Blocks that stay together. With a `collapsed_title`, they are hidden until the reader expands them.

    That title is not sanitized, so it must never be untrusted text.
    """

    blocks: tuple["Block", ...]
    collapsed_title: str = ""


Block = Paragraph | Prose | CodeBlock | Row | Group


@dataclass(frozen=True, slots=True)
class Section:
    """A titled part of a report. An `urgent` section is one that the reader has to act on.

    `title` and `note` are not sanitized, so they must never be untrusted text.
    """

    title: str
    blocks: tuple[Block, ...]
    note: str = ""
    collapsed: bool = False
    urgent: bool = False


def bullet(*parts: Part) -> Paragraph:
    return Paragraph(parts, "bullet")


def join_with_dots(*items: Line | Part | None) -> Line:
    """Joins lines and parts into one line, with a dot between them. Empty items are skipped."""
    parts: list[Part] = []
    for item in items:
        if not item:
            continue
        if parts:
            parts.append("·")
        if isinstance(item, Part):
            parts.append(item)
        else:
            parts.extend(item)
    return tuple(parts)
