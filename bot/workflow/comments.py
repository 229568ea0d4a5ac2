"""Writes a run's comments: posts the new findings, and keeps the earlier ones up to date."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import get_args

from bot.app.logs import log
from bot.core.config.policy import Policy
from bot.core.errors import DiffproofError
from bot.core.findings.finding import Severity, reaches
from bot.core.ledger.facts import CommentPosted
from bot.core.runs import lifecycle
from bot.core.runs.run import Run
from bot.core.value import digest
from bot.core.verdict.build import reported_finding
from bot.core.verdict.report import Problem, Report, ReportedFinding
from bot.github.app import GitHubApp
from bot.github.errors import NotFound, RateLimited, Unprocessable, WriteLimitReached
from bot.github.posting import CommentPoster
from bot.github.threads import Thread
from bot.github.values import FindingComment
from bot.render import reproduction
from bot.render.comments import closed_comment, finding_comment, review_body
from bot.render.links import Links
from bot.store.ledger import RunLedger
from bot.store.store import Store
from bot.workflow import failures
from bot.workflow.checks import Site, repository_of
from bot.workflow.verdicts import load_findings

# After this many, the comments are no longer tried: another rate limit would hold back the check too.
_MOST_RATE_LIMITS = 4
# Halving a batch finds a few bad anchors within this many refusals. More mean that GitHub takes no comment at all.
_MOST_REFUSALS = 20
# After this many waits, a comment that GitHub cannot find has more likely been deleted than not yet reached a replica.
_LAG_WAITS_FOR_A_COMMENT = 4
# The states that a comment can show. In any other, it stays as it is.
_SHOWN_STATES = ("open", "fixed", "dismissed", "waived", "refuted", "pre_existing")


@dataclass(frozen=True, slots=True)
class CommentWriter:
    store: Store
    app: GitHubApp
    site: Site

    async def attempt(self, run: Run, step: Callable[[], Awaitable[object]]) -> list[Problem]:
        """Runs a step that reads or writes comments, and returns a warning for the check if it had to be given up.

        A failure parks the run at first. One that lasts must not keep the check from being written.
        """
        run = await self.store.runs.reload(run)
        if run.comments.rate_limits >= _MOST_RATE_LIMITS:
            return [_comments_given_up(RateLimited(0).message)]
        try:
            await step()
        except DiffproofError as error:
            return [_comments_given_up(failures.problem_or_raise(error, "comments", run).text)]
        return []

    async def post_findings(self, run: Run, review_run: Run, report: Report, only_record: bool = False) -> None:
        """Gives each of the report's findings a comment, and records it once GitHub lists it.

        `review_run` is the run that made the report. With `only_record`, nothing new is posted.
        """
        runs = self.store.runs
        prepared = await self.store.facts.prepared_change(review_run.id)
        if prepared is None:
            return
        # Leaving out only what earlier runs posted makes a repeat of this run choose the same findings.
        posted = (await load_findings(self.store.facts, run.pull_key, before=run.id)).comments
        wanted = [
            finding
            for finding in report.findings
            if finding.id not in posted and reaches(finding.severity, prepared.policy.inline_from)
        ]
        links = self.site.links(review_run)
        accepted = set((await runs.reload(run)).comments.accepted)

        async def record_accepted(finding_ids: Sequence[str]) -> None:
            accepted.update(finding_ids)
            await runs.apply(run, lifecycle.RecordComments(finding_ids))

        async def count_refusal(refusal: Unprocessable) -> None:
            counted = await runs.apply(run, lifecycle.CountCommentFailure("refusals"))
            if counted.comments.refusals >= _MOST_REFUSALS:
                raise refusal

        posting = CommentPoster(
            repository_of(self.app, run),
            run.pull_number,
            run.head,
            summary=lambda count: review_body(count, report, links),
            guard=lambda: runs.apply(run, lifecycle.RenewLease()),
            on_accepted=record_accepted,
            on_refused=count_refusal,
        )
        comments = [_comment_for(finding, report, links) for finding in wanted]
        ids = await posting.post(comments, 0 if only_record else prepared.limits.max_inline_comments, accepted)
        if ids:
            states = {finding.id: comment_state(finding) for finding in wanted}
            facts = [
                CommentPosted(finding=finding_id, comment_id=number, state=states.get(finding_id, "open"))
                for finding_id, number in ids.items()
            ]
            await RunLedger(self.store.database, run).append(facts)
        if any(finding.id in accepted and finding.id not in ids for finding in wanted):
            raise NotFound("GitHub does not list the comments that it has accepted.")

    async def update_threads(self, run: Run, report: Report) -> None:
        """Edits each of our comments whose finding has closed, opened again, or otherwise changed its `comment_state`.

        A thread is resolved when its finding closes. Each edit is recorded at once, as the run may be parked before
        the next.
        """
        tracker = await load_findings(self.store.facts, run.pull_key)
        in_report = {finding.id: finding for finding in (*report.findings, *report.other_findings)}
        changed = []
        for name, comment in tracker.comments.items():
            if name in tracker.findings:
                finding = reported_finding(name, tracker, Policy(), run.head)
                if finding.status == "open" and name in in_report:
                    # Only the report knows the policy, and so whether the finding blocks.
                    finding = finding.model_copy(update={"serious": in_report[name].serious})
                if _is_outdated(comment, finding):
                    changed.append((comment, finding))
        threads = await self._resolvable_threads(run) if changed else {}
        with_suggestion = await self._where_suggestions_apply(run, report.head, [finding for _, finding in changed])
        links = self.site.links(run)
        for comment, finding in changed:
            is_open = finding.status == "open"
            if is_open:
                body = finding_comment(finding, report, links, suggest=finding.id in with_suggestion)
            else:
                body = closed_comment(finding, report, links)
            await self._edit(run, comment, body)
            stays_open = is_open and says_open(comment)
            if not stays_open and (thread := threads.get(comment.comment_id)):
                await self._set_resolved(run, thread, not is_open)
            edited = comment.model_copy(update={"state": comment_state(finding)})
            await RunLedger(self.store.database, run).append([edited])

    async def _where_suggestions_apply(self, run: Run, head: str, findings: Sequence[ReportedFinding]) -> set[str]:
        """Returns the ids of the open findings that have a replacement for just the lines that their comment is on."""
        wanted = {each.id: each for each in findings if each.status == "open" and each.replacement is not None}
        if not wanted:
            return set()
        posted = await repository_of(self.app, run).posted_findings(run.pull_number)
        listed = {comment.finding_id: comment for comment in posted if comment.finding_id in wanted}
        if len(listed) < len(wanted) and run.lag_waits < _LAG_WAITS_FOR_A_COMMENT:
            raise NotFound("GitHub does not list a comment that is to be edited.")
        return {name for name, comment in listed.items() if comment.is_exactly_on(head, wanted[name])}

    async def _edit(self, run: Run, comment: CommentPosted, body: str) -> None:
        await self.store.runs.apply(run, lifecycle.RenewLease())
        try:
            await repository_of(self.app, run).edit_finding(comment.comment_id, comment.finding, body)
        except NotFound:
            if run.lag_waits < _LAG_WAITS_FOR_A_COMMENT:
                raise

    async def _resolvable_threads(self, run: Run) -> dict[int, Thread]:
        """Returns the threads by their first comment, or none if that fails. A comment's text gives its state too."""
        try:
            return await repository_of(self.app, run).resolvable_threads(run.pull_number)
        except DiffproofError as error:
            log.info("Threads are left as they are: %s", error.message)
            return {}

    async def _set_resolved(self, run: Run, thread: Thread, resolved: bool) -> None:
        try:
            await repository_of(self.app, run).set_resolved(thread, resolved)
        except WriteLimitReached:
            raise
        except DiffproofError as error:
            log.info("A thread is left as it is: %s", error.message)


def comment_state(finding: ReportedFinding) -> str:
    """Sums up what a finding's comment says: its status, and while it is open its severity, places and reproduction.

    Line numbers and commits are left out, so that moving code, or a script that still fails, edits no comment.
    """
    if finding.status != "open":
        return finding.status
    words = ["open", finding.severity]
    if finding.also_at or finding.first_place_fixed:
        paths = [span.path for span in (finding, *finding.also_at)]
        words.append(digest(paths, finding.first_place_fixed)[:8])
    if tried := reproduction.shown(finding):
        script = tried.script.text if tried.script else ""
        words += [tried.status, digest(script, tried.attempts, tried.passes_now)[:8]]
    return " ".join(words)


def says_open(comment: CommentPosted) -> bool:
    return comment.state.partition(" ")[0] == "open"


def severity_in(comment: CommentPosted) -> Severity | None:
    """Returns the severity that an open finding's comment gives, if that was recorded."""
    return next((severity for severity in get_args(Severity) if severity in comment.state.split()), None)


def _is_outdated(comment: CommentPosted, finding: ReportedFinding) -> bool:
    """Whether a comment must be edited. One whose state is just "open" shows the reviewer's severity, and one place."""
    state = f"open {finding.reviewer_severity}" if comment.state == "open" else comment.state
    return finding.status in _SHOWN_STATES and state != comment_state(finding)


def _comment_for(finding: ReportedFinding, report: Report, links: Links) -> FindingComment:
    return FindingComment(
        finding_id=finding.id,
        path=finding.path,
        side=finding.side,
        start=finding.start,
        end=finding.end,
        body=finding_comment(finding, report, links, suggest=True),
        body_without_suggestion=finding_comment(finding, report, links, suggest=False),
    )


def _comments_given_up(cause: str) -> Problem:
    log.warning("The comments are left as they are, so only the check tells the result: %s", cause)
    return Problem(
        text=f"Some comments may be missing or out of date, so go by this check. {cause}",
        remedy="Comment `/review` to try them again. Finished work is not paid for twice.",
    )
