"""Leads to the other places that use a name: the callers of what changed, and those who share its state."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from bot.context import spans
from bot.context.focus import Affected, Interest
from bot.context.index import File
from bot.context.lead import WEAKEST, Askers, Lead, thinness
from bot.context.logic import decisions
from bot.context.outline import Definition, is_compound
from bot.context.resolving import Resolver, Use

_WORTH_OF_USERS = {"field": 1.15, "value": 1.15, "function": 0.65, "type": 0.4}
_CONSTANT = 0.75
_NAMESAKE = 0.3
_UNCHANGED_FILE = 0.8
_PASSED_ON = 0.6
_DECLARED = 0.6
_STRETCH = 8
_LITERAL_LINES = 12
# Lines before and after, and their worth. What is done with a value comes after it.
_ROUND_A_USE = ((3, 6, 1), (8, 12, 0.75))


class _Found(NamedTuple):
    use: Use
    fit: float


def callers(affected: Affected, resolver: Resolver) -> Iterator[Lead]:
    file, definition = affected.subject
    found = list(_users_of(file, definition, resolver))
    if definition.is_constructor:
        types = [pair for pair in resolver.definitions(definition.owner) if pair[1].kind == "type"]
        for home, built in [pair for pair in types if pair[0].path == file.path] or types:
            found += (each for each in _users_of(home, built, resolver) if _constructs(each.use))
    return _leads(found, (0.4 if definition.kind == "type" else 1.05) * affected.weight, affected.askers)


def _users_of(file: File, definition: Definition, resolver: Resolver) -> Iterator[_Found]:
    family = {definition.owner, *definition.bases}
    for use in resolver.uses(definition.name):
        inside = use.file == file and use.line in definition.span
        is_factory = inside and definition.kind == "type" and _constructs(use)
        if (is_factory or not inside) and (fit := resolver.fit(use, file, definition)):
            rivals = [each.confidence for each in resolver.meanings(use) if each.definition.owner not in family]
            # Users in other files are the ones that an author overlooks.
            yield _Found(use, fit * (fit / max([fit, *rivals])) ** 2 * (0.8 if use.file.path == file.path else 1))


def _constructs(use: Use) -> bool:
    name, line = use.mention.name, use.file.outline.line(use.line)
    forms = (f"new {name}", f"{name}.new", f"{name}::new", f"{name}{{")
    return use.mention.called or any(form in line for form in forms)


def upstream(leads: Iterable[Lead]) -> Iterator[Affected]:
    """The functions that hold these uses. The thinner one is, the more its callers tell of when that use happens."""
    best: dict[tuple[File, Definition], Lead] = {}
    for lead in sorted((lead for lead in leads if lead.name and not lead.definition), key=lambda lead: lead.score):
        if (unit := lead.file.outline.function_at(lead.line)) and unit.name != lead.name:
            best[lead.file, unit] = lead
    for (file, unit), lead in best.items():
        yield Interest((file, unit), 1.1 * lead.score * thinness(file, unit.span), lead.askers)


def kinship(interest: Interest[Use], resolver: Resolver) -> float:
    """How much the other users of a name tell: most for state that is shared, nothing for a local variable."""
    use = interest.subject
    name = use.mention.name
    if meaning := resolver.likeliest(use):
        kind = meaning.definition.kind
        worth = _WORTH_OF_USERS[kind] * (_CONSTANT if kind in ("field", "value") and _is_constant(use) else 1)
    elif use.mention.qualifier is not None or not use.file.language.grammar:
        worth = 0.65 * is_compound(name) * (0.5 if use.mention.called else 1)
    else:
        worth = 0
    return float(worth * interest.weight * resolver.rarity(name) ** 0.3)


def other_users(interest: Interest[Use], weight: float, resolver: Resolver) -> Iterator[Lead]:
    own = interest.subject
    found = []
    for use in resolver.uses(own.mention.name):
        matters = own.mention.assigned or use.file.path in resolver.changed
        found.append(_Found(use, _likeness(own, use, resolver) * (1 if matters else _UNCHANGED_FILE)))
    return _leads(found, weight, interest.askers)


def writers(interest: Interest[Use], resolver: Resolver) -> Iterator[Lead]:
    """Where a field gets its value. Such places are few even if the whole repository reads it."""
    own = interest.subject
    name = own.mention.name
    found = []
    for use in resolver.writes(name) if own.mention.qualifier is not None and not own.mention.called else ():
        unit = use.file.outline.unit_at(use.line)
        if unit is None or unit.is_constructor or _same_unit(own, use):
            continue
        if use.mention.qualifier is None:
            found.append(_Found(use, 0.8 * _builds_owner(own, use, unit, resolver)))
        else:
            found.append(_Found(use, max(resolver.sameness(own, use), 0.7 * is_compound(name))))
    return _leads(found, 1.05 * interest.weight, interest.askers)


def _builds_owner(own: Use, key: Use, unit: Definition, resolver: Resolver) -> float:
    """How sure it is that `key` stands in a literal of the type that has the field, as in `Cart{total: 0}`."""
    if not (meaning := resolver.likeliest(own)) or not (owner := meaning.definition.owner):
        return 0
    # In a signature, the same words name what is returned.
    first = min(max(key.line - _LITERAL_LINES, unit.head_end + 1), key.line)
    before = key.file.outline.text(spans.between(first, key.line))
    return meaning.confidence * (f"{owner}{{" in before or f"{owner} {{" in before)


def _is_constant(use: Use) -> bool:
    name, line = use.mention.name, use.file.outline.line(use.line)
    return name[0].isupper() and not (use.mention.assigned or f"{name}." in line or f"{name}[" in line)


def _same_unit(one: Use, other: Use) -> bool:
    return one.file == other.file and one.file.outline.unit_at(one.line) is other.file.outline.unit_at(other.line)


def _likeness(own: Use, other: Use, resolver: Resolver) -> float:
    """Two places matter to each other most if one of them writes."""
    written = own.mention.assigned or other.mention.assigned
    if _same_unit(own, other):
        return 0.4
    if (other.mention.qualifier is None) != (own.mention.qualifier is None):
        return 0.5 if written else _NAMESAKE
    worth, name = 1 if written else 0.7, own.mention.name
    # A plain word, or one that each file defines, may well mean two things.
    if other.file == own.file or (
        is_compound(name) and any(name not in each.file.outline.named for each in (own, other))
    ):
        return worth
    return max(_NAMESAKE, float(worth * resolver.sameness(own, other) ** 0.5))


def _telling(use: Use) -> float:
    """A declaration, or `size: options.size`, shows neither where a value comes from nor what it does."""
    line = use.file.outline.line(use.line)
    passes_on = line.count(use.mention.name) > 1 and not use.mention.called and not decisions(line)
    return (_PASSED_ON if passes_on else 1) * (1 if use.file.outline.function_at(use.line) else _DECLARED)


def _places(found: list[_Found]) -> list[list[_Found]]:
    """Uses that stand together are one place."""
    places: list[list[_Found]] = []
    for use, fit in sorted((each for each in found if each.fit), key=lambda each: (each.use.file.path, each.use.line)):
        if not places or not _same_unit(first := places[-1][0].use, use) or use.line - first.line > _STRETCH:
            places.append([])
        places[-1].append(_Found(use, fit * _telling(use)))
    return places


def _leads(found: list[_Found], weight: float, askers: Askers) -> Iterator[Lead]:
    """The more users there are, the less any one of them tells. A file full of them counts once against the others."""
    places = _places(found)
    best = [max(place, key=lambda each: each.fit) for place in places]
    crowds: defaultdict[File, float] = defaultdict(float)
    for use, fit in best:
        crowds[use.file] += fit**2
    files = sum(min(crowd, 1) for crowd in crowds.values())
    for place, ((file, line, mention), fit) in zip(places, best, strict=True):
        crowd = files + max(crowds[file] - 1, 0)
        if (score := weight * fit / max(1, crowd / 2) ** 0.4) < WEAKEST:
            continue
        verb = "calls" if mention.called else "sets" if mention.assigned else "uses"
        unit = file.outline.unit_at(line)
        why = f"{verb} {mention.name}" + (f" in {unit.title}" if unit else "")
        for before, after, share in _ROUND_A_USE:
            lines = spans.round_lines(spans.between(place[0].use.line, place[-1].use.line), unit, before, after)
            yield Lead(file, lines, why, score * share, askers, mention.name, line)
