"""What a process does on timers: heartbeats, taking over dead workers' jobs, missed deliveries, pruning and more."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from uuid import uuid4

from bot.app.logs import log
from bot.core.errors import DiffproofError
from bot.github.errors import GitHubRefused
from bot.server.runtime import Runtime
from bot.source.git.clones import prune_mirrors
from bot.store import retention, workers
from bot.workflow import daily_room, metrics
from bot.workflow.jobs import event_job, internal_event
from bot.workflow.uninstall import remove_orphaned_caches

_HEARTBEAT_SECONDS = 2
_OUTCOMES_SECONDS = 2
_RETRY_SECONDS = 15
_ORPHAN_SECONDS = 10
_ROOM_SECONDS = 15
_REDELIVER_SECONDS = 300
_PRUNE_SECONDS = 3600
_BASES_SECONDS = 900
_REDELIVERY_WINDOW = timedelta(days=3)


def start_maintenance(runtime: Runtime, receives_deliveries: bool) -> list[asyncio.Task[None]]:
    """Starts a task for each chore. The caller cancels them."""
    chores: list[tuple[float, Callable[[], Awaitable[None]]]] = [
        (_HEARTBEAT_SECONDS, partial(check_health, runtime)),
        (_HEARTBEAT_SECONDS, partial(_rescue_jobs, runtime)),
        (_ORPHAN_SECONDS, lambda: remove_orphaned_caches(runtime.services)),
        (_OUTCOMES_SECONDS, partial(runtime.store.outcomes.catch_up, seconds=_OUTCOMES_SECONDS)),
        (_PRUNE_SECONDS, partial(_prune, runtime)),
    ]
    if not runtime.database.file:
        chores.append((_HEARTBEAT_SECONDS, partial(_send_heartbeat, runtime)))
    if receives_deliveries:
        chores.append((_REDELIVER_SECONDS, _Redelivery(runtime).run))
        chores.append((_BASES_SECONDS, partial(_check_bases, runtime)))
        chores.append((_ROOM_SECONDS, lambda: daily_room.wake_reviews(runtime.services)))
    return [asyncio.create_task(_every(seconds, chore)) for seconds, chore in chores]


async def check_health(runtime: Runtime) -> None:
    """Asks the database and the queue how full they are, for `/healthz`, the metrics and the webhook."""
    for state, count in (await runtime.runs.count_unfinished()).items():
        metrics.runs_unfinished.labels(state).set(count)
    runtime.is_overloaded = await runtime.queue.has_more_waiting_than(runtime.settings.max_waiting_jobs)
    runtime.last_healthy = time.monotonic()


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    """Repeats a chore for ever. After a failure it comes sooner."""
    while True:
        pause = min(seconds, _RETRY_SECONDS)
        try:
            await chore()
            pause = seconds
        except DiffproofError as error:
            log.warning("Maintenance will try again: %s", error.message)
        except Exception:  # noqa: BLE001 (a timer must outlive an outage)
            log.exception("Maintenance failed and will try again")
        await asyncio.sleep(pause)


async def _send_heartbeat(runtime: Runtime) -> None:
    sent = time.monotonic()
    await workers.record_heartbeat(runtime.database, runtime.worker_id)
    runtime.queue.extend_lease(sent)


async def _rescue_jobs(runtime: Runtime) -> None:
    await runtime.queue.rescue_stranded(() if runtime.database.file else await workers.live_workers(runtime.database))


async def _check_bases(runtime: Runtime) -> None:
    """Looks for moved merge bases if the App is not subscribed to pushes, which would tell of them at once."""
    runs = await runtime.runs.one_for_each_base() if runtime.has_app else []
    if runs and "push" not in (await runtime.app.identity()).events:
        for run in runs:
            await runtime.queue.add(event_job(internal_event(run, kind="push", base_ref=run.base_ref), uuid4().hex))


async def _prune(runtime: Runtime) -> None:
    settings = runtime.settings
    await retention.prune(runtime.database, keep_days=settings.keep_days, max_bytes=settings.max_stored_bytes)
    await runtime.queue.forget_finished()
    if not runtime.database.file:
        await workers.delete_dead(runtime.database)
    await asyncio.to_thread(
        prune_mirrors, settings.mirrors, max_idle_days=settings.keep_days, max_bytes=settings.max_mirror_bytes
    )
    await runtime.sandbox.prune(settings.keep_days)


class _Redelivery:
    """Asks GitHub to send again the deliveries that did not reach us. It never retries one by itself."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._since = datetime.now(UTC) - _REDELIVERY_WINDOW

    async def run(self) -> None:
        if not self._runtime.has_app or self._runtime.is_overloaded:
            return
        app, started = self._runtime.app, datetime.now(UTC)
        missed = await app.missed_deliveries(self._since)
        for delivery in missed:
            try:
                await app.redeliver(delivery)
            except GitHubRefused as refusal:
                log.warning("A missed delivery cannot be sent again: %s", refusal.message)
        if missed:
            log.info("Asked GitHub to send %d missed deliveries again", len(missed))
        # A redelivery that fails is a new attempt, and so is found by the next run of this chore.
        self._since = started - timedelta(minutes=10)
