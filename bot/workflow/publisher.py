"""Makes a pull request's comments and check say what the ledger says, and then ends the run.

It needs only the database and GitHub. Every step can be repeated without saying anything twice.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from bot.app.logs import log
from bot.core.errors import DiffproofError
from bot.core.ledger.facts import Noted
from bot.core.ledger.state import ReviewState
from bot.core.runs import lifecycle
from bot.core.runs.run import Conclusion, Outcome, Run, SkipReason, StopReason
from bot.core.verdict.commit import conclusion_in_mode
from bot.core.verdict.diagnostics import diagnostics
from bot.core.verdict.report import Problem
from bot.core.verdict.summary import ChangeSummary
from bot.github.app import GitHubApp
from bot.render.check import CheckText, notice_check
from bot.store.ledger import RunLedger
from bot.store.store import Store
from bot.workflow import admission, check_states, metrics
from bot.workflow.checks import CheckWriter, Site, repository_of
from bot.workflow.comments import CommentWriter
from bot.workflow.failures import StepFailed
from bot.workflow.summary_comment import update_summary_comment
from bot.workflow.verdicts import load_findings, load_report

_VERDICTS = ("pass", "blocked", "incomplete")
_NOTHING_NEW = (
    "Nothing has changed since the last review and nothing was left unfinished, so the new check repeats its result "
    "at no cost. For a fresh look at everything, someone with write permission can comment `/review full`."
)


class Publisher:
    def __init__(self, store: Store, app: GitHubApp, site: Site) -> None:
        self.store = store
        self.app = app
        self.site = site
        self.checks = CheckWriter(store, app, site)
        self.comments = CommentWriter(store, app, site)

    async def show_queued(self, run: Run) -> None:
        text = notice_check("Queued", [Problem(text="The review is waiting for its turn.")], self.site.links(run))
        await self.checks.write(run, check_states.state_of(text, "queued"))

    async def show_progress(self, run: Run, text: CheckText) -> None:
        """Updates the check of a running review if it can.

        A failure is ignored. Near GitHub's limit on writes nothing is sent, to leave those for verdicts.
        """
        if repository_of(self.app, run).has_writes_to_spare():
            with suppress(DiffproofError):
                await self.checks.write(run, check_states.state_of(text, "in_progress"))

    async def show_waiting(self, run: Run, outage: DiffproofError) -> None:
        """Says in the check that the run is parked.

        An open check holds up a merge, so in advisory mode it is completed meanwhile.
        """
        run = await self.store.runs.reload(run)
        remedy = "The review goes on by itself, and finished work is kept."
        if not run.policy.advisory:
            remedy = f"{remedy} {admission.HOW_TO_ACCEPT}"
        problem = Problem(text=outage.message, remedy=remedy)
        text = notice_check("Waiting for a service that is down", [problem], self.site.links(run))
        if run.policy.advisory:
            await self.checks.write(run, check_states.state_of(text, "completed", "neutral"))
        else:
            await self.checks.write(run, check_states.state_of(text, "in_progress"))

    async def publish(self, run: Run) -> Run:
        """Posts a finished review's findings and its verdict. Returns the finished run."""
        report = await load_report(self.store.facts, run)
        warnings = await self.comments.attempt(run, partial(self.comments.post_findings, run, run, report))
        summary_warnings = await self._show_summary(run, report.summary)
        runs = await self.store.runs.of_pull(run.pull_key)
        has_verdict_already = any(
            each.head_and_base == run.head_and_base and each.outcome in _VERDICTS for each in runs
        )
        is_repeat = has_verdict_already and report.complete and not report.diagnostics.model_calls
        if is_repeat and run.request.comment_id and not (run.request.full or run.request.reproduce):
            say = partial(repository_of(self.app, run).comment_once, run.pull_number, _NOTHING_NEW, once=run.id)
            await self.comments.attempt(run, say)
        return await self._conclude(run, review_run=run, warnings=warnings or summary_warnings)

    async def refresh_check(self, run: Run) -> None:
        """Posts the last review's verdict again after a decision, such as a dismissal. It calls no model."""
        last = admission.last_review(await self.store.runs.of_pull(run.pull_key))
        has_verdict = last is not None and last.reviewed and last.outcome in _VERDICTS
        if last and has_verdict and (last.head_and_base, last.stack_base) == (run.head_and_base, run.stack_base):
            report = await load_report(self.store.facts, last)
            # A duplicate or a waived finding got no comment. It gets one if it is open now.
            tracker = await load_findings(self.store.facts, run.pull_key)
            named = {name for name, tracked in tracker.findings.items() if tracked.duplicate_of or tracked.names_waiver}
            duplicates = tuple(each for each in report.findings if each.likely_duplicate_of or each.id in named)
            post = partial(self.comments.post_findings, run, last, report.model_copy(update={"findings": duplicates}))
            await self._conclude(run, last, await self.comments.attempt(run, post))
            return
        # A later review will show the decision in its own check, or this head has no verdict to recompute.
        if last and last.state == "done":
            report = await load_report(self.store.facts, last)
            await self.comments.attempt(run, partial(self.comments.update_threads, run, report))
        await finish(self.store, run, None)

    async def close_unreviewed(self, run: Run, reason: SkipReason | StopReason, notice: Problem | None) -> None:
        """Ends a run that was skipped or stopped."""
        if run.reviewed:
            # It may have posted before a crash, and later runs update only the comments that the ledger knows.
            report = await load_report(self.store.facts, run)
            await self.comments.attempt(run, partial(self.comments.post_findings, run, run, report, only_record=True))
        conclusion = None
        if run.request.kind == "review":
            if reason != "superseded":
                await self._withdraw_outdated_summary(run)
            state = check_states.not_reviewed(reason, notice, self.site.links(run), run.policy.advisory)
            conclusion = check_states.conclusion_without_review(reason, run.policy.advisory)
            await self.checks.conclude(
                await self.store.runs.apply(run, lifecycle.RecordNoReview(reason, notice)), state
            )
        await finish(self.store, run, reason, conclusion, notice)

    async def close_as_failed(self, run: Run, problem: Problem) -> None:
        """Ends a run on an error. In the ledger it is an incomplete review, which a writer can accept."""
        conclusion = None
        if run.request.kind == "review":
            await record_error(self.store, run, problem)
            # Whatever failed may fail here too, and must not keep the check open.
            with suppress(StepFailed):
                await self._withdraw_outdated_summary(run)
            run = await self.store.runs.apply(run, lifecycle.FailReview())
            text = notice_check("The review failed", [problem], self.site.links(run))
            conclusion = conclusion_in_mode("action_required", run.policy.advisory)
            await self.checks.conclude(run, check_states.state_of(text, "completed", conclusion, check_states.CONTINUE))
        await finish(self.store, run, "incomplete", conclusion, problem)

    async def _show_summary(self, run: Run, summary: ChangeSummary | None) -> list[Problem]:
        """Updates the summary's comment, and returns a warning if that had to be given up."""
        shown = summary if run.policy.summary_comment else None
        update = partial(update_summary_comment, self.store.runs, repository_of(self.app, run), run, shown)
        return await self.comments.attempt(run, update)

    async def _withdraw_outdated_summary(self, run: Run) -> None:
        """For a run that ends without a verdict: takes the summary of any other head out of its comment."""
        writers = [each for each in await self.store.runs.of_pull(run.pull_key) if each.summary_comment]
        if writers and writers[-1].head_and_base != run.head_and_base:
            await self._show_summary(run, None)

    async def _conclude(self, run: Run, review_run: Run, warnings: Sequence[Problem]) -> Run:
        """Updates the threads and completes the check, which shows in full each finding that has no comment.

        `review_run` made the report. It is an earlier run if `run` only refreshes the check.
        """
        report = await load_report(self.store.facts, review_run)
        thread_warnings = await self.comments.attempt(run, partial(self.comments.update_threads, run, report))
        report = report.model_copy(update={"warnings": (*report.warnings, *(warnings or thread_warnings))})
        posted = (await load_findings(self.store.facts, run.pull_key)).comments
        comment_ids = {name: comment.comment_id for name, comment in posted.items()}
        runs = await self.store.runs.of_pull(run.pull_key)
        passed_heads = [each.head for each in runs if each.outcome == "pass" and each.head != run.head]
        links = self.site.links(review_run, comment_ids, passed_heads[-1] if passed_heads else None)
        state = check_states.reviewed(report, links)
        await self.checks.conclude(run, state, details_url=links.run_url)
        return await finish(self.store, run, report.verdict, check_states.conclusion_of(report))


async def record_error(store: Store, run: Run, problem: Problem) -> None:
    """Adds an error to the run's facts, which keeps its review from passing."""
    await RunLedger(store.database, run).append([Noted(topic="error", text=problem.text, remedy=problem.remedy)])


async def finish(
    store: Store,
    run: Run,
    outcome: Outcome | None,
    conclusion: Conclusion | None = None,
    notice: Problem | None = None,
) -> Run:
    """Marks a run as done, with what it has spent, and counts it in the metrics."""
    spend = diagnostics(ReviewState.of(await store.facts.of_run(run.id)))
    run = await store.runs.apply(run, lifecycle.Finish(outcome, spend, conclusion, notice))
    if run.request.kind != "restate":
        metrics.observe_run(outcome or "unanswered", time.time() - run.created, spend)
    log.info("The run is done: %s, %d model calls", outcome or "nothing to say", spend.model_calls)
    return run
