"""Publish: brings GitHub into line with the ledger. Every step can be repeated without saying anything twice."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from bot.core.cases import Docket
from bot.core.commit import in_mode
from bot.core.diagnostics import diagnostics
from bot.core.fact import CommentPosted, Noted
from bot.core.finding import reaches
from bot.core.ledger import RunState
from bot.core.policy import Policy
from bot.core.report import Problem, Report
from bot.core.run import Hold, Outcome, Run, Stop
from bot.core.verdict import reported
from bot.github.errors import GitHubRefused
from bot.github.values import FindingComment
from bot.render.check import notice_check
from bot.render.comments import closed_comment, finding_comment, review_body
from bot.service import admission, checks, metrics
from bot.service.jobs import Job
from bot.service.logs import log
from bot.service.runtime import Runtime
from bot.service.standing import standing_report
from bot.store.ledger import RunLedger

_CLOSED = ("fixed", "dismissed", "refuted", "pre_existing")
_NOTHING_NEW = (
    "Nothing has changed since the last review and nothing was left unfinished, so the new check repeats its result "
    "at no cost. For a fresh look at everything, someone with write permission can comment `/review full`."
)


async def publish(runtime: Runtime, run: Run) -> Run:
    report = await standing_report(runtime.facts, run)
    with _unless_refused():
        await _post_new_findings(runtime, run, run, report)
    earlier = [each for each in await runtime.runs.of(run.place) if each.outcome in ("pass", "blocked", "incomplete")]
    repeats = any(each.tree == run.tree for each in earlier) and report.complete and not report.diagnostics.model_calls
    if repeats and run.order.comment_id and not run.order.full:
        with _unless_refused():
            await runtime.repository_of(run).say(int(run.place.pull), _NOTHING_NEW, once=run.id)
    return await _conclude(runtime, run, run)


async def restate(runtime: Runtime, run: Run) -> list[Job]:
    """After a decision: the last review's check again, recomputed with no model call."""
    last = admission.last_review(await runtime.runs.of(run.place))
    if last and last.tree == run.tree and last.outcome in ("pass", "blocked", "incomplete") and last.reviewed:
        report = await standing_report(runtime.facts, last)
        # A finding that was held back as a likely repeat is told once its original has closed.
        if released := tuple(finding for finding in report.findings if finding.twin):
            with _unless_refused():
                await _post_new_findings(runtime, run, last, report.model_copy(update={"findings": released}))
        await _conclude(runtime, run, last)
        return []
    # A later review will state the decision in its own check, or this head has none to recompute.
    if last and last.state == "done":
        await _update_threads(runtime, run, await standing_report(runtime.facts, last))
    await finish(runtime, run, None)
    return []


async def close_unreviewed(runtime: Runtime, run: Run, why: Hold | Stop, problem: Problem | None) -> None:
    state = checks.not_reviewed(why, problem, checks.links_of(runtime, run), run.policy.advisory)
    if run.reviewed:
        # It may have posted before a crash, and later runs keep up only the comments that the ledger knows.
        with _unless_refused():
            await _post_new_findings(runtime, run, run, await standing_report(runtime.facts, run), only_look=True)
    if run.order.kind == "review":
        await checks.conclude(runtime, await runtime.runs.update(run, outcome=why, notice=problem), state)
    await finish(runtime, run, why, state.conclusion if run.order.kind == "review" else None, problem)


async def close_as_failed(runtime: Runtime, run: Run, problem: Problem) -> None:
    """Ends a run on an error. In the ledger it is an incomplete review like any other, which a writer can accept."""
    conclusion = None
    if run.order.kind == "review":
        await RunLedger(runtime.database, run).append([Noted(topic="error", text=problem.text, remedy=problem.remedy)])
        run = await runtime.runs.update(run, reviewed=True)
        text = notice_check("The review failed", [problem], checks.links_of(runtime, run))
        conclusion = in_mode("action_required", run.policy.advisory)
        await checks.conclude(runtime, run, checks.state_of(text, "completed", conclusion, checks.CONTINUE))
    await finish(runtime, run, "incomplete", conclusion, problem)


async def finish(
    runtime: Runtime, run: Run, outcome: Outcome | None, conclusion: str | None = None, notice: Problem | None = None
) -> Run:
    spend = diagnostics(RunState.of(await runtime.facts.of_run(run.id)))
    result = {
        "outcome": outcome,
        "conclusion": conclusion,
        "model_calls": spend.model_calls,
        "cost_usd": spend.cost_usd,
    }
    run = await runtime.runs.update(run, state="done", finished=time.time(), notice=notice, **result)
    if run.order.kind != "restate":
        metrics.observe_run(outcome or "unanswered", time.time() - run.created, spend)
    log.info("The run is done: %s, %d model calls", outcome or "nothing to say", spend.model_calls)
    return run


@contextmanager
def _unless_refused() -> Iterator[None]:
    """A locked conversation or a missing permission must not cost the verdict."""
    try:
        yield
    except GitHubRefused as refusal:
        if refusal.is_about_our_key:
            raise
        log.warning("GitHub refused a comment, so only the check tells the result: %s", refusal.message)


async def _conclude(runtime: Runtime, run: Run, review: Run) -> Run:
    report = await standing_report(runtime.facts, review)
    comments = await _update_threads(runtime, run, report)
    passes = [
        each.head for each in await runtime.runs.of(run.place) if each.outcome == "pass" and each.head != run.head
    ]
    links = checks.links_of(runtime, review, comments, passes[-1] if passes else None)
    state = checks.concluded(report, links)
    await checks.conclude(runtime, run, state, details=links.run_url)
    return await finish(runtime, run, report.verdict, state.conclusion)


async def _post_new_findings(runtime: Runtime, run: Run, review: Run, report: Report, only_look: bool = False) -> None:
    prepared = await runtime.facts.prepared(review.id)
    if prepared is None:
        return
    # Leaving out only what earlier runs posted makes a repeat of this run choose the same findings.
    posted = Docket.of(entry.fact for entry in await runtime.facts.history(run.place, before=run.id)).comments
    wanted = [f for f in report.findings if f.id not in posted and reaches(f.severity, prepared.policy.inline_from)]
    links, most = checks.links_of(runtime, review), prepared.limits.max_inline_comments
    comments = [
        FindingComment(
            finding_id=finding.id,
            path=finding.path,
            side=finding.side,
            start=finding.start,
            end=finding.end,
            body=finding_comment(finding, report, links, suggest=True),
            body_without_suggestion=finding_comment(finding, report, links, suggest=False),
        )
        for finding in wanted
    ]
    ids = await runtime.repository_of(run).post_findings(
        int(run.place.pull),
        run.head,
        comments,
        0 if only_look else most,
        lambda count: review_body(count, report, links),
        lambda: runtime.runs.renew(run),
    )
    if ids:
        await RunLedger(runtime.database, run).append([CommentPosted(finding=f, comment_id=c) for f, c in ids.items()])


async def _update_threads(runtime: Runtime, run: Run, report: Report) -> dict[str, int]:
    """Makes each of our comments say where its finding stands. Returns the comment of each finding."""
    docket = Docket.of(entry.fact for entry in await runtime.facts.history(run.place))
    repository, links = runtime.repository_of(run), checks.links_of(runtime, run)
    current = {finding.id: finding for finding in (*report.findings, *report.other_findings)}
    changed: dict[bool, list[CommentPosted]] = defaultdict(list)
    for name, comment in docket.comments.items():
        status = docket.status(name) if name in docket.cases else None
        if status is None or status == comment.state or status not in ("open", *_CLOSED):
            continue
        finding = reported(name, docket, Policy())
        if status == "open":
            body = finding_comment(current.get(name, finding), report, links, suggest=False)
        else:
            body = closed_comment(finding, report, links)
        await runtime.runs.renew(run)
        with _unless_refused():
            await repository.edit_finding(comment.comment_id, name, body)
            changed[status != "open"].append(comment.model_copy(update={"state": status}))
    for is_resolved, comments in changed.items():
        await repository.set_resolved(int(run.place.pull), [comment.comment_id for comment in comments], is_resolved)
        await RunLedger(runtime.database, run).append(comments)
    return {name: comment.comment_id for name, comment in docket.comments.items()}
