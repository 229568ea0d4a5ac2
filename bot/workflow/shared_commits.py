"""Keeps a check in line with the verdict of its commit, where other pull requests or merge groups share that commit."""

from collections.abc import Sequence
from uuid import uuid4

from bot.core.runs.run import PullRequestKey, Run
from bot.core.verdict.commit import PASSING, CommitVerdict
from bot.core.verdict.report import Problem
from bot.github.events import Event
from bot.render.check import notice_check
from bot.server.queue import Job
from bot.server.runtime import Runtime
from bot.workflow import admission, checks, scheduler
from bot.workflow.verdicts import commit_verdict, pulls_at_commit, shares_verdict, verdict_under


async def refreshes_for(runtime: Runtime, pull_key: PullRequestKey) -> list[Job]:
    """Returns a job for each check of another pull request or a merge group that may turn on this pull request.

    Those are at its head, and at the head that it has just left.
    """
    reviews = [run for run in await runtime.runs.of(pull_key) if run.request.kind == "review"]
    latest = list({run.tree: run for run in reversed(reviews)}.values())[:2]
    if not latest:
        return []
    wanted = [
        ("group", head, "") for head in await runtime.groups.holding(pull_key.repository, [r.head for r in latest])
    ]
    for run in latest:
        if any(_bears_on(run, other) for other in await runtime.runs.of_commit(pull_key.repository, run.head)):
            wanted.append(("commit", run.head, run.base_ref))
    return [
        scheduler.event_job(scheduler.event_about(reviews[-1], kind=kind, head=head, base_ref=base_ref), uuid4().hex)
        for kind, head, base_ref in wanted
    ]


def _bears_on(run: Run, other: Run) -> bool:
    """Whether a run on the same commit is another pull request's, or from before this one joined or left a stack."""
    return shares_verdict(run, other) if other.pull_key != run.pull_key else other.stack_base != run.stack_base


async def refresh(runtime: Runtime, event: Event, origin: str) -> None:
    """Adds a check wherever the newest one on the commit differs from its verdict. Only the newest counts on GitHub."""
    if await runtime.groups.members(str(event.repository_id), event.head):
        return
    on_commit = await runtime.runs.of_commit(str(event.repository_id), event.head)
    for name, run in {run.check_name: run for run in on_commit if run.base_ref == event.base_ref}.items():
        if verdict := await verdict_under(runtime.runs, runtime.facts, on_commit, name):
            await _show(runtime, on_commit, name, verdict, origin)
        elif await _has_lapsed(runtime, run):
            await _withdraw(runtime, run, origin)


async def _show(runtime: Runtime, on_commit: Sequence[Run], name: str, verdict: CommitVerdict, origin: str) -> None:
    if verdict.conclusion is None:
        return
    run = [run for run in on_commit if int(run.pull_key.pull) == verdict.by.pull and run.request.kind == "review"][-1]
    repository, links = runtime.repository_of(run), checks.links_of(runtime, run)
    newest = await repository.latest_check(name, run.head)
    # A check that is still open belongs to a run, which concludes it and then comes back here.
    if newest is None or newest.conclusion not in (None, verdict.conclusion):
        text = notice_check(checks.title_of(verdict), checks.reasons_for(verdict), links)
        state = checks.state_of(text, "completed", verdict.conclusion)
        await repository.create_check(name, run.head, f"{run.pull_key.pull}:{origin}", links.run_url, state)


async def _has_lapsed(runtime: Runtime, run: Run) -> bool:
    """Whether a pass must not stay under the name of this run's check, now that its pull request goes by another.

    A layer's pass covered only the layer. Any other holds for as long as the verdict against its base does.
    """
    last = admission.last_review(await runtime.runs.of(run.pull_key))
    if last is None or last.head != run.head or run.policy.advisory or not await runtime.runs.is_open(run.pull_key):
        return False
    if run.stack_base:
        return True
    sharers = await pulls_at_commit(runtime.runs, run.pull_key.repository, run.head, run.base_ref)
    verdict = await commit_verdict(runtime.facts, sharers)
    return verdict is not None and verdict.conclusion not in (None, *PASSING)


async def _withdraw(runtime: Runtime, run: Run, origin: str) -> None:
    repository = runtime.repository_of(run)
    newest = await repository.latest_check(run.check_name, run.head)
    if newest and newest.conclusion in PASSING:
        why = Problem(
            text=f"Pull request {run.pull_key.pull} has joined or left a stack, and now goes by another check."
        )
        state = checks.not_reviewed("superseded", why, checks.links_of(runtime, run))
        await repository.create_check(run.check_name, run.head, f"{run.pull_key.pull}:{origin}", None, state)
