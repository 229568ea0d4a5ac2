"""Finds the lines that still refer to a file or folder by a path that it no longer has.

A path is compared as its words, so that `shop/tax.py`, `shop.tax` and `shop::tax` all refer to one file. No language is
parsed, so a line that is found may mean something else. The model decides that.
"""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

_TOKEN = re.compile(r"(?:[\w./\\-]|::)+")
_WORD = re.compile(r"[\w-]+")
_IMPORT = re.compile(
    r"\s*(?:import\b|#\s*include\b|(?:from|export)\b.*\b(?:import|from)\b|(?:pub )?(?:use|using|mod)\b.*[;{]$)"
    r"""|.{0,200}\b(?:require\w*|from)[ (]["']"""
)
_SEPARATORS = ("/", ".", "::", "\\")
_LONGEST_TOKEN = 500
_SHOWN_CHARACTERS = 200

_Words = tuple[str, ...]


class Reference(NamedTuple):
    """A line that may refer to `old_path`. `text` is the part of the line around the name."""

    old_path: str
    path: str
    line: int
    text: str


class OldPaths:
    """The ways to refer to some old paths that fit none of the `present` ones."""

    def __init__(self, old_paths: Collection[str], present: Collection[str]) -> None:
        # Each maps a name to the first old path that had it. These are whole paths, and the endings of paths.
        self._paths: dict[str, str] = {}
        self._endings: dict[_Words, str] = {}
        for old_path in old_paths:
            for name in _names_of(old_path):
                self._paths.setdefault(name, old_path)
                for ending in _endings_of(name):
                    self._endings.setdefault(ending, old_path)

        present_names = {name for path in present for name in _names_of(path)}
        for name in present_names:
            self._paths.pop(name, None)
            for ending in _endings_of(name):
                self._endings.pop(ending, None)
        self._first_words = {ending[0] for ending in self._endings}
        self._most_words = max(map(len, self._endings), default=0)
        # A file that stayed behind in one of these may use a relative path.
        gone = [path for path in old_paths if path in self._paths]
        self._left_behind = [path for path in gone if "/" not in path or posixpath.dirname(path) in present_names]
        self._only_whole = [path for path in gone if _words_of(path) not in self._endings]

    def needles(self) -> list[str]:
        """Returns strings of which a file must have one as a whole word, to refer to an old path from anywhere."""
        needles = set(self._only_whole)
        for ending in self._endings:
            if ending[:1] in self._endings:
                needles.add(ending[0])
            elif ending[1:] not in self._endings:
                needles.update(separator.join(ending[:2]) for separator in _SEPARATORS)
        return sorted(needles)

    def relative_needles(self) -> tuple[list[str], tuple[str, ...]]:
        """Returns the words that a relative path to an old one has, and the folders in which it could be written."""
        words = {word for path in self._left_behind for word in _words_of(posixpath.basename(path))[:1]}
        return sorted(words), tuple({path[: path.rfind("/") + 1] for path in self._left_behind})

    def references_in(self, path: str, lines: Sequence[str]) -> list[Reference]:
        """Returns the first reference on each line of a file."""
        folder = posixpath.dirname(path)
        references = []
        for number, line in enumerate(lines, 1):
            is_import = _IMPORT.match(line[:_LONGEST_TOKEN]) is not None
            for token in _TOKEN.finditer(line):
                if old_path := self._referred_to(token[0][:_LONGEST_TOKEN], folder, is_import):
                    start = max(token.start() - _SHOWN_CHARACTERS // 2, 0) if len(line) > _SHOWN_CHARACTERS else 0
                    references.append(Reference(old_path, path, number, line[start:][:_SHOWN_CHARACTERS].strip()))
                    break
        return references

    def _referred_to(self, token: str, folder: str, is_import: bool) -> str | None:
        """Returns the old path that a token names. A single word counts only in a path or an import."""
        token = token.rstrip(".")
        if token.isidentifier() and not is_import:
            return None
        # Python writes `./name` as `.name`.
        relative = token[1:] if is_import and re.match(r"\.\w", token) else token
        for name in (posixpath.join(folder, relative), token):
            if old_path := self._paths.get(posixpath.normpath(name)):
                return old_path
        words = _words_of(token)
        for start, word in enumerate(words):
            if word in self._first_words:
                fewest_words = 1 if is_import or self._is_part_of_path(word, token) else 2
                for stop in range(min(len(words), start + self._most_words), start + fewest_words - 1, -1):
                    if old_path := self._endings.get(words[start:stop]):
                        return old_path
        return None

    def _is_part_of_path(self, word: str, token: str) -> bool:
        """Whether a word starts a path, or is any part of one and was a name at the top of the repository."""
        parts = token.lstrip("./").split("/")
        return "/" in token and (word == parts[0] or (word in parts and word in self._paths))


def _names_of(path: str) -> Iterator[str]:
    """Yields a path, the path without its extension, and its folders."""
    yield path
    yield posixpath.splitext(path)[0]
    while path := path.rpartition("/")[0]:
        yield path


def _endings_of(name: str) -> Iterable[_Words]:
    """Returns the words of a path from each of its parts on: `b.py` and `a/b.py` for `a/b.py`."""
    parts = name.split("/")
    return filter(None, (_words_of("/".join(parts[start:])) for start in range(len(parts))))


def _words_of(text: str) -> _Words:
    return tuple(_WORD.findall(text))
