"""Writes a commit's files into a folder exactly as git stores them: no filter, hook or attribute applies."""

import asyncio
import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from bot.core.diff.change import EXECUTABLE_MODE, SUBMODULE_MODE, SYMLINK_MODE
from bot.core.errors import SourceError
from bot.source.git.process import CHUNK_BYTES, split_fields
from bot.source.git.tree import Tree, TreeEntry

# An empty file takes room too.
_BYTES_FOR_AN_ENTRY = 4096


async def export_tree(tree: Tree, folder: Path, max_bytes: int) -> dict[Path, TreeEntry]:
    """Creates `folder` with a loaded tree's files, and returns them by true path. A submodule is an empty folder.

    Raises SourceError if the tree is too large or incomplete, or has a path that would lead out of the folder.
    """
    listing = await tree.git.run("ls-tree", "-r", "-z", "--name-only", tree.commit)
    try:
        entries = await asyncio.to_thread(_entries_by_path, tree, listing, max_bytes)
        await asyncio.to_thread(_make_folders, folder, entries)
        files = {path: entry for path, entry in entries.items() if entry.mode != SUBMODULE_MODE}
        blobs = "".join(f"{entry.blob}\n" for entry in files.values()).encode()
        with TemporaryFile(dir=folder) as batch:
            async with tree.git.stream("cat-file", "--batch", "--buffer", stdin=blobs) as chunks:
                async for chunk in chunks:
                    await asyncio.to_thread(batch.write, chunk)
            await asyncio.to_thread(_write_files, batch, folder, files)
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "a link's target is not a path"
        raise SourceError(f"The files of commit {tree.commit[:12]} cannot be written: {cause}.") from None
    return entries


def _entries_by_path(tree: Tree, listing: bytes, max_bytes: int) -> dict[Path, TreeEntry]:
    """Returns the tree's entries under their true paths, since its own names are redacted."""
    commit = f"Commit {tree.commit[:12]}"
    entries = {}
    for path in split_fields(listing):
        if {b"", b".", b".."} & set(path.split(b"/")):
            raise SourceError(f"{commit} has a path that git forbids.", "Check the repository with `git fsck`.")
        if entry := tree.entries.get(tree.names.name_of(path)):
            entries[Path(os.fsdecode(path))] = entry
    if any(entry.is_missing for entry in entries.values()):
        raise SourceError(f"{commit} has files that this clone lacks.", "Use a clone that was made without --filter.")
    if sum((entry.size or 0) + _BYTES_FOR_AN_ENTRY for entry in entries.values()) > max_bytes:
        raise SourceError(f"{commit} is too large to copy: its files take more than {max_bytes:,} bytes.")
    return entries


def _make_folders(root: Path, entries: Mapping[Path, TreeEntry]) -> None:
    """Makes every folder before any link exists, so that nothing is ever written through a link."""
    root.mkdir()
    folders = {path if entry.mode == SUBMODULE_MODE else path.parent for path, entry in entries.items()}
    for folder in sorted({each for last in folders for each in (last, *last.parents)}):
        (root / folder).mkdir(exist_ok=True)


def _write_files(batch: IO[bytes], root: Path, files: Mapping[Path, TreeEntry]) -> None:
    """Unpacks the output of `git cat-file --batch`: for each file a header line, its content and a line feed."""
    batch.seek(0)
    for path, entry in files.items():
        if batch.readline().split()[:2] != [entry.blob.encode(), b"blob"]:
            raise SourceError(f"Object {entry.blob} cannot be read.", "Check the repository with `git fsck`.")
        left = entry.size or 0
        if entry.mode == SYMLINK_MODE:
            os.symlink(batch.read(left), root / path)
        else:
            with open(root / path, "xb") as file:
                while left and (chunk := batch.read(min(left, CHUNK_BYTES))):
                    left -= file.write(chunk)
                os.fchmod(file.fileno(), 0o755 if entry.mode == EXECUTABLE_MODE else 0o644)
        batch.read(1)
