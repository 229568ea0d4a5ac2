"""Completes scopes from earlier runs, where a fresh review would be shown nothing that the earlier one was not."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bot.core.cases import Docket
from bot.core.fact import Dependencies, Fact, FindingProposed, Keyed, LimitationNoted, PlannedScope, ScopeCompleted
from bot.core.scope import Scope
from bot.review.candidates import Claim, file_claims
from bot.review.carry import followed
from bot.review.dependencies import Validator, with_new_context
from bot.review.desk import Desk


@dataclass(frozen=True, slots=True)
class FreshSegment:
    """Scopes that a fresh review would send together, and the bytes of context that it would add."""

    scopes: Sequence[Scope]
    context_room: int


@dataclass(frozen=True, slots=True)
class _Result:
    completed: ScopeCompleted
    relied_on: Dependencies
    claims: Sequence[Claim]
    limitations: Sequence[LimitationNoted]


async def reuse_results(desk: Desk, items: Sequence[Scope | PlannedScope], fresh: Sequence[FreshSegment]) -> None:
    """Completes these items from earlier runs, with their candidates and limitations."""
    results = await _valid_results(desk, {item.key: item.id for item in items if item.key not in desk.state.completed})
    for segment in fresh:
        for item in await _outdated_by_the_base(desk, segment, results):
            del results[item]
    docket = Docket(dict(desk.state.docket.cases), desk.state.docket.dismissals)
    facts: list[Fact] = []
    for result in results.values():
        proposals = _proposals(desk, result, docket)
        for proposal in proposals:
            docket.apply(proposal)
        relied_on = result.relied_on.model_copy(update={"base": desk.snapshot.old.commit})
        facts += [*proposals, result.completed.model_copy(update={"reused": True, "dependencies": relied_on})]
        facts += [limitation.model_copy(update={"reused": True}) for limitation in result.limitations]
    await desk.journal.commit(*facts)


async def _valid_results(desk: Desk, ids: Mapping[str, str]) -> dict[str, _Result]:
    """Returns, by item id, the latest stored result whose dependencies are unchanged. `ids` gives each key's id."""
    stored: dict[tuple[str, str], list[Fact]] = defaultdict(list)
    for entry in await desk.journal.ledger.recall(ids) if ids and not desk.brief.full else ():
        if isinstance(entry.fact, Keyed):
            stored[entry.fact.key, entry.run].append(entry.fact)
    validator, results = Validator(desk), {}
    for (key, _), facts in reversed(stored.items()):
        item = ids[key]
        if item not in results and (result := await _if_valid(desk, validator, item, facts)):
            results[item] = result
    return results


async def _if_valid(desk: Desk, validator: Validator, item: str, facts: Sequence[Fact]) -> _Result | None:
    """Returns one run's result for an item, or None if it is unfinished or any source that it used has changed."""
    completed = next((fact for fact in reversed(facts) if isinstance(fact, ScopeCompleted)), None)
    if completed is None or completed.dependencies is None:
        return None
    if not await validator.still_holds(desk.scopes_with_id(item), completed.basis, completed.dependencies):
        return None
    claims = []
    latest = {fact.finding.id: fact for fact in facts if isinstance(fact, FindingProposed)}
    for finding in (fact.finding for fact in latest.values() if not fact.gone):
        moved = await followed(desk, finding)
        if moved.original_quote != finding.original_quote or len(moved.evidence) < len(finding.evidence):
            return None
        claims.append(Claim(moved))
    limitations = [fact for fact in facts if isinstance(fact, LimitationNoted)]
    return _Result(completed, completed.dependencies, claims, limitations)


async def _outdated_by_the_base(desk: Desk, segment: FreshSegment, results: Mapping[str, _Result]) -> set[str]:
    """Returns the ids of the segment's results that were made before the base brought code that bears on them."""
    by_base: dict[str, list[str]] = defaultdict(list)
    for scope in segment.scopes:
        if scope.id in results and results[scope.id].relied_on.base != desk.snapshot.old.commit:
            by_base[results[scope.id].relied_on.base].append(scope.id)
    outdated: set[str] = set()
    for base, items in by_base.items():
        basis = {pin for item in items for pin in results[item].completed.basis}
        outdated |= (await with_new_context(desk, segment.scopes, segment.context_room, base, basis)) & set(items)
    return outdated


def _proposals(desk: Desk, result: _Result, docket: Docket) -> list[FindingProposed]:
    return file_claims(result.claims, docket, desk.past, lambda _: result.completed.key, reused=True)[0]
