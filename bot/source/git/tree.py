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
from bot.source.git.process import Git, decode_path

SEARCH_SECONDS = 20
# About a million files. A few small trees that name each other can list far more.
MAX_LISTING_BYTES = 128 * 1024 * 1024
# What stands in a text for a secret or an inline image.
_PLACEHOLDER = re.compile(r"\[REDACTED\]|\[image/[^][]*\]")


class TreeEntry(NamedTuple):
    """One file of a tree.

    `size` is None for a submodule, whose `blob` is its commit, and for a blob that the clone lacks.
    """

    mode: str
    blob: str
    size: int | None

    @property
    def is_missing(self) -> bool:
        return self.size is None and self.mode != SUBMODULE_MODE


class Tree:
    """The files of one commit, under the names that `PathNames` gives them, which contain no secret."""

    def __init__(self, objects: Objects, commit: str) -> None:
        self.commit = commit
        self.names = objects.names
        self._objects = objects
        self._entries: Mapping[str, TreeEntry] | None = None
        self._utf16_files: list[str] | None = None
        self._utf16_lock = asyncio.Lock()

    @property
    def entries(self) -> Mapping[str, TreeEntry]:
        if self._entries is None:
            raise RuntimeError("The tree is not loaded.")
        return self._entries

    @property
    def git(self) -> Git:
        """Reads the objects as they are, with no redaction."""
        return self._objects.git

    async def load(self) -> None:
        """Lists the commit's files, unless that has been done. Raises SourceError if they cannot be listed."""
        if self._entries is not None:
            return
        entries: dict[bytes, TreeEntry] = {}
        listed_bytes, rest = 0, b""
        async with self._objects.git.stream("ls-tree", "-r", "-z", "--long", self.commit) as chunks:
            async for chunk in chunks:
                listed_bytes += len(chunk)
                if listed_bytes > MAX_LISTING_BYTES:
                    raise SourceError(f"Commit {self.commit[:12]} holds too many files to be read.")
                *records, rest = (rest + chunk).split(b"\0")
                _add_entries(entries, records)
        await self._objects.mask(entry.blob for entry in entries.values() if self.unreadable_reason(entry))
        if hidden_folder := self._objects.hidden_folder:
            entries = {
                path: entry for path, entry in entries.items() if not decode_path(path).startswith(hidden_folder)
            }
        await self.names.add(entries)
        self._entries = {self.names.name_of(path): entry for path, entry in entries.items()}

    async def load_other(self, commit: str) -> "Tree | None":
        """Returns another commit's tree, or None if the repository lacks its objects."""
        tree = Tree(self._objects, commit)
        try:
            await tree.load()
        except SourceError:
            return None
        return tree

    def unreadable_reason(self, entry: TreeEntry) -> str | None:
        """Returns why a file cannot be read, going by its entry alone, or None."""
        limit = self._objects.limits.max_file_bytes
        if entry.is_missing:
            return "missing from this clone"
        if entry.size is not None and entry.size > limit:
            return f"too large ({entry.size:,} bytes; the limit is {limit:,})"
        return None

    async def text(self, path: str) -> Text | None:
        """Returns a file's redacted lines, or None if it is absent, binary, too large or missing from the clone.

        A symbolic link's text is its target.
        """
        entry = self.entries.get(path)
        if entry is None or self.unreadable_reason(entry):
            return None
        if entry.mode == SUBMODULE_MODE:
            return Text((f"Subproject commit {entry.blob}",), pointer="submodule")
        return await self._objects.text(entry.blob, path)

    async def lines_added_since(self, path: str, earlier: TreeEntry | None) -> Sequence[range]:
        """Returns the lines of a file that an earlier version lacks. That is all of them if git cannot tell."""
        entry = self.entries[path]
        everything = [range(1, sys.maxsize)]
        if earlier is None or any(each.size is None or self.unreadable_reason(each) for each in (earlier, entry)):
            return everything
        if earlier.blob == entry.blob:
            return []
        (edits,) = (await find_edits(self._objects.git, [(earlier.blob, entry.blob)])).values()
        return everything if edits is None else [edit.new for edit in edits]

    async def data(self, path: str, max_bytes: int | None = None) -> bytes | None:
        """Returns a file's bytes, or None if it is absent, too large, missing from the clone or a submodule.

        The bytes are not redacted, so use them for config and parsers only. UTF-16 is converted to UTF-8. `max_bytes`
        replaces the usual limit on the size of a file.
        """
        entry = self.entries.get(path)
        if entry is None or entry.size is None or entry.size > (max_bytes or self._objects.limits.max_file_bytes):
            return None
        return as_utf8(await self._objects.read(entry.blob))

    async def read_sample(self, path: str) -> bytes | None:
        """Returns bytes from which to tell a file's kind: all of it, or its start if it is too large.

        Returns None for a submodule or a missing blob.
        """
        entry = self.entries[path]
        if entry.size is None:
            return None
        if self.unreadable_reason(entry):
            return await self._objects.read_start(entry.blob)
        return await self._objects.read(entry.blob)

    async def files_containing(
        self, needles: Sequence[str], *, whole_word: bool = False, ignore_case: bool = False
    ) -> list[str]:
        """Returns the text files that contain any of these strings. Raises SourceError if that takes too long.

        The search sees secrets, so a caller must look again in the redacted text before it shows a hit.
        """
        lines = _search_lines(needles)
        return await self._files_with(lines, whole_word, ignore_case) if lines else []

    async def _files_with(self, needles: Sequence[bytes], whole_word: bool, ignore_case: bool) -> list[str]:
        options = ["-I", "--fixed-strings"]
        if whole_word:
            options.append("--word-regexp")
        if ignore_case:
            options.append("--ignore-case")
        found = await self._grep(needles, *options)
        return sorted({*found, *await self._search_utf16(needles, whole_word, ignore_case)})

    async def shows_any(self, path: str, needles: Sequence[str], ignore_case: bool = False) -> bool:
        """Whether a file contains any of these strings outside its secrets.

        If it does, `files_containing` names the file whatever those secrets are.
        """
        text = await self.text(path)
        return text is not None and await asyncio.to_thread(_shows_any, text, _search_lines(needles), ignore_case)

    async def _search_utf16(self, needles: Sequence[bytes], whole_word: bool, ignore_case: bool) -> list[str]:
        """Searches the files in UTF-16, which git passes over as binary."""
        async with self._utf16_lock:
            if self._utf16_files is None:
                # Git finds a mark at the start of any line, so a few of these are other files.
                marked = await self._grep([b"^" + mark for mark in UTF16_MARKS], "--text", "--basic-regexp")
                self._utf16_files = [
                    path for path in marked if (await self.read_sample(path) or b"").startswith(UTF16_MARKS)
                ]
        pattern = pattern_for(needles, whole_word, ignore_case)
        return [path for path in self._utf16_files if pattern.search(await self.data(path) or b"")]

    async def _grep(self, patterns: Sequence[bytes], *options: str) -> list[str]:
        command = ("grep", "-l", "-z", *options, "-f", "-", self.commit, "--")
        found = await self._objects.masked_git.run(
            *command, stdin=b"\n".join(patterns), ok=(0, 1), seconds=SEARCH_SECONDS
        )
        # Git prints each file as `commit:path`.
        paths = (self.names.name_of(name[len(self.commit) + 1 :]) for name in found.split(b"\0"))
        return [path for path in paths if path in self.entries]


def pattern_for(needles: Sequence[bytes], whole_word: bool, ignore_case: bool) -> re.Pattern[bytes]:
    """Returns a pattern that finds any of these strings, as `git grep` would."""
    any_needle = b"|".join(map(re.escape, needles))
    flags = re.IGNORECASE if ignore_case else 0
    return re.compile(rb"(?<!\w)(?:%b)(?!\w)" % any_needle if whole_word else any_needle, flags)


def _search_lines(needles: Sequence[str]) -> list[bytes]:
    """Returns the single lines that git should search for to find these strings."""
    lines = set()
    for needle in needles:
        # A needle may have been copied from text with escapes, or from source that spells the same escape.
        for form in (needle.encode(errors="replace"), unescape(needle)):
            # Git searches line by line, and a file with the whole needle has its longest line.
            longest = max(re.split(rb"[\0\n]", form), key=len).strip(b"\r")
            if longest:
                lines.add(longest)
    return sorted(lines)


def _shows_any(text: Text, needles: Sequence[bytes], ignore_case: bool) -> bool:
    """Whether a needle is in the text, not counting what we wrote into it: placeholders, and the letters of escapes."""
    lines = list(text.lines)
    for number in text.redacted | text.elided:
        lines[number - 1] = _PLACEHOLDER.sub("\n", lines[number - 1])
    content = unescape("\n".join(lines)) if text.escaped else "\n".join(lines).encode()
    if ignore_case:
        content, needles = content.lower(), [needle.lower() for needle in needles]
    return any(needle in content for needle in needles)


def _add_entries(entries: dict[bytes, TreeEntry], records: Sequence[bytes]) -> None:
    """Parses records of `git ls-tree --long` into `entries`."""
    for record in records:
        details, _, path = record.partition(b"\t")
        mode, _, blob, size = details.decode().split()
        if path in entries:
            raise SourceError("Two files have the same name.", "Check the repository with `git fsck`.")
        entries[path] = TreeEntry(mode, blob, int(size) if size.isdigit() else None)


async def load_trees(objects: Objects, *commits: str) -> list[Tree]:
    """Loads the trees of these commits concurrently. A commit that is named twice is loaded once."""
    trees = {commit: Tree(objects, commit) for commit in commits}
    for error in await asyncio.gather(*(tree.load() for tree in trees.values()), return_exceptions=True):
        if error:
            raise error
    return [trees[commit] for commit in commits]
