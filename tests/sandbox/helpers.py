"""A repository with a sandbox, and ways to look at what it leaves on the host."""

import asyncio
import time
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from bot.core.config.limits import Limits
from bot.core.findings.reproduction import Script
from bot.sandbox.sandbox import Sandbox
from bot.source.git.objects import open_objects
from bot.source.git.tree import load_trees
from testkit.repo import GitRepo


def shell(text, path="repro.sh"):
    return Script(path=path, text=text, command=("sh", path), expected="")


def python(text):
    return Script(path="repro.py", text=text, command=("python3", "repro.py"), expected="")


class Project:
    def __init__(self, repo, objects, data):
        self.repo, self.objects, self.data = repo, objects, data
        self.folder = data / "environments"
        self.sandbox = Sandbox(self.folder, 10**9)

    @classmethod
    @asynccontextmanager
    async def open(cls, folder):
        repo = GitRepo(folder / "repo")
        (folder / "data").mkdir(mode=0o700, exist_ok=True)
        async with open_objects(repo.path / ".git/objects", "sha1", Limits()) as objects:
            yield cls(repo, objects, folder / "data")

    async def tree(self, commit):
        return (await load_trees(self.objects, commit))[0]

    async def commit(self, files=None):
        return await self.tree(self.repo.commit(files))

    def environment(self, tree, setup="", repository="acme/shop", seconds=60):
        return self.sandbox.environments_of(repository, setup)(tree, seconds)

    async def run(self, script, setup="", seconds=30):
        tree = await self.commit({"a.txt": "a\n"})
        async with self.environment(tree, setup) as environment:
            return await environment.run(script, tree, seconds)

    def kept(self):
        """Returns the folders in the cache."""
        return sorted(path for path in self.folder.glob("*") if path.is_dir())


def is_running(argument):
    """Whether any process has exactly this argument."""
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if argument.encode() in path.read_bytes().split(b"\0"):
                return True
    return False


def unique_seconds():
    """Returns an argument for `sleep` by which a test finds its process, which ends by itself if the test fails."""
    return f"40.{time.time_ns()}"


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.02)
