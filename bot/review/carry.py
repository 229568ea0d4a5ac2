"""Brings into a run what is already known: open findings, and results whose grounds have not changed."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import TypeVar

from bot.core.cases import Case, Docket
from bot.core.fact import Decided, Fact, FindingProposed, Keyed, LimitationNoted, ScopeCompleted, VerdictGiven
from bot.core.finding import Finding, is_about
from bot.core.quoting import follow
from bot.review.candidates import Claim, file_claims
from bot.review.desk import Desk
from bot.review.spans import follow_spans
from bot.source.checks import run_checks

Result = TypeVar("Result", bound=Keyed)


async def recall(desk: Desk, kind: type[Result], keys: Collection[str]) -> dict[str, Result]:
    """For each key, the latest result whose basis still holds."""
    found: dict[str, Result] = {}
    for entry in reversed(await desk.journal.ledger.recall(keys) if keys and not desk.brief.full else ()):
        fact = entry.fact
        if isinstance(fact, kind) and fact.key not in found and await desk.holds(getattr(fact, "basis", ())):
            found[fact.key] = fact.model_copy(update={"reused": True})
    return found


async def carry_findings(desk: Desk) -> None:
    """Runs the checks that need no model, and moves the pull request's findings to where their code is now."""
    past = Docket.of(entry.fact for entry in desk.brief.history)
    for withdrawal in list(past.dismissals.values()):
        if not await desk.holds(withdrawal.basis):
            reason = "The source that refuted it has changed."
            await desk.journal.commit(
                lapse := Decided(action="reinstate", by="Diffproof", reason=reason, subject=withdrawal.subject)
            )
            past.apply(lapse)
    was_open = {case.finding.id for case in past.with_status("open")}
    firing = {finding.id: finding for finding in await run_checks(desk.snapshot, desk.rules)}
    facts: list[Fact] = [
        FindingProposed(key="", finding=finding, earlier=name in was_open) for name, finding in firing.items()
    ]
    for case in past.with_status("open", "dismissed", "uncertain", "unverified", "refuted"):
        finding, is_open = case.finding, case.finding.id in was_open
        if finding.id in firing or finding.id in desk.state.docket.cases:
            continue
        if finding.origin != "model":
            facts += _no_longer_firing(desk, finding) if is_open else []
        elif past.status(finding.id) != "refuted" or finding.id in past.dismissals:
            facts += await _carried(desk, case, is_open)
    await desk.journal.commit(*facts)


async def reuse_results(desk: Desk, keys: Collection[str]) -> None:
    """Completes the scopes with these keys from earlier runs, with their candidates and limitations."""
    wanted = [key for key in keys if key not in desk.state.completed]
    results: dict[tuple[str, str], list[Fact]] = defaultdict(list)
    for entry in await desk.journal.ledger.recall(wanted) if wanted and not desk.brief.full else ():
        if isinstance(entry.fact, Keyed):
            results[entry.fact.key, entry.run].append(entry.fact)
    facts: list[Fact] = []
    docket = Docket(dict(desk.state.docket.cases), desk.state.docket.dismissals)
    done: set[str] = set()
    for (key, _), result in reversed(results.items()):
        if key not in done and (brought := await _brought(desk, key, result, docket)):
            done.add(key)
            facts += brought
            for fact in brought:
                docket.apply(fact)
    await desk.journal.commit(*facts)


async def _brought(desk: Desk, key: str, result: Sequence[Fact], docket: Docket) -> list[Fact]:
    """Nothing, unless the scope was completed and all that it was shown and cited is unchanged."""
    completed = next((fact for fact in result if isinstance(fact, ScopeCompleted)), None)
    if completed is None or not await desk.holds(completed.basis):
        return []
    claims = []
    latest = {fact.finding.id: fact for fact in result if isinstance(fact, FindingProposed)}
    for finding in (fact.finding for fact in latest.values() if not fact.gone):
        moved = await _followed(desk, finding)
        if moved.original_quote != finding.original_quote or len(moved.evidence) < len(finding.evidence):
            return []
        claims.append(Claim(moved))
    proposals, _ = file_claims(claims, docket, lambda _: key, reused=True)
    rest: list[ScopeCompleted | LimitationNoted] = [
        completed,
        *(fact for fact in result if isinstance(fact, LimitationNoted)),
    ]
    return [*proposals, *(fact.model_copy(update={"reused": True}) for fact in rest)]


async def _carried(desk: Desk, case: Case, is_open: bool) -> list[Fact]:
    """An open finding always comes along. Any other only while the lines that it was about are unchanged."""
    finding = await _followed(desk, case.finding)
    if not is_open and (finding.original_quote or not is_about(finding, desk.changes)):
        return []
    # The reviewer is told not to repeat it, so some scope must bring it to whoever reuses this run's results.
    homes = [
        *(scope for scope in desk.scopes.values() if scope.key == case.scope_key),
        *(scope for span in (finding, *finding.evidence) for scope in desk.scopes_near(span)),
        *desk.scopes.values(),
    ]
    return [FindingProposed(key=homes[0].key if homes else "", finding=finding, earlier=is_open)]


async def _followed(desk: Desk, finding: Finding) -> Finding:
    if finding.unlocatable:
        return finding
    path = desk.current_path(finding.path, finding.side)
    moved = follow(finding.model_copy(update={"path": path}), await desk.text(path, finding.side))
    if moved.original_quote and not moved.start:
        moved = await _in_another_file(desk, finding) or moved
    return moved.model_copy(update={"evidence": await follow_spans(desk, finding.evidence)})


async def _in_another_file(desk: Desk, finding: Finding) -> Finding | None:
    longest = max(finding.quote.split("\n"), key=len).strip()
    holders = await desk.snapshot.tree(finding.side).files_containing([longest]) if longest else []
    for path in holders:
        if change := desk.changes.get(path):
            moved = follow(finding.model_copy(update={"path": path}), await desk.text(path, finding.side))
            if moved.quote == finding.quote and change.touches(moved.side, moved.start, moved.end):
                return moved
    return None


def _no_longer_firing(desk: Desk, finding: Finding) -> list[Fact]:
    change = desk.changes.get(desk.current_path(finding.path, "new"))
    if change and change.unreadable and change.status != "deleted":
        # The check could not look, which is not the same as finding nothing.
        return [FindingProposed(key="", finding=finding, earlier=True)]
    reason, head = "The check that raised it no longer fires.", desk.snapshot.new.commit
    return [
        FindingProposed(key="", finding=finding, earlier=True),
        VerdictGiven(key="", finding=finding.id, verdict="fixed", reason=reason, head=head),
    ]
