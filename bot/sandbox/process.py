"""Runs one job in a sandbox, and stops it at its limits."""

import asyncio
import json
import os
import signal
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.core.findings.reproduction import SandboxLimit
from bot.sandbox import folders, host
from bot.sandbox.bubblewrap import STARTED, WRITABLE, Job, command_line, why_not_started
from bot.sandbox.interface import RawResult, SandboxUnavailable
from bot.sandbox.limits import exceeded_by_processes, is_full

_KEPT_BYTES_AT_EACH_END = 32_000
_START_SECONDS = 30
_POLL_SECONDS = 0.05
# Adding up the files of a set-up is slow.
_DISK_POLL_SECONDS = 3


class Output:
    """The start and the end of what a command prints."""

    def __init__(self) -> None:
        self.size = 0
        self._start = self._end = b""

    def add(self, chunk: bytes) -> None:
        room = _KEPT_BYTES_AT_EACH_END - len(self._start)
        self.size += len(chunk)
        self._start += chunk[:room]
        self._end = (self._end + chunk[room:])[-_KEPT_BYTES_AT_EACH_END:]

    @property
    def text(self) -> str:
        """Leaves out the lines that were cut, since the scanner would not recognise a part of a secret."""
        if self.size == len(self._start) + len(self._end):
            return (self._start + self._end).decode(errors="replace")
        start, end = self._start[: self._start.rfind(b"\n") + 1], self._end.partition(b"\n")[2]
        gap = f"[{self.size - len(start) - len(end):,} bytes left out]\n"
        return start.decode(errors="replace") + gap + end.decode(errors="replace")


async def run_job(job: Job, private: Sequence[Path], max_seconds: float) -> RawResult:
    """Runs a job without sight of the `private` paths. None of its processes is left when this returns or raises.

    Raises SandboxUnavailable if the sandbox does not start.
    """
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="diffproof-")))
        info = stack.enter_context((scratch / "info").open("wb"))
        command = await asyncio.to_thread(command_line, job, scratch, private, info.fileno())
        process = await _start(command, info.fileno())
        try:
            await _wait_until_started(process)
            root = Path(f"/proc/{_first_process(scratch)}/root")
            # While this is open, it can be measured, even after the command has ended.
            writable = os.open(root / WRITABLE, os.O_RDONLY)
            stack.callback(os.close, writable)
        except BaseException:
            await _stop(process, scratch, Output())
            raise
        return await _Run(job, process, scratch, root / "proc", writable).finish(max_seconds)


class _Run:
    """A sandbox that has started."""

    def __init__(self, job: Job, process: asyncio.subprocess.Process, scratch: Path, proc: Path, writable: int) -> None:
        self._job, self._process, self._scratch, self._proc, self._writable = job, process, scratch, proc, writable
        self._output = Output()

    async def finish(self, max_seconds: float) -> RawResult:
        assert self._process.stdin
        started = time.monotonic()
        self._process.stdin.write(self._job.text.encode(errors="replace"))
        self._process.stdin.close()
        watchers = [asyncio.create_task(each) for each in (self._read(), self._watch_processes(), self._watch_disk())]
        try:
            done, _ = await asyncio.wait(watchers, timeout=max_seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for watcher in watchers:
                watcher.cancel()
            await _stop(self._process, self._scratch, self._output, after=watchers)
        seconds = time.monotonic() - started
        limit = done.pop().result() if done else "time"
        if limit is None and await self._is_disk_full():
            limit = "disk"
        return RawResult(None if limit else self._process.returncode, limit, self._output.text, seconds)

    async def _read(self) -> SandboxLimit | None:
        assert self._process.stdout
        while chunk := await self._process.stdout.read(_KEPT_BYTES_AT_EACH_END):
            self._output.add(chunk)
            if self._output.size > self._job.allowance.output_bytes:
                return "output"
        await self._process.wait()
        return None

    async def _watch_processes(self) -> SandboxLimit | None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if limit := await asyncio.to_thread(exceeded_by_processes, self._proc, self._job.allowance):
                return limit

    async def _watch_disk(self) -> SandboxLimit | None:
        while True:
            await asyncio.sleep(_POLL_SECONDS if self._job.tracked else _DISK_POLL_SECONDS)
            if await self._is_disk_full():
                return "disk"

    async def _is_disk_full(self) -> bool:
        if self._job.tracked:
            return is_full(self._writable)
        return await folders.size_of(self._job.environment) > self._job.allowance.disk_bytes


async def _start(command: Sequence[str], info_descriptor: int) -> asyncio.subprocess.Process:
    try:
        return await asyncio.create_subprocess_exec(
            *command,
            env={"PATH": host.SYSTEM_PATH},
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            pass_fds=[info_descriptor],
            start_new_session=True,
            umask=0o022,
        )
    except OSError as error:
        raise SandboxUnavailable(f"The sandbox could not be started: {error.strerror}.") from None


async def _wait_until_started(process: asyncio.subprocess.Process) -> None:
    assert process.stdout
    try:
        async with asyncio.timeout(_START_SECONDS):
            await process.stdout.readuntil(STARTED)
    except asyncio.IncompleteReadError as error:
        raise why_not_started(error.partial.decode(errors="replace")) from None
    except TimeoutError:
        raise SandboxUnavailable(f"The sandbox did not start in {_START_SECONDS} seconds.") from None


def _first_process(scratch: Path) -> int:
    return int(json.loads((scratch / "info").read_bytes())["child-pid"])


async def _stop(
    process: asyncio.subprocess.Process,
    scratch: Path,
    output: Output,
    after: Sequence[asyncio.Task[SandboxLimit | None]] = (),
) -> None:
    """Kills the sandbox's first process. The kernel then kills the others, and bubblewrap ends once they are gone."""
    assert process.stdin and process.stdout
    if process.returncode is None:
        with suppress(ProcessLookupError):
            try:
                os.kill(_first_process(scratch), signal.SIGKILL)
            except ValueError:  # Bubblewrap has not said yet which that is.
                os.killpg(process.pid, signal.SIGKILL)
    process.stdin.close()
    await asyncio.gather(*after, return_exceptions=True)
    output.add(await process.stdout.read())
    await process.wait()
