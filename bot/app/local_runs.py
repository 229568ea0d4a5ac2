"""Connects a review outside the server to the database: loads its history, and stores it as a run."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from bot.app.engine import DryRun, ReviewTask, run_review
from bot.app.settings import Settings
from bot.app.storage import open_storage
from bot.core.diff.change import FileChange
from bot.core.errors import RunRevoked, Unavailable
from bot.core.findings.finding import is_about
from bot.core.ledger.facts import FindingProposed, LedgerEntry
from bot.core.ledger.state import ReviewState
from bot.core.runs import lifecycle
from bot.core.runs.run import Outcome, Run
from bot.core.verdict.diagnostics import diagnostics
from bot.core.verdict.report import Report
from bot.store import retention
from bot.store.ledger import DryLedger, RunLedger
from bot.store.store import Store


async def review_with_ledger(settings: Settings, run: Run, task: ReviewTask, changes: Sequence[FileChange]) -> Report:
    """Gives a task the stored ledger and its branch's history, and runs it. A dry run writes nothing."""
    async with open_storage(settings) as database:
        store = Store(database)
        history = _without_unrelated_findings(await store.facts.history(run.pull_key), changes)
        last_reviewed = await store.facts.last_reviewed(run.pull_key)
        task = replace(task, input=replace(task.input, history=history, last_reviewed=last_reviewed))
        if isinstance(task.mode, DryRun):
            return (await run_review(replace(task, ledger=DryLedger(database, run)))).report
        report = await review_and_store_run(run, store, replace(task, ledger=RunLedger(database, run)))
        await retention.prune(database, keep_days=settings.keep_days, max_bytes=settings.max_stored_bytes)
        return report


async def review_and_store_run(run: Run, store: Store, task: ReviewTask) -> Report:
    """Runs a review, and stores the run with its outcome. A review that is interrupted is stored as cancelled."""
    await store.runs.add(run)
    outcome: Outcome = "cancelled"
    try:
        report = (await run_review(task)).report
        outcome = report.verdict
        return report
    except RunRevoked:
        raise Unavailable("The run was cancelled.", "Finished work is kept; run it again to go on.") from None
    finally:
        with suppress(RunRevoked):
            await asyncio.shield(_finish(run, store, outcome))


async def _finish(run: Run, store: Store, outcome: Outcome) -> None:
    spend = diagnostics(ReviewState.of(await store.facts.of_run(run.id)))
    await store.runs.apply(run, lifecycle.EndReview())
    await store.runs.apply(run, lifecycle.Finish(outcome, spend))


def _without_unrelated_findings(history: Sequence[LedgerEntry], changes: Sequence[FileChange]) -> list[LedgerEntry]:
    """Returns the history without the findings about files that are not among these changes.

    One branch, such as `main`, is used for many unrelated changes over time.
    """
    paths = {path for change in changes for path in (change.path, change.old_path)}
    findings = [entry.fact.finding for entry in history if isinstance(entry.fact, FindingProposed)]
    related = [finding for finding in findings if is_about(finding, paths)]
    # A fault's first place may be in a file that has not changed.
    kept = {finding.id for finding in related} | {finding.place_of for finding in related}
    return [entry for entry in history if not isinstance(entry.fact, FindingProposed) or entry.fact.finding.id in kept]
