"""Gathers the context of a segment: survey, parse, follow the leads, choose.

Only so much fits the room, so each step follows only the most promising names.
"""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from heapq import nlargest
from itertools import chain

from bot.context import relatives, users
from bot.context.choosing import Context, choose
from bot.context.focus import Affected, Changed, Focus, Interest, focuses_of
from bot.context.index import Index
from bot.context.languages import NOT_CODE, language_of
from bot.context.lead import WEAKEST, Lead
from bot.context.resolving import Resolver, Use
from bot.context.surroundings import surroundings
from bot.context.survey import Survey
from bot.core.diff.paths import is_test
from bot.core.diff.scope import Scope

_PARSED_PER_BYTE = 70
_MOST_PARSED = 1_000_000
_ROOM_PER_USE = 180
_LEAST_USES = 60
_MOST_USES = 150
_CHANGED = 30
# For each further step, how many leads are followed into what they call, and how many out to their callers.
_FOLLOWED = ((10, 10), (4, 0))


async def context_for(index: Index, scopes: Sequence[Scope], room: int) -> list[Context]:
    by_path: dict[str, list[Scope]] = {}
    for scope in _asking(scopes):
        by_path.setdefault(scope.path, []).append(scope)
    families: dict[str, list[Changed]] = {}
    for changed in await asyncio.gather(*(_load(index, each) for each in by_path.values())):
        families.setdefault(language_of(changed.scopes[0].path).family, []).append(changed)
    leads = [lead for group in families.values() for lead in await _leads(index, group, room)]
    return await asyncio.to_thread(choose, leads, scopes, room) if leads else []


def _asking(scopes: Sequence[Scope]) -> list[Scope]:
    """Beside the code that it tests, a test that only grows is read well enough as it stands."""
    code = [scope for scope in scopes if scope.hunks and language_of(scope.path) != NOT_CODE]
    if all(is_test(scope.path) for scope in code):
        return code
    return [scope for scope in code if not is_test(scope.path) or scope.changed("old")]


async def _load(index: Index, scopes: list[Scope]) -> Changed:
    """Nothing depends on what a test no longer holds, so its old side is not parsed."""
    first = scopes[0]
    deletes = not is_test(first.old_path) and any(scope.changed("old") for scope in scopes)
    if not deletes:
        return Changed(scopes, None, await index.file(first.path, "new"))
    return Changed(scopes, *await asyncio.gather(index.file(first.old_path, "old"), index.file(first.path, "new")))


async def _leads(index: Index, group: list[Changed], room: int) -> list[Lead]:
    files = [file for _, old, new in group for file in (new, old) if file]
    if not files:
        return []
    survey = Survey(index, files)
    parse_room = min(room * _PARSED_PER_BYTE, _MOST_PARSED)
    under_review = {file.path for file in files}

    async def resolver_for(wanted: dict[str, float], affected: list[Affected], size: int) -> Resolver:
        parsed = {file.path for file in files if file.side == "new"}
        files.extend(
            await index.files(await asyncio.to_thread(survey.promising, wanted, affected, parsed, size), "new")
        )
        return Resolver(files, under_review, survey.holders, survey.rarity)

    focuses = await asyncio.to_thread(focuses_of, group)
    changed = [each for focus in focuses for each in focus.changed.values()]
    uses = [each for focus in focuses for each in focus.uses.values()]
    wanted = _wanted(uses, changed)
    await survey.read(wanted)
    deleted = _wanted([each for each in uses if each.subject.file.side == "old"], [])
    files += [file for file in await index.files(await survey.former_homes(deleted), "old") if file not in files]
    resolver = await resolver_for(wanted, changed, parse_room)
    count = min(max(room // _ROOM_PER_USE, _LEAST_USES), _MOST_USES)
    uses = await asyncio.to_thread(nlargest, count, uses, lambda each: _promise(each, resolver))
    fresh = await asyncio.to_thread(list, _first_leads(focuses, uses, changed, resolver))
    leads = list(fresh)
    for inward, outward in _FOLLOWED:
        uses = await asyncio.to_thread(_onward, fresh, inward)
        affected = await asyncio.to_thread(_upstream, fresh, changed, outward)
        resolver = await resolver_for(_wanted(uses, affected), affected, parse_room // 4)
        fresh = await asyncio.to_thread(list, chain(_definitions(uses, resolver), _callers(affected, resolver)))
        leads += fresh
    return leads


def _promise(use: Interest[Use], resolver: Resolver) -> float:
    name = use.subject.mention.name
    return use.weight * (1 + resolver.rarity(name)) * (1 if resolver.definitions(name) else 0.5)


def _first_leads(
    focuses: list[Focus], uses: list[Interest[Use]], changed: list[Affected], resolver: Resolver
) -> Iterator[Lead]:
    for focus in focuses:
        yield from surroundings(focus)
    for each in nlargest(_CHANGED, changed, key=lambda each: each.weight * resolver.rarity(each.subject[1].name)):
        yield from users.callers(each, resolver)
        yield from relatives.overrides(each, resolver)
    yield from _definitions(uses, resolver)
    for interest in uses:
        yield from relatives.variants(interest, resolver)
    shared = [each for each in uses if not each.subject.in_test]
    for interest in shared:
        yield from users.writers(interest, resolver)
    weighed = ((users.kinship(each, resolver), each) for each in shared)
    for kinship, interest in nlargest(max(len(uses), _LEAST_USES) // 3, weighed, key=lambda pair: pair[0]):
        if kinship >= WEAKEST:
            yield from users.other_users(interest, kinship, resolver)


def _callers(affected: Iterable[Affected], resolver: Resolver) -> Iterator[Lead]:
    return (lead for each in affected for lead in users.callers(each, resolver))


def _definitions(uses: Iterable[Interest[Use]], resolver: Resolver) -> Iterator[Lead]:
    return (lead for each in uses for lead in relatives.definitions_used(each, resolver))


def _onward(leads: list[Lead], count: int) -> list[Interest[Use]]:
    functions = (lead for lead in leads if lead.definition and lead.definition.kind in ("function", "value"))
    distinct = {(lead.file, lead.line): lead for lead in sorted(functions, key=lambda lead: lead.pull)}
    best = nlargest(count, distinct.values(), key=lambda lead: lead.pull)
    uses = {(lead.file, each.subject.mention): each for lead in reversed(best) for each in relatives.onward(lead)}
    return [each for each in uses.values() if each.weight >= 2 * WEAKEST]


def _upstream(leads: list[Lead], changed: list[Affected], count: int) -> list[Affected]:
    known = {(file.path, definition.title) for file, definition in (each.subject for each in changed)}
    found = users.upstream(lead for lead in leads if lead.score >= 2 * WEAKEST) if count else ()
    fresh = (each for each in found if (each.subject[0].path, each.subject[1].title) not in known)
    return nlargest(count, (each for each in fresh if each.weight >= 2 * WEAKEST), key=lambda each: each.weight)


def _wanted(uses: list[Interest[Use]], affected: list[Affected]) -> dict[str, float]:
    """The names to look for, each with its highest weight."""
    names = [*(pair for each in affected for pair in _affected_names(each)), *_names(uses)]
    return dict(sorted(names, key=lambda pair: pair[1]))


def _affected_names(affected: Affected) -> list[tuple[str, float]]:
    definition = affected.subject[1]
    own = [(name, 1.5 * affected.weight) for name in (definition.name, definition.called_as)]
    return [*own, *((base, affected.weight) for base in sorted(definition.bases))]


def _names(uses: Iterable[Interest[Use]]) -> list[tuple[str, float]]:
    """A plain word that is neither called nor a member is most likely a local variable."""
    mentions = ((each.subject.mention, each.weight) for each in uses)
    return [
        (name, weight * (1 if called or qualifier is not None or not name.islower() else 0.3))
        for (name, qualifier, called, _), weight in mentions
    ]
