"""What a script and a set-up command may use, and how that is measured."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bot.core.findings.reproduction import SandboxLimit

_PRIVATE_MEMORY = re.compile(rb"^(?:Pss_Anon|SwapPss): +(\d+) kB", re.MULTILINE)
# A line of /proc/PID/maps for shared memory that is not a file on disk: its start, end, offset and inode.
_SHARED_MAPPING = re.compile(rb"^(\w+)-(\w+) ...s (\w+) \S+ (\d+) +/(?:dev/zero|memfd:|SYSV)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Allowance:
    """The limits on one command, for all of its processes together. A thread counts as a process."""

    processes: int
    memory_bytes: int
    disk_bytes: int
    output_bytes: int


SCRIPT = Allowance(processes=256, memory_bytes=2_000_000_000, disk_bytes=512_000_000, output_bytes=10_000_000)
SETUP = Allowance(processes=1024, memory_bytes=4_000_000_000, disk_bytes=10_000_000_000, output_bytes=100_000_000)


def exceeded_by_processes(proc: Path, allowance: Allowance) -> SandboxLimit | None:
    """Returns the limit that the processes in a sandbox's /proc have passed, if any."""
    processes = [_numbered(process / "task") for process in _numbered(proc)]
    if sum(map(len, processes)) > allowance.processes:
        return "processes"
    private = 0
    shared: dict[tuple[int, int], int] = {}
    for threads in processes:
        # Threads have the same memory, but one that has ended shows none.
        for thread in threads:
            with suppress(OSError):
                for place, size in _shared_memory(thread):
                    shared[place] = max(size, shared.get(place, 0))
                private += _private_memory(thread)
                break
    return "memory" if private + sum(shared.values()) > allowance.memory_bytes else None


def can_measure(proc: Path) -> bool:
    """Whether we may read how much memory the processes in a sandbox's /proc use."""
    for process in _numbered(proc):
        try:
            _private_memory(process)
        except PermissionError:
            return False
        except OSError:  # It has ended.
            continue
    return True


def is_full(descriptor: int) -> bool:
    """Whether the file system of an open folder has no room for more bytes, or for more files."""
    room = os.fstatvfs(descriptor)
    return room.f_bavail == 0 or room.f_favail == 0


def _numbered(folder: Path) -> list[Path]:
    with suppress(OSError):
        return [folder / name for name in os.listdir(folder) if name.isdigit()]
    return []


def _private_memory(thread: Path) -> int:
    """Returns a process's private bytes. Pages that it still shares after a fork count in part, so once in a sum."""
    return 1024 * sum(map(int, _PRIVATE_MEMORY.findall((thread / "smaps_rollup").read_bytes())))


def _shared_memory(thread: Path) -> Iterator[tuple[tuple[int, int], int]]:
    """Yields the inode and offset, and the size, of each piece of shared memory that a process has mapped or open.

    A mapping counts in full, since its pages stay in memory even when no living process has touched them.
    """
    for start, end, offset, inode in _SHARED_MAPPING.findall((thread / "maps").read_bytes()):
        yield (int(inode), int(offset, 16)), int(end, 16) - int(start, 16)
    for descriptor in _numbered(thread / "fd"):
        with suppress(OSError):
            if os.readlink(descriptor).startswith("/memfd:"):
                status = descriptor.stat()
                yield (status.st_ino, 0), 512 * status.st_blocks
