"""What a process has used, as Linux reports it."""

import asyncio
import os
import re
from contextlib import suppress
from pathlib import Path


def cpu_seconds(pid: int) -> float:
    """Returns the CPU time of the process and of its children that have ended, such as git."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    # utime, stime, cutime and cstime
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def resident_mb(pid: int) -> float:
    return _megabytes(pid, "VmRSS")


def peak_mb(pid: int) -> float:
    return _megabytes(pid, "VmHWM")


def _megabytes(pid: int, field: str) -> float:
    return int(re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


async def until_idle(pid: int) -> None:
    """Waits until the process is idle. An idle server still polls its queue, so a tenth of a core is allowed."""
    async with asyncio.timeout(600):
        while True:
            before = cpu_seconds(pid)
            await asyncio.sleep(0.5)
            if cpu_seconds(pid) - before <= 0.05 and not _is_runnable(pid):
                return


def _is_runnable(pid: int) -> bool:
    """Returns whether a thread is runnable. On a busy machine, a working process may get almost no CPU time."""
    states = []
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):
            states.append((thread / "stat").read_text().rpartition(")")[2].split()[0])
    return "R" in states
