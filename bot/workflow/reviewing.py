"""A review run in the server: gathers what the review needs from GitHub, and runs it."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

from bot.core.config.schema import CONFIG_PATH, Config, ConfigError
from bot.core.errors import DiffproofError, LimitReached, SourceError, Unavailable, UsageError
from bot.core.ledger.facts import LedgerEntry, Noted
from bot.core.runs.run import Run, SkipReason
from bot.core.value import digest
from bot.core.verdict.acceptance import new_acceptance
from bot.core.verdict.commit import conclusion_in_mode
from bot.core.verdict.report import Problem
from bot.github.errors import GitHubRefused
from bot.github.repository import Repository
from bot.github.values import PullRequest
from bot.render.check import CheckText, notice_check, progress_check
from bot.review import pipeline
from bot.review.inputs import Document, ReviewInput
from bot.review.review_context import ReviewContext, open_review, redacted_config
from bot.review.time_limit import stopwatch, time_limit
from bot.server.queue import Job
from bot.server.runtime import Runtime
from bot.source.rules import read_config
from bot.store import spending
from bot.store.ledger import RunLedger
from bot.workflow import admission, checks, commenting, comparing, lag, merge_base, publisher, recovery, scheduler
from bot.workflow.verdicts import assess, load_report

PROGRESS_SECONDS = 30
_DELIVERY_SECONDS = 5
_COMMENTS_UNREAD = Noted(
    topic="error",
    text="GitHub does not list this pull request's review comments, and one of them may be an open finding.",
    remedy="Comment `/review` to try again. Finished work is not paid for twice.",
)
_ACCEPTED = DiffproofError("it was not sent to a model", "Comment `/review` to have it reviewed.")


async def review_and_publish(runtime: Runtime, run: Run) -> list[Job]:
    try:
        pull = await _current_pull(runtime, run)
    except Unavailable:
        await runtime.runs.update(run, stalled_since=None)
        raise
    looks = scheduler.later_looks(run) if not run.reviewed and lag.may_be_older(pull, run) else []
    return [*await _review_and_publish(runtime, run, pull), *looks]


async def _review_and_publish(runtime: Runtime, run: Run, pull: PullRequest) -> list[Job]:
    seen = run.seen if run.reviewed else admission.seen_of(pull)
    run = await runtime.runs.update(run, repository_name=pull.repository, seen=seen, outcome=None)
    recover = partial(recovery.recover_findings, runtime, runtime.repository_of(run), run.pull_key, pull)
    comments_unread = bool(await commenting.attempt(runtime, run, recover))
    if admission.is_at(run, pull) and not run.reviewed:
        held = await _review_or_explain(runtime, run, pull)
        # A skip would be a pass too, so it also needs the comments.
        if comments_unread and (held is None or held[0] == "skipped"):
            await RunLedger(runtime.database, run).append([_COMMENTS_UNREAD])
        elif held:
            await publisher.close_unreviewed(runtime, await runtime.runs.confirm(run), *held)
            # The config may be news to the events that came meanwhile.
            return [scheduler.follow_up_event(run)] if held[0] == "skipped" else []
        run = await _record_the_end(runtime, run)
        # A verdict belongs to exactly the tree that was reviewed.
        pull = await _current_pull(runtime, run)
    if not admission.is_at(run, pull) or await merge_base.has_moved(runtime, run):
        run = await runtime.runs.update(run, stop="superseded", notice=scheduler.why_stale(pull, run))
        await publisher.close_unreviewed(runtime, run, "superseded", run.notice)
        return [scheduler.follow_up_event(run)]
    run = await publisher.publish(runtime, run)
    return [scheduler.follow_up_event(run)] if await scheduler.is_outdated(runtime, pull, run.pull_key, run) else []


async def has_other_words(runtime: Runtime, run: Run, pull: PullRequest) -> bool:
    """Whether an outsider's review was given a title, a description or linked issues that have changed since.

    Any of them may have swayed the model, and no delivery tells us of an edited issue.
    """
    if run.linked_issues is None or run.state != "done" or not admission.is_at(run, pull):
        return False
    now = admission.seen_of(pull)
    issues = await _if_allowed("linked issues", _linked_issues(runtime, run, pull), [])
    return (now.title, now.description, _hash_of(issues)) != (run.seen.title, run.seen.description, run.linked_issues)


def _hash_of(issues: Sequence[Document]) -> str:
    return digest([issue.text for issue in issues])


async def _current_pull(runtime: Runtime, run: Run) -> PullRequest:
    pull = await runtime.repository_of(run).pull(int(run.pull_key.pull))
    await lag.ensure_current(runtime.facts, run.pull_key, pull, run)
    return pull


async def _record_the_end(runtime: Runtime, run: Run) -> Run:
    """Marks the review as over, and records the acceptance that the run was ordered for, if any."""
    now = await assess(runtime.facts, run)
    if run.request.accept is not None:
        await runtime.facts.decide(
            run.pull_key, new_acceptance(run.request.by or "", run.request.accept, run, now.gaps, run.id)
        )
    uses_round = admission.uses_round(now.report, now.only_unreadable)
    return await runtime.runs.update(run, reviewed=True, uses_round=uses_round, parks=0, looks=0, parked_since=None)


async def ledger_of(runtime: Runtime, run: Run, pull: PullRequest) -> RunLedger:
    """The spend is that of whoever caused the run. Only insiders' branches share results.

    Anyone can open a pull request between two branches, with a description written to sway the model.
    """
    by_insider = run.by_insider or await scheduler.is_insider(runtime.repository_of(run), pull)
    payer, is_trusted = (pull.author, by_insider) if run.request.by is None else (run.request.by, run.request.by_writer)
    account = spending.Account(run.installation, runtime.settings.daily_limits, None if is_trusted else payer)
    pool = "" if by_insider and not pull.from_fork else f"pull {pull.number}"
    return RunLedger(runtime.database, run, pool, account)


async def config_at(runtime: Runtime, repository: Repository, commit: str) -> tuple[Config, list[Noted]]:
    """The default branch's config, or the last valid one with a warning. Raises UsageError if there is neither."""
    async with runtime.mirror_at(repository).tree(commit, runtime.settings.limits) as tree:
        try:
            config = redacted_config(await read_config(tree))
        except ConfigError as mistake:
            text = f"The config on the default branch is invalid. {mistake.message}"
            if last_valid := await scheduler.last_valid_config(runtime, str(repository.id)):
                return last_valid, [
                    Noted(topic="warning", text=f"{text} The last valid one serves.", remedy=mistake.remedy)
                ]
            remedy = f"{mistake.remedy} A writer can let the correction through with `/review accept REASON`."
            raise UsageError(text, remedy) from None
        stored = config.model_dump_json(exclude_defaults=True) if CONFIG_PATH in tree.entries else None
    await runtime.runs.keep_valid_config(str(repository.id), stored)
    return config, []


async def tips_of(runtime: Runtime, run: Run, pull: PullRequest) -> tuple[str, str]:
    """The commits of the default branch and of the base. The base that GitHub names may be stale."""
    tips = await runtime.mirror_of(run).tips({pull.default_branch, pull.base_ref})
    for branch in {pull.default_branch, pull.base_ref} - tips.keys():
        raise SourceError(f"The branch `{branch}` no longer exists.", "Give the pull request another base.")
    return tips[pull.default_branch], tips[pull.base_ref]


async def _review_or_explain(runtime: Runtime, run: Run, pull: PullRequest) -> tuple[SkipReason, Problem] | None:
    """A failure goes into the ledger, to be published like any result. An outage parks the run, for a time."""
    try:
        return await _review(runtime, run, pull)
    except Unavailable as outage:
        since = run.stalled_since or time.time()
        left = since + runtime.settings.max_outage_seconds - time.time()
        if left > 0 and run.request.accept is None:
            await _show_waiting(runtime, await runtime.runs.update(run, stalled_since=since), outage)
            raise Unavailable(outage.message, outage.remedy, min(outage.retry_after or 0, left)) from None
        failure: DiffproofError = outage
    except (SourceError, UsageError, LimitReached) as error:
        failure = error
    await RunLedger(runtime.database, run).append([Noted(topic="error", text=failure.message, remedy=failure.remedy)])
    return None


async def _review(runtime: Runtime, run: Run, pull: PullRequest) -> tuple[SkipReason, Problem] | None:
    """Reviews the head, or returns why an automatic run does not."""
    history = await runtime.facts.history(run.pull_key, before=run.id)
    elapsed = stopwatch()
    async with time_limit(runtime.settings.max_seconds, elapsed):
        rules_commit, base_tip = await tips_of(runtime, run, pull)
        config, notes = await config_at(runtime, runtime.repository_of(run), rules_commit)
    run = await runtime.runs.update(run, policy=config.policy())
    held = None if run.request.by else await _reason_to_hold(runtime, run, pull, config, history)
    # Where something has been accepted, that may cover all that a held head leaves unreviewed.
    if held and (held[0] == "skipped" or not admission.has_acceptance(history)):
        return held
    reading = [Problem(text="Fetching and reading the change.", remedy="")]
    await _show(runtime, run, notice_check("Reviewing", reading, checks.links_of(runtime, run)))
    limits = runtime.settings.limits.lowered_by(config.limits)
    async with time_limit(limits.max_seconds, elapsed):
        comparison = await comparing.compare(runtime, runtime.repository_of(run), base_tip, run.head)
        merge_bases = await merge_base.merge_bases(runtime, runtime.repository_of(run), base_tip, run.head, comparison)
    first_commits = merge_base.first_commits(comparison.parents)
    run = await runtime.runs.update(run, base_tip=base_tip, merge_bases=merge_bases, first_commits=first_commits)
    models = runtime.models.for_change(comparison.messages, run.request.model)
    brief = await _brief_of(runtime, run, pull, history, notes)
    if brief.by_outsider:
        run = await runtime.runs.update(run, linked_issues=_hash_of(brief.issues))
    ledger = await ledger_of(runtime, run, pull)
    commits = {"base": comparison.merge_base, "head": run.head, "rules": rules_commit, "tip": base_tip}
    async with AsyncExitStack() as stack:
        async with time_limit(limits.max_seconds, elapsed):
            snapshot = await stack.enter_async_context(runtime.mirror_of(run).snapshot(**commits, limits=limits))
            review = await open_review(snapshot, config, limits, brief, ledger)
        review.meter.count_time(elapsed())
        if held or run.request.accept is not None:
            await runtime.runs.update(run, without_model=True)
            await pipeline.run_without_model(review, models, _ACCEPTED)
        else:
            async with _showing_progress(runtime, run, review):
                await pipeline.run_stages(review, models)
    if (held or review.meter.outage) and not (await assess(runtime.facts, run)).acceptance:
        if review.meter.outage:
            raise review.meter.outage
        return held
    nearly_spent = await spending.warnings(runtime.database, ledger.account) if ledger.account else []
    await review.journal.commit(*(Noted(topic="warning", text=text) for text in nearly_spent))
    return None


async def _reason_to_hold(
    runtime: Runtime, run: Run, pull: PullRequest, config: Config, history: Sequence[LedgerEntry]
) -> tuple[SkipReason, Problem] | None:
    # A head can be seen on GitHub a moment before its delivery arrives.
    while admission.awaits_delivery(pull, config, history) and time.time() < run.created + _DELIVERY_SECONDS:
        await asyncio.sleep(0.25)
        history = await runtime.facts.history(run.pull_key, before=run.id)
    still_open = (await load_report(runtime.facts, run)).findings
    rounds = admission.rounds_used(await runtime.runs.of(run.pull_key), history)
    return admission.hold(pull, config, history, rounds=rounds, is_blocked=any(map(config.policy().blocks, still_open)))


async def _brief_of(
    runtime: Runtime, run: Run, pull: PullRequest, history: Sequence[LedgerEntry], notes: list[Noted]
) -> ReviewInput:
    return ReviewInput(
        title=pull.title,
        description=pull.body,
        by_outsider=run.by_insider is False,
        issues=await _if_allowed("linked issues", _linked_issues(runtime, run, pull), notes),
        ci_results=await _if_allowed("CI results", _ci_results(runtime, run), notes),
        merge_bases=run.merge_bases,
        only=run.request.only,
        full=run.request.full,
        so_far=await runtime.facts.of_run(run.id),
        history=history,
        last_reviewed=await runtime.facts.last_reviewed(run.pull_key, before=run.id),
        notes=notes,
    )


async def _linked_issues(runtime: Runtime, run: Run, pull: PullRequest) -> list[Document]:
    numbers = admission.linked_issues(pull.body, pull.repository, runtime.hosts.web)
    issues = [issue for number in numbers if (issue := await runtime.repository_of(run).issue(number))]
    return [Document(f"issue {issue.number}", f"{issue.title}\n\n{issue.body}") for issue in issues]


async def _ci_results(runtime: Runtime, run: Run) -> list[Document]:
    results = await runtime.repository_of(run).ci_results(run.head)
    return [Document(result.name, f"{result.conclusion}\n{result.summary}") for result in results]


async def _if_allowed(what: str, reading: Awaitable[list[Document]], notes: list[Noted]) -> list[Document]:
    """A review is worth having without these."""
    try:
        return await reading
    except GitHubRefused as refusal:
        notes.append(Noted(topic="warning", text=f"The review had no {what}: {refusal.message}", remedy=refusal.remedy))
        return []


@asynccontextmanager
async def _showing_progress(runtime: Runtime, run: Run, review: ReviewContext) -> AsyncIterator[None]:
    finished = asyncio.Event()

    async def report_now_and_then() -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(finished.wait(), PROGRESS_SECONDS)
                return
            await _show(runtime, run, progress_check(pipeline.report_so_far(review), checks.links_of(runtime, run)))

    reporter = asyncio.create_task(report_now_and_then())
    try:
        yield
        # An update under way must land before the verdict does.
        finished.set()
        await reporter
    finally:
        reporter.cancel()


async def _show_waiting(runtime: Runtime, run: Run, outage: Unavailable) -> None:
    """Says that the run is parked. An open check holds up a merge, so in advisory mode it is completed meanwhile."""
    remedy = "The review goes on by itself, and finished work is kept."
    waiting = Problem(
        text=outage.message, remedy=remedy if run.policy.advisory else f"{remedy} {admission.HOW_TO_ACCEPT}"
    )
    text = notice_check("Waiting for a service that is down", [waiting], checks.links_of(runtime, run))
    with suppress(DiffproofError):
        conclusion = conclusion_in_mode(None, run.policy.advisory)
        await checks.show(runtime, run, checks.state_of(text, "completed" if conclusion else "in_progress", conclusion))


async def _show(runtime: Runtime, run: Run, text: CheckText) -> None:
    """Shows progress, which is worth neither stopping for nor a write that a verdict is waiting for."""
    if runtime.repository_of(run).has_writes_to_spare():
        with suppress(DiffproofError):
            await checks.show(runtime, run, checks.state_of(text, "in_progress"))
