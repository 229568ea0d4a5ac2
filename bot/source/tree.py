"""One commit's files, read from git objects only."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bot.core.change import SUBMODULE_MODE
from bot.core.errors import SourceError
from bot.core.text import Text
from bot.source.git import decode_path
from bot.source.objects import Objects

SEARCH_SECONDS = 20
# About a million files. A few small trees that name each other can list far more.
MAX_LISTING_BYTES = 128 * 1024 * 1024


class TreeEntry(NamedTuple):
    """`size` is None for a submodule, whose `blob` is its commit, and for a blob that the clone lacks."""

    mode: str
    blob: str
    size: int | None

    @property
    def is_missing(self) -> bool:
        return self.size is None and self.mode != SUBMODULE_MODE


class Tree:
    def __init__(self, objects: Objects, commit: str) -> None:
        self.commit = commit
        self._objects = objects
        self._entries: Mapping[str, TreeEntry] | None = None

    @property
    def entries(self) -> Mapping[str, TreeEntry]:
        if self._entries is None:
            raise RuntimeError("The tree is not loaded.")
        return self._entries

    async def load(self) -> None:
        if self._entries is not None:
            return
        entries: dict[str, TreeEntry] = {}
        listed, rest = 0, b""
        async with self._objects.git.stream("ls-tree", "-r", "-z", "--long", self.commit) as chunks:
            async for chunk in chunks:
                listed += len(chunk)
                if listed > MAX_LISTING_BYTES:
                    raise SourceError(f"Commit {self.commit[:12]} holds too many files to be read.")
                *records, rest = (rest + chunk).split(b"\0")
                _add_entries(entries, records)
        await self._objects.mask(entry.blob for entry in entries.values() if self.obstacle(entry))
        if hidden := self._objects.hidden:
            entries = {path: entry for path, entry in entries.items() if not path.startswith(hidden)}
        self._entries = entries

    async def at(self, commit: str) -> "Tree | None":
        """Returns another commit's tree, if its objects are at hand."""
        tree = Tree(self._objects, commit)
        try:
            await tree.load()
        except SourceError:
            return None
        return tree

    def obstacle(self, entry: TreeEntry) -> str | None:
        """Why a file cannot be read, as far as its entry tells."""
        limit = self._objects.limits.max_file_bytes
        if entry.is_missing:
            return "missing from this clone"
        return f"too large ({entry.size:,} bytes; the limit is {limit:,})" if (entry.size or 0) > limit else None

    async def text(self, path: str) -> Text | None:
        """Redacted. None if absent, binary, too large or missing. A symbolic link's text is its target."""
        entry = self.entries.get(path)
        if entry is None or self.obstacle(entry):
            return None
        if entry.mode == SUBMODULE_MODE:
            return Text((f"Subproject commit {entry.blob}",))
        return await self._objects.text(entry.blob, path)

    async def data(self, path: str) -> bytes | None:
        """Not redacted, so for config and parsers only. None if absent, too large, missing or a submodule."""
        entry = self.entries.get(path)
        if entry is None or entry.size is None or self.obstacle(entry):
            return None
        return await self._objects.read(entry.blob)

    async def files_containing(self, needles: Sequence[str], *, whole_word: bool = False) -> list[str]:
        """The text files that hold any of these strings. Raises SourceError past its deadline.

        The search sees secrets, so a caller must look again in the redacted text before it shows a hit.
        """
        # Git searches line by line, and a file with the whole needle has its longest line.
        lines = {max(needle.replace("\0", "\n").split("\n"), key=len).strip("\r") for needle in needles} - {""}
        if not lines:
            return []
        options = ["-l", "-z", "-I", "--fixed-strings", *(["--word-regexp"] if whole_word else [])]
        patterns = "\n".join(sorted(lines)).encode(errors="replace")
        found = await self._objects.masked_git.run(
            "grep", *options, "-f", "-", self.commit, "--", stdin=patterns, ok=(0, 1), seconds=SEARCH_SECONDS
        )
        paths = (decode_path(name[len(self.commit) + 1 :]) for name in found.split(b"\0"))
        return sorted(path for path in paths if path in self.entries)


def _add_entries(entries: dict[str, TreeEntry], records: Sequence[bytes]) -> None:
    for record in records:
        details, _, name = record.partition(b"\t")
        mode, _, blob, size = details.decode().split()
        path = decode_path(name)
        if path in entries:
            raise SourceError("Two files have names that cannot be told apart.", "Give every file a UTF-8 name.")
        entries[path] = TreeEntry(mode, blob, int(size) if size.isdigit() else None)


async def load_trees(objects: Objects, *commits: str) -> list[Tree]:
    """A commit that is named twice is loaded once."""
    trees = {commit: Tree(objects, commit) for commit in commits}
    for outcome in await asyncio.gather(*(tree.load() for tree in trees.values()), return_exceptions=True):
        if outcome:
            raise outcome
    return [trees[commit] for commit in commits]
