"""A reply run: answers in a finding's thread, and withdraws the finding if verify refutes it."""

import time

from bot.core.errors import DiffproofError, Unavailable
from bot.core.findings.finding import Finding
from bot.core.findings.lifecycle import FindingTracker
from bot.core.ledger.facts import Decided, ThreadAnswered
from bot.core.runs.run import Run
from bot.core.verdict.report import Report
from bot.github.errors import GitHubRefused, NotFound
from bot.render.comments import answer_comment, no_answer_comment
from bot.review.inputs import Document, ReviewInput
from bot.review.pipeline import NO_MODEL
from bot.review.review_context import open_review
from bot.review.stages.reply import SpendOnly, reply
from bot.server.queue import Job
from bot.server.runtime import Runtime
from bot.workflow import admission, checks, comparing, publisher, reviewing
from bot.workflow.commands import MOST_ANSWERS_IN_A_THREAD
from bot.workflow.verdicts import load_report

# A waiting answer holds up the pull request's reviews, so it gives up sooner than they do.
_LONGEST_WAIT_SECONDS = 120


async def answer(runtime: Runtime, run: Run) -> list[Job]:
    runs, thread_id = await runtime.runs.of(run.pull_key), run.request.thread_id or 0
    if sum(r.outcome == "answered" and r.request.thread_id == thread_id for r in runs) >= MOST_ANSWERS_IN_A_THREAD:
        await publisher.finish(runtime, run, None)
        return []
    history = await runtime.facts.history(run.pull_key)
    tracker = FindingTracker.of(entry.fact for entry in history)
    name = next(comment.finding for comment in tracker.comments.values() if comment.comment_id == thread_id)
    # The finding's lines are those of the last run that placed it.
    placed_by = next(
        e.run for e in reversed(history) if e.fact.kind == "finding_proposed" and e.fact.finding.id == name
    )
    # One that was read back from its comment has been placed by none.
    review = next((each for each in runs if each.id == placed_by), None) or admission.last_review(runs) or run
    report = await load_report(runtime.facts, review)
    try:
        answered = await _answered(runtime, run, report, tracker.cases[name].finding, tracker.status(name) == "open")
        body = answer_comment(answered, report, checks.links_of(runtime, run))
    except DiffproofError as error:
        can_wait = time.time() - (run.parked_since or time.time()) < _LONGEST_WAIT_SECONDS
        if isinstance(error, GitHubRefused) or (isinstance(error, Unavailable) and can_wait):
            raise
        answered, body = ThreadAnswered(answer=""), no_answer_comment(error.message)
    if answered.withdrawal is not None:
        withdrawal = Decided(
            action="withdraw",
            by="Diffproof",
            reason=answered.withdrawal,
            subject=name,
            origin=run.id,
            basis=answered.basis,
            dependencies=answered.dependencies,
        )
        await runtime.facts.decide(run.pull_key, withdrawal)
        await runtime.runs.add(_restatement(run))
    if body:
        await runtime.runs.renew(run)
        await runtime.repository_of(run).reply(int(run.pull_key.pull), thread_id, body, once=run.id)
    await publisher.finish(runtime, run, "answered" if body else None)
    return []


async def _answered(runtime: Runtime, run: Run, report: Report, finding: Finding, is_open: bool) -> ThreadAnswered:
    so_far = await runtime.facts.of_run(run.id)
    if known := next((fact for fact in so_far if isinstance(fact, ThreadAnswered)), None):
        return known
    repository = runtime.repository_of(run)
    pull = await repository.pull(int(run.pull_key.pull))
    thread = await repository.thread(pull.number, run.request.thread_id or 0)
    upto = next((at for at, comment in enumerate(thread) if comment.id == run.request.comment_id), None)
    if upto is None:
        raise NotFound("GitHub does not list the comment that is to be answered.")
    said = [Document("you" if comment.ours else comment.author, comment.body) for comment in thread[1 : upto + 1]][-8:]
    models = runtime.models.for_change(
        (await comparing.compare(runtime, repository, report.base, report.head)).messages
    )
    if models is None:
        raise NO_MODEL
    rules_commit, _ = await reviewing.tips_of(runtime, run, pull)
    config, _ = await reviewing.config_at(runtime, repository, rules_commit)
    ledger, limits = await reviewing.ledger_of(runtime, run, pull), runtime.settings.limits.lowered_by(config.limits)
    commits = {"base": report.base, "head": report.head, "rules": rules_commit}
    async with runtime.mirror_of(run).snapshot(**commits, limits=limits) as snapshot:
        review = await open_review(snapshot, config, limits, ReviewInput(so_far=so_far), SpendOnly(ledger))
        answered = await reply(review, models, finding, said, is_open)
    await ledger.append([answered])
    return answered


def _restatement(run: Run) -> Run:
    of_check = {"head", "base_ref", "stack_base", "check_name"}
    same = run.model_dump(include={"pull_key", "repository_name", "installation", "by_insider", "policy", *of_check})
    return Run.model_validate({**same, "id": f"{run.id}w", "order": {"kind": "restate"}, "state": "queued"})
