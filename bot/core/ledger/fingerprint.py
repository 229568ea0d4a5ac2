"""Fingerprints of the source that a result relied on. They have no line numbers, so they survive a rebase."""

from array import array
from collections.abc import Iterable, Sequence
from zlib import crc32

from bot.core.diff.text import Excerpt, Side, Text
from bot.core.findings.finding import Span
from bot.core.value import Value, digest


class SourceFingerprint(Value):
    """Identifies `count` consecutive lines of a file by their content."""

    path: str
    side: Side
    count: int
    # The CRC-32 of the first line, to find candidates quickly.
    first_line: int
    digest: str

    @classmethod
    def of(cls, path: str, side: Side, lines: Sequence[str]) -> "SourceFingerprint":
        return cls(path=path, side=side, count=len(lines), first_line=crc32(lines[0].encode()), digest=digest(lines))

    def find_in(self, text: Text) -> Sequence[str] | None:
        """Returns the lines if the text still contains them."""
        checksum = array("I", [self.first_line]).tobytes()
        offset = text.checksums.find(checksum)
        while offset >= 0:
            index = offset // len(checksum)
            lines = text.lines[index : index + self.count]
            if digest(lines) == self.digest:
                return lines
            offset = text.checksums.find(checksum, offset + 1)
        return None


def fingerprints_of(sources: Iterable[Excerpt | Span]) -> tuple[SourceFingerprint, ...]:
    """Returns the distinct fingerprints of those excerpts and spans that have lines."""
    fingerprints = []
    for source in sources:
        lines = source.lines if isinstance(source, Excerpt) else source.quote.split("\n")
        if source.start and lines:
            fingerprints.append(SourceFingerprint.of(source.path, source.side, lines))
    return tuple(dict.fromkeys(fingerprints))


class Lookup(Value):
    """A retrieval whose whole answer mattered, even an empty one. `answer` is a hash of it, without line numbers."""

    kind: str
    side: Side
    path: str = ""
    query: str = ""
    regex: bool = False
    word: bool = False
    around: int | None = None
    exclude: tuple[str, ...] = ()
    answer: str
