"""Leads to definitions: those that a change uses, their variants, and the overrides of what it changes."""

from collections.abc import Iterator

from bot.context import spans
from bot.context.focus import Affected, Interest, uses_on
from bot.context.index import File
from bot.context.lead import WEAKEST, Lead, defining, thinness
from bot.context.logic import decisions
from bot.context.outline import Definition, words_of
from bot.context.resolving import Resolver, Use
from bot.core.diff.paths import is_test

_WORTH_OF_KIND = {"function": 1, "value": 0.8, "type": 0.6, "field": 0.35}
_ONLY_THE_OPENING = 0.8


def definitions_used(interest: Interest[Use], resolver: Resolver) -> Iterator[Lead]:
    mention = interest.subject.mention
    # What the whole repository uses is unlikely to surprise.
    weight = interest.weight * (0.7 + 0.3 * resolver.rarity(mention.name))
    for file, definition, confidence in resolver.meanings(interest.subject):
        if (score := weight * confidence) >= WEAKEST:
            lead = defining(file, definition, "defines", 0.95 * score * _worth(file, definition), interest.askers)
            yield lead._replace(pull=score * _WORTH_OF_KIND[definition.kind])
            if opening := spans.opening_of(definition):
                yield lead._replace(lines=opening, score=lead.score * _ONLY_THE_OPENING, pull=0)
            for each in file.outline.definitions if mention.called and definition.kind == "type" else ():
                if each.owner == definition.name and each.is_constructor:
                    yield defining(file, each, "defines", 0.8 * score, interest.askers)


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
            score = 0.6 * interest.weight * confidence / len(others) ** 0.5
            lines = spans.between(spans.commented_start(other), other.head_end)
            yield Lead(file, lines, f"a variant of {own.title}", score, interest.askers, other.name, other.start)


def _worth(file: File, definition: Definition) -> float:
    """The name of a function that decides nothing tells most of what its body would."""
    worth = _WORTH_OF_KIND[definition.kind] * (0.7 if spans.is_long(definition) else 1)
    if definition.kind != "function":
        return worth
    return worth * (0.7 + 0.15 * min(decisions(file.outline.text(spans.of_definition(definition))), 4))


def onward(lead: Lead) -> Iterator[Interest[Use]]:
    """What a shown definition uses in turn. The thinner it is, the more its behaviour lies there."""
    weight = 1.05 * lead.pull * thinness(lead.file, lead.lines)
    return (Interest(use, weight, lead.askers) for line in lead.lines for use in uses_on(lead.file, line))


def overrides(changed: Affected, resolver: Resolver) -> Iterator[Lead]:
    own = changed.subject[1]
    found = []
    for file, other in resolver.definitions(own.name) if own.kind == "function" and own.owner else ():
        if other.kind == "function" and other.owner not in ("", own.owner) and not is_test(file.path):
            related = other.owner in own.bases or own.owner in other.bases
            found.append((file, other, 1 if related else 0.6 * resolver.rarity(own.name)))
    crowd = max(1, sum(fit**2 for _, _, fit in found) / 2) ** 0.5
    weight = (0.35 if own.is_constructor else 0.7) * changed.weight / crowd
    return (defining(file, other, "also defines", weight * fit, changed.askers) for file, other, fit in found)
