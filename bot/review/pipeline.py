"""The whole review, as a list of stages. `stages/__init__.py` says how to add one."""

from bot.core.errors import DiffproofError
from bot.core.ledger.facts import FollowUpsPlanned
from bot.core.verdict.build import build_report
from bot.core.verdict.report import Estimate, Report
from bot.review.change_summary import reuse_summary
from bot.review.conversation import record_unfinished
from bot.review.inputs import Models
from bot.review.review_context import ReviewContext
from bot.review.script_runner import ScriptRunner, open_runner
from bot.review.stages.dry_run import estimate_first_requests
from bot.review.stages.follow_ups import plan_follow_ups
from bot.review.stages.known_findings import run_checks_and_add_earlier_findings
from bot.review.stages.plan import plan
from bot.review.stages.prepare import prepare, skip_unselected_paths
from bot.review.stages.reproduce import reproduce
from bot.review.stages.requirements import check_requirements, load_requirements
from bot.review.stages.rerun import BEFORE_THE_REVIEW, renew_verdicts, rerun_scripts
from bot.review.stages.reuse import reuse_results
from bot.review.stages.review import review_scopes
from bot.review.stages.second_look import second_look
from bot.review.stages.synthesize import synthesize
from bot.review.stages.verify import verify


async def run_stages(review: ReviewContext, models: Models) -> None:
    """Runs a review. Each stage does only what the ledger shows to be left, so this also resumes one."""
    await _start(review, models)
    async with open_runner(review) as runner:
        if isinstance(runner, ScriptRunner):
            await rerun_scripts(review, runner, BEFORE_THE_REVIEW)
        await _reuse(review, models)
        await renew_verdicts(review, models.verifier)
        requirements = await load_requirements(review, models.reviewer)
        await plan(review, models.reviewer, requirements)
        await review_scopes(review, models.reviewer, requirements)
        follow_ups = await plan_follow_ups(review, models)
        await second_look(review, models.reviewer, requirements, follow_ups.second_looks)
        await synthesize(review, models.reviewer, follow_ups.groups)
        # The reviewer may have reopened a finding, or reported it again.
        await renew_verdicts(review, models.verifier)
        await verify(review, models.verifier)
        await check_requirements(review, models.reviewer, requirements)
        await reproduce(review, models, runner)


async def _start(review: ReviewContext, models: Models | None) -> None:
    """Records the change, and the findings that are known without a model."""
    await prepare(review, models)
    await run_checks_and_add_earlier_findings(review)


async def _reuse(review: ReviewContext, models: Models | None) -> None:
    """Closes the scopes that need no model call."""
    if models:
        await reuse_results(review, models.verifier, list(review.scopes))
    await reuse_summary(review)
    await skip_unselected_paths(review)


async def run_without_model(review: ReviewContext, models: Models | None, cause: DiffproofError) -> None:
    """Does all that needs no model call, and records the rest as unfinished for this cause."""
    await _start(review, models)
    await _reuse(review, models)
    if models:
        await plan_follow_ups(review, models)
    else:
        await review.journal.commit(FollowUpsPlanned())
    state = review.state
    keys = [scope.key for scope in review.scopes] + [item.key for item in state.follow_ups or ()]
    await record_unfinished(review.journal, "review", [key for key in keys if key not in state.completed], cause)
    candidates = [tracked.finding.id for tracked in state.tracker.with_status("unverified")]
    await record_unfinished(review.journal, "verify", candidates, cause)


async def estimate(review: ReviewContext, models: Models) -> Estimate:
    """Does a dry run: builds each segment's first request, and sends none."""
    await _start(review, models)
    await _reuse(review, models)
    requirements = await load_requirements(review, models.reviewer)
    return await estimate_first_requests(review, models.reviewer, requirements)


def report_so_far(review: ReviewContext) -> Report:
    return build_report(review.state, review.input.history)
