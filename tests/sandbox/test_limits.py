"""Each limit stops a script. The limits are lowered, and each script would end harmlessly without them."""

import asyncio
import time

import pytest

from bot.sandbox import limits
from bot.sandbox.interface import SetupFailed
from bot.sandbox.sandbox import SCRIPTS_AT_ONCE
from testkit.sandbox import needs_sandbox
from tests.sandbox.helpers import is_running, python, shell, unique_seconds, until

pytestmark = [pytest.mark.slow, needs_sandbox]
MB = 1_000_000


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    low = limits.Allowance(processes=20, memory_bytes=100 * MB, disk_bytes=10 * MB, output_bytes=MB)
    monkeypatch.setattr(limits, "SCRIPT", low)
    monkeypatch.setattr(limits, "SETUP", low)


def in_processes(count, statement):
    return python(f"""import mmap, os, time
for _ in range({count} - 1):
    if not os.fork():
        break
{statement}
time.sleep(10)""")


THREADS = "import threading, time\nfor _ in range(30): threading.Thread(target=time.sleep, args=[10]).start()"
AFTER_THE_MAIN_THREAD = """import ctypes, os, threading, time
threading.Thread(target=lambda: (time.sleep(0.3), b"x" * 150_000_000, time.sleep(10), os._exit(0))).start()
ctypes.CDLL(None).pthread_exit(None)"""
TOO_MUCH = {
    "processes": ("processes", shell("for n in $(seq 30); do sleep 10 & done; wait")),
    "threads": ("processes", python(THREADS)),
    "one process": ("memory", in_processes(1, "data = b'x' * 150_000_000")),
    "after the main thread": ("memory", python(AFTER_THE_MAIN_THREAD)),
    "processes together": ("memory", in_processes(4, "data = b'x' * 40_000_000")),
    "a shared mapping": ("memory", in_processes(1, "data = mmap.mmap(-1, 150_000_000)")),
    "files in memory": (
        "memory",
        in_processes(10, "[os.write(os.memfd_create('m'), b'x' * 10**6) for _ in range(15)]"),
    ),
    "files together": ("disk", shell("for d in . /tmp ~ /dev/shm; do head -c 3000000 /dev/zero > $d/big; done")),
    "output": ("output", shell("yes | head -c 5000000; sleep 10")),
}


@pytest.mark.parametrize(("limit", "script"), TOO_MUCH.values(), ids=TOO_MUCH)
async def test_a_script_is_stopped_and_the_limit_is_named(project, limit, script):
    result = await project.run(script)
    assert (result.exit_code, result.limit) == (None, limit)
    assert result.seconds < 9


async def test_memory_that_processes_share_counts_once(project):
    text = """import mmap, os, time
private, shared = b"x" * 30_000_000, mmap.mmap(-1, 30_000_000)
os.fork(), os.fork()
time.sleep(0.5)"""
    result = await project.run(python(text))
    assert (result.exit_code, result.limit) == (0, None)


async def test_the_kernel_refuses_processes_between_two_measurements(project, monkeypatch):
    monkeypatch.setattr("bot.sandbox.process.exceeded_by_processes", lambda *_: None)
    result = await project.run(shell("for n in $(seq 60); do sleep 10 & done; echo all started"))
    assert "fork" in result.output
    assert "all started" not in result.output


async def test_the_time_limit_kills_detached_children_and_keeps_the_output(project):
    seconds = unique_seconds()
    result = await project.run(shell(f"setsid sleep {seconds} >&- 2>&- & echo begun; sleep 20"), seconds=1)
    assert (result.exit_code, result.limit, result.output) == (None, "time", "begun\n")
    assert result.seconds < 10
    assert not is_running(seconds)


async def test_nothing_outlives_a_script_or_a_set_up_that_ends(project):
    seconds = unique_seconds()
    result = await project.run(shell(f"setsid sleep {seconds} & exit 3"), setup=f"setsid sleep {seconds} &")
    assert (result.exit_code, result.limit) == (3, None)
    assert not is_running(seconds)


@pytest.mark.parametrize("part", ["script", "setup"])
async def test_cancelling_kills_everything(project, part):
    seconds = unique_seconds()
    text = f"setsid sleep {seconds} & wait"
    task = asyncio.create_task(project.run(shell(text), setup=text if part == "setup" else ""))
    await until(lambda: is_running(seconds))
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not is_running(seconds)
    assert len(project.kept()) == (part == "script")


async def test_cancelling_at_any_moment_of_the_start_leaves_nothing(project):
    seconds, tree = unique_seconds(), await project.commit({"a.txt": "a"})
    script = shell("").model_copy(update={"command": ("sleep", seconds)})
    async with project.environment(tree) as environment:
        for milliseconds in range(0, 120, 4):
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(environment.run(script, tree, 30), milliseconds / 1000)
        await until(lambda: not is_running(seconds))
        assert (await environment.run(shell("cat a.txt"), tree, 30)).output == "a"


async def test_cancelling_before_the_process_is_ours_kills_its_children(project, monkeypatch):
    seconds = unique_seconds()
    monkeypatch.setattr("bot.sandbox.process.command_line", lambda *_: ["sh", "-c", f"sleep {seconds} >&- 2>&- & wait"])
    spawn = asyncio.create_subprocess_exec

    def wait_for_the_child():
        deadline = time.monotonic() + 10
        while not is_running(seconds) and time.monotonic() < deadline:
            time.sleep(0.02)

    async def cancelling(*command, **options):
        if command[0] == "sh":
            task.cancel()
            asyncio.get_running_loop().call_soon(wait_for_the_child)
        return await spawn(*command, **options)

    monkeypatch.setattr(asyncio, "create_subprocess_exec", cancelling)
    task = asyncio.create_task(project.run(shell(""), seconds=1))
    with pytest.raises(asyncio.CancelledError):
        await task
    await until(lambda: not is_running(seconds))


async def test_long_output_keeps_whole_lines_of_its_start_and_end(project):
    lines = (await project.run(shell("seq 100000 199999; echo last >&2"))).output.splitlines()
    assert (lines[0], lines[-2:]) == ("100000", ["199999", "last"])
    (gap,) = [line for line in lines[:-1] if len(line) != 6]
    assert gap.endswith("bytes left out]")
    assert 60_000 < sum(len(line) + 1 for line in lines) < 65_000


async def test_only_a_few_scripts_run_at_once_and_waiting_is_not_counted(project):
    tree = await project.commit()
    async with project.environment(tree) as environment:
        started = time.monotonic()
        runs = [environment.run(shell("sleep 1"), tree, 2.9) for _ in range(2 * SCRIPTS_AT_ONCE + 1)]
        assert {result.exit_code for result in await asyncio.gather(*runs)} == {0}
        assert time.monotonic() - started > 3


@pytest.mark.parametrize(
    ("limit", "command"),
    [
        ("time", "sleep 20"),
        ("disk", "for d in . /tmp ~; do head -c 4000000 /dev/zero > $d/big; done"),
        ("processes", "for n in $(seq 30); do sleep 10 & done; wait"),
    ],
)
async def test_set_up_has_limits_too(project, limit, command):
    with pytest.raises(SetupFailed, match=f"limit on {limit}") as raised:
        async with project.environment(await project.commit(), f"echo begun; {command}", seconds=3):
            pass
    assert raised.value.output == "begun"
    assert project.kept() == []
