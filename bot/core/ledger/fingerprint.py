"""A pin remembers lines that a result rested on, by content alone, so that it survives a rebase."""

from array import array
from collections.abc import Sequence
from zlib import crc32

from bot.core.diff.text import Side, Text
from bot.core.value import Value, digest


class SourceFingerprint(Value):
    path: str
    side: Side
    count: int
    first_line: int
    digest: str

    @classmethod
    def of(cls, path: str, side: Side, lines: Sequence[str]) -> "SourceFingerprint":
        return cls(path=path, side=side, count=len(lines), first_line=crc32(lines[0].encode()), digest=digest(lines))

    def find_in(self, text: Text) -> Sequence[str] | None:
        """Returns the lines if the text still holds them."""
        checksum, offset = array("I", [self.first_line]).tobytes(), -1
        while (offset := text.checksums.find(checksum, offset + 1)) >= 0:
            index = offset // len(checksum)
            if digest(lines := text.lines[index : index + self.count]) == self.digest:
                return lines
        return None


class Lookup(Value):
    """A retrieval whose whole answer mattered, even an empty one. `answer` is a hash of it, without line numbers."""

    kind: str
    side: Side
    path: str = ""
    query: str = ""
    answer: str
