"""What is shown of a file's bytes says exactly what they are."""

import codecs
import random

import pytest

from bot.core.diff.escapes import escape_invisible, unescape
from bot.source.decoding import to_text

PIECES = [
    *(b"a", b" ", b"\n", b"\n", b"\r\n", b"\r", b"\t", b"\\", b"x", b"e0", b"\\xe0", b"\\x5c", b"\\u202e", b"\x1b"),
    *(b"\xe0", b"\x85", b"\xc3", b"\xed\xa0\x80", codecs.BOM_UTF8),
    *(character.encode() for character in "é語\x85\u2028\u202e\u2066\u200b\ufffd\U000e0041"),
]


def rebuild_bytes(text):
    """Returns the file's bytes, from the lines and from what the scope's note says."""
    lines = [unescape(line) if text.escaped else line.encode() for line in text.lines]
    ending = b"\r\n" if text.crlf else b"\n"
    ended = [line if line.endswith(b"\n") else line + ending for line in lines]
    if not text.final_newline:
        ended[-1] = lines[-1]
    return (codecs.BOM_UTF8 if text.encoding == "UTF-8 with BOM" else b"") + b"".join(ended)


@pytest.mark.parametrize("seed", range(4))
def test_any_bytes_can_be_rebuilt_from_what_is_shown(seed):
    rng = random.Random(seed)
    for _ in range(500):
        data = b"".join(rng.choices(rng.sample(PIECES, 6), k=rng.randint(0, 12)))
        text = to_text(data, "a")
        assert rebuild_bytes(text) == data
        unterminated_lines = 0 if text.final_newline else 1
        assert len(text.lines) == data.count(b"\n") + unterminated_lines
        for number, (shown, stored) in enumerate(zip(text.lines, data.split(b"\n"), strict=False), 1):
            assert shown.replace("\t", "").isprintable()
            assert not text.is_verbatim(number, number) or shown.encode() == stored.removesuffix(b"\r")


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be"])
def test_utf16_shows_the_same_lines_as_utf8(codec):
    rng = random.Random(codec)
    for _ in range(200):
        content = "a" + "".join(rng.choices("a上\u0a0d😀\n\r\\\u202e", k=rng.randint(0, 12)))
        assert to_text(f"\ufeff{content}".encode(codec), "a").lines == to_text(content.encode(), "a").lines


def test_source_that_only_spells_an_escape_is_left_alone():
    text = to_text(b'magic = b"\\xe0\\u202e"\n', "a.py")
    assert (text.lines, text.is_verbatim(1, 1)) == (('magic = b"\\xe0\\u202e"',), True)


def test_prose_keeps_its_line_endings_and_emoji():
    shown = escape_invisible("a\u202eb\U000e0041\r\n👩\u200d💻\rc\n")
    assert shown == escape_invisible(shown) == "a\\u202eb\\U000e0041\r\n👩\u200d💻\\x0dc\n"
