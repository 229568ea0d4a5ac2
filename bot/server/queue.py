"""Durable jobs: the only module that knows DBOS.

A job is one step that returns the jobs to follow it. Waiting is a follow-up with a delay, so it holds no worker.
The ledger, not DBOS's step log, is what lets a repeated job skip finished work.
"""

import asyncio
import os
import sqlite3
import threading
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from typing import Any, Literal
from uuid import uuid4

from dbos import (
    DBOS,
    DBOSClient,
    DBOSConfig,
    DBOSPortableJSONSerializer,
    EnqueueOptions,
    SetEnqueueOptions,
    SetWorkflowID,
)
from dbos import error as dbos_errors
from pydantic import Field
from sqlalchemy import create_engine, event

from bot.app.logs import log
from bot.core.value import Value
from bot.server.batching import Batcher
from bot.store.database import IDLE_TRANSACTION_SECONDS, Database, limit_idle_transactions, postgres_pool
from bot.store.workers import LEASE_SECONDS

# The default is a hash of the source, under which an upgrade would strand the queued jobs.
_VERSION = "1"
_CONCURRENT_EVENTS = 16
_QUEUE_CONNECTIONS, _INTAKE_CONNECTIONS = 6, 1
_GIVE_WAY_SECONDS = 5
_POLL_SECONDS = 0.5
_RETRY_SECONDS = 5
_EXIT_SECONDS = 3
_STRANDED_SECONDS = 3
_OWN_STRANDED_SECONDS = 30
# Longer than any GitHub redelivers, since a delivery is recognised only while its job's row is there.
_KEEP_FINISHED = timedelta(days=8)


class Job(Value):
    """Events of one `lane` run one at a time. Review lanes share the workers fairly."""

    queue: Literal["events", "reviews"]
    installation: int
    lane: str
    payload: dict[str, Any]
    name: str = Field(default_factory=lambda: uuid4().hex)
    attempt: int = 0
    delay: float = 0

    @property
    def id(self) -> str:
        return f"{self.installation}:{self.name}"

    def again(self, delay: float) -> "Job":
        return self.model_copy(update={"name": uuid4().hex, "attempt": self.attempt + 1, "delay": delay})


Handler = Callable[[Job], Awaitable[Sequence[Job]]]


class Jobs:
    """One a process, as DBOS is."""

    def __init__(self, database: Database, worker_id: str, concurrent_runs: int) -> None:
        self._database = database
        self._worker_id = worker_id
        self._concurrent_runs = concurrent_runs
        self._intake = Batcher(self._store_together)
        self._active: dict[asyncio.Task[Any] | None, str | None] = {}
        self._lease_end = None if database.file else time.monotonic() + LEASE_SECONDS
        self._leases: set[asyncio.Timeout] = set()
        self._stranded_since: dict[tuple[str, str | None], float] = {}
        self.stopping = asyncio.Event()

    async def start(self, handle: Handler) -> None:
        @DBOS.step(name="handle")
        async def step(job: dict[str, Any]) -> list[dict[str, Any]]:
            return [each.model_dump(mode="json") for each in await self._handled(handle, Job.model_validate(job))]

        # Runs count their own crashes, so that an abandoned one can close its check.
        @DBOS.workflow(name="job", max_recovery_attempts=None)
        async def workflow(job: dict[str, Any]) -> None:
            self._active[task := asyncio.current_task()] = DBOS.workflow_id
            try:
                for follow_up in await step(job):
                    await self._enqueue(Job.model_validate(follow_up))
            finally:
                del self._active[task]
                # Its lane is free only once DBOS has recorded the end.
                asyncio.get_running_loop().call_later(0.05, self._wake, job["queue"])

        self._workflow = workflow
        config = self._config()
        DBOS(config=config)
        DBOS.launch()
        options = {"connect_args": {"timeout": 30}} if self._database.file else postgres_pool(_INTAKE_CONNECTIONS)
        self._engine = create_engine(config["system_database_url"] or "", **options)
        if not self._database.file:
            event.listen(self._engine, "connect", limit_idle_transactions)
        self._client = DBOSClient(
            system_database_engine=self._engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=config["name"],
        )
        await DBOS.register_queue_async(
            "events", partition_concurrency=1, worker_concurrency=_CONCURRENT_EVENTS, polling_interval_sec=_POLL_SECONDS
        )
        await DBOS.register_queue_async(
            "reviews",
            partition_worker_concurrency=self._concurrent_runs,
            worker_concurrency=self._concurrent_runs,
            polling_interval_sec=_POLL_SECONDS,
        )

    async def store(self, job: Job) -> None:
        """Durable once it returns. A job whose id is known does nothing more."""
        await self._intake.add(job)

    async def has_more_waiting_than(self, most: int) -> bool:
        query: dict[str, Any] = {"status": ["ENQUEUED", "DELAYED"], "limit": 1, "offset": most - 1}
        return bool(await DBOS.list_workflows_async(**query, load_input=False, load_output=False))

    def extend_lease(self, beat_sent: float) -> None:
        self._lease_end = beat_sent + LEASE_SECONDS
        for lease in self._leases:
            if not lease.expired():
                lease.reschedule(self._lease_end)

    async def rescue_stranded(self, living_workers: Collection[str]) -> None:
        """Jobs that nobody runs: a dead worker's, and those whose end could not be stored, as on a full disk.

        One look proves nothing, since a job may be just starting, or its worker just back from our own outage.
        """
        begun = await DBOS.list_workflows_async(status=["PENDING", "ERROR"], load_input=False, load_output=False)
        others, running = set(living_workers) - {self._worker_id}, set(self._active.values())
        holders = {job.workflow_id: job.executor_id if job.status == "PENDING" else self._worker_id for job in begun}
        seeming = {(name, holder) for name, holder in holders.items() if holder not in others and name not in running}
        now = time.monotonic()
        self._stranded_since = {job: self._stranded_since.get(job, now) for job in seeming}
        stranded = [
            (name, holder)
            for (name, holder), since in self._stranded_since.items()
            if now - since > (_OWN_STRANDED_SECONDS if holder == self._worker_id else _STRANDED_SECONDS)
        ]
        if dead := sorted({holder for _, holder in stranded if holder and holder != self._worker_id}):
            await DBOS.recover_workflows_async(dead)
            log.info("Took over the jobs of %d silent workers", len(dead))
        if own := [name for name, holder in stranded if holder == self._worker_id]:
            for broken in await DBOS.list_workflows_async(workflow_ids=own, load_output=False):
                job = Job.model_validate((broken.input or {"args": []})["args"][0])
                await self.store(job.again(0))
                await DBOS.delete_workflow_async(broken.workflow_id)
            log.warning("Started %d jobs again whose end could not be stored", len(own))

    async def forget_finished(self, installation: int | None = None) -> None:
        """All of one installation's, or else the old ones."""
        old = {"end_time": (datetime.now(UTC) - _KEEP_FINISHED).isoformat()}
        query: dict[str, Any] = old if installation is None else {"workflow_id_prefix": f"{installation}:"}
        query |= {"status": "SUCCESS", "limit": 500, "load_input": False, "load_output": False}
        while found := await DBOS.list_workflows_async(**query):
            await DBOS.delete_workflows_async([each.workflow_id for each in found])

    async def stop(self, grace_seconds: float) -> None:
        """Jobs see `stopping` and hand their work back. One that is too slow is recovered like a crashed one."""
        self.stopping.set()
        # DBOS waits for an unreachable database without end. Leaving at once is safe, as a crash is.
        last_resort = threading.Timer(grace_seconds + _EXIT_SECONDS, os._exit, [1])
        last_resort.daemon = True
        last_resort.start()
        deadline = time.monotonic() + grace_seconds
        await asyncio.sleep(0.1)
        while self._active and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        # In a thread, since DBOS waits for its own threads, which may be waiting for this loop.
        loop, executor = asyncio.get_running_loop(), ThreadPoolExecutor()
        loop.set_default_executor(executor)
        await loop.run_in_executor(executor, DBOS.destroy)
        # Any call to DBOS meanwhile has put its own executor back, which is now shut down.
        loop.set_default_executor(executor)
        for task in filter(None, self._active):
            task.cancel()

    async def _handled(self, handle: Handler, job: Job) -> Sequence[Job]:
        # GitHub waits for the answer to a delivery, and nobody waits for a job to start.
        await self._intake.lull(_GIVE_WAY_SECONDS)
        if self.stopping.is_set():
            return [job.again(1)]
        # It ends the job once the heartbeat has lapsed, so a frozen worker stops as it wakes, without asking anyone.
        lease = asyncio.timeout_at(self._lease_end)
        try:
            async with lease:
                self._leases.add(lease)
                return await handle(job)
        except Exception:  # noqa: BLE001 (DBOS takes any exception as final, which would lose the job)
            if lease.expired():
                log.warning("A job was broken off, since this worker's heartbeat had lapsed")
                return [job.again(_RETRY_SECONDS)]
            log.exception("A job failed and will be tried again")
            return [job.again(min(_RETRY_SECONDS * 2 ** min(job.attempt, 10), 600))] if job.attempt < 1000 else []
        finally:
            self._leases.discard(lease)

    async def _store_together(self, jobs: Sequence[Job]) -> None:
        def store() -> None:
            with self._engine.begin() as connection:
                # In one order everywhere, so that two hosts with the same deliveries cannot deadlock.
                for job in sorted(jobs, key=lambda job: job.id):
                    options: EnqueueOptions = {
                        "workflow_name": "job",
                        "workflow_id": job.id,
                        "queue_name": job.queue,
                        "queue_partition_key": job.lane,
                        "app_version": _VERSION,
                    }
                    self._client.enqueue_in_transaction(connection, options, job.model_dump(mode="json"))

        await asyncio.to_thread(store)
        for queue in {job.queue for job in jobs}:
            self._wake(queue)

    async def _enqueue(self, job: Job) -> None:
        with SetWorkflowID(job.id), SetEnqueueOptions(queue_partition_key=job.lane, delay_seconds=job.delay or None):
            await DBOS.enqueue_workflow_async(job.queue, self._workflow, job.model_dump(mode="json"))
        self._wake(job.queue)

    def _wake(self, queue: str) -> None:
        if not self.stopping.is_set():
            with suppress(dbos_errors.DBOSException):
                DBOS.wake_queue(queue)

    def _config(self) -> DBOSConfig:
        url = self._database.url.render_as_string(hide_password=False)
        if self._database.file:
            # A file of its own: sharing one with the ledger makes their transactions collide.
            file = self._database.file.with_name("jobs.sqlite")
            if not file.exists():
                file.touch(mode=0o600)
            with closing(sqlite3.connect(file)) as connection:
                connection.execute("PRAGMA journal_mode=WAL")
            url = f"sqlite:///{file}"
        return {
            "name": "diffproof",
            "system_database_url": url,
            "application_version": _VERSION,
            "executor_id": self._worker_id,
            "serializer": DBOSPortableJSONSerializer(),
            "sys_db_idle_transaction_timeout_sec": IDLE_TRANSACTION_SECONDS,
            "db_engine_kwargs": {"pool_size": 10} if self._database.file else postgres_pool(_QUEUE_CONNECTIONS),
            "use_listen_notify": False,
            "log_level": "WARNING",
        }
