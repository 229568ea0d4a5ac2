"""Measures, hands over and deletes folders that foreign code writes in.

The system's programs do the work, since they follow no link and cope with any depth.
"""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

# When we are root, the sandbox runs as this user and group: `nobody`.
UNPRIVILEGED_ID = 65534


def is_root() -> bool:
    return os.geteuid() == 0


async def hand_over(*folders: Path) -> None:
    """Gives folders to the sandbox's user and group. Even our own may have inherited another group."""
    owner = f"{UNPRIVILEGED_ID}:{UNPRIVILEGED_ID}" if is_root() else f"{os.geteuid()}:{os.getegid()}"
    await _run("chown", "-R", "-P", owner, *folders)


async def make_accessible(folder: Path) -> None:
    """Undoes permissions that would keep us from reading or deleting something in a folder."""
    await _run("chmod", "-R", "u+rwX", folder)


async def size_of(folder: Path) -> int:
    """Returns the bytes that a folder takes on disk."""
    fields = (await _run("du", "-s", "-k", folder)).split()
    return 1024 * int(fields[0]) if fields else 0


async def delete(folder: Path) -> None:
    if os.path.lexists(folder):
        await _run("rm", "-rf", folder)
    if os.path.lexists(folder):
        await make_accessible(folder)
        await _run("rm", "-rf", folder)


async def _run(*command: str | Path) -> bytes:
    process = await asyncio.create_subprocess_exec(
        *command, stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.DEVNULL
    )
    try:
        return (await process.communicate())[0]
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
