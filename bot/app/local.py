"""A review of a repository on this machine: the same engine and the same ledger, with no GitHub."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from bot.app.engine import NO_MODEL, DryRun, Progress, Review, ReviewTask, run_review
from bot.app.model_pool import ModelPool
from bot.app.settings import Settings
from bot.app.storage import open_storage
from bot.core.config.globs import selects
from bot.core.config.schema import Config, ConfigError
from bot.core.errors import RunRevoked, Unavailable, UsageError
from bot.core.findings.finding import is_about
from bot.core.ledger.facts import FindingProposed, LedgerEntry, Noted
from bot.core.ledger.state import ReviewState
from bot.core.runs import lifecycle
from bot.core.runs.run import Outcome, PullRequestKey, Run, RunRequest
from bot.core.value import digest
from bot.core.verdict.diagnostics import diagnostics
from bot.core.verdict.report import Report
from bot.review.inputs import ReviewInput
from bot.review.time_limit import stopwatch, time_limit
from bot.source.git.local import Local, open_local
from bot.source.rules import read_config
from bot.store import retention
from bot.store.ledger import DryLedger, Facts, RunLedger
from bot.store.store import Store


@dataclass(frozen=True, slots=True)
class LocalRequest:
    repo: Path
    base: str | None = None
    head: str | None = None
    paths: tuple[str, ...] = ()
    audit: bool = False
    full: bool = False
    dry_run: bool = False
    title: str = ""
    description: str = ""


async def review_locally(settings: Settings, order: LocalRequest, progress: Progress | None = None) -> Report:
    """Reviews a local change. Raises UsageError for what is wrong before the start."""
    pool = dry_pool(settings) if order.dry_run else ModelPool(settings)
    unpriced = Noted(topic="warning", text="No model is set, so the cost is unknown.", remedy=NO_MODEL.remedy)
    notes = [unpriced] if order.dry_run and not settings.model else []
    async with AsyncExitStack() as stack:
        stack.push_async_callback(pool.aclose)
        elapsed = stopwatch()
        async with time_limit(settings.max_seconds, elapsed):
            local = await stack.enter_async_context(
                open_local(
                    order.repo,
                    base=order.base,
                    head=order.head,
                    whole=order.audit,
                    paths=order.paths,
                    data_dir=settings.data_dir,
                    limits=settings.limits,
                )
            )
        _ensure_paths_exist(local)
        config = await _config_of(local)
        if not local.snapshot.changes:
            remedy = "Name a range with `--base`, such as `--base HEAD~1`, or review existing code with `--all`."
            notes.append(Noted(topic="warning", text="Nothing differs from the merge base.", remedy=remedy))
        database = await stack.enter_async_context(open_storage(settings))
        run = _run_of(order, local)
        brief = ReviewInput(
            title=_as_text(order.title),
            description=_as_text(order.description),
            merge_bases=local.merge_bases,
            only=local.paths,
            full=order.full,
            audit=order.audit,
            history=_about_this_change(await Facts(database).history(run.pull_key), local),
            last_reviewed=await Facts(database).last_reviewed(run.pull_key),
            notes=notes,
        )
        task = ReviewTask(
            source=nullcontext(local.snapshot),
            config=config,
            limits=settings.limits.lowered_by(config.limits),
            input=brief,
            models=pool.for_change(local.messages),
            ledger=DryLedger(database, run) if order.dry_run else RunLedger(database, run),
            mode=DryRun() if order.dry_run else Review(),
            elapsed=elapsed,
            progress=progress,
        )
        if order.dry_run:
            report = (await run_review(task)).report
            unset = report.diagnostics.model_copy(update={"model": None, "verifier": None})
            return report if settings.model else report.model_copy(update={"diagnostics": unset})
        report = await review_as(run, Store(database), task)
        await retention.prune(database, keep_days=settings.keep_days, max_bytes=settings.max_stored_bytes)
        return report


def dry_pool(settings: Settings) -> ModelPool:
    """Sizes do not depend on the model, so a dry run needs neither a model nor a key."""
    return ModelPool(settings.model_copy(update={"model": settings.model or "ollama:none"}), keyless=True)


async def review_as(run: Run, store: Store, task: ReviewTask) -> Report:
    """Runs a review outside the server, and stores the run with the way in which it ended."""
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


async def _config_of(local: Local) -> Config:
    try:
        return await read_config(local.snapshot.rules)
    except ConfigError as mistake:
        where = (
            f"The config is read from the base ({local.snapshot.rules.commit[:12]}), so commit the correction there."
        )
        raise UsageError(mistake.message, f"{mistake.remedy} {where}") from None


def _run_of(order: LocalRequest, local: Local) -> Run:
    line_of_work = local.branch + (" (all)" if order.audit else f" into {order.base}" if order.base else "")
    return Run(
        id=uuid4().hex[:16],
        pull_key=PullRequestKey(repository=f"local {digest(local.identity)[:16]}", pull=_as_text(line_of_work)),
        repository_name=local.identity.removesuffix("/.git"),
        head=local.snapshot.new.commit,
        request=RunRequest(only=local.paths, full=order.full),
        state="running",
    )


def _ensure_paths_exist(local: Local) -> None:
    known = [*local.snapshot.new.entries, *local.snapshot.old.entries]
    for named in local.paths:
        if not any(selects((named,), path) for path in known):
            raise UsageError(f"{named!r} matches no file in the repository.", "Name revisions with --base and --head.")


def _about_this_change(history: Sequence[LedgerEntry], local: Local) -> list[LedgerEntry]:
    """A branch's name outlives its changes, so only findings about files that differ now come along."""
    paths = {path for change in local.snapshot.changes for path in (change.path, change.old_path)}
    return [e for e in history if not isinstance(e.fact, FindingProposed) or is_about(e.fact.finding, paths)]


def _as_text(argument: str) -> str:
    return argument.encode(errors="replace").decode()
