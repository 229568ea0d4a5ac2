"""What a script and a set-up command may use, and how that is measured."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bot.core.findings.reproduction import SandboxLimit

_MEMORY = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss): +(\d+) kB", re.MULTILINE)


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
    threads = memory = 0
    for process in _numbered(proc):
        tasks = _numbered(process / "task")
        threads += len(tasks)
        # Threads share their memory, but one that has ended shows none.
        memory += next(filter(None, map(_memory_of, tasks)), 0)
    if threads > allowance.processes:
        return "processes"
    return "memory" if memory > allowance.memory_bytes else None


def is_full(descriptor: int) -> bool:
    """Whether the file system of an open folder has no room for more bytes, or for more files."""
    room = os.fstatvfs(descriptor)
    return room.f_bavail == 0 or room.f_favail == 0


def _numbered(folder: Path) -> list[Path]:
    with suppress(OSError):
        return [folder / name for name in os.listdir(folder) if name.isdigit()]
    return []


def _memory_of(task: Path) -> int:
    """Returns a process's private memory and its part of what it shares, so that a sum counts each page once."""
    with suppress(OSError):
        return 1024 * sum(map(int, _MEMORY.findall((task / "smaps_rollup").read_bytes())))
    return 0
