"""The job for an event: short, and safe to repeat, since it acts on the pull request as it is now."""

from collections.abc import Sequence

from bot.core.commands import Command, parse_command
from bot.core.errors import RunRevoked, Unavailable
from bot.core.run import Place
from bot.github.client import PATIENCE
from bot.github.errors import GitHubRefused
from bot.github.events import Event
from bot.service import checks, commands, commits, merge_base, merge_queue, orders
from bot.service.advance import is_final, next_turn, wait_for
from bot.service.jobs import Job
from bot.service.logs import about, log
from bot.service.orders import Occasion
from bot.service.runtime import Runtime
from bot.service.upkeep import remove_orphaned_mirrors
from bot.store.retention import forget_installation

# About two weeks at the longest wait, after which GitHub calls a check stale.
_MOST_ATTEMPTS = 4000
_PATIENCE_SECONDS = 3


async def handle_event(runtime: Runtime, job: Job) -> Sequence[Job]:
    event, origin = Event.model_validate(job.payload["event"]), job.payload["origin"]
    # Or one installation at its rate limit would hold every place that events have.
    patience = PATIENCE.set(_PATIENCE_SECONDS)
    with about(delivery=origin, repository=event.repository, pull=event.pull):
        try:
            follow_ups = await _handle(runtime, event, origin)
        except (Unavailable, GitHubRefused) as error:
            follow_ups = _after_failure(job, error)
        except RunRevoked:
            follow_ups = [job.again(1)]
        finally:
            PATIENCE.reset(patience)
    # However far it got, it may have ordered or stopped a run. A retry that fails again leaves that to the first go.
    if event.pull is None or event.kind == "merge_group" or (follow_ups and job.attempt):
        return follow_ups
    place = Place(repository=str(event.repository_id), pull=str(event.pull))
    return [
        *follow_ups,
        *await commits.refreshes_for(runtime, place),
        *await next_turn(runtime, place, event.installation),
    ]


def _after_failure(job: Job, error: Unavailable | GitHubRefused) -> Sequence[Job]:
    if is_final(error) or job.attempt >= _MOST_ATTEMPTS:
        log.warning("The event is dropped: %s %s", error.message, error.remedy)
        return []
    log.warning("The event has to wait: %s", error.message)
    return [job.again(wait_for(error, job.attempt))]


async def _handle(runtime: Runtime, event: Event, origin: str) -> Sequence[Job]:
    match event.kind:
        case "uninstalled" | "repositories_removed":
            await _forget(runtime, event)
        case "push":
            affected = await merge_base.affected_by(runtime, event)
            return [orders.follow_up_event(run, f"{origin}:{run.place.pull}") for run in affected]
        case "merge_group" if event.action == "destroyed":
            await runtime.groups.remove(str(event.repository_id), event.head)
        case "merge_group":
            return await merge_queue.enter(runtime, event, origin)
        case "group":
            await merge_queue.refresh(runtime, event, origin)
        case "commit":
            await commits.refresh(runtime, event, origin)
        case _:
            return await _handle_for_a_pull(runtime, event, origin)
    return []


async def _handle_for_a_pull(runtime: Runtime, event: Event, origin: str) -> Sequence[Job]:
    repository = runtime.app.repository(event.installation, event.repository_id, event.repository)
    if event.pull is None:
        numbers = await repository.open_pulls_at(event.head)
        return [orders.event_job(event.model_copy(update={"pull": n}), f"{origin}:{n}") for n in numbers]
    # A comment is one occasion, under however many delivery ids it arrives.
    origin = f"{event.kind} {event.comment_id}" if event.comment_id else origin
    occasion = Occasion(runtime, event, origin, await repository.pull(event.pull))
    await orders.record_push(occasion)
    await orders.stop_stale(occasion)
    # Runs whose check an outage kept from appearing go first, so that checks stay in the order of their runs.
    await orders.announce(runtime, await occasion.unfinished_reviews())
    if command := _command_of(event):
        await commands.obey(occasion, command)
    elif event.kind == "reply":
        await commands.consider_answering(occasion)
    elif event.kind == "pull":
        await orders.review_if_needed(occasion)
    return []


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
