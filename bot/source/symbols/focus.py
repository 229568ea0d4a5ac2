"""What a scope is about: the definitions that it changes, and the names in and near its lines."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from heapq import nlargest

from bot.core.scope import Scope
from bot.source.symbols.index import File
from bot.source.symbols.outline import Definition, Mention
from bot.source.symbols.paths import is_test
from bot.source.symbols.resolving import Use

_REACH = 40
_NEARBY = 0.55
_MOST_USES = 300


@dataclass(frozen=True, slots=True)
class Focus:
    """`places` are the new side's lines that were added, or that stand where others were deleted."""

    scope: str
    weight: float
    file: File | None
    places: list[int]
    changed: list[tuple[File, Definition]]
    uses: dict[Use, float]


def focus_of(scope: Scope, old: File | None, new: File | None) -> Focus:
    places = sorted(set(_places(scope)))
    weights: list[tuple[File, int, float]] = []
    if new:
        weights += [(new, line, 1) for line in scope.changed("new") if new.outline.line(line).strip()]
        weights += [(new, line, weight) for line, weight in _nearby(new, places).items()]
    if old:
        weights += [(old, line, 0.8) for line in scope.changed("old")]
    best: dict[Mention, tuple[Use, float]] = {}
    for file, line, weight in weights:
        for mention in file.outline.mentions_on(line):
            if weight > best.get(mention, (None, 0))[1] and not file.outline.defines(mention.name, line):
                best[mention] = Use(file, line, mention), weight
    uses = dict(nlargest(_MOST_USES, best.values(), key=lambda pair: pair[1]))
    changed = [(file, each) for file, each, line in changed_definitions(scope, old, new) if _is_code(file, line)]
    distinct = {each.title: (file, each) for file, each in reversed(changed)}
    return Focus(scope.id, 0.5 if is_test(scope.path) else 1, new, places, list(distinct.values()), uses)


def changed_definitions(scope: Scope, old: File | None, new: File | None) -> Iterator[tuple[File, Definition, int]]:
    """For each changed line, the innermost definition and the functions that hold it. The new side comes first."""
    for file in filter(None, (new, old)):
        for line in scope.changed(file.side):
            if file.lines[line - 1].strip():
                for depth, definition in enumerate(file.outline.around(line)):
                    if depth == 0 or definition.kind != "type":
                        yield file, definition, line


def _is_code(file: File, line: int) -> bool:
    return bool(file.outline.line(line).strip())


def _places(scope: Scope) -> Iterator[int]:
    for hunk in scope.hunks:
        position = next((line.new for line in hunk if line.new), None)
        for line in hunk:
            position = line.new or position
            if position and line.mark != " ":
                yield position


def _nearby(file: File, places: Iterable[int]) -> dict[int, float]:
    """The other lines of the changed functions count for less the further they are from a change."""
    weights: dict[int, float] = {}
    for place in places:
        unit = file.outline.unit_at(place)
        if unit and unit.kind == "function":
            for line in range(max(unit.start, place - _REACH), min(unit.end, place + _REACH) + 1):
                weights[line] = max(weights.get(line, 0), _NEARBY / (1 + abs(line - place) / 20))
    return weights
