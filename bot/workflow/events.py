"""The job for an event: short, and safe to repeat, since it acts on the pull request as it is now."""

from collections.abc import Sequence
from uuid import uuid4

from bot.app.logs import log, log_context
from bot.core.commands import Command, parse_command
from bot.core.errors import RunRevoked, Unavailable
from bot.core.runs.run import PullRequestKey
from bot.github.errors import GitHubRefused
from bot.github.events import Event
from bot.server.maintenance import remove_orphaned_mirrors
from bot.server.queue import Job
from bot.server.runtime import Runtime
from bot.store.retention import forget_installation
from bot.workflow import admission, checks, commands, lag, merge_base, merge_queue, retry, scheduler, shared_commits
from bot.workflow.runner import next_turn
from bot.workflow.scheduler import EventContext

# About two weeks at the longest wait, after which GitHub calls a check stale.
_MOST_ATTEMPTS = 4000
_NEW_HEAD = ("opened", "synchronize")


async def handle_event(runtime: Runtime, job: Job) -> Sequence[Job]:
    event, origin = Event.model_validate(job.payload["event"]), job.payload["origin"]
    if event.action in _NEW_HEAD and runtime.has_app and not runtime.app.allows_write(event.installation):
        # It has a check to create. Working on hundreds of these only to find that out would delay other installations.
        turn = runtime.app.take_turn_to_write(event.installation)
        return [job.again(turn).model_copy(update={"attempt": job.attempt})]
    follow_ups: Sequence[Job] = []
    retry: Sequence[Job] = []
    with log_context(delivery=origin, repository=event.repository, pull=event.pull):
        try:
            follow_ups = await _handle(runtime, job, event, origin)
        except (Unavailable, GitHubRefused) as error:
            follow_ups = retry = _after_failure(runtime, job, error)
        except RunRevoked:
            follow_ups = retry = [job.again(1)]
    # However far it got, it may have ordered or stopped a run. A retry that fails again leaves that to the first go.
    if event.pull is None or event.kind == "merge_group" or (retry and job.attempt):
        return follow_ups
    pull_key = PullRequestKey(repository=str(event.repository_id), pull=str(event.pull))
    return [
        *follow_ups,
        *await shared_commits.refreshes_for(runtime, pull_key),
        *await next_turn(runtime, pull_key, event.installation),
    ]


def _after_failure(runtime: Runtime, job: Job, error: Unavailable | GitHubRefused) -> Sequence[Job]:
    if retry.is_final(error, job.attempt) or job.attempt >= _MOST_ATTEMPTS:
        log.warning("The event is dropped: %s %s", error.message, error.remedy)
        return []
    log.warning("The event has to wait: %s", error.message)
    return [job.again(retry.wait_for(runtime, job.installation, error, job.attempt))]


async def _handle(runtime: Runtime, job: Job, event: Event, origin: str) -> Sequence[Job]:
    match event.kind:
        case "uninstalled" | "repositories_removed":
            await _forget(runtime, event)
        case "push":
            affected = await merge_base.affected_by(runtime, event)
            return [scheduler.follow_up_event(run, f"{origin}:{run.pull_key.pull}") for run in affected]
        case "merge_group" if event.action == "destroyed":
            await runtime.groups.remove(str(event.repository_id), event.head)
        case "merge_group":
            return await merge_queue.enter(runtime, event, origin)
        case "group":
            await merge_queue.refresh(runtime, event, origin)
        case "commit":
            await shared_commits.refresh(runtime, event, origin)
        case "reaction":
            repository = runtime.app.repository(event.installation, event.repository_id, event.repository)
            await repository.react(event.comment_id or 0, event.text, event.thread_id is not None)
        case _:
            return await _handle_for_a_pull(runtime, job, event, origin)
    return []


async def _handle_for_a_pull(runtime: Runtime, job: Job, event: Event, origin: str) -> Sequence[Job]:
    repository = runtime.app.repository(event.installation, event.repository_id, event.repository)
    if event.pull is None:
        numbers = [pull.number for pull in await repository.open_pulls() if pull.head.sha == event.head]
        return [scheduler.event_job(event.model_copy(update={"pull": n}), f"{origin}:{n}") for n in numbers]
    # A comment is one occasion, under however many delivery ids it arrives.
    origin = f"{event.kind} {event.comment_id}" if event.comment_id else origin
    context = EventContext(runtime, event, origin, await repository.pull(event.pull))
    await scheduler.record_push(context)
    last = admission.last_review(await runtime.runs.of(context.pull_key))
    await lag.ensure_current(runtime.facts, context.pull_key, context.pull, last)
    await scheduler.stop_stale(context)
    # Runs whose check an outage kept from appearing go first, so that checks stay in the order of their runs.
    await scheduler.announce(runtime, await context.unfinished_reviews())
    if command := _command_of(event):
        await commands.run_command(context, command)
    elif event.kind == "reply":
        await commands.consider_answering(context)
    elif event.kind == "pull":
        await scheduler.review_if_needed(context)
        return await _look_again_if_in_doubt(context, job)
    return []


async def _look_again_if_in_doubt(context: EventContext, job: Job) -> list[Job]:
    """Repeats the job for a while if GitHub does not show what the event announced, as no other delivery may come."""
    pushes = await context.runtime.facts.pushes(context.pull_key)
    if job.attempt >= len(lag.LOOK_WAITS) or not lag.may_lack(context.pull, context.event, pushes):
        return []
    return [job.again(lag.LOOK_WAITS[job.attempt]).model_copy(update={"name": f"look-{uuid4().hex}"})]


def _command_of(event: Event) -> Command | None:
    if event.kind == "rerun":
        return Command("")
    if event.kind == "button":
        return Command(checks.BUTTON_COMMANDS[event.text]) if event.text in checks.BUTTON_COMMANDS else None
    return parse_command(event.text) if event.kind in ("comment", "reply") else None


async def _forget(runtime: Runtime, event: Event) -> None:
    only = [str(each) for each in event.removed] if event.kind == "repositories_removed" else None
    await forget_installation(runtime.database, event.installation, only)
    await remove_orphaned_mirrors(runtime)
    if only is None:
        await runtime.jobs.forget_finished(event.installation)
    log.info("Deleted the stored data of what is no longer installed")
