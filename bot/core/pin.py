"""A pin remembers lines that a result rested on, by content alone, so that it survives a rebase."""

from collections.abc import Sequence
from zlib import crc32

from bot.core.text import Side, Text
from bot.core.value import Value, digest


class Pin(Value):
    path: str
    side: Side
    count: int
    first_line: int
    digest: str

    @classmethod
    def of(cls, path: str, side: Side, lines: Sequence[str]) -> "Pin":
        return cls(path=path, side=side, count=len(lines), first_line=crc32(lines[0].encode()), digest=digest(lines))

    def holds_in(self, text: Text) -> bool:
        return any(
            crc32(line.encode()) == self.first_line and digest(text.lines[index : index + self.count]) == self.digest
            for index, line in enumerate(text.lines)
        )
