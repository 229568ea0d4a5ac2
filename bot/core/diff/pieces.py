"""Cuts a line that is too long for a request into pieces."""

from collections.abc import Iterator

from bot.core.markup import line_size

# Anything up to this many characters long is whole in some piece.
OVERLAP = 200


def pieces_of(line: str, max_bytes: int) -> Iterator[range]:
    """Yields ranges of characters that cover the line and overlap a little, each within `max_bytes` as sent."""
    start = 0
    while True:
        length = min(max_bytes, len(line) - start)
        while length > 1 and (size := line_size(line[start : start + length])) > max_bytes:
            length = max(length * max_bytes // size, 1)
        yield range(start, start + length)
        if start + length == len(line):
            return
        start += length - min(OVERLAP, length // 4)
