"""One commit's files, read from git objects only."""

import asyncio
import re
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bot.core.diff.change import SUBMODULE_MODE
from bot.core.diff.escapes import unescape
from bot.core.diff.text import Text
from bot.core.errors import SourceError
from bot.source.decoding import UTF16_MARKS, as_utf8
from bot.source.git.edits import find_edits
from bot.source.git.objects import Objects
from bot.source.git.process import decode_path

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
    """Files go by the names that `PathNames` gives them, which hold no secret."""

    def __init__(self, objects: Objects, commit: str) -> None:
        self.commit = commit
        self.names = objects.names
        self._objects = objects
        self._entries: Mapping[str, TreeEntry] | None = None
        self._utf16_files: list[str] | None = None
        self._finding_utf16 = asyncio.Lock()

    @property
    def entries(self) -> Mapping[str, TreeEntry]:
        if self._entries is None:
            raise RuntimeError("The tree is not loaded.")
        return self._entries

    async def load(self) -> None:
        if self._entries is not None:
            return
        entries: dict[bytes, TreeEntry] = {}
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
            entries = {path: entry for path, entry in entries.items() if not decode_path(path).startswith(hidden)}
        await self.names.add(entries)
        self._entries = {self.names.name_of(path): entry for path, entry in entries.items()}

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
            return Text((f"Subproject commit {entry.blob}",), pointer="submodule")
        return await self._objects.text(entry.blob, path)

    async def lines_added_since(self, path: str, earlier: TreeEntry | None) -> Sequence[range]:
        """Returns the lines of a file that an earlier version lacks. That is all of them if git cannot tell."""
        entry, everything = self.entries[path], [range(1, sys.maxsize)]
        if earlier is None or any(each.size is None or self.obstacle(each) for each in (earlier, entry)):
            return everything
        if earlier.blob == entry.blob:
            return []
        (edits,) = (await find_edits(self._objects.git, [(earlier.blob, entry.blob)])).values()
        return everything if edits is None else [edit.new for edit in edits]

    async def data(self, path: str, max_bytes: int | None = None) -> bytes | None:
        """Not redacted, so for config and parsers only. None if absent, too large, missing or a submodule.

        UTF-16 is converted to UTF-8. `max_bytes` replaces the usual limit on the size of a file.
        """
        entry = self.entries.get(path)
        if entry is None or entry.size is None or entry.size > (max_bytes or self._objects.limits.max_file_bytes):
            return None
        return as_utf8(await self._objects.read(entry.blob))

    async def sample(self, path: str) -> bytes | None:
        """Returns a file's bytes to tell its kind by: all, or the start of one too large. None if there are none."""
        entry = self.entries[path]
        if entry.size is None:
            return None
        return await (self._objects.read_start if self.obstacle(entry) else self._objects.read)(entry.blob)

    async def files_containing(self, needles: Sequence[str], *, whole_word: bool = False) -> list[str]:
        """The text files that hold any of these strings. Raises SourceError past its deadline.

        The search sees secrets, so a caller must look again in the redacted text before it shows a hit.
        """
        # A needle may have been copied from text with escapes, or from source that spells the same escape.
        forms = (form for needle in needles for form in (needle.encode(errors="replace"), unescape(needle)))
        # Git searches line by line, and a file with the whole needle has its longest line.
        lines = sorted({max(re.split(rb"[\0\n]", form), key=len).strip(b"\r") for form in forms} - {b""})
        if not lines:
            return []
        found = await self._grep(lines, "-I", "--fixed-strings", *(["--word-regexp"] if whole_word else []))
        return sorted({*found, *await self._search_utf16(lines, whole_word)})

    async def _search_utf16(self, needles: Sequence[bytes], whole_word: bool) -> list[str]:
        """Searches the files in UTF-16, which git passes over as binary."""
        async with self._finding_utf16:
            if self._utf16_files is None:
                # Git finds a mark at the start of any line, so a few of these are other files.
                marked = await self._grep([b"^" + mark for mark in UTF16_MARKS], "--text", "--basic-regexp")
                self._utf16_files = [p for p in marked if (await self.sample(p) or b"").startswith(UTF16_MARKS)]
        any_needle = b"|".join(map(re.escape, needles))
        pattern = re.compile(rb"(?<!\w)(?:%b)(?!\w)" % any_needle if whole_word else any_needle)
        return [path for path in self._utf16_files if pattern.search(await self.data(path) or b"")]

    async def _grep(self, patterns: Sequence[bytes], *options: str) -> list[str]:
        command = ("grep", "-l", "-z", *options, "-f", "-", self.commit, "--")
        found = await self._objects.masked_git.run(
            *command, stdin=b"\n".join(patterns), ok=(0, 1), seconds=SEARCH_SECONDS
        )
        paths = (self.names.name_of(name[len(self.commit) + 1 :]) for name in found.split(b"\0"))
        return [path for path in paths if path in self.entries]


def _add_entries(entries: dict[bytes, TreeEntry], records: Sequence[bytes]) -> None:
    for record in records:
        details, _, path = record.partition(b"\t")
        mode, _, blob, size = details.decode().split()
        if path in entries:
            raise SourceError("Two files have the same name.", "Check the repository with `git fsck`.")
        entries[path] = TreeEntry(mode, blob, int(size) if size.isdigit() else None)


async def load_trees(objects: Objects, *commits: str) -> list[Tree]:
    """A commit that is named twice is loaded once."""
    trees = {commit: Tree(objects, commit) for commit in commits}
    for outcome in await asyncio.gather(*(tree.load() for tree in trees.values()), return_exceptions=True):
        if outcome:
            raise outcome
    return [trees[commit] for commit in commits]
