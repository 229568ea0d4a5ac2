"""Brings into a run the findings of earlier runs, and results that rest only on their own lines."""

import asyncio
from collections.abc import Collection
from typing import TypeVar

from bot.core.cases import Case
from bot.core.fact import Decided, Fact, FindingProposed, Keyed, VerdictGiven
from bot.core.finding import Finding, is_about
from bot.core.quoting import follow, placed
from bot.review.dependencies import Validator
from bot.review.desk import Desk
from bot.review.spans import follow_spans
from bot.source.checks import run_checks

Result = TypeVar("Result", bound=Keyed)


async def recall(desk: Desk, kind: type[Result], keys: Collection[str]) -> dict[str, Result]:
    """For each key, the latest result whose basis still holds. None is taken from before a confirmed finding."""
    found: dict[str, Result] = {}
    outdated: set[str] = set()
    for entry in reversed(await desk.journal.ledger.recall(keys) if keys and not desk.brief.full else ()):
        fact = entry.fact
        if not isinstance(fact, kind) or fact.key in found or fact.key in outdated:
            continue
        if await desk.holds(getattr(fact, "basis", ())):
            found[fact.key] = fact.model_copy(update={"reused": True})
        elif isinstance(fact, VerdictGiven) and fact.verdict in ("supported", "uncertain"):
            outdated.add(fact.key)
    return found


async def carry_findings(desk: Desk) -> None:
    """Runs the checks that need no model, and moves the pull request's findings to where their code is now."""
    past, own = desk.past, desk.state.docket.cases
    for withdrawal in list(past.dismissals.values()):
        if not await _still_refuted(desk, withdrawal):
            reason = "The source that refuted it has changed."
            await desk.journal.commit(
                lapse := Decided(action="reinstate", by="Diffproof", reason=reason, subject=withdrawal.subject)
            )
            past.apply(lapse)
    was_open = {case.finding.id for case in past.with_status("open")}
    proposed = (entry.fact.finding for entry in desk.brief.history if isinstance(entry.fact, FindingProposed))
    earlier = [finding for finding in proposed if finding.origin != "model"]
    firing = {finding.id: finding for finding in await run_checks(desk.snapshot, desk.rules, earlier)}
    facts: list[Fact] = [
        FindingProposed(key="", finding=finding, earlier=name in was_open) for name, finding in firing.items()
    ]
    for case in past.with_status("open", "dismissed", "uncertain", "unverified", "refuted", "duplicate", "fixed"):
        finding, is_open = case.finding, case.finding.id in was_open
        # After a restore, a resumed run can hold as a mere candidate what a comment shows to be confirmed.
        if finding.id in firing or (finding.id in own and (own[finding.id].earlier or not is_open)):
            continue
        if finding.origin != "model":
            facts += _no_longer_firing(desk, finding) if is_open else []
        elif past.status(finding.id) != "refuted" or finding.id in past.dismissals:
            facts += await _carried(desk, case, is_open)
    await desk.journal.commit(*facts)


async def _still_refuted(desk: Desk, decision: Decided) -> bool:
    """Whether all that a withdrawal relied on is unchanged. A person's dismissal relies on nothing."""
    if decision.dependencies is None or decision.subject not in desk.past.cases:
        return await desk.holds(decision.basis)
    finding = await followed(desk, desk.past.cases[decision.subject].finding)
    return await Validator(desk).still_holds(desk.shown_with(finding), decision.basis, decision.dependencies)


async def _carried(desk: Desk, case: Case, is_open: bool) -> list[Fact]:
    """An open finding always comes along. Any other only while the lines that it was about are unchanged."""
    finding = await followed(desk, await _with_its_quote(desk, case))
    if not is_open and (finding.original_quote or not is_about(finding, desk.changes)):
        return []
    # The reviewer is told not to repeat it, so it must travel to whoever reuses this run's results.
    homes = desk.scopes_holding(finding)
    key = homes[0].key if homes else desk.outside_key
    return [FindingProposed(key=key, finding=finding, earlier=is_open, confirmed_at=case.confirmed_at)]


async def _with_its_quote(desk: Desk, case: Case) -> Finding:
    """Gives a finding that was read back from a comment the lines that it was made on."""
    finding, tree = case.finding, desk.snapshot.tree(case.finding.side)
    if finding.quote or not (case.confirmed_at and finding.start):
        return finding
    if case.confirmed_at == desk.snapshot.new.commit:
        text = await desk.text(finding.path, finding.side)
    elif (
        await desk.text(finding.path, finding.side)
        and finding.side == "new"
        and (then := await tree.at(case.confirmed_at))
    ):
        text = await then.text(finding.path)
    else:
        text = None
    if text and finding.end <= len(text.lines):
        return placed(finding, text, range(finding.start, finding.end + 1))
    return finding.model_copy(update={"start": 0, "end": 0, "original_quote": "[no longer known]"})


async def followed(desk: Desk, finding: Finding) -> Finding:
    """Returns a finding of an earlier run where its code stands now."""
    if finding.unlocatable:
        return finding
    path = desk.current_path(finding.path, finding.side)
    moved = await _follow_in(desk, finding, path)
    if moved.original_quote and not moved.start:
        moved = await _in_another_file(desk, finding) or moved
    return moved.model_copy(update={"evidence": await follow_spans(desk, finding.evidence)})


async def _follow_in(desk: Desk, finding: Finding, path: str) -> Finding:
    """Looks for a finding in one file. A thread does it, since many findings in a long file would block the server."""
    text = await desk.text(path, finding.side)
    return await asyncio.to_thread(follow, finding.model_copy(update={"path": path}), text)


async def _in_another_file(desk: Desk, finding: Finding) -> Finding | None:
    longest = max(finding.quote.split("\n"), key=len).strip()
    holders = await desk.snapshot.tree(finding.side).files_containing([longest]) if longest else []
    for path in holders:
        if change := desk.changes.get(path):
            moved = await _follow_in(desk, finding, path)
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
