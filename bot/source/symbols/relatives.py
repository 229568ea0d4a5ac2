"""Leads by name: what a change uses, what uses it, and who else touches the same things."""

import math
from collections.abc import Iterator

from bot.source.symbols import spans
from bot.source.symbols.focus import Interest, uses_on
from bot.source.symbols.index import File
from bot.source.symbols.lead import WEAKEST, Lead, defining
from bot.source.symbols.logic import decisions
from bot.source.symbols.outline import Definition, is_compound, words_of
from bot.source.symbols.paths import is_test
from bot.source.symbols.resolving import Resolver, Use

_WORTH_OF_KIND = {"function": 1, "value": 0.8, "type": 0.6, "field": 0.5}
_WORTH_OF_USERS = {"field": 1.1, "value": 1.1, "function": 0.7, "type": 0.4}
_CONSTRUCTORS = ("__init__", "constructor", "__construct")
_PASSED_ON = 0.6
_THIN = 4
_STRETCH = 12
# Lines each way, and their worth.
_ROUND_A_USE = ((4, 1), (10, 0.7))


def definitions_used(interest: Interest[Use], resolver: Resolver) -> Iterator[Lead]:
    mention = interest.subject.mention
    # What the whole repository uses is unlikely to surprise.
    weight = interest.weight * (0.7 + 0.3 * resolver.rarity(mention.name))
    for file, definition, confidence in resolver.meanings(interest.subject):
        if (score := weight * confidence) >= WEAKEST:
            lead = defining(file, definition, "defines", score * _worth(file, definition), interest.scopes)
            yield lead._replace(pull=score * _WORTH_OF_KIND[definition.kind])
            for name in (*_CONSTRUCTORS, definition.name) if mention.called and definition.kind == "type" else ():
                made = (each for each in file.outline.named.get(name, ()) if each.owner == definition.name)
                yield from (defining(file, each, "defines", 0.8 * score, interest.scopes) for each in made)


def variants(interest: Interest[Use], resolver: Resolver) -> Iterator[Lead]:
    """The signatures of `open_shared` and `try_open`, beside a call of `open`: one may be what was meant."""
    if not interest.subject.mention.called:
        return
    for file, own, confidence in resolver.meanings(interest.subject):
        if own.kind != "function":
            continue
        words = words_of(own.name)
        others = [
            each
            for each in file.outline.definitions
            if (each.kind, each.owner, each.is_test) == ("function", own.owner, False)
            and words < words_of(each.name)
            and len(words_of(each.name) - words) == 1
        ]
        for other in others:
            score = 0.5 * interest.weight * confidence / len(others) ** 0.5
            lines = spans.between(spans.commented_start(other), other.head_end)
            yield Lead(file, lines, f"a variant of {own.title}", score, interest.scopes, other.name, other.start)


def _worth(file: File, definition: Definition) -> float:
    """The name of a function that decides nothing tells most of what its body would."""
    worth = _WORTH_OF_KIND[definition.kind] * (0.7 if spans.is_long(definition) else 1)
    if definition.kind != "function":
        return worth
    return worth * (0.7 + 0.15 * min(decisions(file.outline.text(spans.of_definition(definition))), 4))


def onward(lead: Lead) -> Iterator[Interest[Use]]:
    """What a shown definition uses in turn. The thinner it is, the more its behaviour lies there."""
    lines = [line for line in lead.lines if lead.file.outline.line(line).strip()]
    weight = lead.pull * min(1, _THIN / max(len(lines), 1)) ** 0.35
    return (Interest(use, weight, lead.scopes) for line in lines for use in uses_on(lead.file, line))


def callers(changed: Interest[tuple[File, Definition]], resolver: Resolver) -> Iterator[Lead]:
    file, definition = changed.subject
    family = {definition.owner, *definition.bases}
    found = []
    for use in resolver.uses(definition.name):
        inside = use.file == file and definition.start <= use.line <= definition.end
        if not inside and (fit := resolver.fit(use, file, definition)):
            rivals = [each.confidence for each in resolver.meanings(use) if each.definition.owner not in family]
            # Users in other files are the ones that an author overlooks.
            found.append((use, fit * (fit / max([fit, *rivals])) ** 2 * (0.8 if use.file.path == file.path else 1)))
    return _using(found, (0.4 if definition.kind == "type" else 0.85) * changed.weight, changed.scopes)


def overrides(changed: Interest[tuple[File, Definition]], resolver: Resolver) -> Iterator[Lead]:
    own = changed.subject[1]
    found = []
    for file, other in resolver.definitions(own.name) if own.kind == "function" and own.owner else ():
        if other.kind == "function" and other.owner not in ("", own.owner) and not is_test(file.path):
            related = other.owner in own.bases or own.owner in other.bases
            found.append((file, other, 1 if related else 0.6 * resolver.rarity(own.name)))
    crowd = max(1, sum(fit**2 for _, _, fit in found) / 2) ** 0.5
    weight = (0.35 if own.name in _CONSTRUCTORS else 0.7) * changed.weight / crowd
    return (defining(file, other, "also defines", weight * fit, changed.scopes) for file, other, fit in found)


def kinship(interest: Interest[Use], resolver: Resolver) -> float:
    """How much the other users of a name tell: most for state that is shared, nothing for a local variable."""
    use = interest.subject
    name = use.mention.name
    if meanings := resolver.meanings(use):
        worth = _WORTH_OF_USERS[max(meanings, key=lambda each: each.confidence).definition.kind]
    elif use.mention.qualifier is not None or not use.file.language.module:
        worth = 0.6 * is_compound(name) * (0.5 if use.mention.called else 1)
    else:
        worth = 0
    return worth * interest.weight * math.pow(resolver.rarity(name), 0.3)


def other_users(interest: Interest[Use], resolver: Resolver) -> Iterator[Lead]:
    own = interest.subject
    found = [(use, _likeness(own, use)) for use in resolver.uses(own.mention.name)]
    return _using(found, kinship(interest, resolver), interest.scopes)


def _likeness(own: Use, other: Use) -> float:
    """A reader most needs the writers, and a writer the readers."""
    same_file = other.file == own.file
    if same_file and other.file.outline.unit_at(other.line) is own.file.outline.unit_at(own.line):
        return 0.4
    if (other.mention.qualifier is None) != (own.mention.qualifier is None):
        return 0.5 if other.mention.assigned or own.mention.assigned else 0.3
    # Two files that each define the name most likely mean two things.
    name = own.mention.name
    if not same_file and (not is_compound(name) or all(name in each.file.outline.named for each in (own, other))):
        return 0.3
    return 1 if own.mention.assigned != other.mention.assigned else 0.7


def _passes_on(use: Use) -> bool:
    """As `size: options.size` does, which shows neither where the value comes from nor what it does."""
    line = use.file.outline.line(use.line)
    return line.count(use.mention.name) > 1 and not use.mention.called and not decisions(line)


def _using(found: list[tuple[Use, float]], weight: float, scopes: frozenset[str]) -> Iterator[Lead]:
    """The more users there are, the less any one of them tells. Uses that stand together count once."""
    best: dict[object, tuple[Use, float]] = {}
    for use, fit in found:
        unit = use.file.outline.unit_at(use.line)
        place = (use.file.path, unit.start if unit else 0, use.line // _STRETCH)
        fit *= _PASSED_ON if _passes_on(use) else 1
        if fit > best.get(place, (use, 0))[1]:
            best[place] = use, fit
    crowd = max(1, sum(fit**2 for _, fit in best.values()) / 2) ** 0.4
    for (file, line, mention), fit in best.values():
        if (score := weight * fit / crowd) >= WEAKEST:
            verb = "calls" if mention.called else "sets" if mention.assigned else "uses"
            unit = file.outline.unit_at(line)
            why = f"{verb} {mention.name}" + (f" in {unit.title}" if unit else "")
            for reach, worth in _ROUND_A_USE:
                yield Lead(file, spans.round_line(line, unit, reach), why, score * worth, scopes, mention.name, line)
