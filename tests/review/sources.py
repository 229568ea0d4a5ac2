"""The source of a change, for tests that need no whole review."""

from contextlib import asynccontextmanager

from bot.core.config.schema import Config
from bot.review.change_source import ChangeSource
from bot.source.rules import read_rules
from testkit.repo import GitRepo
from tests.source.helpers import open_snapshot


@asynccontextmanager
async def open_source(folder, before, after=None, ignore=(), on_default_branch=None):
    repo = GitRepo(folder)
    base = repo.commit(before)
    head = repo.commit(after or {"changed.py": "x = 1\n"})
    default_branch = repo.commit(on_default_branch) if on_default_branch else None
    async with open_snapshot(repo, base, head, default_branch) as snapshot:
        rules = await read_rules(snapshot.rules, Config(ignore=ignore), [])
        yield ChangeSource(snapshot, rules, lambda path: False)
