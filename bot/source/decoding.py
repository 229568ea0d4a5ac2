"""Turns a file's bytes into the numbered lines that a review sees."""

from bot.core.text import Text
from bot.source.redaction import mask


def to_text(data: bytes, path: str) -> Text:
    masked = mask(data, path)
    content = masked.data.decode(errors="replace")
    return Text(
        lines=tuple(content.replace("\r\n", "\n").removesuffix("\n").split("\n")) if content else (),
        redacted=masked.redacted,
        elided=masked.elided,
        lossy=_lossy_lines(data) if "\ufffd" in content else frozenset(),
        secrets=masked.secrets,
        crlf=2 * data.count(b"\r\n") > data.count(b"\n"),
        final_newline=not data or data.endswith(b"\n"),
    )


def _lossy_lines(data: bytes) -> frozenset[int]:
    lines = enumerate(data.split(b"\n"), 1)
    return frozenset(number for number, line in lines if line.decode(errors="replace").encode() != line)
