"""Keeps environments on disk, for all processes that share the data folder.

Each folder has a lock file beside it, on which its users hold a shared lock. A finished environment also has a record.
A folder with neither a user nor a record is scratch, or was left by a crash, and is deleted.
"""

import asyncio
import os
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from bot.core.value import Value, digest
from bot.sandbox import folders
from bot.source.git.locks import try_lock

_DAY = 24 * 3600
# Dependencies that are not pinned move on, and so do the host's interpreters.
MAX_AGE_SECONDS = 7 * _DAY
_POLL_SECONDS = 0.1
_RECORD = "record.json"


class _Record(Value):
    """Describes a finished environment. The time at which its file was modified is that of the last use."""

    built_at: float
    size: int


class _Usable(NamedTuple):
    used_at: float
    size: int


class Cache:
    """The folder of environments. Those that are not open take at most `max_bytes`."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder = folder
        self._max_bytes = max_bytes

    @asynccontextmanager
    async def open(self, repository: str, key: str, build: Callable[[Path], Awaitable[None]]) -> AsyncIterator[Path]:
        """Gives an environment's folder. If there is none, one caller builds it while the others wait."""
        # One user's files are of no use to another's sandbox, as after a run under `sudo`.
        name = f"{_prefix_of(repository)}-{os.geteuid()}-{key[:32]}"
        try:
            async with AsyncExitStack() as stack:
                async with _locked(self._folder / name):
                    folder = self._find(name, stack)
                    if folder is None:
                        folder = await stack.enter_async_context(self.new_folder(name))
                        await build(folder)
                        record = _Record(built_at=time.time(), size=await folders.size_of(folder))
                        (folder / _RECORD).write_text(record.model_dump_json())
                await self.prune()
                yield folder
        finally:
            await self.prune()

    @asynccontextmanager
    async def new_folder(self, name: str = "scratch") -> AsyncIterator[Path]:
        """Gives an empty folder, which is deleted afterwards unless it has got a record."""
        folder = self._folder / f"{name}-{uuid.uuid4().hex[:12]}"
        try:
            async with _locked(folder, shared=True):
                folder.mkdir()
                folder.chmod(0o755)
                yield folder
        finally:
            await _delete_unless_used(folder, None)

    async def prune(self, keep_days: float = MAX_AGE_SECONDS / _DAY) -> None:
        """Deletes what is left over, expired or idle, and then the least recently used, until the rest fits."""
        found = {path.with_suffix(""): _usable(path.with_suffix("")) for path in self._folder.glob("*.lock")}
        total = sum(usable.size for usable in found.values() if usable)
        for folder, usable in sorted(found.items(), key=lambda item: item[1] or (0, 0)):
            if usable and total <= self._max_bytes and time.time() - usable.used_at < keep_days * _DAY:
                continue
            with suppress(PermissionError):  # It is another user's.
                if await _delete_unless_used(folder, usable) and usable:
                    total -= usable.size

    async def remove(self, repository: str) -> None:
        """Deletes a repository's environments. One that is open goes when it is closed."""
        for record in self._folder.glob(f"{_prefix_of(repository)}-*/{_RECORD}"):
            with suppress(PermissionError):
                record.unlink(missing_ok=True)
        await self.prune()

    def _find(self, name: str, stack: AsyncExitStack) -> Path | None:
        """Returns a usable environment, which stays locked until the stack closes."""
        for record in self._folder.glob(f"{name}-*/{_RECORD}"):
            folder = record.parent
            if _usable(folder) and stack.enter_context(try_lock(_lock_of(folder), shared=True)):
                with suppress(FileNotFoundError):
                    os.utime(record)
                    return folder
        return None


@asynccontextmanager
async def _locked(folder: Path, *, shared: bool = False) -> AsyncIterator[None]:
    while True:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with try_lock(_lock_of(folder), shared=shared) as is_locked:
            if is_locked:
                yield
                return
        await asyncio.sleep(_POLL_SECONDS)


async def _delete_unless_used(folder: Path, seen: _Usable | None) -> bool:
    """Deletes a folder, unless it is open, or has been finished or used since it was `seen`."""
    with try_lock(_lock_of(folder)) as is_locked:
        if not is_locked or _usable(folder) != seen:
            return False
        (folder / _RECORD).unlink(missing_ok=True)
        await folders.delete(folder)
        _lock_of(folder).unlink()
        return True


def _prefix_of(repository: str) -> str:
    return digest("repository", repository)[:16]


def _lock_of(folder: Path) -> Path:
    return folder.with_suffix(".lock")


def _usable(folder: Path) -> _Usable | None:
    """Returns an environment's last use and size, or None if it is unfinished or has expired."""
    try:
        record = _Record.model_validate_json((folder / _RECORD).read_bytes())
        used_at = (folder / _RECORD).stat().st_mtime
    except (OSError, ValueError):
        return None
    return _Usable(used_at, record.size) if time.time() - record.built_at < MAX_AGE_SECONDS else None
