"""Runs the real `diffproof` command, as a server or once, against the fakes."""

import asyncio
import itertools
import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from testkit.github import FakeGitHub
from testkit.model import FakeModel

ROOT = Path(__file__).parent.parent
COMMAND = (sys.executable, "-m", "bot")


def environment(data_dir, settings):
    """Returns the environment for a `diffproof` process, without any of the developer's own settings or keys."""
    kept = {name: value for name, value in os.environ.items() if name in ("PATH", "HOME", "TMPDIR", "LANG")}
    own = {name if name.isupper() else f"DIFFPROOF_{name.upper()}": str(value) for name, value in settings.items()}
    return {**kept, "PYTHONPATH": str(ROOT), "DIFFPROOF_DATA_DIR": str(data_dir), **own}


def checkout_of(revision, folder):
    """Writes the product as an earlier commit had it into a folder. Returns None if this clone lacks it."""
    archive = subprocess.run(["git", "archive", revision, "bot", "app.yml"], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        return None
    folder.mkdir(parents=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


async def until(condition, timeout=60):
    """Waits for a condition, and returns its value."""
    async with asyncio.timeout(timeout):
        while not (value := condition()):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return value


@dataclass
class CommandResult:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


async def diffproof(*arguments, data_dir, cwd=None, **settings):
    """Runs the command to its end, and returns its exit code and output."""
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    env = environment(data_dir, settings)
    process = await asyncio.create_subprocess_exec(*COMMAND, *map(str, arguments), cwd=cwd, env=env, **pipes)
    out, err = await process.communicate()
    return CommandResult(process.returncode, out.decode(), err.decode())


class Server:
    """`diffproof serve`, or with `worker=True` `diffproof worker`. Settings are given without their prefix."""

    _numbers = itertools.count(1)

    def __init__(self, data_dir, worker=False, source=ROOT, **settings):
        self.source = source
        self.data_dir = Path(data_dir)
        self.settings = settings
        self.port = None if worker else free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.data_dir.parent.mkdir(parents=True, exist_ok=True)
        self.log_file = self.data_dir.with_name(f"{self.data_dir.name}-{next(self._numbers)}.log")
        self.process = None

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, kind, error, traceback):
        await self.kill()
        if error is not None:
            error.add_note(f"The server's log ends:\n{self.log[-3000:]}")

    @property
    def log(self):
        return self.log_file.read_text()

    async def start(self, **changed_settings):
        self.settings |= changed_settings
        arguments = ("serve", "--port", str(self.port)) if self.port else ("worker",)
        with self.log_file.open("a") as log:
            offset, env = log.tell(), environment(self.data_dir, self.settings)
            self.process = await asyncio.create_subprocess_exec(
                *COMMAND, *arguments, cwd=self.source, env=env, stdout=log, stderr=log
            )
        await until(lambda: "Ready" in self.log[offset:] or self.process.returncode is not None, 120)
        assert self.process.returncode is None, self.log

    async def kill(self):
        with suppress(ProcessLookupError):
            self.process.kill()
        await self.process.wait()

    async def stop(self):
        self.process.terminate()
        return await self.process.wait()

    async def wait_until_idle(self):
        """Waits until a server on SQLite has no job left, and so has posted everything."""

        def count(file, query):
            with closing(sqlite3.connect(self.data_dir / file, timeout=30)) as database:
                return database.execute(f"SELECT count(*) FROM {query}").fetchone()[0]

        # Two kinds of delayed job are not waited for: those of the review queue, which only check whether a run is
        # unfinished, and those with `:look-` in their id, which only check whether a replica was behind.
        delayed = "status = 'DELAYED' AND queue_name = 'events' AND workflow_uuid NOT LIKE '%:look-%'"
        jobs = f"workflow_status WHERE status IN ('ENQUEUED', 'PENDING') OR ({delayed})"
        runs = "runs WHERE state != 'done'"
        queries = [("jobs.sqlite", jobs), ("ledger.sqlite", runs), ("jobs.sqlite", jobs)]
        await until(lambda: not any(count(*query) for query in queries))

    def back_up(self, folder):
        """Copies the databases of an idle server."""
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("ledger.sqlite", "jobs.sqlite"):
            with (
                closing(sqlite3.connect(self.data_dir / name)) as live,
                closing(sqlite3.connect(folder / name)) as copy,
            ):
                live.backup(copy)

    async def restore(self, folder):
        """Restarts the server on the databases that `back_up` copied."""
        await self.kill()
        for file in self.data_dir.glob("*.sqlite*"):
            file.unlink()
        shutil.copytree(folder, self.data_dir, dirs_exist_ok=True)
        await self.start()

    def freeze(self):
        """Suspends the process until `thaw`."""
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    async def request(self, method, path, **options):
        async with aiohttp.ClientSession() as session, session.request(method, self.url + path, **options) as answer:
            await answer.read()
            return answer

    async def command(self, *arguments):
        """Runs another `diffproof` command with this server's settings."""
        return await diffproof(*arguments, data_dir=self.data_dir, **self.settings)


class World:
    """A fake GitHub, a scripted model, and a real server between them."""

    def __init__(self, github, model, server):
        self.github, self.model, self.server = github, model, server
        self._owners = itertools.count(1)

    def repo(self, files=None, **options):
        """Creates a repository with an owner, and so an installation and a daily budget, of its own."""
        return self.github.create_repo(f"acme{next(self._owners)}/shop", files, **options)

    def calls(self):
        """Returns the stages of the model calls so far, and forgets those calls."""
        stages = [request.stage for request in self.model.requests]
        self.model.requests.clear()
        return stages


@asynccontextmanager
async def running_world(folder, protocol="anthropic", **settings):
    async with AsyncExitStack() as stack:
        github = await stack.enter_async_context(FakeGitHub(Path(folder) / "github"))
        model = await stack.enter_async_context(FakeModel(protocol))
        server = Server(Path(folder) / "data", **{**github.env(), **model.env(), **settings})
        github.webhook_url = f"{server.url}/webhook"
        await stack.enter_async_context(server)
        yield World(github, model, server)
