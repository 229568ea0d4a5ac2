from contextlib import AsyncExitStack
from dataclasses import dataclass, replace

import pytest

from bot.context import Symbols
from bot.core.config.limits import Limits
from bot.core.diff.cutting import cut_file
from bot.core.diff.text import Text
from bot.core.markup import show_scope
from bot.source.git.local import open_local
from testkit.repo import GitRepo


@dataclass
class Changed:
    symbols: Symbols
    scopes: list

    async def context(self, max_bytes=20_000):
        return await self.symbols.context_for(self.scopes, max_bytes)

    async def shown(self, max_bytes=20_000):
        """The related code."""
        return "\n".join(line for excerpt in (await self.context(max_bytes)).excerpts for line in excerpt.lines)

    async def whys(self, max_bytes=20_000):
        return [excerpt.why for excerpt in (await self.context(max_bytes)).excerpts if excerpt.why]

    async def scope_text(self, max_bytes=20_000):
        """The scopes as the model gets them."""
        context = await self.context(max_bytes)
        return "\n".join(show_scope(scope, context.enclosing.get(scope.id, ())) for scope in self.scopes)


@pytest.fixture
async def change(tmp_path):
    """Commits `before`, then `after` on top of it, and gives that change's symbols and scopes."""
    async with AsyncExitStack() as stack:

        async def make(before, after, skip=lambda path: False):
            repo = GitRepo(tmp_path / "repo")
            base, head = repo.commit(before), repo.commit(after)
            opened = open_local(repo.path, base=base, head=head, whole=False, data_dir=tmp_path, limits=Limits())
            snapshot = (await stack.enter_async_context(opened)).snapshot
            scopes = []
            for each in snapshot.changes:
                old = await snapshot.old.text(each.old_path) if each.old_blob else Text()
                new = await snapshot.new.text(each.path) if each.new_blob else Text()
                scopes += cut_file(each, old, new)
            return Changed(Symbols(snapshot, skip), [replace(s, id=f"s{n}") for n, s in enumerate(scopes, 1)])

        yield make
