"""Locks on files, between tasks and between processes. The system releases them when their owner dies."""

import asyncio
import fcntl
import os
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from bot.core.errors import Unavailable

_POLL_SECONDS = 0.05


@contextmanager
def try_lock(path: Path, *, shared: bool = False) -> Iterator[bool]:
    """Tries to lock a file without waiting, and yields whether it did.

    The owner of an exclusive lock may delete the file.
    """
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    except FileNotFoundError:
        descriptor = None
    try:
        yield descriptor is not None and _acquire(descriptor, path, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
    finally:
        if descriptor is not None:
            os.close(descriptor)


def _acquire(descriptor: int, path: Path, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        # The previous owner may have deleted the file after we opened it.
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except (BlockingIOError, FileNotFoundError):
        return False


@asynccontextmanager
async def lock(path: Path, seconds: float) -> AsyncIterator[None]:
    """Waits for an exclusive lock on a file. Raises Unavailable after `seconds`."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with try_lock(path) as is_locked:
            if is_locked:
                yield
                return
        await asyncio.sleep(_POLL_SECONDS)
    raise Unavailable("Another worker has held this repository's mirror for too long.", "Look for a frozen worker.")
