"""What the scopes of one file are about: the definitions that they change, and the names in and near their lines."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import nlargest
from itertools import zip_longest
from typing import Generic, TypeVar

from bot.core.scope import Line, Scope
from bot.source.symbols.index import File
from bot.source.symbols.outline import WORD, Definition, Mention
from bot.source.symbols.paths import is_test
from bot.source.symbols.resolving import Use

_Key = TypeVar("_Key")
_Subject = TypeVar("_Subject")
# The weight of a hunk in tests or comments.
_MINOR = 0.3
_CARRIED_OVER = 0.8
_NEARBY = 0.8
_REACH = 30
_NEARBY_LINES = 300


@dataclass(slots=True)
class Interest(Generic[_Subject]):
    """How much something matters to the change, from 0 to 1, and to which scopes."""

    subject: _Subject
    weight: float
    scopes: frozenset[str]

    def join(self, subject: _Subject, weight: float, scopes: frozenset[str]) -> None:
        """A scope that cares far less than another is not counted."""
        if weight >= self.weight / 2:
            self.scopes = self.scopes | scopes if self.weight >= weight / 2 else scopes
        if weight > self.weight:
            self.subject, self.weight = subject, weight


@dataclass(slots=True)
class Focus:
    """`places` holds each hunk's new lines that were added, or that stand where others were deleted."""

    new: File | None
    places: list[Interest[list[int]]] = field(default_factory=list)
    changed: dict[str, Interest[tuple[File, Definition]]] = field(default_factory=dict)
    uses: dict[Mention, Interest[Use]] = field(default_factory=dict)


def repetitions(scopes: Iterable[Scope]) -> Counter[str]:
    """In how many hunks each word comes or goes."""
    return Counter(word for scope in scopes for hunk in scope.hunks for word in _novel_words(hunk))


def focus_of(scopes: Sequence[Scope], old: File | None, new: File | None, repeated: Counter[str]) -> Focus:
    focus = Focus(new)
    nearby: dict[int, Interest[int]] = {}
    for scope, hunk in [(each, hunk) for each in scopes for hunk in each.hunks]:
        ids, novel = frozenset([scope.id]), _novel_words(hunk)
        lines = [(file, line) for file, line in _changed_lines(hunk, old, new) if file.outline.line(line).strip()]
        testing = is_test(scope.path) or (bool(lines) and all(file.outline.in_test(line) for file, line in lines))
        weight = _originality(novel, repeated) * (_MINOR if testing or not lines else 1)
        for use in {use.mention: use for file, line in reversed(lines) for use in uses_on(file, line)}.values():
            _note(focus.uses, use.mention, use, weight * (1 if use.mention.name in novel else _CARRIED_OVER), ids)
        for file, definition, reach in () if testing else _reaches(lines):
            _note(focus.changed, definition.title, (file, definition), weight * reach, ids)
        if new and (places := sorted(set(_places(hunk)))):
            focus.places.append(Interest(places, weight, ids))
            for line, nearness in _nearby(new, places) if lines and not testing else ():
                _note(nearby, line, line, weight * nearness, ids)
    for near in nlargest(_NEARBY_LINES, nearby.values(), key=lambda each: each.weight):
        for use in uses_on(new, near.subject) if new else ():
            _note(focus.uses, use.mention, use, near.weight, near.scopes)
    return focus


def uses_on(file: File, line: int) -> Iterator[Use]:
    defined = file.outline.defined_at(line)
    return (Use(file, line, mention) for mention in file.outline.mentions_on(line) if mention.name not in defined)


def changed_definitions(scope: Scope, old: File | None, new: File | None) -> Iterator[Definition]:
    for hunk in scope.hunks:
        for file, line in _changed_lines(hunk, old, new):
            yield from _holders(file, line)


def _note(
    interests: dict[_Key, Interest[_Subject]], key: _Key, subject: _Subject, weight: float, scopes: frozenset[str]
) -> None:
    if known := interests.get(key):
        known.join(subject, weight, scopes)
    else:
        interests[key] = Interest(subject, weight, scopes)


def _originality(novel: set[str], repeated: Counter[str]) -> float:
    """A hunk that only repeats what many others do, as in a rename, needs less of its own."""
    return min(1, 0.5 + 0.25 * sum(1 / repeated[word] for word in sorted(novel))) if novel else 0.8


def _reaches(lines: list[tuple[File, int]]) -> Iterator[tuple[File, Definition, float]]:
    """How likely each changed definition's users are to notice: most if its signature or much of it changed."""
    touched: dict[tuple[str, str], tuple[File, Definition, list[int]]] = {}
    for file, line in lines:
        for definition in _holders(file, line):
            touched.setdefault((file.side, definition.title), (file, definition, []))[2].append(line)
    for file, definition, numbers in touched.values():
        share = 1 if numbers[0] <= definition.head_end else len(numbers) / len(definition.span)
        yield file, definition, min(1, 0.6 + 2 * share)


def _changed_lines(hunk: Sequence[Line], old: File | None, new: File | None) -> list[tuple[File, int]]:
    """The added ones first. Blank ones are left out."""
    written = [line for line in hunk if line.mark != " " and line.text.strip()]
    added = [(new, line.new) for line in written if new and line.new]
    return added + [(old, line.old) for line in written if old and line.old]


def _holders(file: File, line: int) -> list[Definition]:
    """The innermost definition, and the functions round it."""
    around = file.outline.around(line)
    return [*around[:1], *(each for each in around[1:] if each.kind != "type")]


def _novel_words(hunk: Sequence[Line]) -> set[str]:
    added, deleted = (" ".join(line.text[:500] for line in hunk if line.mark == mark) for mark in "+-")
    return set(WORD.findall(added)) ^ set(WORD.findall(deleted))


def _places(hunk: Sequence[Line]) -> Iterator[int]:
    """Lines that were deleted and not replaced stand at the line before the gap."""
    position = next((line.new for line in hunk if line.new), None)
    for line, following in zip_longest(hunk, hunk[1:]):
        position = line.new or position
        ends_gap = line.mark == "-" and (following is None or following.mark == " ")
        if position and (line.mark == "+" or ends_gap):
            yield position


def _nearby(file: File, places: list[int]) -> Iterator[tuple[int, float]]:
    """The other lines of a changed function count for less the further they are from the hunk."""
    for edge, step in ((places[0], -1), (places[-1], 1)):
        unit = file.outline.unit_at(edge)
        for distance in range(_REACH + 1) if unit and unit.kind == "function" else ():
            if unit and unit.start <= edge + step * distance <= unit.end:
                yield edge + step * distance, _NEARBY / (1 + distance / _REACH)
    added = set(places)
    yield from ((line, _NEARBY) for line in range(places[0], places[-1]) if line not in added)
