"""The job for an event: short, and safe to repeat, since it acts on the pull request as it is now."""

from collections.abc import Sequence

from bot.core.commands import Command, parse_command
from bot.core.errors import RunRevoked, Unavailable
from bot.core.report import Problem
from bot.core.run import Place
from bot.github.client import PATIENCE
from bot.github.errors import GitHubRefused
from bot.github.events import Event
from bot.render.check import notice_check
from bot.service import admission, checks, commands, orders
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
    if event.pull is None or (follow_ups and job.attempt):
        return follow_ups
    place = Place(repository=str(event.repository_id), pull=str(event.pull))
    return [*follow_ups, *await next_turn(runtime, place, event.installation)]


def _after_failure(job: Job, error: Unavailable | GitHubRefused) -> Sequence[Job]:
    if is_final(error) or job.attempt >= _MOST_ATTEMPTS:
        log.warning("The event is dropped: %s %s", error.message, error.remedy)
        return []
    log.warning("The event has to wait: %s", error.message)
    return [job.again(wait_for(error, job.attempt))]


async def _handle(runtime: Runtime, event: Event, origin: str) -> Sequence[Job]:
    if event.kind in ("uninstalled", "repositories_removed"):
        await _forget(runtime, event)
        return []
    repository = runtime.app.repository(event.installation, event.repository_id, event.repository)
    if event.pull is None and event.kind != "merge_group":
        numbers = await repository.open_pulls_at(event.head)
        return [orders.event_job(event.model_copy(update={"pull": n}), f"{origin}:{n}") for n in numbers]
    if event.pull is None:
        return []
    # A comment is one occasion, under however many delivery ids it arrives.
    origin = f"{event.kind} {event.comment_id}" if event.comment_id else origin
    occasion = Occasion(runtime, event, origin, await repository.pull(event.pull))
    if event.kind == "merge_group":
        await _answer_merge_queue(occasion)
        return []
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


async def _answer_merge_queue(occasion: Occasion) -> None:
    runtime, pull, head = occasion.runtime, occasion.pull, occasion.event.head
    runs = await runtime.runs.of(occasion.place)
    recorded = [run for run in runs if run.conclusion not in (None, "cancelled") and admission.is_at(run, pull)]
    if recorded:
        conclusion, title = recorded[-1].conclusion, f"As recorded for pull request {pull.number}"
        problem = Problem(
            text=f"This repeats the check on its head, `{pull.head[:12]}`. The queue's commit was not reviewed."
        )
    else:
        conclusion, title = "action_required", f"Pull request {pull.number} has no recorded review"
        problem = Problem(
            text="Its head has not been reviewed.", remedy="Comment `/review` on it, then queue it again."
        )
    state = checks.state_of(notice_check(title, [problem], None), "completed", conclusion)
    repository = runtime.app.repository(occasion.event.installation, occasion.event.repository_id, pull.repository)
    name, external_id = checks.check_name(pull), f"{pull.number}:{occasion.run_id}"
    if await repository.find_check(name, head, external_id) is None:
        await repository.create_check(name, head, external_id, None, state)


async def _forget(runtime: Runtime, event: Event) -> None:
    only = [str(each) for each in event.removed] if event.kind == "repositories_removed" else None
    await forget_installation(runtime.database, event.installation, only)
    await remove_orphaned_mirrors(runtime)
    if only is None:
        await runtime.jobs.forget_finished(event.installation)
    log.info("Deleted the stored data of what is no longer installed")
