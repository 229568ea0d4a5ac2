"""Turns a file's bytes into the numbered lines that a review sees. Only a byte order mark names an encoding."""

import codecs
import re
from collections.abc import Collection

from bot.core.diff.escapes import escape_lines, is_deceptive
from bot.core.diff.text import Encoding, Text
from bot.source.media import is_lfs_pointer
from bot.source.notebooks import decode_source, has_notebook_name, read_notebook
from bot.source.redaction import RedactedFile, redact_file
from bot.source.secrets import find_secrets

UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# How much of a file git looks at to decide whether it is binary.
BINARY_PROBE_BYTES = 8000
_ASCII_RUN = re.compile(rb"[\t\n -~]{24,}")


def as_utf8(data: bytes) -> bytes:
    """Converts a file with a UTF-16 byte order mark to UTF-8. Any other file, or a malformed one, keeps its bytes.

    The mark may have been put in front of a script or a key, which conversion would make unreadable. So a file is left
    as it is if it has no NUL, which every line break in UTF-16 has, or if its bytes already read as words.
    """
    if not data.startswith(UTF16_MARKS) or b"\0" not in data:
        return data
    if any(b" " in run for run in _ASCII_RUN.findall(data)):
        return data
    try:
        return data.decode("utf-16").encode()
    except UnicodeDecodeError:
        return data


def is_binary(data: bytes) -> bool:
    """Whether data is binary by git's own rule.

    That rule takes UTF-16 for binary, so pass a file through `as_utf8` first.
    """
    return b"\0" in data[:BINARY_PROBE_BYTES]


def to_text(data: bytes, path: str) -> Text:
    """Decodes a file, hides its secrets and escapes what could not be seen."""
    content = as_utf8(data)
    encoding = _detect_encoding(data, converted=content != data)
    # Secrets go first: an escape next to one would keep the scanner from recognising it.
    redacted = redact_file(content, path)
    # The file counts as CRLF if more than half of its lines end that way.
    crlf = 2 * content.count(b"\r\n") > content.count(b"\n")
    lines = _split_lines(redacted.data.decode(errors="surrogateescape"), crlf)
    if encoding == "UTF-8 with BOM":
        lines[0] = lines[0].removeprefix("\ufeff")
    notebook = read_notebook(content) if has_notebook_name(path) else None
    if notebook:
        lines, redacted = _decode_cells(lines, notebook.source, redacted, path)
    shown = escape_lines(lines)
    escaped = frozenset(number for number, line in enumerate(lines, 1) if line != shown[number - 1])
    return Text(
        lines=tuple(shown),
        redacted=redacted.redacted,
        elided=redacted.elided,
        escaped=escaped,
        deceptive=frozenset(number for number in escaped if is_deceptive(lines[number - 1])),
        secrets=redacted.secrets,
        crlf=crlf,
        final_newline=not content or content.endswith(b"\n"),
        encoding=encoding,
        pointer="lfs" if is_lfs_pointer(content) else None,
        is_notebook=notebook is not None,
        decoded=notebook.source if notebook else frozenset(),
        outputs=notebook.outputs if notebook else frozenset(),
    )


def hidden_values(content: bytes, path: str) -> set[bytes]:
    """Returns the secrets that `to_text` hides in a file in UTF-8."""
    texts = [content]
    if has_notebook_name(path) and (notebook := read_notebook(content)):
        texts.append(_cells_of(_split_lines(content.decode(errors="replace"), crlf=True), notebook.source))
    values = set()
    for text in texts:
        for hit in find_secrets(text, path):
            values |= {hit.value, *(text[start:end] for start, end in hit.extents)}
    return values


def _cells_of(lines: list[str], source: Collection[int]) -> bytes:
    """Returns a notebook's source lines decoded, and its other lines emptied."""
    return "\n".join(decode_source(line) if number in source else "" for number, line in enumerate(lines, 1)).encode()


def _decode_cells(
    lines: list[str], source: Collection[int], redacted: RedactedFile, path: str
) -> tuple[list[str], RedactedFile]:
    """Decodes a notebook's source lines, and redacts them again, since JSON's escapes can hide a secret."""
    again = redact_file(_cells_of(lines, source), path)
    decoded = again.data.decode(errors="surrogateescape").split("\n")
    return (
        [decoded[number - 1] if number in source else line for number, line in enumerate(lines, 1)],
        redacted._replace(
            redacted=redacted.redacted | again.redacted,
            elided=redacted.elided | again.elided,
            secrets=redacted.secrets + again.secrets,
        ),
    )


def _detect_encoding(data: bytes, *, converted: bool) -> Encoding:
    if converted:
        return "UTF-16LE" if data.startswith(codecs.BOM_UTF16_LE) else "UTF-16BE"
    return "UTF-8 with BOM" if data.startswith(codecs.BOM_UTF8) else "UTF-8"


def _split_lines(content: str, crlf: bool) -> list[str]:
    """Splits at line feeds, as git does, and takes the file's usual ending off each line.

    A line that ends in the other way keeps what differs, so that a change to its ending alone can be seen.
    """
    *lines, unterminated = content.split("\n")
    if crlf:
        lines = [f"{line}\n".removesuffix("\r\n") for line in lines]
    return [*lines, unterminated] if unterminated else lines
