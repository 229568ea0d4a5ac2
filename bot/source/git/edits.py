"""Compares pairs of blobs. Git sees them under numbers, so no path, mode or attribute bears on the result."""

from collections.abc import Iterable, Sequence

from bot.core.diff.change import Edit
from bot.source.decoding import is_binary
from bot.source.git.process import Git

# An old and a new blob; None stands for no content.
Pair = tuple[str | None, str | None]


class PatchReader:
    """Takes a patch in chunks, and keeps only line numbers. A binary file's edits are None."""

    def __init__(self) -> None:
        self.files: dict[int, list[Edit] | None] = {}
        self._file = -1
        self._in_hunk = False
        self._old = self._new = self._deleted = self._added = 0
        self._rest = b""

    def feed(self, chunk: bytes) -> None:
        *lines, rest = (self._rest + chunk).split(b"\n")
        # Only the start of a line matters, however long it is.
        self._rest = rest[:100]
        for line in lines:
            mark = line[:1]
            if self._in_hunk and mark == b"+":
                self._added += 1
            elif self._in_hunk and mark == b"-":
                self._deleted += 1
            elif mark != b"\\":
                self.end_edit()
                self._read_frame(line)

    def end_edit(self) -> None:
        if (self._added or self._deleted) and (edits := self.files[self._file]) is not None:
            old, new = range(self._old, self._old + self._deleted), range(self._new, self._new + self._added)
            edits.append(Edit(old, new))
            self._old, self._new, self._deleted, self._added = old.stop, new.stop, 0, 0

    def _read_frame(self, line: bytes) -> None:
        if line.startswith(b" "):
            self._old += 1
            self._new += 1
        elif line.startswith(b"@@ "):
            self._old, self._new = (_first_line(span) for span in line.split(b" ", 3)[1:3])
            self._in_hunk = True
        elif line.startswith(b"diff --git "):
            self._file, self._in_hunk = int(line.rpartition(b"/")[2]), False
            self.files[self._file] = []
        elif line.startswith(b"Binary files "):
            self.files[self._file] = None


def _first_line(span: bytes) -> int:
    start, _, count = span[1:].partition(b",")
    return int(start) + (count == b"0")


async def find_edits(git: Git, pairs: Sequence[Pair]) -> dict[Pair, tuple[Edit, ...] | None]:
    """None where either blob is binary. The blobs of a pair must differ."""
    if not pairs:
        return {}
    reader = PatchReader()
    # With no context at all git takes a short cut, whose edits can differ from those that --numstat counts.
    async with git.stream("diff-tree", "--patch", "--unified=1", *await _numbered_trees(git, pairs)) as chunks:
        async for chunk in chunks:
            reader.feed(chunk)
    reader.end_edit()
    return {pairs[number]: None if edits is None else tuple(edits) for number, edits in reader.files.items()}


async def count_changes(git: Git, pair: Pair) -> tuple[int, int]:
    """Lines added and deleted, or zeros for a binary file. Git holds both blobs in memory only if there are two."""
    old, new = pair
    if old and new:
        added, deleted, _ = (await git.run("diff-tree", "--numstat", *await _numbered_trees(git, [pair]))).split()
        return (int(added), int(deleted)) if added.isdigit() else (0, 0)
    return await _count_lines(git, new), await _count_lines(git, old)


async def _count_lines(git: Git, blob: str | None) -> int:
    if blob is None:
        return 0
    count, start, last = 0, b"", b"\n"
    async with git.using({"core.bigFileThreshold": "1m"}).stream("cat-file", "blob", blob) as chunks:
        async for chunk in chunks:
            start += chunk[: 8000 - len(start)]
            if is_binary(start):
                return 0
            count, last = count + chunk.count(b"\n"), chunk[-1:]
    return count + (last != b"\n")


async def _numbered_trees(git: Git, pairs: Sequence[Pair]) -> list[str]:
    def listing(blobs: Iterable[str | None]) -> bytes:
        return "".join(f"100644 blob {blob}\t{number}\n" for number, blob in enumerate(blobs) if blob).encode()

    return [await git.line("mktree", "--missing", stdin=listing(side)) for side in zip(*pairs, strict=True)]
