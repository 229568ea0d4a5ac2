"""Reads the value that starts at a position, with or without quotes, and finds where it ends."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from bot.source.secrets.hit import Extent
from bot.source.secrets.values import is_words, reads_as_command


class Literal(NamedTuple):
    """A value without its quotes. `quote` is empty if it had none."""

    start: int
    value: bytes
    quote: bytes = b""

    @property
    def end(self) -> int:
        return self.start + len(self.value)

    @property
    def extent(self) -> Extent:
        return self.start, self.end


# A string may have a prefix, as in b"…", @"…" or r#"…"#. Inside another string, its quotes are escaped.
# The atomic group is not a possessive quantifier, which Debian 12's Python 3.11.2 gets wrong around a lookahead.
_QUOTED = re.compile(
    rb"""(?:[bBrRuUfLN@]{1,2}#?|u8)?(\"\"\"|'''|\\"|&quot;|["'`])((?>(?:(?!\1)(?:\\.|[^\\\r\n])){1,4096}))\1"""
)
_TYPOGRAPHIC_QUOTED = re.compile(rb"\xe2\x80[\x98\x9c]([!-~]{1,200})(\xe2\x80[\x99\x9d])")
_ELEMENT_TEXT = re.compile(rb"([^\s<>][^<>\r\n]{0,4096}?)(?:\]\]>)?\s{0,100}</")
# A backslash ends it, as the start of an escape such as `\n` or as a line continuation.
_BARE = re.compile(rb"""[^\s"'`\\]{1,300}+(?:[\w+/=.-]{1,4096}+)?""")
_REST_OF_LINE = re.compile(rb"(\w[\w!@%^?-]{0,60}(?: [\w!@][\w!@%^?-]{0,60}){2,20})(?: +#[^\n]*)?\r?$", re.MULTILINE)
_SHELL_OPERATOR = re.compile(rb"[;&|<>)]")
# An operator, and the command, parameter or closing tag that follows it.
_OPERATOR = re.compile(rb"[;&|<>,]+(?:$|(?=[$/.~({:\[])|(?P<word>\w+)(?=$|[=$;&|<>/.,(:-]))")
_LINE_END = re.compile(rb"[ \t]{0,100}+(?:#|\r?$)", re.MULTILINE)
# A shell runs nothing of a line in which a bracket opens in the middle of a word, outside a comment or an expansion.
_SHELL_SYNTAX_ERROR = re.compile(rb"(?:(?![;&|<>()]#|\$\{|\(\(|\[).)*?[A-Za-z\d]\((?!\)|$)")
_CLOSING_BRACKETS = {b")": b"(", b"]": b"[", b"}": b"{"}


def read_quoted(data: bytes, start: int) -> Literal | None:
    """Reads a string that is closed on the same line."""
    if match := _QUOTED.match(data, start):
        return Literal(match.start(2), match[2], match[1])
    if match := _TYPOGRAPHIC_QUOTED.match(data, start):
        return Literal(match.start(1), match[1], match[2])
    return None


def read_element_text(data: bytes, start: int) -> Literal | None:
    """Reads the text of an XML element, up to its closing tag."""
    match = _ELEMENT_TEXT.match(data, start)
    return Literal(start, match[1]) if match else None


def read_rest_of_line(data: bytes, start: int) -> Literal | None:
    """Reads several plain words that end their line, as a passphrase in a settings file does."""
    match = _REST_OF_LINE.match(data, start)
    return Literal(start, match[1]) if match else None


def read_bare(data: bytes, start: int, *, in_shell: bool) -> Literal | None:
    """Reads one word without quotes. It ends before anything that may be a further command or parameter."""
    match = _BARE.match(data, start)
    if match is None:
        return None
    word = match[0]
    if b"$(" not in word:
        word = word[: _first_operator(word, in_shell)]
    word = _without_closing_punctuation(word)
    # A word that ends in a colon is the next name.
    return Literal(start, word) if word and not word.endswith(b":") else None


def read_setting(data: bytes, start: int, *, may_run: bool) -> Literal | None:
    """Reads a setting's value if it is one word that ends its line.

    With `may_run`, a shell may read the line, so the value ends before anything that reads as a command.
    """
    match = _BARE.match(data, start)
    if match is None or not _LINE_END.match(data, match.end()):
        return None
    word = match[0]
    if may_run and b"$(" not in word and not _SHELL_SYNTAX_ERROR.match(word):
        for operator in _find_operators(word):
            if reads_as_command(_text_after(operator)):
                word = word[: operator.start()]
                break
    word = _without_closing_punctuation(word.rstrip(b";"))
    return Literal(start, word) if word else None


def _first_operator(word: bytes, in_shell: bool) -> int:
    """Returns the offset of a word's first operator, or its length. In a shell every operator counts."""
    operators = _SHELL_OPERATOR.finditer(word) if in_shell else _find_operators(word)
    return next((operator.start() for operator in operators), len(word))


def _find_operators(word: bytes) -> Iterator[re.Match[bytes]]:
    """Yields the operators that a command or a parameter may follow. Others are part of a password, as in `k9&Qz!x`."""
    for operator in _OPERATOR.finditer(word):
        following = operator["word"]
        is_parameter = following and following.islower() and word.startswith(b"=", operator.end())
        if not following or is_words(following) or is_parameter:
            yield operator


def _text_after(operator: re.Match[bytes]) -> bytes:
    """Returns the text between an operator and the next one."""
    return re.split(rb"[;&|<>]", operator.string[operator.start() :].lstrip(b";&|<>,"), maxsplit=1)[0]


def _without_closing_punctuation(word: bytes) -> bytes:
    """Drops the punctuation that belongs to the sentence or the expression around a value."""
    word = word.rstrip(b".,")
    while (opening := _CLOSING_BRACKETS.get(word[-1:])) and opening not in word:
        word = word[:-1]
    return word
