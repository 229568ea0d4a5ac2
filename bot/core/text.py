"""A file as a review sees it: decoded, redacted, and numbered from 1."""

from dataclasses import dataclass
from typing import Literal

Side = Literal["new", "old"]


@dataclass(frozen=True, slots=True)
class Secret:
    """Where a secret was, never what it was. `fingerprint` is a hash of the value."""

    start: int
    end: int
    rule: str
    fingerprint: str


@dataclass(frozen=True, slots=True)
class Text:
    """Lines end at `\\n` only, and hold neither it nor a `\\r` before it. The sets hold line numbers."""

    lines: tuple[str, ...] = ()
    redacted: frozenset[int] = frozenset()
    elided: frozenset[int] = frozenset()
    lossy: frozenset[int] = frozenset()
    secrets: tuple[Secret, ...] = ()
    crlf: bool = False
    final_newline: bool = True

    def between(self, start: int, end: int) -> tuple[str, ...]:
        return self.lines[max(start, 1) - 1 : max(end, 0)]

    def is_verbatim(self, start: int, end: int) -> bool:
        """Whether these lines are exactly what the file holds."""
        numbers = range(start, end + 1)
        return all(altered.isdisjoint(numbers) for altered in (self.redacted, self.elided, self.lossy))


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
