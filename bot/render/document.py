"""What is said, apart from how it is written out. Every string here is plain text until a writer makes it safe."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Tone = Literal["plain", "good", "warn", "bad"]


class Name(NamedTuple):
    """A path, an id or a commit. `suffix` follows it at once, as line numbers do a path."""

    text: str
    url: str | None = None
    suffix: str = ""


class Link(NamedTuple):
    text: str
    url: str | None


class Strong(NamedTuple):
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
    label: str
    text: str


@dataclass(frozen=True, slots=True)
class Source:
    """`start` is 0 for code that has no place in the file."""

    text: str
    path: str
    start: int = 0


@dataclass(frozen=True, slots=True)
class Row:
    """Neighbouring rows with the same columns make one table."""

    columns: tuple[str, ...]
    cells: tuple[Line, ...]


@dataclass(frozen=True, slots=True)
class Group:
    """Blocks that stay together, folded away under `fold` if that is set. `fold` is never outside text."""

    blocks: tuple["Block", ...]
    fold: str = ""


Block = Paragraph | Prose | Source | Row | Group


@dataclass(frozen=True, slots=True)
class Section:
    """`title` and `note` are never outside text. An `urgent` section is one that the reader has to act on."""

    title: str
    blocks: tuple[Block, ...]
    note: str = ""
    folded: bool = False
    urgent: bool = False


def bullet(*parts: Part) -> Paragraph:
    return Paragraph(parts, "bullet")


def dotted(*lines: Line | Part | None) -> Line:
    """Those that are not empty, with a dot between them."""
    parts: list[Part] = []
    for each in filter(None, lines):
        parts += ["·", *((each,) if isinstance(each, Part) else each)]
    return tuple(parts[1:])
