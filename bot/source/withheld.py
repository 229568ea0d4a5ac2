"""Finds, in other text, what a repository keeps from the model: its secrets, and the lines of ignored files."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from bot.source.decoding import hidden_values, is_binary
from bot.source.secrets import Extent, is_words

# A shorter secret or line is in most texts by chance.
_SHORTEST_VALUE = 4
_SHORTEST_LINE = 8
_SHORTEST_WORD = 6
_WORD = re.compile(rb"\w+")
_ESCAPED_SPACE = re.compile(rb"\\[nrt]")
_LINE_BREAK = re.compile(rb"[\r\n]|\\[nr]")
_UNQUOTED_RUN = re.compile(rb"""[^\s'"`]+""")
_ELLIPSIS = re.compile(rb"\.\.\.|\xe2\x80\xa6")


@dataclass(frozen=True, slots=True)
class Withheld:
    """What one file keeps from the model."""

    # Each line of each secret.
    values: frozenset[bytes] = frozenset()
    # If the file is ignored, each of its lines, with that line's longest word.
    lines: frozenset[tuple[bytes, bytes]] = frozenset()

    @classmethod
    def of(cls, content: bytes, path: str, is_ignored: bool) -> "Withheld":
        if is_binary(content):
            return cls()
        values = (part.strip() for value in hidden_values(content, path) for part in (value, *_LINE_BREAK.split(value)))
        lines = map(bytes.strip, content.removeprefix(b"\xef\xbb\xbf").splitlines()) if is_ignored else ()
        return cls(
            frozenset(value for value in values if len(value) >= _SHORTEST_VALUE),
            frozenset(
                (line, max(words, key=len))
                for line in lines
                if len(line) >= _SHORTEST_LINE and (words := _WORD.findall(line))
            ),
        )


def longer_words(text: bytes) -> list[bytes]:
    """Returns, once each, the words by which to find a text's secrets in files. `p@ss!w0rd` counts as one.

    They are in the order of their last use.
    """
    found: list[bytes] = []
    for run in _UNQUOTED_RUN.findall(_ELLIPSIS.sub(b" ", _ESCAPED_SPACE.sub(b" ", text))):
        words = [word for word in _WORD.findall(run) if len(word) >= _SHORTEST_WORD]
        found += words or ([run] if len(run) >= _SHORTEST_WORD and _WORD.search(run) else [])
    return list(dict.fromkeys(reversed(found)))[::-1]


def ignored_lines_in(text: bytes, files: Iterable[Withheld]) -> set[bytes]:
    """Returns the lines of ignored files that a text has."""
    words = {*_WORD.findall(text), *_WORD.findall(_ESCAPED_SPACE.sub(b" ", text))}
    return {line for file in files for line, word in file.lines if word in words and line in text}


def secrets_in(text: bytes, files: Iterable[Withheld]) -> Iterator[Extent]:
    """Yields where a text has a secret of these files, or a telling part of one."""
    values = {value for file in files for value in file.values}
    yield from occurrences(text, values)
    # A test runner shortens a long value, as in `'hunter2sec...ret99'`, and `repr` escapes some of its characters.
    joined = b"\n".join(values)
    yield from occurrences(text, [word for word in longer_words(text) if word in joined and not is_words(word)])
    for run in _UNQUOTED_RUN.finditer(text):
        if len(parts := _ELLIPSIS.split(run[0])) > 1 and any(
            len(part) >= _SHORTEST_VALUE and part in joined for part in parts
        ):
            yield run.span()


def occurrences(text: bytes, values: Collection[bytes]) -> Iterator[Extent]:
    """Yields where a text has these values. One that is a plain word does not count inside a longer word."""
    for value in values:
        if value in text:
            for match in re.finditer(re.escape(value), text):
                if not value.isalpha() or not _is_inside_a_word(text, *match.span()):
                    yield match.span()


def _is_inside_a_word(text: bytes, start: int, end: int) -> bool:
    before = text[max(start - 2, 0) : start]
    return text[end : end + 1].isalpha() or (before[-1:].isalpha() and not _ESCAPED_SPACE.match(before))
