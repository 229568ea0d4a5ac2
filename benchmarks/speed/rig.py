"""A fresh server, and the measuring of one review on it."""

import itertools
import os
import random
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed import process
from benchmarks.speed.changes import Change, added_lines
from bot.core.config.limits import Limits
from bot.core.runs.run import PullRequestKey
from bot.core.verdict.report import Report
from bot.source.git.mirror import Mirror
from bot.store.database import database_url, open_database
from bot.store.ledger import Facts
from bot.store.runs import Runs
from bot.workflow.verdicts import load_report
from testkit.github.pull import Pull
from testkit.harness import World, running_world
from testkit.scripts import SHOP

TITLE, DESCRIPTION = "Rework the modules", "Tidies the code and its tests. Existing callers must keep working."
PATIENCE_SECONDS = 900
_NEW_LINE = re.compile(r"^(\d+) [+ ] ", re.MULTILINE)


@dataclass(frozen=True)
class Measured:
    """`added` counts the lines of files that are not excluded, and `reached` those of them that a request showed."""

    added: int
    reached: int
    excluded: int
    changed: int
    unreviewed: int
    conclusion: str
    calls: int
    sent: int
    largest_request: int
    github_requests: int
    progress_updates: int
    wall_seconds: float
    fakes_seconds: float
    cpu_seconds: float
    peak_mb: float

    @property
    def seconds(self) -> float:
        return self.wall_seconds - self.fakes_seconds


class Rig:
    def __init__(self, world: World) -> None:
        self.world = world
        self.pid = world.server.process.pid
        self._owners = itertools.count(1)

    async def warm_up(self) -> None:
        """Runs one review of other code, so that no row pays for imports."""
        pull = await self.world.repo({"shop.py": SHOP}).open_pull({"shop.py": SHOP.replace("0.2", "0.25")})
        await pull.wait_for_check(timeout=PATIENCE_SECONDS)
        await process.until_idle(self.pid)

    async def open(self, change: Change) -> Pull:
        """Opens a pull request in a repository of its own, with the mirror fetched and the delivery not yet sent."""
        repo = self.world.github.import_repo(f"team{next(self._owners)}/code", change.clone, change.base)
        pull = await repo.open_pull(head=change.head, title=TITLE, body=DESCRIPTION, deliver=False)
        await self._fetch(pull)
        return pull

    async def review(self, change: Change) -> Measured:
        return await self.measure(await self.open(change))

    async def push_lines(self, pull: Pull, count: int) -> list[Measured]:
        """Measures pushes that each edit another of the reviewed lines."""
        excluded = _excluded(await self._report(pull))
        lines = sorted(line for line in added_lines(pull.repo.git, pull.base_sha, pull.head) if line[0] not in excluded)
        pushes = []
        for path, number in random.Random(0).sample(lines, count):
            content = pull.repo.git.run("show", f"{pull.head}:{path}").split(b"\n")
            content[number - 1] += b"  # checked"
            await pull.push({path: b"\n".join(content)}, deliver=False)
            await self._fetch(pull)
            pushes.append(await self.measure(pull))
        return pushes

    async def measure(self, pull: Pull) -> Measured:
        """Sends the last delivery. The clock stops at the completed check, and the counts once the server is idle."""
        github, model = self.world.github, self.world.model
        github.requests.clear()
        model.requests.clear()
        cpu, fakes, started = process.cpu_seconds(self.pid), process.cpu_seconds(os.getpid()), time.perf_counter()
        await github.redeliver(pull.last_delivery)
        check = await pull.wait_for_check(timeout=PATIENCE_SECONDS)
        wall = time.perf_counter() - started
        cpu, fakes = process.cpu_seconds(self.pid) - cpu, process.cpu_seconds(os.getpid()) - fakes
        await github.wait_for_deliveries()
        await process.until_idle(self.pid)

        report, added = await self._report(pull), added_lines(pull.repo.git, pull.base_sha, pull.head)
        excluded = _excluded(report)
        wanted = {line for line in added if line[0] not in excluded}
        scopes = [scope for request in model.requests for scope in request.scopes.values()]
        shown = {(scope.path, int(number)) for scope in scopes for number in _NEW_LINE.findall(scope.text)}
        progress = sum(each.method == "PATCH" and each.body.get("status") == "in_progress" for each in github.requests)
        sizes = [len(request.body) for request in model.requests]
        return Measured(
            added=len(wanted),
            reached=len(wanted & shown),
            excluded=len(added - wanted),
            changed=sum(file.changed_lines for file in report.files),
            unreviewed=sum(file.unreviewed for file in report.files),
            conclusion=check["conclusion"],
            calls=len(sizes),
            sent=sum(sizes),
            largest_request=max(sizes, default=0),
            github_requests=len(github.requests) - progress,
            progress_updates=progress,
            wall_seconds=wall,
            fakes_seconds=fakes,
            cpu_seconds=cpu,
            peak_mb=process.peak_mb(self.pid),
        )

    async def _fetch(self, pull: Pull) -> None:
        async def token() -> str:
            return self.world.github.user_token(pull.author)

        folder = self.world.server.data_dir / "mirrors" / str(pull.repo.id)
        mirror = Mirror(folder, pull.repo.clone_url, token, max_fetch_bytes=2**31)
        for commit in {pull.base_sha, pull.repo.git.merge_base(pull.base_sha, pull.head), pull.head}:
            async with mirror.tree(commit, Limits()):
                pass

    async def _report(self, pull: Pull) -> Report:
        async with open_database(database_url(None, self.world.server.data_dir)) as database:
            runs = await Runs(database).of_pull(PullRequestKey(repository=str(pull.repo.id), pull=str(pull.number)))
            return await load_report(Facts(database), runs[-1])


def _excluded(report: Report) -> set[str]:
    return {file.path for file in report.files if file.state == "excluded"}


@asynccontextmanager
async def fresh_rig(**settings: object) -> AsyncIterator[Rig]:
    """Yields a rig whose server has started, is idle, and has nothing in its caches."""
    with TemporaryDirectory(prefix="diffproof-bench-") as folder:
        async with running_world(Path(folder), **settings) as world:
            await process.until_idle(world.server.process.pid)
            yield Rig(world)
