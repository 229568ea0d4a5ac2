"""A file as a review sees it: decoded, redacted, and numbered from 1."""

from array import array
from dataclasses import dataclass
from functools import cached_property
from typing import Literal
from zlib import crc32

from bot.core.diff.line_search import LineSearch

Side = Literal["new", "old"]
Encoding = Literal["UTF-8", "UTF-8 with BOM", "UTF-16LE", "UTF-16BE"]
# A file that only names content which is stored elsewhere.
Pointer = Literal["submodule", "lfs"]


@dataclass(frozen=True, slots=True)
class Secret:
    """The lines on which a secret was found. `fingerprint` is a hash of the value, which itself is not kept."""

    start: int
    end: int
    rule: str
    fingerprint: str


@dataclass(frozen=True)
class Text:
    r"""The lines of a file, and how they differ from its bytes.

    Lines end at `\n` only, and include neither their ending nor a byte order mark. The sets contain line numbers.
    """

    lines: tuple[str, ...] = ()
    # Lines in which a secret is replaced.
    redacted: frozenset[int] = frozenset()
    # Lines in which an inline image is replaced.
    elided: frozenset[int] = frozenset()
    # Lines in which bytes that are not UTF-8, or invisible characters, are written as escapes.
    escaped: frozenset[int] = frozenset()
    # Those of them that contain a direction override or a tag character.
    deceptive: frozenset[int] = frozenset()
    secrets: tuple[Secret, ...] = ()
    crlf: bool = False
    final_newline: bool = True
    encoding: Encoding = "UTF-8"
    pointer: Pointer | None = None
    is_notebook: bool = False
    # The lines of a notebook that hold the source of its cells. They are decoded from JSON.
    decoded: frozenset[int] = frozenset()
    # The lines of a notebook that hold outputs and execution counts. No scope shows them.
    outputs: frozenset[int] = frozenset()

    @property
    def is_utf16(self) -> bool:
        return self.encoding in ("UTF-16LE", "UTF-16BE")

    @cached_property
    def search(self) -> LineSearch:
        return LineSearch(self.lines)

    @cached_property
    def checksums(self) -> bytes:
        """The CRC-32 of each line, packed so that one can be found with `bytes.find`."""
        return array("I", (crc32(line.encode()) for line in self.lines)).tobytes()

    def between(self, start: int, end: int) -> tuple[str, ...]:
        """Returns the lines from `start` to `end`, both included, as far as the file has them."""
        return self.lines[max(start, 1) - 1 : max(end, 0)]

    def is_verbatim(self, start: int, end: int) -> bool:
        """Whether these lines are shown exactly as the file has them."""
        numbers = range(start, end + 1)
        if self.is_notebook or self.is_utf16 or (self.encoding == "UTF-8 with BOM" and 1 in numbers):
            return False
        return all(altered.isdisjoint(numbers) for altered in (self.redacted, self.elided, self.escaped))


@dataclass(frozen=True, slots=True)
class Excerpt:
    """Lines of one file shown to the model. `why` is a few words, such as "defines parse"."""

    path: str
    side: Side
    start: int
    lines: tuple[str, ...]
    why: str = ""

    @property
    def end(self) -> int:
        return self.start + len(self.lines) - 1
