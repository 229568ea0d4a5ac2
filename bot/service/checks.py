"""A run's check: its name, its conclusion, its buttons, and writing it exactly once."""

from collections.abc import Mapping
from functools import partial

from bot.core.report import Problem, Report
from bot.core.run import Conclusion, Hold, Run, Stop
from bot.github.values import Button, CheckState, PullRequest, Status
from bot.render.check import CheckText, notice_check, report_check
from bot.render.links import Links
from bot.service.runtime import Runtime

CONTINUE = Button("Continue", "Review what is changed or unfinished", "review")
FULL = Button("Full review", "Take a fresh look at everything", "full")
REVIEW_NOW = Button("Review now", "Review this head anyway", "review")
RESUME = Button("Resume", "Turn automatic reviews on again", "resume")
# The command that each button gives.
BUTTON_COMMANDS = {"review": "", "continue": "", "full": "full", "resume": "resume"}

_NOT_REVIEWED: dict[Hold | Stop, tuple[Conclusion, str, tuple[Button, ...]]] = {
    "draft": ("action_required", "Not reviewed: this is a draft", (REVIEW_NOW,)),
    "paused": ("action_required", "Not reviewed: automatic reviews are paused", (REVIEW_NOW, RESUME)),
    "capped": ("action_required", "Not reviewed: the limit of automatic rounds is reached", (CONTINUE,)),
    "skipped": ("skipped", "Skipped by the repository's config", (REVIEW_NOW,)),
    "cancelled": ("cancelled", "Cancelled", (CONTINUE,)),
    "superseded": ("cancelled", "Superseded", ()),
}


def check_name(pull: PullRequest) -> str:
    """A check belongs to a commit, so a verdict against one base must not satisfy another."""
    return "Diffproof" if pull.base_ref == pull.default_branch else f"Diffproof ({pull.base_ref})"


def links_of(runtime: Runtime, run: Run, comments: Mapping[str, int] = {}, last_pass: str | None = None) -> Links:
    public = runtime.settings.public_url
    repository_url = f"{runtime.hosts.web}/{run.repository_name}"
    return Links(
        repository_url, int(run.place.pull), f"{public}/runs/{run.id}" if public else None, comments, last_pass
    )


def conclusion_of(report: Report) -> Conclusion:
    if report.verdict == "pass" or report.accepted:
        return "success"
    if report.advisory:
        return "neutral"
    return "failure" if report.verdict == "blocked" else "action_required"


def state_of(text: CheckText, status: Status, conclusion: Conclusion | None = None, *buttons: Button) -> CheckState:
    return CheckState(
        status=status, conclusion=conclusion, title=text.title, summary=text.summary, text=text.text, buttons=buttons
    )


def concluded(report: Report, links: Links) -> CheckState:
    buttons = (FULL,) if report.complete else (CONTINUE, FULL)
    return state_of(report_check(report, links), "completed", conclusion_of(report), *buttons)


def not_reviewed(why: Hold | Stop, problem: Problem | None, links: Links) -> CheckState:
    conclusion, title, buttons = _NOT_REVIEWED[why]
    return state_of(notice_check(title, [problem] if problem else [], links), "completed", conclusion, *buttons)


async def show(runtime: Runtime, run: Run, state: CheckState, details: str | None = None) -> Run:
    """Creates or updates the run's check, if the run is still ours."""
    repository, guard = runtime.repository_of(run), partial(runtime.runs.confirm, run)
    # By the stored run: the caller's copy may be older than an attempt to create the check.
    run = await guard()
    if not (maybe_created := run.check_asked):
        run = await runtime.runs.update(run, check_asked=True)
    check_id, rival = run.check_id, await _newest_rival(runtime, run)
    if maybe_created and (check_id is None or check_id < rival):
        check_id = await _find(runtime, run)
    if check_id is not None and check_id < rival and run.stop != "superseded":
        moved = Problem(text="This run goes on in a newer check.")
        await repository.update_check(check_id, not_reviewed("superseded", moved, links_of(runtime, run)), guard)
        check_id = None
    if check_id is not None:
        await repository.update_check(check_id, state, guard)
    elif run.stop != "superseded":
        # A superseded run makes no check: it would be newer than its successor's, and stand in its place.
        details = details or links_of(runtime, run).run_url
        check_id = await repository.create_check(run.check_name, run.head, _external_id(run), details, state, guard)
    return run if check_id == run.check_id else await runtime.runs.update(run, check_id=check_id)


async def _newest_rival(runtime: Runtime, run: Run) -> int:
    """Only the newest check counts, and a restatement that was under way may have made one after this run's."""
    rivals = [
        other
        for other in await runtime.runs.of(run.place)
        if other.order.kind == "restate" and other.check_asked and other.tree == run.tree
        if (other.finished or 0) > run.created
    ]
    return max([other.check_id or await _find(runtime, other) or 0 for other in rivals], default=0)


async def _find(runtime: Runtime, run: Run) -> int | None:
    return await runtime.repository_of(run).find_check(run.check_name, run.head, _external_id(run))


def _external_id(run: Run) -> str:
    return f"{run.place.pull}:{run.id}"
