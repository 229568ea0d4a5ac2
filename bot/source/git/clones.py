"""Mirrors on disk. A mirror's folder contains a lock and bare clones, of which one is current.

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

# This file is locked while choosing a clone, fetching or deleting. Its time is that of the mirror's last use.
MIRROR_LOCK = "diffproof-mirror.lock"
MAX_REFS = 32
MAX_PACKS = 200
_SECONDS_PER_DAY = 86_400


@dataclass(frozen=True, slots=True)
class Clone:
    """One bare repository of a mirror. The marker files `current` and `fetching` in it record its state."""

    path: Path

    @property
    def readers_lock(self) -> Path:
        """The file on which each reader takes a shared lock, so that the clone is not deleted while in use."""
        return self.path / "readers"

    @property
    def is_current(self) -> bool:
        return (self.path / "current").exists() and not (self.path / "fetching").exists()

    def retire(self) -> None:
        """Marks the clone as not to be used again. Its present readers can finish."""
        (self.path / "current").unlink(missing_ok=True)

    def size(self) -> int:
        return folder_size(self.path / "objects")

    def has_commit(self, commit: str) -> bool:
        """Whether a commit has been fetched completely.

        Git writes the ref last, so if the ref exists, all of the commit's objects do.
        """
        return (self.path / ref_of(commit)).is_file()

    def keep_recent_refs(self, commits: Sequence[str]) -> None:
        """Marks these commits as just used, and deletes all but the most recently used refs.

        The refs tell the server what we have, and so keep a fetch small.
        """
        for commit in commits:
            os.utime(self.path / ref_of(commit))
        refs = sorted((self.path / "refs" / "heads").iterdir(), key=lambda ref: ref.stat().st_mtime_ns)
        for ref in refs[:-MAX_REFS]:
            if ref.name not in commits:
                ref.unlink()

    def begin_fetch(self) -> None:
        """Marks the clone as being fetched into.

        If we are killed, the mark stays, so that nobody uses a clone in which git may still be running.
        """
        self._remove_leftovers()
        (self.path / "fetching").touch()

    def end_fetch(self) -> None:
        self._remove_leftovers()
        (self.path / "fetching").unlink()

    def _remove_leftovers(self) -> None:
        for pattern in ("*.lock", "refs/heads/*.lock", "objects/pack/tmp_*", "objects/pack/*.keep"):
            for leftover in self.path.glob(pattern):
                leftover.unlink(missing_ok=True)


def ref_of(commit: str) -> str:
    return f"refs/heads/{commit}"


def current_clone(folder: Path, max_bytes: int) -> Clone:
    """Returns the mirror's current clone, creating one if none is usable, and retires the others.

    The caller must have the mirror's lock.
    """
    os.utime(folder / MIRROR_LOCK)
    current = None
    for clone in _list_clones(folder):
        packs = len(list(clone.path.glob("objects/pack/*.pack")))
        if not current and clone.is_current and packs < MAX_PACKS and clone.size() <= max_bytes:
            current = clone
        else:
            clone.retire()
            _delete_unless_in_use(clone)
    if not current:
        current = Clone(folder / f"{uuid4().hex[:12]}.git")
        create_bare(current.path)
        (current.path / "current").touch()
    return current


def remove_mirror(folder: Path) -> bool:
    """Removes the mirror in this folder, or all those below it, unless in use. Returns whether none is left."""
    all_removed = True
    for mirror in list(_find_mirrors(folder)):
        if not _try_remove(mirror):
            all_removed = False
    return all_removed


def prune_mirrors(root: Path, *, max_idle_days: float, max_bytes: int) -> list[Path]:
    """Removes idle mirrors, then those used longest ago until the rest fit. Returns the folders removed."""
    found = []
    for folder in _find_mirrors(root):
        with suppress(FileNotFoundError):
            found.append(((folder / MIRROR_LOCK).stat().st_mtime, folder_size(folder), folder))
    total = sum(size for _, size, _ in found)
    oldest_kept = time.time() - max_idle_days * _SECONDS_PER_DAY
    removed = []
    for last_used, size, folder in sorted(found):
        if (last_used < oldest_kept or total > max_bytes) and _try_remove(folder):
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


def _find_mirrors(root: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(root):
        if MIRROR_LOCK in names:
            folders.clear()
            yield Path(parent)


def _list_clones(folder: Path) -> list[Clone]:
    return [Clone(path) for path in sorted(folder.glob("*.git"))]


def _try_remove(folder: Path) -> bool:
    """Removes one mirror unless it is in use, and returns whether it did."""
    with try_lock(folder / MIRROR_LOCK) as is_locked:
        if not is_locked or not all(map(_delete_unless_in_use, _list_clones(folder))):
            return False
        (folder / MIRROR_LOCK).unlink()
    with suppress(OSError):
        folder.rmdir()
    return True


def _delete_unless_in_use(clone: Clone) -> bool:
    with try_lock(clone.readers_lock) as is_locked:
        if is_locked:
            clone.retire()
            shutil.rmtree(clone.path, ignore_errors=True)
        return is_locked
