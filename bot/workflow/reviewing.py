"""A review run on the server: reads the pull request, admits it, runs the engine, and publishes the result."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from bot.app.engine import Progress, Review, ReviewTask, WithoutModel, run_review
from bot.core.config.effective import EffectiveConfig
from bot.core.config.schema import Config
from bot.core.errors import DiffproofError
from bot.core.ledger.facts import LedgerEntry, Noted
from bot.core.runs import lifecycle
from bot.core.runs.run import BaseHistory, Run
from bot.core.verdict.acceptance import new_acceptance
from bot.core.verdict.report import Problem, Report
from bot.github.repository import Repository
from bot.github.values import PullRequest
from bot.render.check import notice_check, progress_check
from bot.review.time_limit import stopwatch, time_limit
from bot.store import spending
from bot.store.ledger import Facts, RunLedger
from bot.store.store import Store
from bot.workflow import admission, daily_room, failures, lag, merge_base, recovery, review_inputs, scheduler
from bot.workflow.admission import Admission, Skip
from bot.workflow.checks import repository_of
from bot.workflow.jobs import Job, recheck_job
from bot.workflow.publisher import record_error
from bot.workflow.repository_config import load_config
from bot.workflow.reproducing import reproducing_for
from bot.workflow.services import Services
from bot.workflow.verdicts import assess, load_report

_PROGRESS_SECONDS = 30
# How long a new run waits for the delivery that says who pushed its head.
_DELIVERY_SECONDS = 5
_COMMENTS_UNREAD = Problem(
    text="GitHub does not list this pull request's review comments, and one of them may be an open finding.",
    remedy="Comment `/review` to try again. Finished work is not paid for twice.",
)
_NOT_SENT = DiffproofError("it was not sent to a model", "Comment `/review` to have it reviewed.")


@dataclass(frozen=True, slots=True)
class _BranchesRead:
    """What a run has read from the default branch and the base, before it is admitted."""

    default_tip: str
    base_tip: str
    config: Config
    warnings: list[Noted]


async def review_and_publish(services: Services, run: Run) -> list[Job]:
    """Takes a review run to its end, and returns the jobs to follow. What an earlier attempt did is not repeated."""
    try:
        pull = await _read_pull(services.store.facts, repository_of(services.app, run), run)
    except DiffproofError as error:
        raise failures.StepFailed(failures.outcome_of(error, "reading_pull", run, time.time())) from error
    rechecks = lag.recheck_jobs(run) if not run.reviewed and lag.may_be_older(pull, run) else []
    run = await services.store.runs.apply(run, lifecycle.BeginAttempt(pull.repository, admission.metadata_of(pull)))
    needs_recheck = await _review_pull(services, run, pull)
    return [recheck_job(run), *rechecks] if needs_recheck else rechecks


async def _review_pull(services: Services, run: Run, pull: PullRequest) -> bool:
    """Reviews the head if that is not done yet, and publishes the result. Returns whether another run may be needed."""
    store, publisher, source = services.store, services.publisher, services.source_of(run)
    recover = partial(recovery.recover_findings, store.facts, source.github, run.pull_key, pull)
    recovery_warnings = await publisher.comments.attempt(run, recover)
    comments_unread = bool(recovery_warnings)

    if admission.is_current(run, pull) and not run.reviewed:
        skip = await _review_or_record_error(services, run, pull)
        # A `skipped` check passes, so like a review it must know of every open comment.
        if comments_unread and (skip is None or skip.reason == "skipped"):
            await record_error(store, run, _COMMENTS_UNREAD)
        elif skip:
            await publisher.close_unreviewed(await store.runs.reload(run), skip.reason, skip.notice)
            # The events that came meanwhile may have been judged by an older config.
            return skip.reason == "skipped"
        run = await _end_review(store, run)
        # A verdict is for exactly the change that was reviewed, and the review may have taken minutes.
        pull = await _read_pull(store.facts, source.github, run)

    if not admission.is_current(run, pull) or await merge_base.has_moved(store, source, run):
        run = await store.runs.apply(run, lifecycle.Supersede(scheduler.why_superseded(pull, run)))
        await publisher.close_unreviewed(run, "superseded", run.notice)
        return True
    run = await publisher.publish(run)
    return await scheduler.is_outdated(store, pull, run.pull_key, run)


async def _read_pull(facts: Facts, repository: Repository, run: Run) -> PullRequest:
    pull = await repository.pull(run.pull_number)
    await lag.ensure_current(facts, run.pull_key, pull, run)
    return pull


async def _review_or_record_error(services: Services, run: Run, pull: PullRequest) -> Skip | None:
    """Reviews the head, or returns why it is skipped. An error that is not waited for becomes part of the result."""
    try:
        return await _admit_and_review(services, run, pull)
    except DiffproofError as error:
        problem = failures.problem_or_raise(error, "review", run, services.settings.max_outage_seconds)
    await record_error(services.store, run, problem)
    return None


async def _admit_and_review(services: Services, run: Run, pull: PullRequest) -> Skip | None:
    store, source = services.store, services.source_of(run)
    history = await store.facts.history(run.pull_key, before=run.id)
    elapsed = stopwatch()
    async with time_limit(services.settings.max_seconds, elapsed):
        default_tip, base_tip = await source.default_and_base_tips(pull)
        config, warnings = await load_config(store.runs, source, default_tip)
    run = await store.runs.apply(run, lifecycle.RecordPolicy(config.policy()))

    admitted = _with_config_notes(await _admit(store, run, pull, config, history), config, warnings)
    if admitted.action == "skip":
        return admitted.skip

    reading = [Problem(text="Fetching and reading the change.")]
    await services.publisher.show_progress(run, notice_check("Reviewing", reading, services.site.links(run)))
    ledger = await review_inputs.open_ledger(store.database, source.github, run, pull, services.settings.daily_limits)
    branches = _BranchesRead(default_tip, base_tip, config, warnings)
    result = await run_review(await _task(services, run, pull, history, branches, admitted, ledger, elapsed))

    # An outage that left only the requirements unchecked is not waited for, since those are advice.
    outage = None if result.report.complete else result.outage
    # Neither an outage nor a skip matters if a writer has accepted all that is unreviewed.
    if (outage or admitted.skip) and not (await assess(store.facts, run)).acceptance:
        if outage:
            raise outage
        return admitted.skip
    await daily_room.wait_if_refused(store, ledger, result.report)
    await _warn_of_daily_limits(ledger)
    return None


async def _admit(
    store: Store, run: Run, pull: PullRequest, config: Config, history: Sequence[LedgerEntry]
) -> Admission:
    """Reads what `admission.admit` needs, and returns its decision."""
    # A head can be seen on GitHub a moment before the delivery that says who pushed it arrives.
    deadline = run.created + _DELIVERY_SECONDS
    while run.request.by is None and admission.awaits_delivery(pull, config, history) and time.time() < deadline:
        await asyncio.sleep(0.25)
        history = await store.facts.history(run.pull_key, before=run.id)
    open_findings = (await load_report(store.facts, run)).findings
    is_blocked = any(map(config.policy().blocks, open_findings))
    rounds = admission.rounds_used(await store.runs.of_pull(run.pull_key), history)
    return admission.admit(run.request, pull, config, history, rounds=rounds, is_blocked=is_blocked)


def _with_config_notes(admitted: Admission, config: EffectiveConfig, warnings: Sequence[Noted]) -> Admission:
    """Adds the config's warnings to the notice of a skip, and keeps it from naming a private label or login."""
    skip = admitted.skip
    if skip is None:
        return admitted
    text = skip.notice.text
    if skip.reason == "skipped" and not all(map(config.may_quote, ("skip_labels", "skip_authors"))):
        text = "The config or the owner's policy skips this pull request."
    notice = Problem(text=" ".join([text, *(warning.text for warning in warnings)]), remedy=skip.notice.remedy)
    return replace(admitted, skip=replace(skip, notice=notice))


async def _task(
    services: Services,
    run: Run,
    pull: PullRequest,
    history: Sequence[LedgerEntry],
    branches: _BranchesRead,
    admitted: Admission,
    ledger: RunLedger,
    elapsed: Callable[[], float],
) -> ReviewTask:
    """Finds the merge base, gathers the review's input, and records both in the run."""
    store, source = services.store, services.source_of(run)
    limits = services.settings.limits.lowered_by(branches.config.limits)
    async with time_limit(limits.max_seconds, elapsed):
        comparison = await source.compare(branches.base_tip, run.head)
        merge_bases = await source.merge_bases(branches.base_tip, run.head, comparison)
    first_commits = merge_base.first_commits(comparison.parents)
    base = BaseHistory(tip=branches.base_tip, merge_bases=merge_bases, first_commits=first_commits)
    run = await store.runs.apply(run, lifecycle.RecordBase(base))

    models = services.models.choose_models(comparison.messages, run.request.model)
    calls_model, notes = admitted.action == "review", branches.warnings
    reproducing = reproducing_for(services, run, pull, branches.config, history, notes) if calls_model else None
    review_input = await review_inputs.gather_input(services.app, store.facts, run, pull, history, notes)
    if review_input.by_outsider:
        await store.runs.apply(run, lifecycle.RecordLinkedIssues(review_inputs.hash_of_issues(review_input.issues)))
    if not calls_model:
        await store.runs.apply(run, lifecycle.GoWithoutModel())

    async def show_progress(report: Report) -> None:
        await services.publisher.show_progress(run, progress_check(report, services.site.links(run)))

    return ReviewTask(
        source=source.mirror.snapshot(
            base=comparison.merge_base, head=run.head, rules=branches.default_tip, tip=branches.base_tip, limits=limits
        ),
        config=branches.config,
        limits=limits,
        input=replace(review_input, commit_messages=comparison.messages, reproducing=reproducing),
        models=models,
        ledger=ledger,
        mode=Review() if calls_model else WithoutModel(_NOT_SENT),
        elapsed=elapsed,
        progress=Progress(show_progress, _PROGRESS_SECONDS) if calls_model else None,
    )


async def _warn_of_daily_limits(ledger: RunLedger) -> None:
    if ledger.account and (texts := await spending.warnings(ledger.database, ledger.account)):
        await ledger.append([Noted(topic="warning", text=text) for text in texts])


async def _end_review(store: Store, run: Run) -> Run:
    """Marks the review as over, and records the acceptance that the run was asked for, if any."""
    result = await assess(store.facts, run)
    if run.request.accept is not None:
        accepted = new_acceptance(run.request.by or "", run.request.accept, run, result.gaps, run.id)
        await store.facts.record_decision(run.pull_key, accepted)
    return await store.runs.apply(run, lifecycle.EndReview(admission.uses_round(result.report, result.only_unreadable)))
