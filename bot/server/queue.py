"""The durable job queue. This is the only module that knows DBOS.

Each job is one DBOS step. It is the ledger, and not DBOS's record of steps, that lets a repeated job skip finished
work.
"""

import asyncio
import math
import os
import sqlite3
import threading
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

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
from sqlalchemy import create_engine, event

from bot.app.logs import log
from bot.server.batching import Batcher
from bot.store.database import IDLE_TRANSACTION_SECONDS, Database, limit_idle_transactions, postgres_pool
from bot.store.workers import LEASE_SECONDS
from bot.workflow.jobs import Job
from bot.workflow.places import Places

# DBOS runs only the jobs of its own version. By default that is a hash of the source, so an upgrade would lose them.
_VERSION = "1"
_CONCURRENT_EVENTS = 16
# How many more review jobs a process holds if runs can wait for the sandbox. One installation gets half of them.
_SPARE_REVIEW_JOBS = 8
_QUEUE_CONNECTIONS, _INTAKE_CONNECTIONS = 6, 1
_POLL_SECONDS = 0.5
_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 5, 600
_MOST_ATTEMPTS = 1000
_EXIT_SECONDS = 3
_STRANDED_SECONDS = 3
_OWN_STRANDED_SECONDS = 30
# Longer than any GitHub redelivers, since a delivery is recognised only while its job's row is there.
_KEEP_FINISHED = timedelta(days=8)


Handler = Callable[[Job], Awaitable[Sequence[Job]]]


class DurableQueue:
    """Stores jobs and runs them. A process has only one, since DBOS is global."""

    def __init__(self, database: Database, worker_id: str, concurrent_runs: int, uses_sandbox: bool) -> None:
        self._database = database
        self._worker_id = worker_id
        self._concurrent_runs = concurrent_runs
        # DBOS cannot leave a running job out of its count. So it starts spare jobs, and they wait here for a place.
        self._spare_jobs = _SPARE_REVIEW_JOBS if uses_sandbox else 0
        self.places = Places(concurrent_runs if uses_sandbox else math.inf)
        self._intake = Batcher(self._store_together)
        self._active: dict[asyncio.Task[Any] | None, str | None] = {}
        self._lease_end = None if database.file else time.monotonic() + LEASE_SECONDS
        self._leases: set[asyncio.Timeout] = set()
        self._stranded_since: dict[tuple[str, str | None], float] = {}
        self._runs_jobs = False
        self.stopping = asyncio.Event()

    async def start(self, handle: Handler) -> None:
        """Starts to run jobs, including those that were left unfinished by the last start."""

        @DBOS.step(name="handle")
        async def step(job: dict[str, Any]) -> list[dict[str, Any]]:
            return [each.model_dump(mode="json") for each in await self._run_job(handle, Job.model_validate(job))]

        # Runs count their own crashes, so that an abandoned one can close its check.
        @DBOS.workflow(name="job", max_recovery_attempts=None)
        async def workflow(job: dict[str, Any]) -> None:
            task = asyncio.current_task()
            self._active[task] = DBOS.workflow_id
            try:
                for follow_up in await step(job):
                    await self._enqueue(Job.model_validate(follow_up))
            finally:
                del self._active[task]
                # Its lane is free only once DBOS has recorded the end.
                asyncio.get_running_loop().call_later(0.05, self._wake, job["queue"])

        self._workflow, self._runs_jobs = workflow, True
        DBOS(config=self._config())
        DBOS.launch()
        self.connect()
        await DBOS.register_queue_async(
            "events", partition_concurrency=1, worker_concurrency=_CONCURRENT_EVENTS, polling_interval_sec=_POLL_SECONDS
        )
        await DBOS.register_queue_async(
            "reviews",
            partition_worker_concurrency=self._concurrent_runs + self._spare_jobs // 2,
            worker_concurrency=self._concurrent_runs + self._spare_jobs,
            polling_interval_sec=_POLL_SECONDS,
        )

    def connect(self) -> None:
        """Prepares `add`. A process that only leaves jobs for a server calls this in place of `start`."""
        config = self._config()
        options = {"connect_args": {"timeout": 30}} if self._database.file else postgres_pool(_INTAKE_CONNECTIONS)
        self._engine = create_engine(config["system_database_url"] or "", **options)
        if not self._database.file:
            event.listen(self._engine, "connect", limit_idle_transactions)
        self._client = DBOSClient(
            system_database_engine=self._engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=config["name"],
        )

    async def add(self, job: Job) -> None:
        """Stores a job durably. One whose id is already known is not run again."""
        await self._intake.add(job)

    async def has_more_waiting_than(self, most: int) -> bool:
        query: dict[str, Any] = {"status": ["ENQUEUED", "DELAYED"], "limit": 1, "offset": most - 1}
        return bool(await DBOS.list_workflows_async(**query, load_input=False, load_output=False))

    def extend_lease(self, beat_sent: float) -> None:
        """Lets this worker's jobs run on, since the database has accepted a heartbeat that was sent at this time."""
        self._lease_end = beat_sent + LEASE_SECONDS
        for lease in self._leases:
            if not lease.expired():
                lease.reschedule(self._lease_end)

    async def rescue_stranded(self, living_workers: Collection[str]) -> None:
        """Starts again the jobs that nobody runs: a dead worker's, and those whose end could not be stored.

        A job must seem stranded for some seconds first. It may be just starting, or its worker may be just back from an
        outage of the database.
        """
        begun = await DBOS.list_workflows_async(status=["PENDING", "ERROR"], load_input=False, load_output=False)
        others, running = set(living_workers) - {self._worker_id}, set(self._active.values())
        workers = {job.workflow_id: job.executor_id if job.status == "PENDING" else self._worker_id for job in begun}
        suspects = {(name, worker) for name, worker in workers.items() if worker not in others and name not in running}
        now = time.monotonic()
        self._stranded_since = {job: self._stranded_since.get(job, now) for job in suspects}
        stranded = []
        for (name, worker), since in self._stranded_since.items():
            patience = _OWN_STRANDED_SECONDS if worker == self._worker_id else _STRANDED_SECONDS
            if now - since > patience:
                stranded.append((name, worker))
        if dead := sorted({worker for _, worker in stranded if worker and worker != self._worker_id}):
            await DBOS.recover_workflows_async(dead)
            log.info("Took over the jobs of %d silent workers", len(dead))
        if own := [name for name, worker in stranded if worker == self._worker_id]:
            for broken in await DBOS.list_workflows_async(workflow_ids=own, load_output=False):
                job = Job.model_validate((broken.input or {"args": []})["args"][0])
                await self.add(job.again(0))
                await DBOS.delete_workflow_async(broken.workflow_id)
            log.warning("Started %d jobs again whose end could not be stored", len(own))

    async def forget_finished(self, installation: int | None = None) -> None:
        """Deletes the records of finished jobs: all of one installation's, or else the old ones."""
        old = {"end_time": (datetime.now(UTC) - _KEEP_FINISHED).isoformat()}
        query: dict[str, Any] = old if installation is None else {"workflow_id_prefix": f"{installation}:"}
        query |= {"status": "SUCCESS", "limit": 500, "load_input": False, "load_output": False}
        while found := await DBOS.list_workflows_async(**query):
            await DBOS.delete_workflows_async([each.workflow_id for each in found])

    async def stop(self, grace_seconds: float) -> None:
        """Asks the running jobs to hand their work back, and stops. A job that is too slow counts as crashed."""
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

    async def _run_job(self, handle: Handler, job: Job) -> Sequence[Job]:
        """Runs a job, and returns the jobs to follow. A job that raises is followed by another attempt at it."""
        # The job is cancelled when the heartbeats stop, so a frozen worker stops as it wakes, without asking anyone.
        lease = asyncio.timeout_at(self._lease_end)
        try:
            async with lease:
                self._leases.add(lease)
                async with self.places.take() if job.queue == "reviews" else nullcontext():
                    return [job.again(1)] if self.stopping.is_set() else await handle(job)
        except Exception:  # noqa: BLE001 (DBOS takes any exception as final, which would lose the job)
            if lease.expired():
                log.warning("A job was broken off, since this worker's heartbeat had lapsed")
                return [job.again(_RETRY_SECONDS)]
            log.exception("A job failed and will be tried again")
            if job.attempt >= _MOST_ATTEMPTS:
                return []
            return [job.again(min(_RETRY_SECONDS * 2 ** min(job.attempt, 10), _LONGEST_RETRY_SECONDS))]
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
        if self._runs_jobs and not self.stopping.is_set():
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
