"""Ways to catch a server at a chosen point, and to look at what it has stored."""

import asyncio
import json
import re
from collections import Counter
from contextlib import asynccontextmanager

from bot.store.database import database_url, open_database
from bot.store.runs import Runs
from testkit.github.faults import Fault
from testkit.harness import until
from testkit.scripts import BUGGY_SHOP, SHOP, module, reviewer

# With requests of this size, these files take three conversations or more.
SMALL_REQUESTS = 16 * 1024
THREE_FILES = {f"{name}/code.py": module(name, 4) for name in ("north", "south", "west")}
THREE_FILES["north/code.py"] += "rate = -1  # BUG\n"


class BlockedModel:
    """A model's script that keeps the chosen requests waiting until it is opened."""

    def __init__(self, model, blocks=lambda seen: True):
        self.waiting = []
        self._blocks, self._open = blocks, asyncio.Event()
        model.script = self._answer

    async def _answer(self, seen):
        if self._blocks(seen) and not self._open.is_set():
            self.waiting.append(seen)
            await self._open.wait()
        return reviewer(seen)

    async def reached(self, count=1):
        await until(lambda: len(self.waiting) >= count)

    def open(self):
        self._open.set()


def intercept(github, method, path, action, *, takes_effect, when=lambda body: True):
    """Calls `action` as the next such request arrives, and leaves it unanswered. The event returned is then set."""
    usual, caught = github.next_fault, asyncio.Event()

    def next_fault(its_method, its_path):
        if its_method == method and re.search(path, its_path) and not caught.is_set():
            request = next(each for each in reversed(github.requests) if (each.method, each.path) == (method, its_path))
            if when(request.body):
                action()
                caught.set()
                return Fault(status=None, after_effect=takes_effect)
        return usual(its_method, its_path)

    github.next_fault = next_fault
    return caught


def concludes(body):
    return "conclusion" in body


async def faulty_pull(world, **options):
    return await world.repo({"shop.py": SHOP}).open_pull({"shop.py": BUGGY_SHOP}, **options)


async def assert_blocked_once(pull, timeout=90):
    await pull.wait_for_check(timeout=timeout)
    assert [check["conclusion"] for check in pull.checks] == ["failure"], pull.checks
    assert (len(pull.reviews), len(pull.review_comments)) == (1, 1)


def title(pull):
    return pull.checks[-1]["output"]["title"] if pull.checks else ""


def run_id(check):
    return check["external_id"].partition(":")[2]


def scopes_in(requests):
    return Counter(scope.text for seen in requests if seen.stage == "review" for scope in seen.scopes.values())


def log_lines(server):
    return [json.loads(line) for line in server.log.splitlines()]


def database_of(server):
    return open_database(database_url(server.settings.get("database_url"), server.data_dir))


@asynccontextmanager
async def runs_of(server):
    async with database_of(server) as database:
        yield Runs(database)


async def eventually(question, timeout=60):
    """`until` for a coroutine function."""
    async with asyncio.timeout(timeout):
        while not (answer := await question()):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
    return answer


async def all_done(server):
    async with runs_of(server) as runs:

        async def is_idle():
            return not any((await runs.count_unfinished()).values())

        await eventually(is_idle)
