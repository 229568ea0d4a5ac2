"""Reproduce: proves findings with scripts. `bot/core/findings/attempts.py` has the steps.

This stage can confirm an uncertain finding. It never closes one, and never leaves a review incomplete.
"""

from bot.core.errors import DiffproofError
from bot.core.findings import attempts
from bot.core.findings.finding import most_severe_first
from bot.core.findings.reproduction import MAX_ATTEMPTS
from bot.core.findings.tracker import TrackedFinding
from bot.core.ledger.facts import ReproductionStep, ReproductionTried
from bot.core.verdict.coverage import with_full_stop
from bot.review.execution import lacks_the_code
from bot.review.inputs import Models
from bot.review.review_context import ReviewContext
from bot.review.script_runner import ScriptRunner
from bot.review.stages.judge_script import judge_scripts
from bot.review.stages.rerun import rerun_scripts
from bot.review.stages.write_script import ledger_name, write_scripts

# Scripts end by this share of the run's time. The rest is for recording what they showed.
_TIME_SHARE = 0.9


async def reproduce(review: ReviewContext, models: Models, runner: ScriptRunner | str) -> None:
    """Takes each finding's reproduction as far as the budget allows. A text for `runner` says why nothing can run."""
    if review.input.reproducing is None:
        return
    wanted = attempts.findings_to_reproduce(review.state.tracker, review.source.rules.config.policy())
    wanted.sort(key=lambda tracked: most_severe_first(tracked.judged))
    await _start(review, wanted, try_again=review.input.reproducing.try_again or review.input.full)
    tried = review.state.tracker.reproductions

    def waiting_to(step: ReproductionStep) -> list[TrackedFinding]:
        return [tracked for tracked in wanted if tried[tracked.finding.id].next_step == step]

    if isinstance(runner, str):
        unfinished = [each for each in tried.values() if each.next_step]
        await review.journal.commit(*(attempts.interrupt(each, runner) for each in unfinished))
        return

    stopped: set[str] = set()
    for _ in range(MAX_ATTEMPTS):
        writable = [tracked for tracked in waiting_to("write") if tracked.finding.id not in stopped]
        await write_scripts(review, models.reviewer, runner.environment, writable)
        stopped |= await _record_interruptions(review, waiting_to("write"), stopped)
        for tracked in waiting_to("run"):
            await review.journal.commit(await _run_on_both_sides(review, runner, tried[tracked.finding.id]))
    await judge_scripts(review, models.verifier, waiting_to("confirm"))
    await _record_interruptions(review, waiting_to("confirm"), set())
    # A finding may have come back during the review, with the script that it had.
    await rerun_scripts(review, runner, _TIME_SHARE)
    await _confirm_uncertain(review, wanted)


async def _start(review: ReviewContext, wanted: list[TrackedFinding], try_again: bool) -> None:
    """Gives each finding a reproduction in this run: the pull request's, another's for the same claim, or a new one."""
    new = [each.finding for each in wanted if each.finding.id not in review.state.tracker.reproductions]
    cached = await review.cache.load_latest(ReproductionTried, {finding.claim_hash for finding in new})
    borrowed = {key: attempts.borrow(tried) for key, tried in cached.items()}
    await review.journal.commit(
        *(
            attempts.start(
                finding,
                review.reproduction_of(finding.id) or borrowed.get(finding.claim_hash),
                review.source.head,
                try_again,
            )
            for finding in new
        )
    )


async def _run_on_both_sides(
    review: ReviewContext, runner: ScriptRunner, tried: ReproductionTried
) -> ReproductionTried:
    script, snapshot = tried.reproduction.script, review.source.snapshot
    assert script is not None
    try:
        head = await runner.run(script, snapshot.new, _TIME_SHARE)
        # A script that reaches a limit proves nothing, so it does not get to reach it twice.
        base = None if head.limit else await runner.run(script, snapshot.old, _TIME_SHARE)
    except DiffproofError as error:
        return attempts.interrupt(tried, _sentence(error.message, error.remedy))
    path = review.state.tracker.findings[tried.finding].finding.path
    code_is_new = base is not None and await lacks_the_code(review.source, path, script, base)
    return attempts.record_executions(tried, base, head, code_is_new)


async def _record_interruptions(review: ReviewContext, unanswered: list[TrackedFinding], known: set[str]) -> set[str]:
    """Records why the model gave no answer about these findings, and returns their ids."""
    ids = {tracked.finding.id for tracked in unanswered} - known
    for finding_id in sorted(ids):
        failure = review.state.unfinished[ledger_name(finding_id)]
        tried = review.state.tracker.reproductions[finding_id]
        await review.journal.commit(attempts.interrupt(tried, _sentence(failure.cause, failure.remedy)))
    return ids


async def _confirm_uncertain(review: ReviewContext, wanted: list[TrackedFinding]) -> None:
    """Replaces each uncertain verdict by a supporting one, where an accepted script fails on this head.

    A script says nothing of the harm, so it does not support a severity that keeps a finding from blocking.
    """
    policy = review.source.rules.config.policy()
    for tracked in (each for each in wanted if policy.blocks(each.judged)):
        if tracked.verdict and tracked.verdict.verdict == "uncertain" and review.still_fails(tracked.finding.id):
            reason = review.state.tracker.reproductions[tracked.finding.id].reproduction.reason
            confirmed = {"verdict": "supported", "introduced": True, "severity": tracked.severity, "reason": reason}
            await review.journal.commit(tracked.verdict.model_copy(update=confirmed | {"reused": False}))


def _sentence(cause: str, remedy: str) -> str:
    return f"{with_full_stop(cause[:1].upper() + cause[1:])} {remedy}".strip()
