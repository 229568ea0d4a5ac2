"""Compares pairs of blobs.

Git is given them as files named by numbers, so that no path, mode or attribute affects the result.
"""

from collections.abc import Iterable, Sequence

from bot.core.diff.change import Edit
from bot.source.decoding import BINARY_PROBE_BYTES, is_binary
from bot.source.git.process import Git

# An old and a new blob; None stands for no content.
Pair = tuple[str | None, str | None]
# Only the start of a patch's line matters, however long the line is.
_LINE_START_BYTES = 100


class PatchReader:
    """Parses a patch in chunks, and keeps only line numbers.

    `files` maps each file's number to its edits, or to None if it is binary.
    """

    def __init__(self) -> None:
        self.files: dict[int, list[Edit] | None] = {}
        self._file = -1
        self._in_hunk = False
        self._old_line = self._new_line = self._deleted = self._added = 0
        self._partial_line = b""

    def feed(self, chunk: bytes) -> None:
        *lines, rest = (self._partial_line + chunk).split(b"\n")
        self._partial_line = rest[:_LINE_START_BYTES]
        for line in lines:
            mark = line[:1]
            if self._in_hunk and mark == b"+":
                self._added += 1
            elif self._in_hunk and mark == b"-":
                self._deleted += 1
            elif mark != b"\\":
                self.end_edit()
                self._read_context_or_header(line)

    def end_edit(self) -> None:
        """Records the pending run of added and deleted lines as an edit. Call it once more after the last chunk."""
        if (self._added or self._deleted) and (edits := self.files[self._file]) is not None:
            old, new = (
                range(self._old_line, self._old_line + self._deleted),
                range(self._new_line, self._new_line + self._added),
            )
            edits.append(Edit(old, new))
            self._old_line, self._new_line = old.stop, new.stop
            self._deleted = self._added = 0

    def _read_context_or_header(self, line: bytes) -> None:
        if line.startswith(b" "):
            self._old_line += 1
            self._new_line += 1
        elif line.startswith(b"@@ "):
            self._old_line, self._new_line = (_first_line(span) for span in line.split(b" ", 3)[1:3])
            self._in_hunk = True
        elif line.startswith(b"diff --git "):
            self._file, self._in_hunk = int(line.rpartition(b"/")[2]), False
            self.files[self._file] = []
        elif line.startswith(b"Binary files "):
            self.files[self._file] = None


def _first_line(span: bytes) -> int:
    """Returns the first line of a hunk header's range, such as `-12,3`."""
    start, _, count = span[1:].partition(b",")
    # For an empty range git gives the line before the gap, and `Edit` the line after it.
    return int(start) + 1 if count == b"0" else int(start)


async def find_edits(git: Git, pairs: Sequence[Pair]) -> dict[Pair, tuple[Edit, ...] | None]:
    """Returns the edits of each pair, or None where either blob is binary. The blobs of a pair must differ."""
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
    """Returns the numbers of lines added and deleted, or zeros for a binary file.

    Git loads the blobs into memory only if there are two to compare.
    """
    old, new = pair
    if old and new:
        added, deleted, _ = (await git.run("diff-tree", "--numstat", *await _numbered_trees(git, [pair]))).split()
        return (int(added), int(deleted)) if added.isdigit() else (0, 0)
    return await _count_lines(git, new), await _count_lines(git, old)


async def _count_lines(git: Git, blob: str | None) -> int:
    if blob is None:
        return 0
    count = 0
    start = b""
    last_byte = b"\n"
    async with git.stream_blob(blob) as chunks:
        async for chunk in chunks:
            start += chunk[: BINARY_PROBE_BYTES - len(start)]
            if is_binary(start):
                return 0
            count += chunk.count(b"\n")
            last_byte = chunk[-1:]
    # A last line without a line feed counts too.
    return count if last_byte == b"\n" else count + 1


async def _numbered_trees(git: Git, pairs: Sequence[Pair]) -> list[str]:
    """Writes a tree of the old blobs and a tree of the new ones, each blob named by the index of its pair."""

    def listing(blobs: Iterable[str | None]) -> bytes:
        return "".join(f"100644 blob {blob}\t{number}\n" for number, blob in enumerate(blobs) if blob).encode()

    return [await git.output("mktree", "--missing", stdin=listing(side)) for side in zip(*pairs, strict=True)]
