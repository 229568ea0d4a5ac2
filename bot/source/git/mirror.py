"""A cache of one remote repository's commits, fetched by id and without their history."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from bot.core.config.limits import Limits
from bot.core.diff.comparison import MAX_MESSAGES, NO_COMMON_HISTORY, Comparison
from bot.core.errors import SourceError, Unavailable
from bot.source.git.clones import MIRROR_LOCK, Clone, current_clone, ref_of
from bot.source.git.locks import lock, try_lock
from bot.source.git.objects import Objects, open_objects
from bot.source.git.process import OBJECT_ID, Git, GitError, create_bare, decode_path
from bot.source.git.remote import Remote
from bot.source.git.snapshot import Snapshot, read_snapshot
from bot.source.git.tree import Tree, load_trees

FETCH_SECONDS = 900
LIST_SECONDS = 60
_SIZE_CHECK_SECONDS = 0.2
# Packs only, so that the size is quick to measure; and a huge blob is streamed, not loaded.
_FETCH_SETTINGS = {"fetch.unpackLimit": "1", "core.bigFileThreshold": "16m"}
_FETCH_OPTIONS = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
# The last is git's own number for all of the history.
_HISTORY_DEPTHS = (100, 2000, 2**31 - 1)

_View = TypeVar("_View", Snapshot, Tree)


class Mirror:
    """Reads a remote repository, through a cache in `folder` that several tasks and processes can share."""

    def __init__(self, folder: Path, url: str, token: Callable[[], Awaitable[str]], *, max_fetch_bytes: int) -> None:
        self._folder = folder
        self._remote = Remote(url, token)
        self._max_fetch_bytes = max_fetch_bytes

    async def tips(self, branches: Iterable[str]) -> dict[str, str]:
        """Returns the commit of each of these branches that exists, as the server has it now."""
        wanted = set(branches)
        return {branch: commit for branch, commit in (await self.tips_matching(wanted)).items() if branch in wanted}

    async def tips_matching(self, patterns: Iterable[str]) -> dict[str, str]:
        """Returns the commit of each branch that one of these names or globs matches."""
        wanted = [f"refs/heads/{pattern}" for pattern in patterns]
        if not wanted:
            return {}
        try:
            with TemporaryDirectory(prefix="diffproof-") as scratch:
                create_bare(Path(scratch))
                command = ("ls-remote", "--heads", "--", self._remote.url, *wanted)
                listing = await self._remote.run(Git.isolated(Path(scratch)), *command, seconds=LIST_SECONDS)
        except (GitError, OSError) as error:
            raise _unavailable(error) from None
        refs = (decode_path(line).partition("\t") for line in listing.splitlines())
        return {name.removeprefix("refs/heads/"): commit for commit, _, name in refs}

    async def compare(self, base: str, head: str) -> Comparison:
        """Compares two commits by their history.

        The history is fetched without files and no deeper than is needed, and is not kept.
        """
        _require_full_ids((base, head))
        try:
            with TemporaryDirectory(prefix="diffproof-") as scratch:
                folder = Path(scratch)
                create_bare(folder)
                for depth in _HISTORY_DEPTHS:
                    await self._fetch(Clone(folder), sorted({base, head}), f"--depth={depth}", "--filter=tree:0")
                    if comparison := await _compare_fetched(Git.isolated(folder), base, head):
                        return comparison
        except (GitError, OSError) as error:
            raise _unavailable(error) from None
        raise SourceError("The git server does not have all of this change's history.", "Rebase it onto its base.")

    def snapshot(
        self, *, base: str, head: str, rules: str, limits: Limits, tip: str | None = None
    ) -> AbstractAsyncContextManager[Snapshot]:
        """Opens the change between two commits, fetching what is missing. `read_snapshot` describes the arguments."""

        async def read(objects: Objects) -> Snapshot:
            snapshot = await read_snapshot(objects, base=base, head=head, rules=rules, tip=tip)
            _require_all_blobs(snapshot.old, snapshot.new, snapshot.rules)
            return snapshot

        return self._open((base, head, rules, tip or rules), limits, read)

    def tree(self, sha: str, limits: Limits) -> AbstractAsyncContextManager[Tree]:
        """Opens one commit's tree, fetching it if it is missing."""

        async def read(objects: Objects) -> Tree:
            (tree,) = await load_trees(objects, sha)
            _require_all_blobs(tree)
            return tree

        return self._open((sha,), limits, read)

    @asynccontextmanager
    async def _open(
        self, commits: Sequence[str], limits: Limits, read: Callable[[Objects], Awaitable[_View]]
    ) -> AsyncIterator[_View]:
        """Fetches the commits, and yields what `read` makes of them.

        If that fails, the clone may be damaged, so it is retired and a fresh one is tried once.
        """
        _require_full_ids(commits)
        for is_last_try in (False, True):
            async with AsyncExitStack() as stack:
                clone = None
                try:
                    async with lock(self._folder / MIRROR_LOCK, 2 * FETCH_SECONDS):
                        clone = await asyncio.to_thread(current_clone, self._folder, 2 * self._max_fetch_bytes)
                        stack.enter_context(try_lock(clone.readers_lock, shared=True))
                        await self._fetch_missing(clone, sorted(set(commits)))
                    objects = await stack.enter_async_context(open_objects(clone.path / "objects", "sha1", limits))
                    view = await read(objects)
                except (GitError, OSError) as error:
                    if clone:
                        clone.retire()
                    if is_last_try:
                        raise _unavailable(error) from None
                    continue
                try:
                    yield view
                except GitError as error:
                    objects.damaged = True
                    raise _unavailable(error) from None
                finally:
                    if objects.damaged:
                        clone.retire()
                return

    async def _fetch_missing(self, clone: Clone, commits: Sequence[str]) -> None:
        if missing := [commit for commit in commits if not clone.has_commit(commit)]:
            clone.begin_fetch()
            try:
                await self._fetch(clone, missing, "--depth=1")
            finally:
                clone.end_fetch()
        clone.keep_recent_refs(commits)

    async def _fetch(self, clone: Clone, commits: Sequence[str], *options: str) -> None:
        """Fetches commits into a clone. Stops with SourceError if the clone grows by more than the limit."""
        git = Git.isolated(clone.path).with_settings(_FETCH_SETTINGS)
        max_size = clone.size() + self._max_fetch_bytes
        refspecs = [f"+{sha}:{ref_of(sha)}" for sha in commits]
        command = ("fetch", *_FETCH_OPTIONS, *options, "--", self._remote.url, *refspecs)
        fetch = asyncio.create_task(self._remote.run(git, *command, seconds=FETCH_SECONDS))
        try:
            while not fetch.done():
                await asyncio.wait([fetch], timeout=_SIZE_CHECK_SECONDS)
                if clone.size() > max_size:
                    # The fetch may have finished, and its commits must not count as fetched the next time.
                    clone.retire()
                    raise SourceError(
                        f"Fetching this change takes more than {self._max_fetch_bytes:,} bytes.",
                        "Take the large files out of the change, or raise DIFFPROOF_MAX_FETCH_BYTES.",
                    )
            fetch.result()
        finally:
            fetch.cancel()
            await asyncio.gather(fetch, return_exceptions=True)


async def _compare_fetched(git: Git, base: str, head: str) -> Comparison | None:
    """Compares two commits in a repository that may be shallow.

    Returns None if history that has not been fetched could change the result.
    """
    shallow = git.folder / "shallow"
    cut_off = set(shallow.read_text().split()) if shallow.exists() else set()
    merge_bases = (await git.output("merge-base", "--all", base, head, ok=(0, 1))).split()
    if cut_off:
        on_one_side = (await git.output("rev-list", f"{base}...{head}")).split()
        # Of two merge bases, one may descend from the other by way of commits that are missing here.
        if len(merge_bases) != 1 or not cut_off.isdisjoint(on_one_side):
            return None
    if not merge_bases:
        raise SourceError(*NO_COMMON_HISTORY)
    log = await git.run("log", "-z", "--reverse", "--topo-order", "--format=%H %P%n%B", f"{base}..{head}")
    parents, messages = {}, []
    for record in filter(None, log.decode(errors="replace").split("\0")):
        ids, _, message = record.partition("\n")
        commit, *commit_parents = ids.split()
        parents[commit] = tuple(commit_parents)
        messages.append(message.strip())
    return Comparison(merge_bases[0], tuple(messages[:MAX_MESSAGES]), parents)


def _require_full_ids(commits: Sequence[str]) -> None:
    if not all(map(OBJECT_ID.fullmatch, commits)):
        raise SourceError("A commit must be named by its full id.")


def _require_all_blobs(*trees: Tree) -> None:
    """Raises GitError if a tree lacks a blob. We fetch every blob, so that means that the clone is damaged."""
    if any(entry.is_missing for tree in set(trees) for entry in tree.entries.values()):
        raise GitError("ls-tree", "fatal: a blob is missing")


def _unavailable(error: GitError | OSError) -> Unavailable:
    cause = error.message if isinstance(error, GitError) else error.strerror
    return Unavailable(
        f"The repository could not be read ({cause}).", "Try again. If it goes on, check the data folder's free space."
    )
