"""Publish: brings GitHub into line with the ledger. Every step can be repeated without saying anything twice."""

import time
from collections.abc import Sequence
from functools import partial

from bot.app.logs import log
from bot.core.findings.lifecycle import FindingTracker
from bot.core.ledger.facts import Noted
from bot.core.ledger.state import ReviewState
from bot.core.runs.run import Outcome, Run, SkipReason, StopReason
from bot.core.verdict.commit import conclusion_in_mode
from bot.core.verdict.diagnostics import diagnostics
from bot.core.verdict.report import Problem
from bot.render.check import notice_check
from bot.server.queue import Job
from bot.server.runtime import Runtime
from bot.store.ledger import RunLedger
from bot.workflow import admission, checks, commenting, metrics
from bot.workflow.verdicts import load_report

_NOTHING_NEW = (
    "Nothing has changed since the last review and nothing was left unfinished, so the new check repeats its result "
    "at no cost. For a fresh look at everything, someone with write permission can comment `/review full`."
)


async def publish(runtime: Runtime, run: Run) -> Run:
    report = await load_report(runtime.facts, run)
    warnings = await commenting.attempt(runtime, run, partial(commenting.post_findings, runtime, run, run, report))
    earlier = [
        each for each in await runtime.runs.of(run.pull_key) if each.outcome in ("pass", "blocked", "incomplete")
    ]
    repeats = any(each.tree == run.tree for each in earlier) and report.complete and not report.diagnostics.model_calls
    if repeats and run.request.comment_id and not run.request.full:
        say = partial(runtime.repository_of(run).say, int(run.pull_key.pull), _NOTHING_NEW, once=run.id)
        await commenting.attempt(runtime, run, say)
    return await _conclude(runtime, run, run, warnings)


async def refresh_check(runtime: Runtime, run: Run) -> list[Job]:
    """After a decision: the last review's check again, recomputed with no model call."""
    last = admission.last_review(await runtime.runs.of(run.pull_key))
    has_verdict = last is not None and last.reviewed and last.outcome in ("pass", "blocked", "incomplete")
    if last and has_verdict and (last.tree, last.stack_base) == (run.tree, run.stack_base):
        report = await load_report(runtime.facts, last)
        # A finding that was held back as a likely repeat is told once its original has closed.
        released = report.model_copy(update={"findings": tuple(finding for finding in report.findings if finding.twin)})
        post = partial(commenting.post_findings, runtime, run, last, released)
        await _conclude(runtime, run, last, await commenting.attempt(runtime, run, post))
        return []
    # A later review will state the decision in its own check, or this head has none to recompute.
    if last and last.state == "done":
        report = await load_report(runtime.facts, last)
        await commenting.attempt(runtime, run, partial(commenting.update_threads, runtime, run, report))
    await finish(runtime, run, None)
    return []


async def close_unreviewed(runtime: Runtime, run: Run, why: SkipReason | StopReason, problem: Problem | None) -> None:
    state = checks.not_reviewed(why, problem, checks.links_of(runtime, run), run.policy.advisory)
    if run.reviewed:
        # It may have posted before a crash, and later runs keep up only the comments that the ledger knows.
        report = await load_report(runtime.facts, run)
        look = partial(commenting.post_findings, runtime, run, run, report, only_look=True)
        await commenting.attempt(runtime, run, look)
    if run.request.kind == "review":
        await checks.conclude(runtime, await runtime.runs.update(run, outcome=why, notice=problem), state)
    await finish(runtime, run, why, state.conclusion if run.request.kind == "review" else None, problem)


async def close_as_failed(runtime: Runtime, run: Run, problem: Problem) -> None:
    """Ends a run on an error. In the ledger it is an incomplete review like any other, which a writer can accept."""
    conclusion = None
    if run.request.kind == "review":
        await RunLedger(runtime.database, run).append([Noted(topic="error", text=problem.text, remedy=problem.remedy)])
        run = await runtime.runs.update(run, reviewed=True)
        text = notice_check("The review failed", [problem], checks.links_of(runtime, run))
        conclusion = conclusion_in_mode("action_required", run.policy.advisory)
        await checks.conclude(runtime, run, checks.state_of(text, "completed", conclusion, checks.CONTINUE))
    await finish(runtime, run, "incomplete", conclusion, problem)


async def finish(
    runtime: Runtime, run: Run, outcome: Outcome | None, conclusion: str | None = None, notice: Problem | None = None
) -> Run:
    spend = diagnostics(ReviewState.of(await runtime.facts.of_run(run.id)))
    result = {
        "outcome": outcome,
        "conclusion": conclusion,
        "model_calls": spend.model_calls,
        "cost_usd": spend.cost_usd,
    }
    run = await runtime.runs.update(run, state="done", finished=time.time(), notice=notice, **result)
    if run.request.kind != "restate":
        metrics.observe_run(outcome or "unanswered", time.time() - run.created, spend)
    log.info("The run is done: %s, %d model calls", outcome or "nothing to say", spend.model_calls)
    return run


async def _conclude(runtime: Runtime, run: Run, review: Run, warnings: Sequence[Problem]) -> Run:
    """Updates the threads and completes the check, which shows in full each finding that has no comment."""
    report = await load_report(runtime.facts, review)
    more = await commenting.attempt(runtime, run, partial(commenting.update_threads, runtime, run, report))
    report = report.model_copy(update={"warnings": (*report.warnings, *(warnings or more))})
    posted = FindingTracker.of(entry.fact for entry in await runtime.facts.history(run.pull_key)).comments
    comments = {name: comment.comment_id for name, comment in posted.items()}
    passes = [
        each.head for each in await runtime.runs.of(run.pull_key) if each.outcome == "pass" and each.head != run.head
    ]
    links = checks.links_of(runtime, review, comments, passes[-1] if passes else None)
    state = checks.concluded(report, links)
    await checks.conclude(runtime, run, state, details=links.run_url)
    return await finish(runtime, run, report.verdict, state.conclusion)
