"""Mirrors on disk. A mirror's folder holds a lock and bare clones, of which one is current.

A clone is only ever added to. One that is damaged or overgrown is retired: its readers finish undisturbed,
new ones start a fresh clone, and it is deleted when the last has left.
"""

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from bot.source.git.locks import try_lock
from bot.source.git.process import create_bare

# Held to choose a clone, to fetch, and to delete.
MIRROR_LOCK = "diffproof-mirror.lock"
MAX_REFS = 32
MAX_PACKS = 200


@dataclass(frozen=True, slots=True)
class Clone:
    path: Path

    @property
    def readers_lock(self) -> Path:
        return self.path / "readers"

    @property
    def is_current(self) -> bool:
        return (self.path / "current").exists() and not (self.path / "fetching").exists()

    def retire(self) -> None:
        (self.path / "current").unlink(missing_ok=True)

    def size(self) -> int:
        return folder_size(self.path / "objects")

    def has(self, commit: str) -> bool:
        """Git writes the ref last, so it vouches for all of the commit's objects."""
        return (self.path / ref_of(commit)).is_file()

    def keep(self, commits: Sequence[str]) -> None:
        """Drops all but the refs used last. They tell the server what we have, and so keep a fetch small."""
        for commit in commits:
            os.utime(self.path / ref_of(commit))
        refs = sorted((self.path / "refs" / "heads").iterdir(), key=lambda ref: ref.stat().st_mtime_ns)
        for ref in refs[:-MAX_REFS]:
            if ref.name not in commits:
                ref.unlink()

    def begin_fetch(self) -> None:
        """If we are killed, the mark stays, and nobody trusts a clone in which git may still be running."""
        self._sweep()
        (self.path / "fetching").touch()

    def end_fetch(self) -> None:
        self._sweep()
        (self.path / "fetching").unlink()

    def _sweep(self) -> None:
        for pattern in ("*.lock", "refs/heads/*.lock", "objects/pack/tmp_*", "objects/pack/*.keep"):
            for leftover in self.path.glob(pattern):
                leftover.unlink(missing_ok=True)


def ref_of(commit: str) -> str:
    return f"refs/heads/{commit}"


def current_clone(folder: Path, max_bytes: int) -> Clone:
    """The caller holds the mirror's lock."""
    os.utime(folder / MIRROR_LOCK)
    current = None
    for clone in _clones(folder):
        packs = len(list(clone.path.glob("objects/pack/*.pack")))
        if not current and clone.is_current and packs < MAX_PACKS and clone.size() <= max_bytes:
            current = clone
        else:
            clone.retire()
            _delete_unless_read(clone)
    if not current:
        current = Clone(folder / f"{uuid4().hex[:12]}.git")
        create_bare(current.path)
        (current.path / "current").touch()
    return current


def remove_mirror(folder: Path) -> bool:
    """Removes the mirror in this folder, or all those below it, except one in use. Says whether none is left."""
    return sum(not _remove(mirror) for mirror in list(_mirrors(folder))) == 0


def prune_mirrors(root: Path, *, max_idle_days: float, max_bytes: int) -> list[Path]:
    """Removes idle mirrors, then those used longest ago until the rest fit. Returns the folders removed."""
    found = []
    for folder in _mirrors(root):
        with suppress(FileNotFoundError):
            found.append(((folder / MIRROR_LOCK).stat().st_mtime, folder_size(folder), folder))
    total, oldest_kept = sum(size for _, size, _ in found), time.time() - max_idle_days * 86_400
    removed = []
    for used, size, folder in sorted(found):
        if (used < oldest_kept or total > max_bytes) and _remove(folder):
            total -= size
            removed.append(folder)
    return removed


def folder_size(folder: Path) -> int:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                size += Path(parent, name).lstat().st_size
    return size


def _mirrors(root: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(root):
        if MIRROR_LOCK in names:
            folders.clear()
            yield Path(parent)


def _clones(folder: Path) -> list[Clone]:
    return [Clone(path) for path in sorted(folder.glob("*.git"))]


def _remove(folder: Path) -> bool:
    with try_lock(folder / MIRROR_LOCK) as held:
        if not held or not all(map(_delete_unless_read, _clones(folder))):
            return False
        (folder / MIRROR_LOCK).unlink()
    with suppress(OSError):
        folder.rmdir()
    return True


def _delete_unless_read(clone: Clone) -> bool:
    with try_lock(clone.readers_lock) as held:
        if held:
            clone.retire()
            shutil.rmtree(clone.path, ignore_errors=True)
        return held
