"""Runs every way of finding secrets over a text, and adds the other occurrences of their values."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from bot.source.secrets.formats import find_known_formats
from bot.source.secrets.guesses import guess_secrets
from bot.source.secrets.hit import Extent, Hit
from bot.source.secrets.syntax import Document, Syntax
from bot.source.secrets.values import is_opaque

_SHORTEST_COPY = 8
_WORD = re.compile(rb"[\w+/-]{%d,}" % _SHORTEST_COPY)
# A limit on the number of values times the bytes of the text. Past it, copies are looked up word by word, so that the
# time stays linear.
_SEARCH_BUDGET = 2_000_000_000


def find_secrets(data: bytes, path: str = "") -> list[Hit]:
    """Returns the secrets of a file, or of free text if there is no path. Hits may overlap; specific ones are first."""
    document = Document(data, path)
    found = (*find_known_formats(data), *guess_secrets(document))
    hits = [hit for hit in found if hit.value and b"REDACTED" not in hit.value]
    return [*hits, *_find_copies(document, hits)]


def _find_copies(document: Document, hits: Sequence[Hit]) -> Iterator[Hit]:
    """Yields the other occurrences of each value, unless they may be code.

    Otherwise an author could hide any statement, name or path from the reviewer by calling it a password in a comment.
    """
    by_value: dict[bytes, Hit] = {}
    # Confident hits come first, so that a copy of one is confident too.
    for hit in sorted(hits, key=lambda hit: not hit.confident):
        if len(hit.value) >= _SHORTEST_COPY and (hit.confident or is_opaque(hit.value)):
            by_value.setdefault(hit.value, hit)
    known = {extent for hit in hits for extent in hit.extents}
    for value, start in _find_occurrences(document.data, by_value):
        hit, extent = by_value[value], (start, start + len(value))
        if extent in known or document.is_data(extent) or (hit.confident and not _may_be_code(document, extent)):
            yield replace(hit, extents=(extent,))


def _may_be_code(document: Document, extent: Extent) -> bool:
    is_parsed_code = document.is_parsed(extent) and document.syntax_at(extent) is Syntax.PROGRAM
    return is_parsed_code or not is_opaque(document.data[extent[0] : extent[1]])


def _find_occurrences(data: bytes, values: Mapping[bytes, Hit]) -> Iterator[tuple[bytes, int]]:
    """Yields a value and its offset for each occurrence of these values."""
    if len(values) * len(data) > _SEARCH_BUDGET:
        yield from ((word[0], word.start()) for word in _WORD.finditer(data) if word[0] in values)
        return
    for value in values:
        start = data.find(value)
        while start >= 0:
            yield value, start
            start = data.find(value, start + len(value))
