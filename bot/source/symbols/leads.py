"""Proposes lines worth showing for a scope, each with a score from 0 to about 1."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from bot.source.symbols import spans
from bot.source.symbols.focus import Focus
from bot.source.symbols.index import File
from bot.source.symbols.outline import Definition
from bot.source.symbols.paths import is_test
from bot.source.symbols.resolving import Resolver, Use
from bot.source.symbols.spans import Spans, between

WEAKEST = 0.1
_WHOLE_ENCLOSING = 60
_RINGS = ((10, 1.5), (25, 0.6), (50, 0.3))
_SECOND_HOP = 0.6
_THIN = 12


@dataclass(frozen=True, slots=True)
class Lead:
    """`name` is what led here, and `line` is where it stands. `definition` is set where the lead shows that."""

    file: File
    spans: Spans
    why: str
    score: float
    scope: str
    name: str
    line: int
    definition: Definition | None = None


def leads_for(focus: Focus, resolver: Resolver) -> Iterator[Lead]:
    yield from _enclosing(focus)
    yield from definitions_used(focus.uses.items(), focus.weight, focus.scope, resolver)
    yield from _other_users(focus, resolver)
    for file, definition in focus.changed:
        yield from _callers(focus, file, definition, resolver)
        yield from _overrides(focus, definition, resolver)


def onward(lead: Lead) -> Iterator[tuple[Use, float]]:
    """What a shown definition uses in turn. The thinner it is, the more its behaviour lies there."""
    if lead.definition and lead.definition.kind != "type":
        outline = lead.file.outline
        lines = [line for line in lead.spans[0] if outline.line(line).strip()]
        weight = _SECOND_HOP * min(1, _THIN / max(len(lines), 1)) ** 0.5
        for line in lines:
            for mention in outline.mentions_on(line):
                if not outline.defines(mention.name, line):
                    yield Use(lead.file, line, mention), weight * (1 if mention.called else 0.6)


def definitions_used(
    uses: Iterable[tuple[Use, float]], weight: float, scope: str, resolver: Resolver
) -> Iterator[Lead]:
    for use, nearness in uses:
        name = use.mention.name
        for file, definition, confidence in resolver.meanings(use):
            score = weight * nearness * confidence * (0.5 + 0.5 * resolver.rarity(name))
            if score < WEAKEST:
                continue
            if definition.kind == "type":
                for made in _constructors(file, definition) if use.mention.called else ():
                    yield _defining(file, made, "defines", score, scope)
                score *= 0.7
            yield _defining(file, definition, "defines", score, scope)


def _constructors(file: File, made: Definition) -> Iterator[Definition]:
    for name in ("__init__", "constructor", "__construct", made.name):
        yield from (each for each in file.outline.named.get(name, ()) if each.owner == made.name)


def _defining(file: File, definition: Definition, verb: str, score: float, scope: str) -> Lead:
    shown = spans.of_definition(definition)
    return Lead(file, shown, f"{verb} {definition.title}", score, scope, definition.name, definition.start, definition)


def _enclosing(focus: Focus) -> Iterator[Lead]:
    if (file := focus.file) is None:
        return
    units: dict[Definition, list[int]] = {}
    for place in focus.places:
        if unit := file.outline.unit_at(place):
            units.setdefault(unit, []).append(place)

    def lead(unit: Definition, shown: Spans, score: float) -> Lead:
        return Lead(file, shown, f"in {unit.title}", score * focus.weight, focus.scope, "", unit.start)

    for unit, places in units.items():
        for outer in file.outline.around(places[0]):
            yield lead(outer, (spans.signature(outer),), 1 if outer is unit or outer.kind == "function" else 0.3)
        first = spans.commented_start(unit)
        worth = 0.4 if unit.kind == "type" else 1
        if len(unit.span) <= _WHOLE_ENCLOSING:
            yield lead(unit, (between(first, unit.end),), 1.5 * worth)
        for reach, score in _RINGS:
            for place in _spaced(places, reach):
                ring = between(max(first, place - reach), min(unit.end, place + reach))
                yield lead(unit, (ring,), score * worth)
        yield from _assignments(focus, file, places)


def _spaced(places: list[int], gap: int) -> list[int]:
    kept = places[:1]
    for place in places[1:]:
        if place - kept[-1] >= gap or place == places[-1]:
            kept.append(place)
    return kept


def _assignments(focus: Focus, file: File, places: list[int]) -> Iterator[Lead]:
    """Where the variables of the changed lines got their values, earlier in a long function."""
    functions = [each for each in file.outline.around(places[0]) if each.kind == "function"]
    if not functions:
        return
    names = {use.mention.name for use in focus.uses if use.line in places and use.mention.qualifier is None}
    seen: dict[str, int] = {}
    for line in reversed(range(max(functions[-1].start, places[0] - 500), places[0])):
        for name, qualifier, _, assigned in file.outline.mentions_on(line):
            if assigned and qualifier is None and name in names:
                seen[name] = seen.get(name, 0) + 1
                shown = (between(max(line - 2, functions[-1].start), line + 3),)
                yield Lead(file, shown, f"sets {name}", 0.5 * focus.weight / seen[name], focus.scope, name, line)


def _callers(focus: Focus, file: File, definition: Definition, resolver: Resolver) -> Iterator[Lead]:
    name = definition.name
    found = []
    for use in resolver.uses(name):
        if use.file == file and use.line in definition.span:
            continue
        rivals = [each.confidence for each in resolver.meanings(use) if each.definition.title != definition.title]
        fit = resolver.fit(use, file, definition)
        found.append((use, fit * min(1, fit / max(*rivals, 0.01, 0.01)) ** 2))
    worth = 0.4 if definition.kind == "type" else 0.8
    yield from _using(found, worth * focus.weight, focus.scope)


def _other_users(focus: Focus, resolver: Resolver) -> Iterator[Lead]:
    """Who else reads or writes the fields, or calls the functions, that the change touches."""
    best: dict[str, tuple[Use, float]] = {}
    for use, nearness in focus.uses.items():
        if use.mention.qualifier is not None or resolver.meanings(use) or not use.file.language.module:
            best.setdefault(use.mention.name, (use, nearness))
    for name, (own, nearness) in best.items():
        weight = 0.7 * focus.weight * nearness * resolver.rarity(name) ** 0.5
        if not resolver.meanings(own):
            weight *= 0.7 if _is_compound(name) else 0.2
        if weight >= WEAKEST:
            found = [(use, _likeness(own, use)) for use in resolver.uses(name)]
            yield from _using(found, weight, focus.scope)


def _is_compound(name: str) -> bool:
    return "_" in name.strip("_") or not (name[1:].islower() or name.isupper())


def _likeness(own: Use, other: Use) -> float:
    if other.file == own.file and other.file.outline.unit_at(other.line) is own.file.outline.unit_at(own.line):
        return 0.5
    if other.mention.qualifier is None and own.mention.qualifier is not None:
        return 0.7 if other.mention.assigned else 0.3
    return 1 if own.mention.assigned != other.mention.assigned else 0.7


def _using(found: list[tuple[Use, float]], weight: float, scope: str) -> Iterator[Lead]:
    """The more users there are, the less any one of them tells."""
    fits = [(use, fit * (0.3 if is_test(use.file.path) else 1)) for use, fit in found]
    crowd = max(1, sum({(use.file, use.line): fit**2 for use, fit in fits}.values()) / 2)
    for (file, line, mention), fit in fits:
        if (score := weight * fit / crowd**0.5) >= WEAKEST:
            verb = "calls" if mention.called else "sets" if mention.assigned else "uses"
            yield Lead(file, spans.round_line(file, line), f"{verb} {mention.name}", score, scope, mention.name, line)


def _overrides(focus: Focus, changed: Definition, resolver: Resolver) -> Iterator[Lead]:
    if changed.kind != "function" or not changed.owner:
        return
    found = []
    for file, other in resolver.definitions(changed.name):
        if other.kind == "function" and other.owner and other.owner != changed.owner:
            if other.owner in changed.bases:
                fit = 1.0
            elif changed.owner in other.bases:
                fit = 0.8
            else:
                fit = (0.6 if changed.bases & other.bases else 0.5) * resolver.rarity(changed.name)
            found.append((file, other, fit * (0.3 if is_test(file.path) else 1)))
    crowd = max(1, sum(fit**2 for _, _, fit in found) / 2)
    for file, other, fit in found:
        yield _defining(file, other, "also defines", 0.8 * focus.weight * fit / crowd**0.5, focus.scope)
