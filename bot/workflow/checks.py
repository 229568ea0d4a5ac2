"""A run's check: its name, its conclusion, its buttons, and writing it exactly once."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from bot.core.runs.run import Conclusion, Run, SkipReason, StopReason
from bot.core.verdict.commit import CommitVerdict, ReviewStatus, conclusion_in_mode
from bot.core.verdict.report import Problem, Report
from bot.github.errors import NotFound
from bot.github.values import Button, CheckState, Status
from bot.render.check import CheckText, notice_check, report_check
from bot.render.links import Links
from bot.server.runtime import Runtime
from bot.workflow import retry
from bot.workflow.verdicts import pulls_at_commit, shares_verdict, verdict_under

CONTINUE = Button("Continue", "Review what is changed or unfinished", "review")
FULL = Button("Full review", "Take a fresh look at everything", "full")
REVIEW_NOW = Button("Review now", "Review this head anyway", "review")
RESUME = Button("Resume", "Turn automatic reviews on again", "resume")
# The command that each button gives.
BUTTON_COMMANDS = {"review": "", "continue": "", "full": "full", "resume": "resume"}

_NOT_REVIEWED: dict[SkipReason | StopReason, tuple[Conclusion, str, tuple[Button, ...]]] = {
    "draft": ("action_required", "Not reviewed: this is a draft", (REVIEW_NOW,)),
    "paused": ("action_required", "Not reviewed: automatic reviews are paused", (REVIEW_NOW, RESUME)),
    "capped": ("action_required", "Not reviewed: the limit of automatic rounds is reached", (CONTINUE,)),
    "skipped": ("skipped", "Skipped by the repository's config", (REVIEW_NOW,)),
    "cancelled": ("cancelled", "Cancelled", (CONTINUE,)),
    "superseded": ("cancelled", "Superseded", ()),
}
_STAGES: dict[ReviewStatus, str] = {
    "blocked": "Blocked",
    "undecided": "A candidate is undecided",
    "passed": "Passed",
    "pending": "Waiting for the review",
    "incomplete": "The review is incomplete",
    "held": "Not reviewed",
    "cancelled": "The review was cancelled",
    "skipped": "Skipped",
}


def check_name(target: str, default_branch: str) -> str:
    """Names the check after the branch that is merged into, so that a verdict for one cannot satisfy another."""
    return "Diffproof" if target == default_branch else f"Diffproof ({target})"


def links_of(runtime: Runtime, run: Run, comments: Mapping[str, int] = {}, last_pass: str | None = None) -> Links:
    public = runtime.settings.public_url
    repository_url = f"{runtime.hosts.web}/{run.repository_name}"
    return Links(
        repository_url, int(run.pull_key.pull), f"{public}/runs/{run.id}" if public else None, comments, last_pass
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


def not_reviewed(
    why: SkipReason | StopReason, problem: Problem | None, links: Links, advisory: bool = False
) -> CheckState:
    conclusion, title, buttons = _NOT_REVIEWED[why]
    text = notice_check(title, [problem] if problem else [], links)
    return state_of(text, "completed", conclusion_in_mode(conclusion, advisory and why != "superseded"), *buttons)


def title_of(verdict: CommitVerdict) -> str:
    return f"{_STAGES[verdict.stage]} in pull request {verdict.by.pull}, at this commit"


def reasons_for(verdict: CommitVerdict) -> list[Problem]:
    """Says why a commit has its verdict, in a check that is not the deciding pull request's own."""
    by = verdict.by
    if verdict.stage != "blocked":
        return [Problem(text=f"{title_of(verdict)}."), *by.problems]
    remedy = "Push a fix, or close a finding that does not apply with `/review dismiss ID REASON`."
    findings = (Problem(text=f"`{each.id}` in `{each.path}`: {each.title}") for each in by.blocking)
    return [
        Problem(text=f"{title_of(verdict)}. An open finding on a commit blocks it for all.", remedy=remedy),
        *findings,
    ]


async def conclude(runtime: Runtime, run: Run, state: CheckState, details: str | None = None) -> None:
    """Completes the run's check. If other pull requests share the commit, it shows the verdict of them all.

    The run's result must be in the ledger by now, so that whoever sees the check also finds the result.
    """
    if await runtime.groups.members(run.pull_key.repository, run.head):
        # It may have made its check before the group was known. The group's own follows.
        state = not_reviewed("superseded", Problem(text="This commit is a merge group's."), links_of(runtime, run))
    on_commit = await runtime.runs.of_commit(run.pull_key.repository, run.head)
    is_shared = any(other.pull_key != run.pull_key and shares_verdict(run, other) for other in on_commit)
    verdict = await verdict_under(runtime.runs, runtime.facts, on_commit, run.check_name) if is_shared else None
    if verdict and verdict.by.pull != int(run.pull_key.pull) and verdict.conclusion != state.conclusion:
        text = notice_check(title_of(verdict), reasons_for(verdict), None)
        summary = f"{text.summary}\n\n---\n\nPull request {run.pull_key.pull} by itself:\n\n{state.summary}"
        state = replace(state, conclusion=verdict.conclusion or "action_required", title=text.title, summary=summary)
    await show(runtime, run, state, details)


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
        try:
            await repository.update_check(check_id, state, guard)
        except NotFound as missing:
            if not retry.is_final(missing, run.looks):
                raise
            check_id = None
    if check_id is None and run.stop != "superseded" and not await _is_anothers_check(runtime, run):
        # A superseded run makes no check: it would be newer than its successor's, and stand in its place.
        details = details or links_of(runtime, run).run_url
        check_id = await repository.create_check(run.check_name, run.head, _external_id(run), details, state, guard)
    return run if check_id == run.check_id else await runtime.runs.update(run, check_id=check_id)


async def _is_anothers_check(runtime: Runtime, run: Run) -> bool:
    """Whether the run must make no check: its commit is a merge group's, or it is an outsider's at an insider's."""
    if await runtime.groups.members(run.pull_key.repository, run.head):
        return True
    if run.by_insider is not False:
        return False
    sharers = await pulls_at_commit(runtime.runs, run.pull_key.repository, run.head, run.base_ref)
    return any(
        sharer.is_insider and sharer.needs(run.check_name) and sharer.pull_key != run.pull_key for sharer in sharers
    )


async def _newest_rival(runtime: Runtime, run: Run) -> int:
    """Only the newest check counts, and a restatement that was under way may have made one after this run's."""
    rivals = [
        other
        for other in await runtime.runs.of(run.pull_key)
        if other.request.kind == "restate" and other.check_asked and (other.finished or 0) > run.created
        if (other.head, other.check_name) == (run.head, run.check_name)
    ]
    return max([other.check_id or await _find(runtime, other) or 0 for other in rivals], default=0)


async def _find(runtime: Runtime, run: Run) -> int | None:
    return await runtime.repository_of(run).find_check(run.check_name, run.head, _external_id(run))


def _external_id(run: Run) -> str:
    return f"{run.pull_key.pull}:{run.id}"
