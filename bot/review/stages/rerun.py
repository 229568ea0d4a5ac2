"""Rerun: runs the scripts of reproduced findings on a new head, and keeps a finding open while its script fails."""

from contextlib import suppress

from bot.core.errors import DiffproofError
from bot.core.findings import attempts
from bot.core.findings.finding import is_about, reaches
from bot.core.findings.tracker import TrackedFinding
from bot.core.ledger.facts import VerdictGiven
from bot.core.model import Model
from bot.review.review_context import ReviewContext
from bot.review.script_runner import ScriptRunner
from bot.review.spans import follow_spans
from bot.review.stages.verify import awaiting_verdict, key_for, rules_hash

# Scripts that run before the review end by this share of the run's time, so that they cannot leave it incomplete.
BEFORE_THE_REVIEW = 0.4


async def rerun_scripts(review: ReviewContext, runner: ScriptRunner, time_share: float) -> None:
    """Runs each accepted script that has no result on this head. A finding whose script cannot run is read instead."""
    tracker = review.state.tracker
    for finding_id in [each for each in tracker.findings if not tracker.dismissal_of(each)]:
        tried = review.reproduction_of(finding_id)
        if tried is None or tried.reproduction.status != "reproduced" or tried.reproduction.script is None:
            continue
        known = tried.reproduction.execution_at(review.source.head)
        if known is None or (known.limit and finding_id not in tracker.reproductions):
            with suppress(DiffproofError):
                execution = await runner.run(tried.reproduction.script, review.source.snapshot.new, time_share)
                await review.journal.commit(attempts.record_rerun(tried, execution))


async def renew_verdicts(review: ReviewContext, model: Model) -> None:
    """Gives each open finding whose script still fails the verdict that it had, with no model call.

    The verdict keeps its outdated basis, so a run that has no such result from the script does not reuse it.
    """
    verdicts = []
    for tracked in awaiting_verdict(review, model):
        if earlier := _verdict_to_renew(review, tracked):
            renewed = {
                "key": key_for(review, model, tracked.finding),
                "evidence": await follow_spans(review.source, earlier.evidence),
                "reused": True,
            }
            verdicts.append(earlier.model_copy(update=renewed))
    await review.journal.commit(*verdicts)


def _verdict_to_renew(review: ReviewContext, tracked: TrackedFinding) -> VerdictGiven | None:
    """Returns a finding's earlier verdict, unless the verifier must decide something that a script cannot show."""
    finding, former = tracked.finding, review.past.findings.get(tracked.finding.id)
    if review.input.full or not tracked.is_confirmed_earlier or not review.still_fails(finding.id):
        return None
    if former is None or former.verdict is None or not former.is_supported:
        return None
    policy = review.source.rules.config.policy()
    needs_verifier = (
        # A guide or a lesson may now accept the fault.
        former.verdict.rules != rules_hash(review, finding)
        # The code may no longer be what a lesson or a dismissal accepted.
        or bool(former.verdict.waived_by or former.verdict.dismissed_as)
        # The fault may now belong to the base.
        or not is_about(finding, review.source.changes)
        # The reviewer now claims more harm, or only an outdated verdict keeps it from blocking.
        or not reaches(former.finding.severity, finding.severity)
        or (policy.blocks(finding) and not policy.blocks(tracked.judged))
    )
    return None if needs_verifier else former.verdict.model_copy(update={"severity": former.severity})
