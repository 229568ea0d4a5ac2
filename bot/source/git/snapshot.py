"""A change as the rest of the program sees it."""

from dataclasses import dataclass

from bot.core.diff.change import FileChange
from bot.core.diff.text import Side
from bot.source.git.diff import find_changes
from bot.source.git.objects import Objects
from bot.source.git.tree import Tree, load_trees


@dataclass(frozen=True, slots=True)
class Snapshot:
    """The old and the new tree, what differs between them, and the tree from which the review's rules are read."""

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
    """Loads the trees of these commit ids, and compares `base` with `head`.

    A `base` or `rules` of None means the empty tree. The base branch's `tip` defaults to `rules`. With `within`, the
    change is limited to those paths.
    """
    # Git is asked for the empty tree only if that is needed.
    empty = "" if base and rules else await objects.git.output("mktree")
    old, new, rules_tree, tip_tree = await load_trees(
        objects, base or empty, head, rules or empty, tip or rules or empty
    )
    return Snapshot(old, new, rules_tree, await find_changes(objects, old, new, within), tip_tree)
