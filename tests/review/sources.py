"""The source of a change, for tests that need no whole review."""

from contextlib import asynccontextmanager

from bot.core.config.schema import Config
from bot.review.change_source import ChangeSource
from bot.source.rules import read_rules
from testkit.repo import GitRepo
from tests.source.helpers import open_snapshot


@asynccontextmanager
async def open_source(folder, before, after=None, ignore=()):
    repo = GitRepo(folder)
    repo.commit(before)
    repo.commit(after or {"changed.py": "x = 1\n"})
    async with open_snapshot(repo, "HEAD~", "HEAD") as snapshot:
        rules = await read_rules(snapshot.rules, Config(ignore=ignore), [])
        yield ChangeSource(snapshot, rules, lambda path: False)
