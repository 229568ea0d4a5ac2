"""Which parts of a change depend on each other, judged by the names that they share.

Names are compared as text, so the same rules tie a function to its callers, a schema to its queries, and a variable to
the script that reads it. A scope depends on:

- the changed lines that define a name which it mentions;
- the changed lines that mention a name which it defines;
- the changed lines that share a rare outward name with it, and the files that gain or lose an uncommon one.

An outward name is one by which code can meet other code: a word in a string, a field, a key, a constant or a name of
several words. A plain word that stands alone is most likely a local variable.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from bot.core.scope import Line, Scope
from bot.core.text import Side
from bot.core.value import digest

# In the changed lines of how many scopes a name may stand. Past these, it is general vocabulary.
_RARE = 4
_UNCOMMON = 16
_NAME = re.compile(r"[^\W\d]\w+")
_HYPHENATED = re.compile(r"(?<![\w-])-*[^\W\d]\w*(?:-\w+)+")
_LOOKS_LIKE_CODE = re.compile(r"\b(?=\w*?(?:[^\W_]_[^\W_]|[a-z][A-Z]|[A-Z]{3}))\w+|(?<=`)\w{2,}|\b\w{2,}(?=\()")
_OUTWARD = re.compile(r""""[^"\n]*"|'[^'\n]*'|`[^`\n]*`|(?<=[.>@])\w+|\b\w+(?=\??:[^:=]|=[^=])|\b(?=\w*[A-Z_])\w+""")
_DOTTED = re.compile(r"\b\w+(?:\.\w+)*")
_COMMENT = re.compile(r"""^\s*(?:#(?![a-z!\[])|//|/\*|\*(?:/|\s|$)|--\s|<!--).*|\s\s(?:#|//)\s[^"'`]*$""")
_PROSE = re.compile(
    r"^(?!.*(?:requirements|constraints|CMakeLists)[^/]*$).*\.(?:md|markdown|mdx|rst|adoc|po|txt)$"
    r"|(?:^|/)(?:README|CHANGES|CHANGELOG|LICENSE|NOTICE)$"
)
# Marks a definition that only an import can reach, so that a namesake in a string or a field is not tied to it.
_IMPORTED = "import:"
_NAMED_AFTER_ITS_FOLDER = ("__init__", "index", "mod")
_KEYWORDS = frozenset(
    """and as assert async await bool break case catch class const continue def default do elif else end enum except
    export false finally fn for from func function if impl import in int interface is let mut new nil none not null of
    on or package pass private pub public raise return self static str string struct switch the then this throw to true
    try use var void while with yield""".split()  # noqa: SIM905
)


class Defined(NamedTuple):
    """A definition, under the name by which other code uses it. A member is a method or a field."""

    name: str
    is_member: bool


@dataclass(frozen=True, slots=True)
class FileNames:
    """What is known of a changed file besides its scopes.

    `definitions` gives the definitions that hold each changed line, and is None for a file that has no parser.
    `imported` holds the names in its imports, and is None where any word can refer to another file without one.
    """

    definitions: Mapping[Line, Collection[Defined]] | None
    imported: frozenset[str] | None
    gained: frozenset[str]
    lost: frozenset[str]
    # The numbers of the lines that are docstrings, on each side.
    docstrings: Mapping[Side, Collection[int]]
    # For each scope's id, the lines that open the blocks in which its changes stand.
    enclosing: Mapping[str, Sequence[str]]


def names_in(text: str) -> frozenset[str]:
    """Returns the names in a text, spelt so that `user_id`, `userId`, `USER_ID` and `user-id` are one."""
    return frozenset(map(_normal, {*_NAME.findall(text), *_HYPHENATED.findall(text)})) - _KEYWORDS


def names_used(path: str, lines: Iterable[str]) -> frozenset[str]:
    """Returns the names in lines of a file."""
    return names_in("\n".join(_code_of(path, lines)))


def docstring_lines(path: str, lines: Sequence[str]) -> set[int]:
    """Returns the numbers of a Python file's lines that are docstrings."""
    numbers: set[int] = set()
    may_open, quotes = path.endswith((".py", ".pyi")), ""
    for number, line in enumerate(map(str.strip, lines) if may_open else (), 1):
        if may_open and not quotes and line.startswith(('"""', "'''")):
            quotes, line = line[:3], line[3:]
        if quotes:
            numbers.add(number)
            quotes, may_open = "" if quotes in line else quotes, False
        elif line and not line.startswith("#"):
            may_open = line.endswith(":") and not line.startswith(("'", '"'))
    return numbers


# For each name, the changes that bear on it, each with the id of the scope that holds it.
_Table = dict[str, set[tuple[str, str]]]


class NameIndex:
    """The names of one change."""

    def __init__(self, scopes: Sequence[Scope] = (), files: Mapping[str, FileNames] = {}) -> None:
        self._defining: _Table = defaultdict(set)
        self._mentioning: _Table = defaultdict(set)
        self._sharing: _Table = defaultdict(set)
        self._gaining_or_losing: _Table = defaultdict(set)
        self._defined_by: dict[str, set[str]] = defaultdict(set)
        self._outward_in: dict[str, set[str]] = defaultdict(set)
        self._mentioned_in: dict[str, set[str]] = defaultdict(set)
        self._enclosing = {scope.id: files[scope.path].enclosing[scope.id] for scope in scopes}
        for scope in scopes:
            self._add(scope, files[scope.path])
        self._spread = {name: len({owner for owner, _ in changes}) for name, changes in self._sharing.items()}

    def fingerprint(self, scopes: Sequence[Scope], other_lines: Iterable[str] = ()) -> str:
        """Hashes where these scopes stand, and the changes that they or the code in `other_lines` depend on."""
        changes = sorted({change for _, change in self._ties(scopes, other_lines)})
        return digest(changes, [self._enclosing[scope.id] for scope in scopes])

    def related(self, scopes: Sequence[Scope]) -> list[str]:
        """Returns the ids of the other scopes that these depend on, the most closely tied first."""
        ties = Counter(owner for owner, _ in self._ties(scopes, ()))
        return sorted(ties, key=lambda owner: (-ties[owner], owner))

    def _ties(self, scopes: Sequence[Scope], other_lines: Iterable[str]) -> set[tuple[str, str]]:
        ties: set[tuple[str, str]] = set()
        text = "\n".join(other_lines)
        for name in names_in(" ".join(_OUTWARD.findall(text))) | _anywhere(_distinctive(text)):
            ties.update(self._defining.get(name, ()))
        for scope in scopes:
            defined = self._defined_by[scope.id]
            for name in defined | self._mentioned_in[scope.id]:
                ties.update(self._defining.get(name, ()))
            for name in defined:
                ties.update(self._mentioning.get(name, ()))
            for name in self._outward_in[scope.id]:
                if self._spread.get(name, 0) <= _RARE:
                    ties.update(self._sharing.get(name, ()))
                if self._spread.get(name, 0) <= _UNCOMMON:
                    ties.update(self._gaining_or_losing.get(name, ()))
        own = {scope.id for scope in scopes}
        return {(owner, change) for owner, change in ties if owner not in own}

    def _add(self, scope: Scope, file: FileNames) -> None:
        if scope.note:
            self._add_note(scope, file)
        for hunk in scope.hunks:
            codes = _code_of(scope.path, (line.text for line in hunk))
            for line, code in zip(hunk, codes, strict=True):
                if (line.new in file.docstrings["new"]) if line.new else (line.old in file.docstrings["old"]):
                    code = _code_words(line.text)
                # Without a parser, nothing tells a local name from another.
                outward = names_in(code if file.definitions is None else " ".join(_OUTWARD.findall(code)))
                mentioned = _mentions(scope.path, file, code, outward)
                self._outward_in[scope.id] |= outward
                self._mentioned_in[scope.id] |= mentioned
                if line.mark != " " and code.strip():
                    change = f"{scope.path}{line.mark}{code}"
                    holders = names_in(" ".join(each.name for each in (file.definitions or {}).get(line, ())))
                    self._outward_in[scope.id] |= holders
                    self._define(scope, _definitions(scope.path, file, line, code), change)
                    self._add_line(scope, file, line, change, mentioned, outward | holders)

    def _add_note(self, scope: Scope, file: FileNames) -> None:
        """Files what happened to a file as a whole, such as a rename, under the file's names."""
        names, change = _names_of_file(scope.path) | _names_of_file(scope.old_path), scope.path + scope.note
        self._define(scope, names if file.imported is None else {f"{_IMPORTED}{name}" for name in names}, change)
        self._outward_in[scope.id] |= names
        for name in names:
            self._sharing[name].add((scope.id, change))

    def _add_line(
        self, scope: Scope, file: FileNames, line: Line, change: str, mentioned: Iterable[str], outward: frozenset[str]
    ) -> None:
        """Files a changed line under the names that it mentions."""
        for name in mentioned:
            self._mentioning[name].add((scope.id, change))
        for name in outward:
            self._sharing[name].add((scope.id, change))
        for name in outward & (file.gained if line.mark == "+" else file.lost):
            self._gaining_or_losing[name].add((scope.id, f"{scope.path}{line.mark}{name}"))

    def _define(self, scope: Scope, names: Collection[str], change: str) -> None:
        self._defined_by[scope.id].update(names)
        for name in names:
            self._defining[name].add((scope.id, change))


def _mentions(path: str, file: FileNames, code: str, outward: frozenset[str]) -> frozenset[str]:
    """Returns the names by which a line can refer to other files, and all of its names as those of its own file."""
    names = names_in(code)
    if file.imported is None:
        return names | _anywhere(_distinctive(code)) | _in_file(path, names)
    imported = (each for each in _DOTTED.findall(code) if _normal(each.partition(".")[0]) in file.imported)
    return outward | _anywhere(_distinctive(code) | names_in(" ".join(imported))) | _in_file(path, names)


def _definitions(path: str, file: FileNames, line: Line, code: str) -> frozenset[str]:
    """Returns the names whose meaning a changed line bears on."""
    if is_prose(path):
        return _names_of_file(path)
    if file.definitions is None:
        # Without a parser, any word may be a definition.
        return names_in(code) | _names_of_file(path)
    if not (holders := file.definitions.get(line)):
        # Imports and other statements at the top level bind names for their own file.
        return _in_file(path, names_in(code))
    names = {_normal(each.name): each.is_member or file.imported is None for each in holders}
    return _in_file(path, names) | {name if is_free else f"{_IMPORTED}{name}" for name, is_free in names.items()}


def _distinctive(code: str) -> frozenset[str]:
    """Returns the names that are called, or that no ordinary word could be mistaken for."""
    return names_in(" ".join(_LOOKS_LIKE_CODE.findall(code)))


def _anywhere(names: frozenset[str]) -> frozenset[str]:
    """Returns the names both as they are and as those of definitions that must be imported."""
    return names | {f"{_IMPORTED}{name}" for name in names}


def _in_file(path: str, names: Iterable[str]) -> frozenset[str]:
    return frozenset(f"{path}:{name}" for name in names)


def _code_of(path: str, lines: Iterable[str]) -> list[str]:
    """Returns the lines without their prose. Of a comment or a document, only the words that look like code stay."""

    if is_prose(path):
        return list(map(_code_words, lines))
    return [_COMMENT.sub(lambda comment: _code_words(comment[0]), line) for line in lines]


def _code_words(text: str) -> str:
    return "".join(f" {word}" for word in _LOOKS_LIKE_CODE.findall(text))


@lru_cache(maxsize=1024)
def is_prose(path: str) -> bool:
    return _PROSE.search(path) is not None


def _names_of_file(path: str) -> frozenset[str]:
    """Returns the name by which other code imports or opens a file."""
    file = PurePosixPath(path)
    stem = file.name.lstrip(".").partition(".")[0]
    return frozenset({_normal(file.parent.name if stem in _NAMED_AFTER_ITS_FOLDER else stem)})


@lru_cache(maxsize=65_536)
def _normal(name: str) -> str:
    return name.replace("_", "").replace("-", "").lower()
