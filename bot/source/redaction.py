"""Hides secrets and inline images, so that outside text is fit for a model, a log or a comment."""

import base64
import hashlib
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from bot.core.diff.text import Secret
from bot.source.media import is_media
from bot.source.secrets import Hit, find_secrets, load_scanner

REDACTED = "[REDACTED]"
# A data address, or an output of a notebook.
_IMAGE = re.compile(rb'image/([\w.+-]{1,30})(?:(?:;[\w=-]{1,30}){0,3};base64,|": ?")([A-Za-z0-9+/]{64,}={0,2})')


class _Cover(NamedTuple):
    """Bytes to replace. Without a label they are a secret."""

    start: int
    end: int
    label: bytes = b""


class Masked(NamedTuple):
    """A file's bytes with secrets and inline images replaced. The sets hold the numbers of the altered lines."""

    data: bytes
    redacted: frozenset[int]
    elided: frozenset[int]
    secrets: tuple[Secret, ...]


def warm_up() -> None:
    """Loads the scanner, which blocks for some seconds the first time."""
    load_scanner()


def redact(text: str) -> str:
    """Replaces secrets and keeps line breaks. A second pass changes nothing."""
    data = text.encode(errors="replace")
    while True:
        covered = _apply(data, _secret_covers(find_secrets(data)))
        if covered == data:
            return data.decode(errors="replace")
        # With one secret gone, another may stand near enough to its keyword to be seen.
        data = covered


def mask(data: bytes, path: str) -> Masked:
    """Replaces the secrets and inline images of a file, and keeps its line numbers."""
    hits = find_secrets(data, path)
    secret_covers, image_covers = _secret_covers(hits), list(_image_covers(data))
    breaks = [match.start() for match in re.finditer(b"\n", data)] if hits or image_covers else []

    def numbers(start: int, end: int) -> range:
        return range(bisect_left(breaks, start) + 1, bisect_left(breaks, end - 1) + 2)

    def touched(covers: Iterable[_Cover]) -> frozenset[int]:
        return frozenset(number for cover in covers for number in numbers(cover.start, cover.end))

    secrets = []
    for hit in _distinct([hit for hit in hits if hit.confident]):
        lines = numbers(hit.extents[0][0], hit.extents[-1][1])
        secrets.append(Secret(lines[0], lines[-1], hit.rule, hit.fingerprint))
    masked = _apply(data, secret_covers + image_covers)
    return Masked(masked, touched(secret_covers), touched(image_covers), tuple(secrets))


def _distinct(hits: Sequence[Hit]) -> Iterator[Hit]:
    """One hit for each place, in order, however many rules found it."""
    position = 0
    for hit in sorted(hits, key=lambda hit: (hit.extents[0][0], -hit.extents[-1][1])):
        if hit.extents[0][0] >= position:
            position = hit.extents[-1][1]
            yield hit


def _secret_covers(hits: Iterable[Hit]) -> list[_Cover]:
    return [_Cover(*extent) for hit in hits for extent in hit.extents]


def _image_covers(data: bytes) -> Iterator[_Cover]:
    for match in _IMAGE.finditer(data):
        # Text under a picture's type, SVG included, can hold a script, so it stays in view.
        if not is_media(base64.b64decode(match[2][: len(match[2].rstrip(b"=")) // 4 * 4])):
            continue
        size, digest = len(match[2].rstrip(b"=")) * 3 // 4, hashlib.sha256(match[2]).hexdigest()[:12]
        yield _Cover(*match.span(2), f"[image/{match[1].decode()}, {size} bytes, hash {digest}, not shown]".encode())


def _apply(data: bytes, covers: Iterable[_Cover]) -> bytes:
    merged: list[_Cover] = []
    for cover in sorted(covers, key=lambda cover: (cover.start, -cover.end, cover.label)):
        if not merged or cover.start >= merged[-1].end:
            merged.append(cover)
        elif cover.end > merged[-1].end:
            merged[-1] = _Cover(merged[-1].start, cover.end)
    parts, position = [], 0
    for start, end, label in merged:
        parts += [data[position:start], label or re.sub(rb"[^\r\n]+", REDACTED.encode(), data[start:end])]
        position = end
    return b"".join([*parts, data[position:]])
