"""The job for an event. It is short, and safe to repeat, since it acts on the pull request as it is now."""

from collections.abc import Sequence
from uuid import uuid4

from bot.app.logs import log, log_context
from bot.core.commands import Command, parse_command
from bot.core.errors import RunRevoked, Unavailable
from bot.core.ledger.facts import Pushed
from bot.core.runs.run import PullRequestKey
from bot.github.errors import GitHubRefused
from bot.github.events import Event
from bot.workflow import (
    bots,
    check_states,
    daily_room,
    failures,
    lag,
    learning,
    merge_base,
    merge_queue,
    rollout,
    scheduler,
    shared_commits,
    stray_checks,
)
from bot.workflow.commands.dispatch import run_command, schedule_answer
from bot.workflow.jobs import Job, event_job, next_run_job, recheck_job
from bot.workflow.scheduler import NEW_HEAD_ACTIONS, EventContext
from bot.workflow.services import Services
from bot.workflow.uninstall import forget_uninstalled

# About two weeks at the longest wait, after which GitHub calls a check stale.
_MOST_ATTEMPTS = 4000


async def handle_event(services: Services, job: Job) -> Sequence[Job]:
    """Handles one event, and returns the jobs to follow. If GitHub is not ready, one of them is this job again."""
    event, origin = Event.model_validate(job.payload["event"]), job.payload["origin"]
    app = services.configured_app
    if event.action in NEW_HEAD_ACTIONS and app and not app.allows_write(event.installation):
        # This event will create a check, and the installation has reached GitHub's limit on writes for the minute. It
        # waits now, before it takes up a worker that other installations need.
        delay = app.reserve_write_slot(event.installation)
        return [job.again(delay).model_copy(update={"attempt": job.attempt})]

    will_retry = False
    with log_context(delivery=origin, repository=event.repository, pull=event.pull):
        try:
            follow_ups = await _dispatch(services, job, event, origin)
        except (Unavailable, GitHubRefused) as error:
            will_retry = not failures.is_final(error, job.attempt) and job.attempt < _MOST_ATTEMPTS
            if will_retry:
                log.warning("The event has to wait: %s", error.message)
                follow_ups = [job.again(failures.seconds_to_wait(error, job.attempt, app, job.installation))]
            else:
                log.warning("The event is dropped: %s %s", error.message, error.remedy)
                follow_ups = []
        except RunRevoked:
            await stray_checks.add_jobs_after_revocation(services, _pull_key_of(event))
            will_retry, follow_ups = True, [job.again(1)]

    # Even a failed attempt may have scheduled or stopped a run, so a job must look at the runs. A retry that fails
    # again adds no such job, or a long outage would pile them up.
    if event.pull is None or event.kind == "merge_group" or (will_retry and job.attempt > 0):
        return follow_ups
    pull_key = _pull_key_of(event)
    return [
        *follow_ups,
        *await shared_commits.refresh_jobs(services.store, pull_key),
        *await next_run_job(services.store.runs, pull_key, event.installation),
    ]


def _pull_key_of(event: Event) -> PullRequestKey:
    return PullRequestKey(repository=str(event.repository_id), pull=str(event.pull))


async def _dispatch(services: Services, job: Job, event: Event, origin: str) -> Sequence[Job]:
    match event.kind:
        case "installed":
            return await rollout.offer_jobs(services, job, event, origin)
        case "uninstalled" | "repositories_removed":
            await forget_uninstalled(services, event)
        case "push":
            affected = await merge_base.reviews_affected_by(services.store, services.source_of, event)
            return [recheck_job(run, f"{origin}:{run.pull_number}") for run in affected]
        # GitHub's events about a merge queue's group.
        case "merge_group" if event.action == "destroyed":
            await services.store.groups.remove(str(event.repository_id), event.head)
            return stray_checks.jobs_after_merge_group(event, origin)
        case "merge_group":
            return await merge_queue.add_group(services, event, origin)
        # Our own events: a commit's checks may be out of date or left open, or a reaction is still to be added.
        case "group":
            await merge_queue.refresh_check(services.store, services.repository(event), event.head, origin)
        case "commit":
            await shared_commits.refresh_checks(services.publisher, event, origin)
        case "stray_checks":
            return await stray_checks.close(services.store, services.repository(event), event.head, job)
        case "reaction":
            await services.repository(event).react(event.comment_id or 0, event.text, event.thread_id is not None)
        case _:
            return await _handle_pull_event(services, job, event, origin)
    return []


async def _handle_pull_event(services: Services, job: Job, event: Event, origin: str) -> Sequence[Job]:
    repository = services.repository(event)
    if event.pull is None:
        # The event names only a commit, so it is repeated for each pull request that is at that commit.
        numbers = [pull.number for pull in await repository.open_pulls() if pull.head.sha == event.head]
        return [event_job(event.model_copy(update={"pull": number}), f"{origin}:{number}") for number in numbers]
    if event.comment_id and event.sender_is_bot and event.sender == f"{(await services.app.identity()).slug}[bot]":
        return []
    if event.comment_id:
        # A comment counts once, under however many delivery ids it arrives.
        origin = f"{event.kind} {event.comment_id}"
    context = EventContext(services, event, origin, await repository.pull(event.pull))

    await _record_push(context)
    await bots.count_event(context)
    await lag.ensure_current(services.store.facts, context.pull_key, context.pull, await context.last_review())
    await scheduler.stop_outdated_runs(context)
    # Runs whose check an outage kept from appearing go first, so that checks stay in the order of their runs.
    for run in await context.unfinished_reviews():
        await scheduler.queue_if_new(services.publisher, run)

    if command := _command_of(event):
        await run_command(context, command)
    elif event.kind == "learned":
        await learning.handle_learned(context)
    elif event.kind == "reply":
        await schedule_answer(context)
    elif event.kind == "offer":
        await rollout.schedule_offer(context)
    elif event.kind == "room":
        await daily_room.continue_review(context)
    elif event.kind == "pull":
        await scheduler.schedule_if_changed(context)
        return await _repeat_if_replica_is_behind(context, job)
    return []


async def _record_push(context: EventContext) -> None:
    """Records who made the push that the event announces, for `skip_authors` and to recognise a stale head."""
    event = context.event
    if not (context.pull.open and event.head and event.action in NEW_HEAD_ACTIONS):
        return
    if event.action == "opened":
        push = Pushed(by=event.sender, before=None, head=event.head)
    else:
        push = Pushed(by=event.sender, before=event.before, head=event.head, origin=context.origin)
    await context.store.facts.record_decision(context.pull_key, push)


async def _repeat_if_replica_is_behind(context: EventContext, job: Job) -> list[Job]:
    """Repeats the job for a while if GitHub does not show what the event announced, as no other delivery may come."""
    pushes = await context.store.facts.pushes(context.pull_key)
    if job.attempt >= len(lag.LAG_WAITS) or not lag.may_predate(context.pull, context.event, pushes):
        return []
    return [job.again(lag.LAG_WAITS[job.attempt]).model_copy(update={"name": f"look-{uuid4().hex}"})]


def _command_of(event: Event) -> Command | None:
    """Returns the command that a comment, a button or GitHub's Re-run gives."""
    match event.kind:
        case "rerun":
            return Command("")
        case "button" if event.text in check_states.BUTTON_COMMANDS:
            return Command(check_states.BUTTON_COMMANDS[event.text])
        case "comment" | "reply":
            return parse_command(event.text)
    return None
