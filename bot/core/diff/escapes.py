r"""Writes what a reader could not see, such as a direction override or a byte that is not UTF-8, as an escape.

`\xNN` stands for one byte, and `\uNNNN` and `\UNNNNNNNN` for one character.
"""

import re

_DIRECTION_CONTROLS = "\u202a-\u202e\u2066-\u2069"
_TAG_CHARACTERS = "\U000e0000-\U000e007f"
# All but the tab, the form feed and the two line endings. Some languages end a comment at U+2028 or U+0085.
_CONTROLS = "\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\u2028\u2029"
# The joiners and the first variation selectors are left alone, because emoji and several scripts need them.
_BLANKS = "\u061c\u115f\u1160\u200b\u200e\u200f\u2060-\u2064\u3164\ufeff\uffa0\U000e0100-\U000e01ef"
_INVISIBLE = _DIRECTION_CONTROLS + _TAG_CHARACTERS + _CONTROLS + _BLANKS
# Python's "surrogateescape" keeps each byte that it cannot decode as one of these.
_UNDECODED_BYTES = "\udc80-\udcff"
_AFTER_BACKSLASH = r"x[0-9a-f]{2}|u[0-9a-f]{4}|U000e[0-9a-f]{4}"

_DECEPTIVE = re.compile(f"[{_DIRECTION_CONTROLS}{_TAG_CHARACTERS}]")
_INVISIBLE_IN_TEXT = re.compile(rf"[{_INVISIBLE}]|\r(?!\n)")
_INVISIBLE_IN_LINE = re.compile(rf"[{_INVISIBLE}{_UNDECODED_BYTES}\r\n]")
_INVISIBLE_OR_AMBIGUOUS = re.compile(rf"{_INVISIBLE_IN_LINE.pattern}|\\(?={_AFTER_BACKSLASH})")
_ESCAPE = re.compile(rf"\\({_AFTER_BACKSLASH})".encode())


def escape_invisible(text: str) -> str:
    """Escapes the invisible characters of a text, such as a description. A second pass changes nothing."""
    return _INVISIBLE_IN_TEXT.sub(_escape, text)


def escape_lines(lines: list[str]) -> list[str]:
    r"""Escapes the invisible characters and undecoded bytes of a file's lines.

    If there are any, a backslash that would read as one of our escapes becomes `\x5c`, so that two different lines
    never look the same. A file that needs no escape is left exactly as it is.
    """
    if not _INVISIBLE_IN_LINE.search("".join(lines)):
        return lines
    return [_INVISIBLE_OR_AMBIGUOUS.sub(_escape, line) for line in lines]


def unescape(text: str) -> bytes:
    """Returns the bytes that escaped text stands for."""

    def original(escape: re.Match[bytes]) -> bytes:
        kind, number = escape[1][:1], int(escape[1][1:], 16)
        return bytes([number]) if kind == b"x" else chr(number).encode(errors="replace")

    return _ESCAPE.sub(original, text.encode(errors="replace"))


def is_deceptive(text: str) -> bool:
    """Whether the text contains characters that reorder what a person sees, or encode words that no person sees."""
    return _DECEPTIVE.search(text) is not None


def _escape(found: re.Match[str]) -> str:
    encoded, number = found[0].encode(errors="surrogateescape"), ord(found[0])
    if len(encoded) == 1:
        return f"\\x{encoded[0]:02x}"
    return f"\\u{number:04x}" if number <= 0xFFFF else f"\\U{number:08x}"
