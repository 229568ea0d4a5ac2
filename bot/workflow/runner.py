"""The job that takes a pull request's runs forward, one at a time, and sees each to its end."""

import asyncio
import time
from collections.abc import Sequence

from sqlalchemy.exc import SQLAlchemyError

from bot.app.logs import log, log_context
from bot.core.errors import DiffproofError, RunRevoked, Unavailable
from bot.core.runs.run import PullRequestKey, Run
from bot.core.verdict.report import Problem
from bot.github.errors import GitHubRefused, WritesUsedUp
from bot.server.queue import Job
from bot.server.runtime import Runtime
from bot.store.runs import LEASE_SECONDS
from bot.workflow import publisher, replies, retry, reviewing, scheduler, shared_commits

MOST_CRASHES = 8
_LONGEST_NAP = 30
_WATCH_SECONDS = 0.5
_GIVE_UP_ON_GITHUB_SECONDS = 14 * 86_400


async def next_turn(runtime: Runtime, pull_key: PullRequestKey, installation: int) -> list[Job]:
    """While a pull request has unfinished runs, some job always comes back to them."""
    due = await runtime.runs.next_due(pull_key)
    if due is None:
        return []
    delay = min(max(due - time.time(), 0), _LONGEST_NAP)
    payload = pull_key.model_dump()
    return [Job(queue="reviews", installation=installation, lane=str(installation), payload=payload, delay=delay)]


async def advance(runtime: Runtime, job: Job) -> Sequence[Job]:
    pull_key = PullRequestKey.model_validate(job.payload)
    # A job that crashed just after it had finished a run has lost what was to follow.
    finished = [run for run in await runtime.runs.of(pull_key) if (run.state, run.holder) == ("done", job.id)]
    follow_ups = [scheduler.follow_up_event(run) for run in finished if run.request.kind == "review"]
    if run := await runtime.runs.claim(pull_key, job.id):
        with log_context(repository=run.repository_name, pull=int(pull_key.pull), run=run.id):
            try:
                follow_ups += await _finish_or_park(runtime, run)
            except RunRevoked:
                log.warning("The run is no longer this worker's")
        follow_ups += await shared_commits.refreshes_for(runtime, pull_key)
    return [*follow_ups, *await next_turn(runtime, pull_key, job.installation)]


async def _finish_or_park(runtime: Runtime, run: Run) -> list[Job]:
    try:
        return await _watched(runtime, run)
    except (Unavailable, GitHubRefused) as error:
        await _park(runtime, run, error)
        return []


async def _park(runtime: Runtime, run: Run, error: Unavailable | GitHubRefused) -> None:
    """Hands the run back until GitHub may be ready, or ends it if that will not be."""
    since = run.parked_since or time.time()
    if retry.is_final(error, run.looks) or time.time() - since > _GIVE_UP_ON_GITHUB_SECONDS:
        await publisher.finish(runtime, run, "incomplete", notice=_problem(error))
        return
    log.warning("The run is parked: %s", error.message)
    counter, tries = ("looks", run.looks) if retry.is_lag(error) else ("parks", run.parks)
    counted = {} if isinstance(error, WritesUsedUp) else {counter: tries + 1}
    wake_at = time.time() + retry.wait_for(runtime, run.installation, error, tries)
    await runtime.runs.hand_back(run, "parked", parked_since=since, wake_at=wake_at, **counted)


async def _watched(runtime: Runtime, run: Run) -> list[Job]:
    """Renews the lease while the work goes on, and breaks the work off when the run or the process is to stop."""
    work, renewed = asyncio.create_task(_attempt(runtime, run)), time.monotonic()
    try:
        while not (await asyncio.wait([work], timeout=_WATCH_SECONDS))[0]:
            stored = await runtime.runs.confirm(run)
            # Posting is brief, and a write that is broken off may land after the next holder has looked for it.
            if not stored.reviewed and (runtime.jobs.stopping.is_set() or (stored.stop and not run.stop)):
                break
            if time.monotonic() - renewed > LEASE_SECONDS / 4:
                await runtime.runs.renew(run)
                renewed = time.monotonic()
    finally:
        work.cancel()
        await asyncio.wait([work])
    if not work.cancelled():
        return work.result()
    await runtime.runs.hand_back(run, "queued", wake_at=0)
    return []


async def _attempt(runtime: Runtime, run: Run) -> list[Job]:
    try:
        return await _carry_out(runtime, run)
    except GitHubRefused as refusal:
        if not retry.is_final(refusal, run.looks):
            raise
        log.warning("GitHub refuses the run: %s %s", refusal.message, refusal.remedy)
        return await _fail(runtime, run, _problem(refusal))


async def _carry_out(runtime: Runtime, run: Run) -> list[Job]:
    if run.stop:
        await publisher.close_unreviewed(runtime, run, run.stop, run.notice)
        return [scheduler.follow_up_event(run)] if run.stop == "superseded" else []
    if run.crashes >= MOST_CRASHES:
        text = f"The run was abandoned, because the worker crashed {run.crashes} times while it was at work on it."
        return await _fail(runtime, run, _our_fault(run, text))
    try:
        if run.request.kind == "reply":
            return await replies.answer(runtime, run)
        if run.request.kind == "restate":
            return await publisher.refresh_check(runtime, run)
        return await reviewing.review_and_publish(runtime, run)
    except (Unavailable, GitHubRefused, RunRevoked, SQLAlchemyError):
        raise
    except Exception as error:
        if runtime.jobs.stopping.is_set():
            raise
        log.exception("The run failed")
        text = f"Diffproof failed with an internal error ({type(error).__name__})."
        return await _fail(runtime, run, _our_fault(run, text))


async def _fail(runtime: Runtime, run: Run, problem: Problem) -> list[Job]:
    await publisher.close_as_failed(runtime, run, problem)
    return []


def _our_fault(run: Run, text: str) -> Problem:
    remedy = f"Comment `/review` to try again. The operator finds the cause in the logs, under run `{run.id}`."
    return Problem(text=text, remedy=remedy)


def _problem(error: DiffproofError) -> Problem:
    return Problem(text=error.message, remedy=error.remedy)
