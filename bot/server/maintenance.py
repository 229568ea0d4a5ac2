"""What a process does on timers: proves that it is alive, takes over from the dead, catches up, and prunes."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from bot.app.logs import log
from bot.core.errors import DiffproofError
from bot.github.errors import GitHubRefused
from bot.server.runtime import Runtime
from bot.source.git.mirror import prune_mirrors, remove_mirror
from bot.store import retention, workers
from bot.workflow import metrics, scheduler

BEAT_SECONDS = 2
_RETRY_SECONDS = 15
_ORPHAN_SECONDS = 10
_REDELIVER_SECONDS = 300
_PRUNE_SECONDS = 3600
_BASES_SECONDS = 900
_REDELIVERY_WINDOW = timedelta(days=3)


def start_upkeep(runtime: Runtime, receives_deliveries: bool) -> list[asyncio.Task[None]]:
    chores: list[tuple[float, Callable[[], Awaitable[None]]]] = [
        (BEAT_SECONDS, lambda: take_pulse(runtime)),
        (BEAT_SECONDS, lambda: _rescue(runtime)),
        (_ORPHAN_SECONDS, lambda: remove_orphaned_mirrors(runtime)),
        (_PRUNE_SECONDS, lambda: _prune(runtime)),
    ]
    if not runtime.database.file:
        chores.append((BEAT_SECONDS, lambda: _beat(runtime)))
    if receives_deliveries:
        chores.append((_REDELIVER_SECONDS, _CatchUp(runtime).run))
        chores.append((_BASES_SECONDS, lambda: _check_bases(runtime)))
    return [asyncio.create_task(_every(seconds, chore)) for seconds, chore in chores]


async def take_pulse(runtime: Runtime) -> None:
    for state, count in (await runtime.runs.count_unfinished()).items():
        metrics.runs_unfinished.labels(state).set(count)
    runtime.is_overloaded = await runtime.jobs.has_more_waiting_than(runtime.settings.max_waiting_jobs)
    runtime.last_healthy = time.monotonic()


async def remove_orphaned_mirrors(runtime: Runtime) -> None:
    """Those of repositories that the database has forgotten. Each host must do this for itself."""
    folders = list(runtime.settings.mirrors.glob("[0-9]*"))
    known = await runtime.runs.repository_ids() if folders else set()
    for folder in folders:
        if folder.name not in known:
            await asyncio.to_thread(remove_mirror, folder)


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        pause = min(seconds, _RETRY_SECONDS)
        try:
            await chore()
            pause = seconds
        except DiffproofError as error:
            log.warning("Upkeep will try again: %s", error.message)
        except Exception:  # noqa: BLE001 (a timer must outlive an outage)
            log.exception("Upkeep failed and will try again")
        await asyncio.sleep(pause)


async def _beat(runtime: Runtime) -> None:
    sent = time.monotonic()
    await workers.beat(runtime.database, runtime.worker_id)
    runtime.jobs.extend_lease(sent)


async def _rescue(runtime: Runtime) -> None:
    await runtime.jobs.rescue_stranded(() if runtime.database.file else await workers.alive(runtime.database))


async def _check_bases(runtime: Runtime) -> None:
    """Looks for moved merge bases if the App is not subscribed to pushes, which would tell of them at once."""
    runs = await runtime.runs.one_for_each_base() if runtime.has_app else []
    if runs and "push" not in (await runtime.app.identity()).events:
        for run in runs:
            await runtime.jobs.store(
                scheduler.event_job(scheduler.event_about(run, kind="push", base_ref=run.base_ref), uuid4().hex)
            )


async def _prune(runtime: Runtime) -> None:
    settings = runtime.settings
    await retention.prune(runtime.database, keep_days=settings.keep_days, max_bytes=settings.max_stored_bytes)
    await runtime.jobs.forget_finished()
    if not runtime.database.file:
        await workers.forget_dead(runtime.database)
    await asyncio.to_thread(
        prune_mirrors, settings.mirrors, max_idle_days=settings.keep_days, max_bytes=settings.max_mirror_bytes
    )


class _CatchUp:
    """GitHub never retries a delivery by itself."""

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
        # A redelivery that fails is a new attempt, and so falls into the next look.
        self._since = started - timedelta(minutes=10)
