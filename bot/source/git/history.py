"""Compares two commits in a repository that may hold only the newer part of their history."""

from bot.core.diff.comparison import MOST_MESSAGES, NO_COMMON_HISTORY, Comparison
from bot.core.errors import SourceError
from bot.source.git.process import Git


async def compare(git: Git, base: str, head: str) -> Comparison | None:
    """Returns the comparison, or None if history that has not been fetched could change it."""
    shallow = git.folder / "shallow"
    cut_off = set(shallow.read_text().split()) if shallow.exists() else set()
    merge_bases = (await git.line("merge-base", "--all", base, head, ok=(0, 1))).split()
    if cut_off:
        on_one_side = (await git.line("rev-list", f"{base}...{head}")).split()
        # Of two merge bases, one may descend from the other by way of commits that are missing here.
        if len(merge_bases) != 1 or not cut_off.isdisjoint(on_one_side):
            return None
    if not merge_bases:
        raise SourceError(*NO_COMMON_HISTORY)
    log = await git.run("log", "-z", "--reverse", "--topo-order", "--format=%H %P%n%B", f"{base}..{head}")
    parents, messages = {}, []
    for record in filter(None, log.decode(errors="replace").split("\0")):
        ids, _, message = record.partition("\n")
        commit, *own = ids.split()
        parents[commit] = tuple(own)
        messages.append(message.strip())
    return Comparison(merge_bases[0], tuple(messages[:MOST_MESSAGES]), parents)
