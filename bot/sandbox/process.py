"""Runs one job in a sandbox, and stops it at its limits."""

import asyncio
import json
import os
import signal
import time
from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory

from bot.core.findings.reproduction import SandboxLimit
from bot.sandbox import folders, host
from bot.sandbox.bubblewrap import STARTED, WRITABLE, Job, command_line, why_not_started
from bot.sandbox.interface import RawResult, SandboxUnavailable
from bot.sandbox.limits import can_measure, exceeded_by_processes, is_full

_KEPT_BYTES_AT_EACH_END = 32_000
_START_SECONDS = 30
_POLL_SECONDS = 0.1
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
    output = Output()
    async with AsyncExitStack() as stack:
        try:
            process, root = await stack.enter_async_context(_started(job, private, output))
            # While this is open, it can be measured, even after the command has ended.
            writable = os.open(root / WRITABLE, os.O_RDONLY)
        except OSError as error:
            raise SandboxUnavailable(f"The sandbox could not be started: {error.strerror}.") from None
        try:
            started = time.monotonic()
            limit = await _watch(job, process, root, writable, output, max_seconds)
            seconds = time.monotonic() - started
            if limit is None and await _is_disk_full(job, writable):
                limit = "disk"
        finally:
            # Closing it may free all that the script has written.
            await asyncio.to_thread(os.close, writable)
    return RawResult(None if limit else process.returncode, limit, output.text, seconds)


@asynccontextmanager
async def _started(job: Job, private: Sequence[Path], output: Output) -> AsyncIterator[tuple[Process, Path]]:
    """Starts a sandbox, whose command waits for its input. Gives bubblewrap's process and the outer root folder."""
    with TemporaryDirectory(prefix="diffproof-") as scratch, NamedTemporaryFile(dir=scratch) as info:
        spawning = asyncio.create_subprocess_exec(
            *await asyncio.to_thread(command_line, job, Path(scratch), private, info.fileno()),
            env={"PATH": host.SYSTEM_PATH},
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            pass_fds=[info.fileno()],
            start_new_session=True,
            umask=0o022,
        )
        process = await _spawned(asyncio.create_task(spawning))
        assert process.stdin and process.stdout
        first_process = None
        try:
            await _wait_until_started(process.stdout)
            first_process = json.loads(Path(info.name).read_bytes())["child-pid"]
            root = Path(f"/proc/{first_process}/root")
            if not can_measure(root / "proc"):
                raise SandboxUnavailable(
                    "The sandbox's memory cannot be measured.", "Run Diffproof as a user other than root."
                )
            yield process, root
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    # When the first process dies, the kernel kills the rest. Bubblewrap ends once they are gone.
                    os.kill(first_process or -process.pid, signal.SIGKILL)
            process.stdin.close()
            output.add(await process.stdout.read())
            await process.wait()


async def _spawned(spawning: asyncio.Task[Process]) -> Process:
    """If cancelled, asyncio would kill only bubblewrap itself, and its child would wait for it for ever."""
    try:
        return await asyncio.shield(spawning)
    except asyncio.CancelledError:
        with suppress(OSError):
            process = await spawning
            os.killpg(process.pid, signal.SIGKILL)
            await process.communicate(b"")
        raise


async def _wait_until_started(stdout: asyncio.StreamReader) -> None:
    try:
        async with asyncio.timeout(_START_SECONDS):
            await stdout.readuntil(STARTED)
    except asyncio.IncompleteReadError as error:
        raise why_not_started(error.partial.decode(errors="replace")) from None
    except TimeoutError:
        raise SandboxUnavailable(f"The sandbox did not start in {_START_SECONDS} seconds.") from None


async def _watch(
    job: Job, process: Process, root: Path, writable: int, output: Output, max_seconds: float
) -> SandboxLimit | None:
    """Lets the command begin, and waits until it has ended or has passed a limit, which is returned."""

    async def read() -> SandboxLimit | None:
        assert process.stdout
        while chunk := await process.stdout.read(_KEPT_BYTES_AT_EACH_END):
            output.add(chunk)
            if output.size > job.allowance.output_bytes:
                return "output"
        await process.wait()
        return None

    async def measure_processes() -> SandboxLimit | None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if limit := await asyncio.to_thread(exceeded_by_processes, root / "proc", job.allowance):
                return limit

    async def measure_disk() -> SandboxLimit | None:
        while True:
            await asyncio.sleep(_POLL_SECONDS if job.tracked else _DISK_POLL_SECONDS)
            if await _is_disk_full(job, writable):
                return "disk"

    assert process.stdin
    process.stdin.write(job.text.encode(errors="replace"))
    process.stdin.close()
    watchers = [asyncio.create_task(watcher()) for watcher in (read, measure_processes, measure_disk)]
    try:
        done, _ = await asyncio.wait(watchers, timeout=max_seconds, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for watcher in watchers:
            watcher.cancel()
        await asyncio.wait(watchers)
    return done.pop().result() if done else "time"


async def _is_disk_full(job: Job, writable: int) -> bool:
    if job.tracked:
        return is_full(writable)
    return await folders.size_of(job.environment) > job.allowance.disk_bytes
