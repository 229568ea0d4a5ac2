"""Gathers the context of a segment: survey, parse, follow the leads, choose."""

import asyncio
from collections.abc import Iterable, Sequence
from heapq import nlargest

from bot.core.scope import Scope
from bot.source.symbols.choosing import Context, choose
from bot.source.symbols.focus import Focus, focus_of
from bot.source.symbols.index import File, Index
from bot.source.symbols.languages import language_of
from bot.source.symbols.leads import Lead, definitions_used, leads_for, onward
from bot.source.symbols.resolving import Resolver, Use
from bot.source.symbols.survey import Survey

_PARSED_PER_BYTE = 100
_FOLLOWED = 24

Sides = tuple[Scope, File | None, File | None]


async def context_for(index: Index, scopes: Sequence[Scope], room: int) -> list[Context]:
    families: dict[str, list[Sides]] = {}
    for scope in scopes:
        if scope.hunks and (family := language_of(scope.path).family) != "prose":
            families.setdefault(family, []).append((scope, *await sides_of(index, scope)))
    leads = [lead for group in families.values() for lead in await _leads(index, group, room * _PARSED_PER_BYTE)]
    return await asyncio.to_thread(choose, leads, scopes, room)


async def sides_of(index: Index, scope: Scope) -> tuple[File | None, File | None]:
    """The old file, if the scope deletes from it, and the new one."""
    old = await index.file(scope.old_path, "old") if scope.changed("old") else None
    return old, await index.file(scope.path, "new")


async def _leads(index: Index, group: list[Sides], parse_room: int) -> list[Lead]:
    files = list(dict.fromkeys(file for _, old, new in group for file in (new, old) if file))
    if not files:
        return []
    survey = Survey(index, files)

    async def resolver_for(wanted: dict[str, float], room: int) -> Resolver:
        parsed = [file.path for file in files if file.side == "new"]
        files.extend(await index.files(await asyncio.to_thread(survey.promising, wanted, parsed, room), "new"))
        return Resolver(files, survey.holders)

    focuses = await asyncio.to_thread(list, (focus_of(*sides) for sides in group))
    wanted = _strongest(pair for focus in focuses for pair in _wanted_by(focus))
    await survey.read(wanted)
    near = await resolver_for(wanted, parse_room)
    leads = await asyncio.to_thread(list, (lead for focus in focuses for lead in leads_for(focus, near)))

    followed = await asyncio.to_thread(_followed, leads)
    wanted = _strongest((use.mention.name, lead.score * weight) for lead, uses in followed for use, weight in uses)
    far = await resolver_for(wanted, parse_room // 3)
    further = (each for lead, uses in followed for each in definitions_used(uses, lead.score, lead.scope, far))
    return leads + await asyncio.to_thread(list, further)


def _wanted_by(focus: Focus) -> list[tuple[str, float]]:
    used = [(use.mention.name, weight * focus.weight) for use, weight in focus.uses.items()]
    return used + [(definition.name, 1.5 * focus.weight) for _, definition in focus.changed]


def _followed(leads: list[Lead]) -> list[tuple[Lead, list[tuple[Use, float]]]]:
    functions = (lead for lead in leads if lead.definition and lead.definition.kind in ("function", "value"))
    return [(lead, list(onward(lead))) for lead in nlargest(_FOLLOWED, functions, key=lambda lead: lead.score)]


def _strongest(weights: Iterable[tuple[str, float]]) -> dict[str, float]:
    return dict(sorted(weights, key=lambda pair: pair[1]))
