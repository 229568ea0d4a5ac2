"""A change: two trees, what differs between them, and the tree that holds the rules of its review."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from bot.core.change import FileChange
from bot.core.errors import SourceError
from bot.core.limits import Limits
from bot.core.text import Side
from bot.source.diff import find_changes
from bot.source.git import Git
from bot.source.objects import Objects, open_objects
from bot.source.tree import Tree, load_trees


@dataclass(frozen=True, slots=True)
class Snapshot:
    old: Tree
    new: Tree
    rules: Tree
    changes: tuple[FileChange, ...]

    def tree(self, side: Side) -> Tree:
        return self.new if side == "new" else self.old


async def read_snapshot(objects: Objects, *, base: str | None, head: str, rules: str | None) -> Snapshot:
    """Takes ids of commits; None is the empty tree."""
    empty = "" if base and rules else await objects.git.line("mktree")
    old, new, rules_tree = await load_trees(objects, base or empty, head, rules or empty)
    return Snapshot(old, new, rules_tree, await find_changes(objects, old, new))


@asynccontextmanager
async def open_snapshot(
    git_dir: Path, *, base: str | None, head: str, rules: str, limits: Limits
) -> AsyncIterator[Snapshot]:
    """Compares `head` with `base` itself, not with their merge base. With no base, every file is new."""
    git = Git.as_user(git_dir)

    async def resolved(revision: str) -> str:
        if commit := await git.commit(revision):
            return commit
        raise SourceError(f"The repository has no commit {revision}.", "Fetch it first.")

    folder, object_format = await git.path("--git-path", "objects"), await git.line("rev-parse", "--show-object-format")
    async with open_objects(folder, object_format, limits) as objects:
        yield await read_snapshot(
            objects, base=await resolved(base) if base else None, head=await resolved(head), rules=await resolved(rules)
        )
