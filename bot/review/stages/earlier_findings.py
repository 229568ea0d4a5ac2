"""Brings into a run the findings of earlier runs, and results that rest only on their own lines."""

import asyncio
from collections.abc import Collection
from typing import TypeVar

from bot.core.findings.finding import Finding, is_about
from bot.core.findings.lifecycle import TrackedFinding
from bot.core.findings.quoting import follow, placed
from bot.core.ledger.facts import Decided, Fact, FindingProposed, Keyed, VerdictGiven
from bot.review.dependencies import Validator
from bot.review.review_context import ReviewContext
from bot.review.spans import follow_spans
from bot.source.checks import run_checks

Result = TypeVar("Result", bound=Keyed)


async def recall(review: ReviewContext, kind: type[Result], keys: Collection[str]) -> dict[str, Result]:
    """For each key, the latest result whose basis still holds. None is taken from before a confirmed finding."""
    found: dict[str, Result] = {}
    outdated: set[str] = set()
    for entry in reversed(await review.journal.ledger.recall(keys) if keys and not review.brief.full else ()):
        fact = entry.fact
        if not isinstance(fact, kind) or fact.key in found or fact.key in outdated:
            continue
        if await review.holds(getattr(fact, "basis", ())):
            found[fact.key] = fact.model_copy(update={"reused": True})
        elif isinstance(fact, VerdictGiven) and fact.verdict in ("supported", "uncertain"):
            outdated.add(fact.key)
    return found


async def carry_findings(review: ReviewContext) -> None:
    """Runs the checks that need no model, and moves the pull request's findings to where their code is now."""
    past, own = review.past, review.state.tracker.cases
    for withdrawal in list(past.dismissals.values()):
        if not await _still_refuted(review, withdrawal):
            reason = "The source that refuted it has changed."
            await review.journal.commit(
                lapse := Decided(action="reinstate", by="Diffproof", reason=reason, subject=withdrawal.subject)
            )
            past.apply(lapse)
    was_open = {case.finding.id for case in past.with_status("open")}
    proposed = (entry.fact.finding for entry in review.brief.history if isinstance(entry.fact, FindingProposed))
    earlier = [finding for finding in proposed if finding.origin != "model"]
    firing = {finding.id: finding for finding in await run_checks(review.snapshot, review.rules, earlier)}
    facts: list[Fact] = [
        FindingProposed(key="", finding=finding, earlier=name in was_open) for name, finding in firing.items()
    ]
    for case in past.with_status("open", "dismissed", "uncertain", "unverified", "refuted", "duplicate", "fixed"):
        finding, is_open = case.finding, case.finding.id in was_open
        # After a restore, a resumed run can hold as a mere candidate what a comment shows to be confirmed.
        if finding.id in firing or (finding.id in own and (own[finding.id].earlier or not is_open)):
            continue
        if finding.origin != "model":
            facts += _no_longer_firing(review, finding) if is_open else []
        elif past.status(finding.id) != "refuted" or finding.id in past.dismissals:
            facts += await _carried(review, case, is_open)
    await review.journal.commit(*facts)


async def _still_refuted(review: ReviewContext, decision: Decided) -> bool:
    """Whether all that a withdrawal relied on is unchanged. A person's dismissal relies on nothing."""
    if decision.dependencies is None or decision.subject not in review.past.cases:
        return await review.holds(decision.basis)
    finding = await followed(review, review.past.cases[decision.subject].finding)
    return await Validator(review).still_holds(review.shown_with(finding), decision.basis, decision.dependencies)


async def _carried(review: ReviewContext, case: TrackedFinding, is_open: bool) -> list[Fact]:
    """An open finding always comes along. Any other only while the lines that it was about are unchanged."""
    finding = await followed(review, await _with_its_quote(review, case))
    if not is_open and (finding.original_quote or not is_about(finding, review.changes)):
        return []
    # The reviewer is told not to repeat it, so it must travel to whoever reuses this run's results.
    homes = review.scopes_holding(finding)
    key = homes[0].key if homes else review.outside_key
    return [FindingProposed(key=key, finding=finding, earlier=is_open, confirmed_at=case.confirmed_at)]


async def _with_its_quote(review: ReviewContext, case: TrackedFinding) -> Finding:
    """Gives a finding that was read back from a comment the lines that it was made on."""
    finding, tree = case.finding, review.snapshot.tree(case.finding.side)
    if finding.quote or not (case.confirmed_at and finding.start):
        return finding
    if case.confirmed_at == review.snapshot.new.commit:
        text = await review.text(finding.path, finding.side)
    elif (
        await review.text(finding.path, finding.side)
        and finding.side == "new"
        and (then := await tree.at(case.confirmed_at))
    ):
        text = await then.text(finding.path)
    else:
        text = None
    if text and finding.end <= len(text.lines):
        return placed(finding, text, range(finding.start, finding.end + 1))
    return finding.model_copy(update={"start": 0, "end": 0, "original_quote": "[no longer known]"})


async def followed(review: ReviewContext, finding: Finding) -> Finding:
    """Returns a finding of an earlier run where its code stands now."""
    if finding.unlocatable:
        return finding
    path = review.current_path(finding.path, finding.side)
    moved = await _follow_in(review, finding, path)
    if moved.original_quote and not moved.start:
        moved = await _in_another_file(review, finding) or moved
    return moved.model_copy(update={"evidence": await follow_spans(review, finding.evidence)})


async def _follow_in(review: ReviewContext, finding: Finding, path: str) -> Finding:
    """Looks for a finding in one file. A thread does it, since many findings in a long file would block the server."""
    text = await review.text(path, finding.side)
    return await asyncio.to_thread(follow, finding.model_copy(update={"path": path}), text)


async def _in_another_file(review: ReviewContext, finding: Finding) -> Finding | None:
    longest = max(finding.quote.split("\n"), key=len).strip()
    holders = await review.snapshot.tree(finding.side).files_containing([longest]) if longest else []
    for path in holders:
        if change := review.changes.get(path):
            moved = await _follow_in(review, finding, path)
            if moved.quote == finding.quote and change.touches(moved.side, moved.start, moved.end):
                return moved
    return None


def _no_longer_firing(review: ReviewContext, finding: Finding) -> list[Fact]:
    change = review.changes.get(review.current_path(finding.path, "new"))
    if change and change.unreadable and change.status != "deleted":
        # The check could not look, which is not the same as finding nothing.
        return [FindingProposed(key="", finding=finding, earlier=True)]
    reason, head = "The check that raised it no longer fires.", review.snapshot.new.commit
    return [
        FindingProposed(key="", finding=finding, earlier=True),
        VerdictGiven(key="", finding=finding.id, verdict="fixed", reason=reason, head=head),
    ]
