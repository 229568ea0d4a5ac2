"""The sandbox of one process: checks that it works, and opens and prunes environments."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path

from bot.sandbox import folders, limits
from bot.sandbox.bubblewrap import Job, find_program, why_not_started
from bot.sandbox.build import set_up
from bot.sandbox.cache import Cache
from bot.sandbox.environment import CachedEnvironment, describe
from bot.sandbox.interface import Environment, OpenEnvironment, SandboxUnavailable, SetupFailed
from bot.sandbox.key import environment_key
from bot.sandbox.process import run_job
from bot.source.git.tree import Tree

SCRIPTS_AT_ONCE = 2
SETUPS_AT_ONCE = 2
_CHECK_SECONDS = 30
# The endings of variables such as GOOGLE_APPLICATION_CREDENTIALS.
_NAMES_A_KEY_FILE = ("_KEY_FILE", "_TOKEN_FILE", "_CREDENTIALS", "_CREDENTIALS_FILE")


class Sandbox:
    """Keeps environments in `folder`, which is directly inside the data folder.

    `key_file` is the App's key, which is hidden wherever it lies.
    """

    def __init__(self, folder: Path, max_bytes: int, key_file: Path | None = None) -> None:
        self._key_file = key_file
        self._folder = folder
        self._max_bytes = max_bytes
        self._script_turns = asyncio.Semaphore(SCRIPTS_AT_ONCE)
        self._setup_turns = asyncio.Semaphore(SETUPS_AT_ONCE)

    async def check(self) -> None:
        """Runs a trial script. Raises SandboxUnavailable, with the cause and the remedy, unless that works."""
        find_program()
        with self._reporting_disk_errors():
            async with self._cache.new_folder() as folder:
                for name in ("tree", "home", "tracked"):
                    (folder / name).mkdir()
                await folders.hand_over(*folder.iterdir())
                job = Job(("./trial",), "trial", "#!/bin/sh\n", limits.SCRIPT, folder, folder / "tracked")
                result = await run_job(job, self._private, _CHECK_SECONDS)
        if result.exit_code != 0:
            raise why_not_started(result.output)

    def environments_of(self, repository: str, setup: str) -> OpenEnvironment:
        """Returns what opens a repository's environments. `repository` is the ledger's id for it."""
        return partial(self._open, repository, setup)

    async def prune(self, keep_days: float) -> None:
        """Deletes the environments that are idle for so long, have expired or do not fit, except for open ones."""
        await self._cache.prune(keep_days)

    async def remove(self, repository: str) -> None:
        """Deletes a repository's environments. One that is open goes when it is closed."""
        await self._cache.remove(repository)

    @property
    def _cache(self) -> Cache:
        return Cache(self._folder.resolve(), self._max_bytes)

    @property
    def _private(self) -> Sequence[Path]:
        """What must be hidden even if it lies under /usr. The working folder may have a `.env`."""
        keys = [value for name, value in os.environ.items() if name.endswith(_NAMES_A_KEY_FILE)]
        paths = [str(self._folder), str(self._folder.parent), "~", ".", str(self._key_file or ""), *keys]
        return [Path(os.path.expanduser(path)) for path in paths if path]

    @asynccontextmanager
    async def _open(self, repository: str, setup: str, tree: Tree, max_seconds: float) -> AsyncIterator[Environment]:
        find_program()
        loop = asyncio.get_running_loop()
        deadline = loop.time() + max_seconds

        async def build(folder: Path) -> None:
            async with self._setup_turns:
                # From here the command's own limit applies, which keeps its output.
                waiting.reschedule(None)
                await set_up(folder, setup, tree, self._private, deadline - loop.time())

        await tree.load()
        key = await asyncio.to_thread(environment_key, setup, tree.entries)
        async with AsyncExitStack() as stack:
            with self._reporting_disk_errors():
                try:
                    async with asyncio.timeout_at(deadline) as waiting:
                        folder = await stack.enter_async_context(self._cache.open(repository, key, build))
                except TimeoutError:
                    raise SetupFailed(
                        "The time for set-up ran out while another review's set-up was running.", "Review again.", ""
                    ) from None
                scratch = await stack.enter_async_context(self._cache.new_folder())
                description = await asyncio.to_thread(describe, setup, folder)
            yield CachedEnvironment(description, folder, scratch, self._private, self._script_turns)

    @contextmanager
    def _reporting_disk_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SandboxUnavailable(
                f"The folder for environments cannot be used: {error.strerror}.",
                "Check the permissions of the data folder, and the free space on its disk.",
            ) from None
