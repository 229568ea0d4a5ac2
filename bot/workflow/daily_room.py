"""Continues the reviews that a daily limit has stopped, once there is room.

Such a run ends as incomplete, with what it has found, so it holds up no command and no newer push. It records the room
that it needs. A timer compares that with the day's usage, in the database alone, and a new run then does the rest.
"""

from bot.core.ledger.budget import BudgetUsage, spent_since_last_result
from bot.core.runs import lifecycle
from bot.core.runs.run import RoomNeeded, Run, RunRequest
from bot.core.verdict.report import Report
from bot.store import spending, waiting
from bot.store.ledger import RunLedger
from bot.store.store import Store
from bot.workflow import admission
from bot.workflow.jobs import event_job, internal_event
from bot.workflow.scheduler import EventContext, schedule_run
from bot.workflow.services import Services
from bot.workflow.verdicts import assess


async def wait_if_refused(store: Store, ledger: RunLedger, report: Report) -> None:
    """Records the room that a review needs, if it is incomplete and a daily limit has refused one of its calls."""
    account = ledger.account
    if account and account.refused and not report.complete:
        sent, usd = max(call.sent for call in account.refused), max(call.usd for call in account.refused)
        # A conversation that was broken off starts again, so room for the refused call alone would get it no further.
        repeated = spent_since_last_result(await store.facts.of_run(ledger.run_id))
        needed = RoomNeeded(sent=repeated.sent + sent, usd=repeated.usd + usd, stranger=account.stranger)
        await store.runs.apply(ledger.run, lifecycle.WaitForRoom(needed))


async def wake_reviews(services: Services) -> None:
    """Adds a job for the oldest review in each repository that now has room.

    The others wait for a later call. If all started at once, they would use the room up and few would finish.
    """
    store, woken = services.store, set()
    for run in await waiting.needing_room(store.database):
        if not await _is_last_review(store, run):
            await store.runs.apply(run, lifecycle.EndWaitForRoom())
        elif run.pull_key.repository not in woken and await _has_room(services, run):
            event = internal_event(run, kind="room", pull=run.pull_number, text=run.id)
            await services.queue.add(event_job(event, f"room-{run.id}"))
            await store.runs.apply(run, lifecycle.EndWaitForRoom())
            woken.add(run.pull_key.repository)


async def continue_review(context: EventContext) -> None:
    """Schedules the run that continues the one that a `room` event names, unless the pull request has moved on."""
    run = await context.store.runs.get(context.event.text)
    if run and admission.is_current(run, context.pull) and await _is_to_be_continued(context.store, run):
        await schedule_run(context, continuation_of(run))


async def waiting_review(context: EventContext) -> Run | None:
    """Returns the pull request's last review if it has ended and waits for room."""
    last = await context.last_review()
    if last and last.room_needed and admission.is_current(last, context.pull):
        return last if await _is_to_be_continued(context.store, last) else None
    return None


def continuation_of(run: Run) -> RunRequest:
    """Returns the request that finishes a run's work. It asks for nothing afresh, which would be paid twice."""
    return run.request.model_copy(update={"full": False, "reproduce": False, "comment_id": None})


async def _is_to_be_continued(store: Store, run: Run) -> bool:
    """Whether the run is still its pull request's last review, and nobody has cancelled or accepted it."""
    if run.state != "done" or run.stop is not None or not await _is_last_review(store, run):
        return False
    assessment = await assess(store.facts, run)
    return assessment.acceptance is None and not assessment.report.complete


async def _is_last_review(store: Store, run: Run) -> bool:
    last = admission.last_review(await store.runs.of_pull(run.pull_key))
    return last is not None and last.id == run.id


async def _has_room(services: Services, run: Run) -> bool:
    needed, limits = run.room_needed, services.settings.daily_limits
    assert needed is not None
    account = spending.Account(run.installation, limits, needed.stranger, run.pull_key.repository, run.shares_limits)
    return await spending.has_room(services.store.database, account, BudgetUsage(1, needed.sent, needed.usd))
