"""What one file defines and mentions."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Literal, NamedTuple

Kind = Literal["function", "type", "field", "value"]
WORD = re.compile(r"[^\W\d]\w*")
_MENTION = re.compile(r"\b[^\W\d]\w*(?=(!?\(|<[\w, ]{1,60}>\()|\s?((?:[-+*/|&:]?=(?![=>])|:(?![:\n]|$)|\+\+|--))|)")
_WORD_OF_NAME = re.compile(r"[A-Z]+(?![a-z])|[^\W_][^\W_A-Z]*")
_CONSTRUCTORS = ("__init__", "constructor", "__construct", "initialize")
_JOINTS = ".>:@"
# Those that pass for a call, or for a part of an import.
_KEYWORDS = frozenset({"_", "if", "for", "while", "switch", "return", "self", "as", "type", "default"})
# Read backwards from the name. What `Type::get()` gives is taken for a `Type`.
_QUALIFIER = re.compile(r"(?:\.(?!\.)|>-|::)[?!&]?(?:\)\((?:\w+(?:::|\.)(?=\w*[a-z][A-Z]\b))?)?(\w*)|@")
_ASSIGNMENT = re.compile(
    r"^[ \t]*(?:\w+ ){0,3}[*$({\[]?((?:\w+, ?){0,6}\w+)(?: ?[)}\]])?(?:: [^=\n]{1,80})? ?[-+|:]?=(?![=>])", re.MULTILINE
)


class Definition(NamedTuple):
    """Lines `top` to `start` hold its comments and decorators, and `start` to `head_end` its signature.

    `within` is the span of the function that it is local to. `manual` holds all but the first line of a long docstring.
    """

    name: str
    kind: Kind
    owner: str
    top: int
    start: int
    head_end: int
    end: int
    within: range | None = None
    bases: frozenset[str] = frozenset()
    is_test: bool = False
    manual: range = range(0)

    @property
    def title(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name

    @property
    def span(self) -> range:
        return range(self.start, self.end + 1)

    @property
    def is_constructor(self) -> bool:
        return self.kind == "function" and bool(self.owner) and self.name in (*_CONSTRUCTORS, self.owner)

    @property
    def called_as(self) -> str:
        return self.owner if self.is_constructor else self.name


class Mention(NamedTuple):
    """`qualifier` is None for a bare name, and empty after an expression that has no name."""

    name: str
    qualifier: str | None
    called: bool
    assigned: bool


class Outline:
    """`code` is the file's lines without comments, imports and prose. `imports` holds the words of each import."""

    def __init__(self, code: str, definitions: Sequence[Definition], imports: Sequence[frozenset[str]]) -> None:
        self.code = code
        self.definitions = definitions
        self.imports = imports
        self.imported = frozenset[str]().union(*imports)
        self.named: dict[str, list[Definition]] = {}
        for definition in definitions:
            self.named.setdefault(definition.name, []).append(definition)
        self._offsets = [0, *accumulate(len(line) + 1 for line in code.split("\n"))]
        self._holders: list[tuple[Definition, ...]] = [()] * len(self._offsets)
        for definition in definitions:
            lines = slice(definition.top, definition.end + 1)
            if len(outer := self._holders[definition.start]) < 8:
                self._holders[lines] = [(definition, *outer)] * len(self._holders[lines])

    @property
    def size(self) -> int:
        """Roughly the memory that it takes."""
        return 500 + len(self.code) + 50 * len(self._offsets) + 500 * (len(self.definitions) + len(self.imports))

    def line(self, number: int) -> str:
        if not 0 < number < len(self._offsets):
            return ""
        return self.code[self._offsets[number - 1] : self._offsets[number] - 1]

    def text(self, lines: range) -> str:
        return self.code[self._offsets[lines.start - 1] : self._offsets[lines.stop - 1]]

    def around(self, number: int) -> tuple[Definition, ...]:
        """The definitions that hold a line, innermost first."""
        return self._holders[number] if 0 < number < len(self._holders) else ()

    def unit_at(self, number: int) -> Definition | None:
        """The definition to read a line in: a field belongs to its type, or to the method that sets it."""
        holders = self.around(number)
        for each in holders:
            if each.kind in ("function", "type"):
                return each
        return holders[-1] if holders else None

    def function_at(self, number: int) -> Definition | None:
        unit = self.unit_at(number)
        return unit if unit and unit.kind == "function" else None

    def in_test(self, number: int) -> bool:
        return any(each.is_test for each in self.around(number))

    def owner_at(self, number: int) -> str:
        return next(
            filter(None, (each.name if each.kind == "type" else each.owner for each in self.around(number))), ""
        )

    def mentions_on(self, number: int) -> Iterator[Mention]:
        """A plain word that stands alone is a keyword or a local variable, unless the file defines or imports it."""
        line = self.line(number)
        for match in _MENTION.finditer(line):
            name, at = match[0], match.start()
            alone = name.islower() and name.isalpha() and not match[1] and not (at and line[at - 1] in _JOINTS)
            if name not in _KEYWORDS and (not alone or name in self.named or name in self.imported):
                yield _mention(line, match)

    def mentions_of(self, name: str) -> Iterator[tuple[int, Mention]]:
        """With their line numbers."""
        at = self.code.find(name)
        while at >= 0:
            if (match := _MENTION.match(self.code, at)) and match[0] == name:
                yield bisect_right(self._offsets, at), _mention(self.code, match)
            at = self.code.find(name, at + len(name))

    def assignments(self, lines: range) -> list[tuple[int, str]]:
        """The line and name of each assignment to a bare name."""
        found = _ASSIGNMENT.finditer(self.code, self._offsets[lines.start - 1], self._offsets[lines.stop - 1])
        return [
            (bisect_right(self._offsets, match.start()), name) for match in found for name in WORD.findall(match[1])
        ]

    def defined_at(self, number: int) -> list[str]:
        """The names whose signatures hold this line."""
        return [each.name for each in self.around(number) if each.start <= number <= each.head_end]


def is_compound(name: str) -> bool:
    """A name of several words seldom means two things by chance."""
    return "_" in name.strip("_") or not (name[1:].islower() or name.isupper() or len(name) < 4)


@lru_cache(maxsize=4096)
def words_of(name: str) -> frozenset[str]:
    return frozenset(word.lower() for word in _WORD_OF_NAME.findall(name))


def _mention(code: str, match: re.Match[str]) -> Mention:
    at = match.start()
    called, operator = match.groups()
    if at and code[at - 1] in _JOINTS and (qualifier := _QUALIFIER.match(code[max(at - 40, 0) : at][::-1])):
        named = "self" if qualifier[1] is None else qualifier[1][::-1]
        return Mention(match[0], named, bool(called), operator not in (None, ":"))
    return Mention(match[0], None, bool(called), bool(operator))
