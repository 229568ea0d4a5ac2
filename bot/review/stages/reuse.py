"""Completes scopes from earlier runs, where a fresh review would be shown nothing that the earlier one was not."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from bot.core.diff.scope import Scope
from bot.core.findings.finding import Finding
from bot.core.findings.lifecycle import FindingTracker
from bot.core.ledger.facts import (
    ChangeReviewed,
    Dependencies,
    Fact,
    FindingProposed,
    Keyed,
    LimitationNoted,
    PlannedScope,
    ScopeCompleted,
)
from bot.review.candidates import Claim, file_claims
from bot.review.dependencies import Validator, with_new_context
from bot.review.earlier_findings import followed
from bot.review.review_context import ReviewContext
from bot.review.stages.review import SMALL_CHANGE_BYTES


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


async def reuse_results(
    review: ReviewContext, items: Sequence[Scope | PlannedScope], fresh: Sequence[FreshSegment]
) -> None:
    """Completes these items from earlier runs, with their candidates and limitations."""
    results = await _valid_results(
        review, {item.key: item.id for item in items if item.key not in review.state.completed}
    )
    outside = await _findings_outside(review, {result.relied_on.outside for result in results.values()})
    for item, result in list(results.items()):
        if len(outside[result.relied_on.outside]) < result.relied_on.outside_count:
            # They were pruned with the pull request in which the result was first made.
            del results[item]
    for segment in fresh:
        for item in await _outdated_by_the_base(review, segment, results):
            del results[item]
    for item in _never_seen_together(review, results):
        del results[item]
    tracker = FindingTracker(dict(review.state.tracker.cases), review.state.tracker.dismissals)
    facts: list[Fact] = []
    claims = {result.completed.key: result.claims for result in results.values()}
    keys = dict.fromkeys(result.relied_on.outside for result in results.values())
    claims[review.outside_key] = await _still_in_place(review, [each for key in keys for each in outside[key].values()])
    ids = {claim.finding.id for each in claims.values() for claim in each}
    for key, each in claims.items():
        facts += _file(
            review, [replace(claim, filed_apart_from=ids - {claim.finding.id}) for claim in each], tracker, key
        )
    for result in results.values():
        relied_on = result.relied_on.model_copy(
            update={"base": review.snapshot.old.commit, "change": review.change_hash}
        )
        facts += [result.completed.model_copy(update={"reused": True, "dependencies": relied_on})]
        facts += [limitation.model_copy(update={"reused": True}) for limitation in result.limitations]
    await review.journal.commit(*facts)


async def _valid_results(review: ReviewContext, ids: Mapping[str, str]) -> dict[str, _Result]:
    """Returns, by item id, the latest stored result whose dependencies are unchanged. `ids` gives each key's id."""
    stored: dict[tuple[str, str], list[Fact]] = defaultdict(list)
    for entry in await review.journal.ledger.recall(ids) if ids and not review.brief.full else ():
        if isinstance(entry.fact, Keyed):
            stored[entry.fact.key, entry.run].append(entry.fact)
    validator, results, undecided = Validator(review), {}, set(ids)
    for (key, _), facts in reversed(stored.items()):
        if key not in undecided:
            continue
        # A result for this very change has seen all of it, so it wins over a later one that found nothing.
        is_for_this_change = any(_is_for(fact, review.change_hash) for fact in facts)
        is_wanted = is_for_this_change or ids[key] not in results
        result = await _if_valid(review, validator, ids[key], facts) if is_wanted else None
        if result:
            results[ids[key]] = result
        # An older result may lack what this one found, so it does not stand in for it.
        has_findings = {"scope_completed", "finding_proposed"} <= {fact.kind for fact in facts}
        if (result and is_for_this_change) or (is_wanted and has_findings):
            undecided.remove(key)
    return results


def _is_for(fact: Fact, change: str) -> bool:
    return isinstance(fact, ScopeCompleted) and fact.dependencies is not None and fact.dependencies.change == change


async def _if_valid(review: ReviewContext, validator: Validator, item: str, facts: Sequence[Fact]) -> _Result | None:
    """Returns one run's result for an item, or None if it is unfinished or any source that it used has changed."""
    completed = next((fact for fact in reversed(facts) if isinstance(fact, ScopeCompleted)), None)
    if completed is None or completed.dependencies is None:
        return None
    if not await validator.still_holds(review.scopes_with_id(item), completed.basis, completed.dependencies):
        return None
    claims = []
    latest = {fact.finding.id: fact for fact in facts if isinstance(fact, FindingProposed)}
    for finding in (fact.finding for fact in latest.values() if not fact.gone):
        moved = await followed(review, finding)
        if moved.original_quote != finding.original_quote or len(moved.evidence) < len(finding.evidence):
            return None
        claims.append(Claim(moved))
    limitations = [fact for fact in facts if isinstance(fact, LimitationNoted)]
    return _Result(completed, completed.dependencies, claims, limitations)


async def _outdated_by_the_base(
    review: ReviewContext, segment: FreshSegment, results: Mapping[str, _Result]
) -> set[str]:
    """Returns the ids of the segment's results that were made before the base brought code that bears on them."""
    by_base: dict[str, list[str]] = defaultdict(list)
    for scope in segment.scopes:
        if scope.id in results and results[scope.id].relied_on.base != review.snapshot.old.commit:
            by_base[results[scope.id].relied_on.base].append(scope.id)
    outdated: set[str] = set()
    for base, items in by_base.items():
        basis = {pin for item in items for pin in results[item].completed.basis}
        outdated |= (await with_new_context(review, segment.scopes, segment.context_room, base, basis)) & set(items)
    return outdated


def _never_seen_together(review: ReviewContext, results: Mapping[str, _Result]) -> list[str]:
    """Returns the scopes to review again because the results come from different changes, and no review saw this one.

    Those are the scopes that went back to an older form. If a small change has no other scope to review, one is chosen,
    since all of it is then shown.
    """
    scopes, last = review.scopes.values(), review.brief.last_reviewed or ChangeReviewed()
    reusable = [scope for scope in scopes if scope.id in results and results[scope.id].completed.key == scope.key]
    if (
        all(results[scope.id].relied_on.change == review.change_hash for scope in reusable)
        or {scope.content for scope in scopes} <= set(last.scopes)
        or review.snapshot.new.commit == last.head
    ):
        return []
    before, paths = set(last.scopes), set(last.paths)
    new_here = [scope for scope in reusable if scope.content not in before]
    chosen = [scope for scope in new_here if scope.path in paths]
    if len(reusable) == len(scopes) and sum(scope.size for scope in scopes) <= SMALL_CHANGE_BYTES:
        chosen = chosen or new_here[:1] or reusable[:1]
    return [scope.id for scope in chosen]


async def _findings_outside(review: ReviewContext, keys: Collection[str]) -> dict[str, dict[str, Finding]]:
    """Returns, by key and then by id, the findings that earlier runs made outside their scopes.

    A result keeps the key of the run that first made it, so that no later run's view can take a finding from it.
    """
    findings: dict[str, dict[str, Finding]] = {key: {} for key in keys}
    for entry in await review.journal.ledger.recall(keys) if keys else ():
        if isinstance(entry.fact, FindingProposed):
            findings[entry.fact.key][entry.fact.finding.id] = entry.fact.finding
    return findings


async def _still_in_place(review: ReviewContext, findings: Sequence[Finding]) -> list[Claim]:
    """Returns a claim for each finding whose own lines are unchanged. If its evidence has changed, verify decides."""
    moved = [await followed(review, finding) for finding in findings]
    return [Claim(finding) for finding in moved if not finding.original_quote]


def _file(review: ReviewContext, claims: Sequence[Claim], tracker: FindingTracker, key: str) -> list[FindingProposed]:
    """Files reused claims under a result's key, and adds them to the docket."""
    proposals, _ = file_claims(claims, tracker, review.past, lambda _: key, reused=True)
    for proposal in proposals:
        tracker.apply(proposal)
    return proposals
