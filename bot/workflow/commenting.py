"""A run's comments: posts the new findings, and keeps the earlier ones up to date."""

from collections.abc import Awaitable, Callable, Sequence

from bot.app.logs import log
from bot.core.config.policy import Policy
from bot.core.errors import DiffproofError, Unavailable
from bot.core.findings.finding import reaches
from bot.core.findings.lifecycle import FindingTracker
from bot.core.ledger.facts import CommentPosted
from bot.core.runs.run import Run
from bot.core.verdict.build import reported
from bot.core.verdict.report import Problem, Report
from bot.github.errors import GitHubRefused, NotFound, RateLimited, Unprocessable, WritesUsedUp
from bot.github.posting import Posting
from bot.github.threads import Thread
from bot.github.values import FindingComment
from bot.render.comments import closed_comment, finding_comment, review_body
from bot.server.runtime import Runtime
from bot.store.ledger import RunLedger
from bot.workflow import checks, retry

# How often a run is parked for the sake of its comments, before it goes on without them.
_MOST_FAILURES = 1
_MOST_RATE_LIMITS = 4
# Halving finds a few bad anchors within this many refusals. More mean that GitHub takes no comment at all.
_MOST_REFUSALS = 20
# A comment that GitHub cannot find has more likely been deleted than not yet reached a replica.
_LOOKS_FOR_A_COMMENT = 4
_CLOSED = ("fixed", "dismissed", "refuted", "pre_existing")


async def attempt(runtime: Runtime, run: Run, step: Callable[[], Awaitable[object]]) -> list[Problem]:
    """Takes a step that reads or writes comments. A failure parks the run at first; one that lasts is returned.

    Each turn of the run tries the step again, except after many rate limits: another would hold back the check too.
    """
    run = await runtime.runs.confirm(run)
    if run.comment_rate_limits >= _MOST_RATE_LIMITS:
        return [_without_comments(RateLimited(0))]
    try:
        await step()
    except WritesUsedUp:
        raise
    except RateLimited:
        await runtime.runs.update(run, comment_rate_limits=run.comment_rate_limits + 1)
        raise
    except Unavailable as outage:
        if run.comment_failures >= _MOST_FAILURES:
            return [_without_comments(outage)]
        await runtime.runs.update(run, comment_failures=run.comment_failures + 1)
        raise
    except GitHubRefused as refusal:
        if retry.is_final(refusal, run.looks):
            return [_without_comments(refusal)]
        raise
    return []


def _without_comments(error: DiffproofError) -> Problem:
    log.warning("The comments are left as they are, so only the check tells the result: %s", error.message)
    return Problem(
        text=f"Some comments may be missing or out of date, so go by this check. {error.message}",
        remedy="Comment `/review` to try them again. Finished work is not paid for twice.",
    )


async def post_findings(runtime: Runtime, run: Run, review: Run, report: Report, only_look: bool = False) -> None:
    """Gives each of the report's findings a comment, and records it once GitHub lists it."""
    prepared = await runtime.facts.prepared(review.id)
    if prepared is None:
        return
    # Leaving out only what earlier runs posted makes a repeat of this run choose the same findings.
    posted = FindingTracker.of(
        entry.fact for entry in await runtime.facts.history(run.pull_key, before=run.id)
    ).comments
    wanted = [f for f in report.findings if f.id not in posted and reaches(f.severity, prepared.policy.inline_from)]
    links, accepted = checks.links_of(runtime, review), set((await runtime.runs.confirm(run)).commented)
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

    async def remember(finding_ids: Sequence[str]) -> None:
        accepted.update(finding_ids)
        await runtime.runs.update(run, commented=tuple(sorted(accepted)))

    async def count_refusal(refusal: Unprocessable) -> None:
        refusals = (await runtime.runs.confirm(run)).comment_refusals + 1
        await runtime.runs.update(run, comment_refusals=refusals)
        if refusals >= _MOST_REFUSALS:
            raise refusal

    posting = Posting(
        runtime.repository_of(run),
        int(run.pull_key.pull),
        run.head,
        summary=lambda count: review_body(count, report, links),
        guard=lambda: runtime.runs.renew(run),
        on_accepted=remember,
        on_refused=count_refusal,
    )
    ids = await posting.post(comments, 0 if only_look else prepared.limits.max_inline_comments, accepted)
    if ids:
        await RunLedger(runtime.database, run).append([CommentPosted(finding=f, comment_id=c) for f, c in ids.items()])
    if any(finding.id in accepted and finding.id not in ids for finding in wanted):
        raise NotFound("GitHub does not list the comments that it has accepted.")


async def update_threads(runtime: Runtime, run: Run, report: Report) -> None:
    """Makes each of our comments say where its finding stands. Each is recorded at once, as a wait may follow."""
    tracker = FindingTracker.of(entry.fact for entry in await runtime.facts.history(run.pull_key))
    statuses = {name: tracker.status(name) for name in tracker.comments if name in tracker.cases}
    changed = [
        name for name, now in statuses.items() if now != tracker.comments[name].state and now in ("open", *_CLOSED)
    ]
    threads = await _resolvable_threads(runtime, run) if changed else {}
    current = {finding.id: finding for finding in (*report.findings, *report.other_findings)}
    links = checks.links_of(runtime, run)
    for name in changed:
        comment, finding, is_open = tracker.comments[name], reported(name, tracker, Policy()), statuses[name] == "open"
        if is_open:
            body = finding_comment(current.get(name, finding), report, links, suggest=False)
        else:
            body = closed_comment(finding, report, links)
        await _edit(runtime, run, comment, body)
        if thread := threads.get(comment.comment_id):
            await _set_resolved(runtime, run, thread, not is_open)
        await RunLedger(runtime.database, run).append([comment.model_copy(update={"state": statuses[name]})])


async def _edit(runtime: Runtime, run: Run, comment: CommentPosted, body: str) -> None:
    await runtime.runs.renew(run)
    try:
        await runtime.repository_of(run).edit_finding(comment.comment_id, comment.finding, body)
    except NotFound:
        if run.looks < _LOOKS_FOR_A_COMMENT:
            raise


async def _resolvable_threads(runtime: Runtime, run: Run) -> dict[int, Thread]:
    """Resolving is best effort: the comment's own text says where its finding stands."""
    try:
        return await runtime.repository_of(run).resolvable_threads(int(run.pull_key.pull))
    except DiffproofError as error:
        log.info("Threads are left as they are: %s", error.message)
        return {}


async def _set_resolved(runtime: Runtime, run: Run, thread: Thread, resolved: bool) -> None:
    try:
        await runtime.repository_of(run).set_resolved(thread, resolved)
    except WritesUsedUp:
        raise
    except DiffproofError as error:
        log.info("A thread is left as it is: %s", error.message)
