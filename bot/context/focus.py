"""What the scopes of one file are about: the definitions that they change, and the names in and near their lines."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from heapq import nlargest
from itertools import zip_longest
from typing import Generic, NamedTuple, TypeVar

from bot.context.gravity import MINOR, PLAIN, gravity, originality
from bot.context.index import File
from bot.context.lead import Askers
from bot.context.outline import WORD, Definition, Mention
from bot.context.resolving import Use
from bot.core.diff.paths import is_test
from bot.core.diff.scope import Line, Scope

_Key = TypeVar("_Key")
_Subject = TypeVar("_Subject")
_CARRIED_OVER = 0.85
_NEARBY = 0.85
_REACH = 30
_HALF_REACH = 11.5
_NEARBY_LINES = 300


@dataclass(slots=True)
class Interest(Generic[_Subject]):
    """How much something matters to the change, near 1 at most, and to which hunks."""

    subject: _Subject
    weight: float
    askers: Askers

    def join(self, subject: _Subject, weight: float, askers: Askers) -> None:
        """A hunk that cares far less than another is not counted."""
        if weight >= self.weight / 2:
            self.askers = self.askers | askers if self.weight >= weight / 2 else askers
        if weight > self.weight:
            self.subject, self.weight = subject, weight


# A definition whose users may notice the change.
Affected = Interest[tuple[File, Definition]]


@dataclass(slots=True)
class Focus:
    """`places` holds each hunk's new lines that were added, or that stand where others were deleted."""

    new: File | None
    places: list[Interest[list[int]]] = field(default_factory=list)
    changed: dict[str, Affected] = field(default_factory=dict)
    uses: dict[Mention, Interest[Use]] = field(default_factory=dict)


class Changed(NamedTuple):
    """The scopes of one file, and those of its sides that were parsed."""

    scopes: Sequence[Scope]
    old: File | None
    new: File | None


class _Hunk(NamedTuple):
    """`code` holds the changed lines that are neither blank nor comments. `novel` words come or go."""

    lines: Sequence[Line]
    askers: Askers
    code: list[tuple[File, int]]
    novel: set[str]
    in_test: bool
    gravity: float


def focuses_of(files: Sequence[Changed]) -> list[Focus]:
    """A hunk is weighed against the others. Beside the code that they test, tests ask only for their surroundings."""
    hunks = [[_read(scope, at, file) for scope in file.scopes for at in range(len(scope.hunks))] for file in files]
    every = [hunk for each in hunks for hunk in each]
    repeated = Counter(word for hunk in every for word in hunk.novel)
    gravest = max(PLAIN, *(hunk.gravity for hunk in every))
    only_tests = all(hunk.in_test for hunk in every if hunk.code)
    focuses = [Focus(file.new) for file in files]
    for focus, own in zip(focuses, hunks, strict=True):
        nearby: dict[int, Interest[int]] = {}
        for hunk in own:
            weight = originality(hunk.novel, repeated) * hunk.gravity / gravest
            if only_tests or not hunk.in_test:
                _note_uses(focus, hunk, weight)
            _note_places(focus, hunk, weight, nearby)
        for near in nlargest(_NEARBY_LINES, nearby.values(), key=lambda each: each.weight):
            for use in uses_on(focus.new, near.subject) if focus.new else ():
                _note(focus.uses, use.mention, use, near.weight, near.askers)
    return focuses


def _read(scope: Scope, at: int, changed: Changed) -> _Hunk:
    hunk = scope.hunks[at]
    written = _changed_lines(hunk, changed.old, changed.new)
    code = [(file, line) for file, line in written if file.outline.line(line).strip()]
    in_test = is_test(scope.path) or (bool(code) and all(file.outline.in_test(line) for file, line in code))
    weight = MINOR if in_test or not code else gravity(code)
    return _Hunk(hunk, frozenset([(scope.id, at)]), code, _novel_words(hunk), in_test, weight)


def _note_uses(focus: Focus, hunk: _Hunk, weight: float) -> None:
    # A line that a hunk repeats or moves has nothing more to say.
    distinct = {file.outline.line(line).strip(): (file, line) for file, line in reversed(hunk.code)}
    for use in {use.mention: use for file, line in distinct.values() for use in uses_on(file, line)}.values():
        novelty = 1 if use.mention.name in hunk.novel else _CARRIED_OVER
        _note(focus.uses, use.mention, use, weight * novelty, hunk.askers)
    for file, definition, reach in () if hunk.in_test else _reaches(hunk.code):
        _note(focus.changed, definition.title, (file, definition), weight * reach, hunk.askers)


def _note_places(focus: Focus, hunk: _Hunk, weight: float, nearby: dict[int, Interest[int]]) -> None:
    if focus.new and (places := sorted(set(_places(hunk.lines)))):
        focus.places.append(Interest(places, weight, hunk.askers))
        for line, nearness in _nearby(focus.new, places) if hunk.code and not hunk.in_test else ():
            _note(nearby, line, line, weight * nearness, hunk.askers)


def uses_on(file: File, line: int) -> Iterator[Use]:
    defined = file.outline.defined_at(line)
    return (Use(file, line, mention) for mention in file.outline.mentions_on(line) if mention.name not in defined)


def changed_definitions(scope: Scope, old: File | None, new: File | None) -> Iterator[Definition]:
    for hunk in scope.hunks:
        for file, line in _changed_lines(hunk, old, new):
            yield from _holders(file, line)


def _note(
    interests: dict[_Key, Interest[_Subject]], key: _Key, subject: _Subject, weight: float, askers: Askers
) -> None:
    if known := interests.get(key):
        known.join(subject, weight, askers)
    else:
        interests[key] = Interest(subject, weight, askers)


def _reaches(lines: list[tuple[File, int]]) -> Iterator[tuple[File, Definition, float]]:
    """How likely each changed definition's users are to notice: most if its signature or much of it changed."""
    touched: dict[tuple[str, str], tuple[File, Definition, list[int]]] = {}
    for file, line in lines:
        for definition in _holders(file, line):
            touched.setdefault((file.side, definition.title), (file, definition, []))[2].append(line)
    for file, definition, numbers in touched.values():
        share = 1 if numbers[0] <= definition.head_end else len(numbers) / len(definition.span)
        yield file, definition, min(1, 0.72 + 2 * share)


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
        unit = file.outline.function_at(edge)
        for distance in range(_REACH + 1):
            if unit and edge + step * distance in unit.span:
                yield edge + step * distance, _NEARBY / (1 + distance / _HALF_REACH)
    added = set(places)
    yield from ((line, _NEARBY) for line in range(places[0], places[-1]) if line not in added)
