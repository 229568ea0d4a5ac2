"""Hides secrets and inline images, so that outside text is safe for a model, a log or a comment."""

import base64
import hashlib
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from bot.core.diff.text import Secret
from bot.source.media import is_media
from bot.source.secrets import Extent, Hit, find_secrets, load_scanner

REDACTED = "[REDACTED]"
# A data address, or an output of a notebook.
_IMAGE = re.compile(rb'image/([\w.+-]{1,30})(?:(?:;[\w=-]{1,30}){0,3};base64,|": ?")([A-Za-z0-9+/]{64,}={0,2})')


class _Replacement(NamedTuple):
    """A range of bytes to replace: an image with its `label`, or a secret, which has none."""

    start: int
    end: int
    label: bytes = b""


class RedactedFile(NamedTuple):
    """A file's bytes with secrets and inline images replaced, and the numbers of the lines that each altered."""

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
        redacted = _apply(data, _secret_replacements(find_secrets(data)))
        if redacted == data:
            return data.decode(errors="replace")
        # With one secret gone, another may be near enough to its keyword to be seen.
        data = redacted


def redact_with(data: bytes, extents: Iterable[Extent]) -> str:
    """Does what `redact` does, and hides these ranges of bytes too."""
    replacements = [*_secret_replacements(find_secrets(data)), *(_Replacement(*extent) for extent in extents)]
    return redact(_apply(data, replacements).decode(errors="replace"))


def redact_file(data: bytes, path: str) -> RedactedFile:
    """Replaces the secrets and inline images of a file, and keeps its line numbers."""
    hits = find_secrets(data, path)
    for_secrets, for_images = _secret_replacements(hits), list(_image_replacements(data))
    line_breaks = [match.start() for match in re.finditer(b"\n", data)] if hits or for_images else []

    def line_numbers(start: int, end: int) -> range:
        return range(bisect_left(line_breaks, start) + 1, bisect_left(line_breaks, end - 1) + 2)

    def altered_lines(replacements: Iterable[_Replacement]) -> frozenset[int]:
        return frozenset(
            number for replacement in replacements for number in line_numbers(replacement.start, replacement.end)
        )

    secrets = []
    for hit in _without_overlaps([hit for hit in hits if hit.confident]):
        lines = line_numbers(hit.start, hit.end)
        secrets.append(Secret(lines[0], lines[-1], hit.rule, hit.fingerprint))
    redacted = _apply(data, for_secrets + for_images)
    return RedactedFile(redacted, altered_lines(for_secrets), altered_lines(for_images), tuple(secrets))


def _without_overlaps(hits: Sequence[Hit]) -> Iterator[Hit]:
    """Yields one hit for each secret, in order, however many rules found it."""
    position = 0
    for hit in sorted(hits, key=lambda hit: (hit.start, -hit.end)):
        if hit.start >= position:
            position = hit.end
            yield hit


def _secret_replacements(hits: Iterable[Hit]) -> list[_Replacement]:
    return [_Replacement(*extent) for hit in hits for extent in hit.extents]


def _image_replacements(data: bytes) -> Iterator[_Replacement]:
    """Yields a label for each picture that is embedded in base64."""
    for match in _IMAGE.finditer(data):
        image_type, encoded = match.groups()
        unpadded = encoded.rstrip(b"=")
        # Base64 writes three bytes as four characters. An incomplete last group is not decoded.
        decoded = base64.b64decode(unpadded[: len(unpadded) // 4 * 4])
        # Text under a picture's type, SVG included, can contain a script, so it stays in view.
        if not is_media(decoded):
            continue
        size = len(unpadded) * 3 // 4
        digest = hashlib.sha256(encoded).hexdigest()[:12]
        label = f"[image/{image_type.decode()}, {size} bytes, hash {digest}, not shown]"
        yield _Replacement(*match.span(2), label.encode())


def _apply(data: bytes, replacements: Iterable[_Replacement]) -> bytes:
    """Returns the data with the replacements made. Two that partly overlap are merged, and treated as a secret."""
    merged: list[_Replacement] = []
    for replacement in sorted(
        replacements, key=lambda replacement: (replacement.start, -replacement.end, replacement.label)
    ):
        if not merged or replacement.start >= merged[-1].end:
            merged.append(replacement)
        elif replacement.end > merged[-1].end:
            merged[-1] = _Replacement(merged[-1].start, replacement.end)
    parts, position = [], 0
    for start, end, label in merged:
        parts.append(data[position:start])
        # A secret gets a placeholder on each of its lines, so that line numbers do not change.
        parts.append(label or re.sub(rb"[^\r\n]+", REDACTED.encode(), data[start:end]))
        position = end
    return b"".join([*parts, data[position:]])
