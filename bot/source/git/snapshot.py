"""A change: two trees, what differs between them, and the tree that holds the rules of its review."""

from dataclasses import dataclass

from bot.core.diff.change import FileChange
from bot.core.diff.text import Side
from bot.source.git.diff import find_changes
from bot.source.git.objects import Objects
from bot.source.git.tree import Tree, load_trees


@dataclass(frozen=True, slots=True)
class Snapshot:
    old: Tree
    new: Tree
    rules: Tree
    changes: tuple[FileChange, ...]
    # The tip of the base branch, into which the change would be merged.
    tip: Tree

    def tree(self, side: Side) -> Tree:
        return self.new if side == "new" else self.old


async def read_snapshot(
    objects: Objects,
    *,
    base: str | None,
    head: str,
    rules: str | None,
    tip: str | None = None,
    within: tuple[str, ...] = (),
) -> Snapshot:
    """Takes ids of commits; None is the empty tree. With `within`, the change is only those paths.

    The base branch's `tip` is by default the commit that holds the rules.
    """
    empty = "" if base and rules else await objects.git.line("mktree")
    old, new, rules_tree, tip_tree = await load_trees(
        objects, base or empty, head, rules or empty, tip or rules or empty
    )
    return Snapshot(old, new, rules_tree, await find_changes(objects, old, new, within), tip_tree)
