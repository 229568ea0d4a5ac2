"""Opens what a server or worker process needs: the database, the queue, GitHub and the models."""

import asyncio
import fcntl
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from uuid import uuid4

from aiohttp import ClientSession
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from bot.app.model_pool import ModelPool
from bot.app.settings import Settings
from bot.app.storage import ensure_job_queue_access, open_storage
from bot.core.errors import UsageError
from bot.github.app import GitHubApp
from bot.github.hosts import Hosts
from bot.github.session import open_session
from bot.sandbox.sandbox import Sandbox
from bot.server.queue import DurableQueue
from bot.store.database import Database
from bot.store.store import Store
from bot.workflow import metrics
from bot.workflow.services import Services


class Runtime:
    """The connections and the settings of a process. Set-up can replace the settings while it runs."""

    def __init__(self, settings: Settings, database: Database) -> None:
        """`configure` must be called before anything else."""
        self.database = database
        self.store = Store(database)
        self.runs = self.store.runs
        self.facts = self.store.facts
        # With SQLite a restarted server is the same worker, and recovers its own jobs at once.
        self.worker_id = "local" if database.file else uuid4().hex
        uses_sandbox = bool(settings.reproduce_repositories)
        self.queue = DurableQueue(database, self.worker_id, settings.max_concurrent_runs, uses_sandbox)
        self.sandbox = Sandbox(settings.environments, settings.max_environment_bytes, settings.private_key_file)
        # What maintenance last saw: when the database and the queue both answered, and whether the queue is full.
        self.last_healthy = 0.0
        self.is_overloaded = False
        # Jobs that began under earlier settings may still use these, so all are closed only at the end.
        self._pools: list[ModelPool] = []
        self._sessions: list[ClientSession] = []

    def configure(self, settings: Settings) -> None:
        """Takes new settings without a restart, or raises UsageError and keeps the old ones."""
        hosts, models = Hosts.from_url(settings.github_url), ModelPool(settings)
        session = open_session(hosts)
        self._sessions.append(session)
        app = None if settings.missing_app_variables() else connect_app(session, settings)
        self.settings, self.hosts, self.models, self.session = settings, hosts, models, session
        self.services = Services(settings, self.store, self.queue, models, hosts, self.sandbox, app)
        self._pools.append(models)

    @property
    def has_app(self) -> bool:
        return self.services.configured_app is not None

    @property
    def app(self) -> GitHubApp:
        return self.services.app

    async def close(self) -> None:
        await asyncio.gather(*(pool.aclose() for pool in self._pools), *(each.close() for each in self._sessions))


def connect_app(session: ClientSession, settings: Settings) -> GitHubApp:
    """Returns the App's client. Raises UsageError if the id or the key is malformed."""
    key = settings.app_key()
    if not settings.app_id.isdecimal():
        raise UsageError("DIFFPROOF_APP_ID is not a number.", "Use the App ID from the App's settings page.")
    try:
        load_pem_private_key(key.encode(), password=None)
    except (ValueError, TypeError):
        raise UsageError(
            "The App's private key is not an unencrypted key in PEM form.",
            "Set DIFFPROOF_PRIVATE_KEY_FILE to the .pem file from the App's settings page.",
        ) from None
    return GitHubApp(
        session, Hosts.from_url(settings.github_url), settings.app_id, key, on_request=metrics.observe_github
    )


@asynccontextmanager
async def open_runtime(settings: Settings, runs_jobs: bool = True) -> AsyncIterator[Runtime]:
    async with AsyncExitStack() as stack:
        database = await stack.enter_async_context(open_storage(settings))
        if database.file and runs_jobs:
            stack.enter_context(as_only_server(database.file.parent))
        await ensure_job_queue_access(database)
        runtime = Runtime(settings, database)
        stack.push_async_callback(runtime.close)
        runtime.configure(settings)
        yield runtime


@contextmanager
def as_only_server(folder: Path) -> Iterator[None]:
    """Locks the data folder, since two servers cannot share one SQLite database."""
    with (folder / "server.lock").open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(
                f"Another Diffproof server is already using the SQLite database in {folder}.",
                "Stop it, choose another DIFFPROOF_DATA_DIR, or set DIFFPROOF_DATABASE_URL to PostgreSQL.",
            ) from None
        yield
