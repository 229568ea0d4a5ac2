"""Inputs that are large in one way, each at a usual size and at ten times it: files, findings and history."""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median

from benchmarks.speed import process
from benchmarks.speed.rig import Rig, fresh_rig
from benchmarks.speed.table import Row, table
from testkit.github.pull import Pull
from testkit.scripts import module, reviewer

# A measurement that passes either cap is broken off, and the benchmark fails.
CAP_SECONDS, CAP_MB = 300, 1500
PUSHES_TIMED = 5


@dataclass(frozen=True)
class Cost:
    """What the server used for one delivery. `longest_wait` is the slowest answer that it gave meanwhile."""

    cpu_seconds: float
    longest_wait: float
    peak_mb: float


async def long_files() -> str:
    def csv(rows: int) -> str:
        return "".join(f"{number},{number * 7 % 9973},ok\n" for number in range(rows))

    def short_lines(count: int) -> str:
        return "0\n1\n" * (count // 2)

    tables = []
    for title, write, size in (
        ("A new CSV, rows", csv, 52_000),
        ("A new file, lines of one digit", short_lines, 400_000),
    ):
        costs = []
        for lines in (size, size * 10):
            async with fresh_rig() as rig:
                await rig.warm_up()
                pull = await rig.world.repo({"a.py": "a = 1\n"}).open_pull({"data.csv": write(lines)}, deliver=False)
                costs.append(await _cost_of_delivery(rig, pull))
        tables.append(table(f"{title}: {size:,} / {size * 10:,}", _rows(costs)))
    return "\n\n".join(tables)


async def many_findings() -> str:
    costs = []
    for lines, findings in ((5000, 20), (50_000, 200)):
        async with fresh_rig() as rig:
            pull, source = await _pull_with_findings(rig, lines, findings)
            await pull.push({"long.py": f"import os\n{source}"}, deliver=False)
            costs.append(await _cost_of_delivery(rig, pull))
    return table("A push to 5,000 lines with 20 findings / 50,000 with 200", _rows(costs))


async def long_history(pushes: tuple[int, int] = (10, 100)) -> str:
    async with fresh_rig() as rig:
        pull, _ = await _pull_with_findings(rig, 440, 40)
        seconds = []
        for number in range(pushes[-1]):
            await pull.push({"other.py": f"colour = {number}\n"}, deliver=False)
            seconds.append((await _cost_of_delivery(rig, pull)).cpu_seconds)
    early, late = (median(seconds[number - PUSHES_TIMED : number]) for number in pushes)
    rows = [Row("CPU time, s", [early, late], decimals=2), Row("  grows by", [late / early], [1.2], 2)]
    return table("With 40 open findings: push {} / push {}".format(*pushes), rows)


async def _pull_with_findings(rig: Rig, lines: int, findings: int) -> tuple[Pull, str]:
    """Opens a pull request that adds one long file, and waits until its findings are posted."""
    source = module("step", lines // 11).split("\n")
    returns = [index for index, line in enumerate(source) if "return" in line]
    for index in returns[:: len(returns) // findings][:findings]:
        source[index] += "  # BUG"
    rig.world.model.script = reviewer
    repo = rig.world.repo({".github/diffproof.yml": "max_rounds: 1000\n"})
    pull = await repo.open_pull({"long.py": "\n".join(source)}, deliver=False)
    await _cost_of_delivery(rig, pull)
    assert f"{findings} " in (await pull.wait_for_check())["output"]["title"]
    return pull, "\n".join(source)


async def _cost_of_delivery(rig: Rig, pull: Pull) -> Cost:
    """Sends the unsent delivery, and asks the server for a page again and again until the check is complete."""
    cpu, waits = process.cpu_seconds(rig.pid), [0.0]
    rig.world.model.requests.clear()
    await rig.world.github.redeliver(pull.last_delivery)
    checked = asyncio.create_task(pull.wait_for_check(timeout=CAP_SECONDS))
    while not (await asyncio.wait([checked], timeout=0.1))[0]:
        started = time.perf_counter()
        await rig.world.server.request("GET", "/webhook")
        waits.append(time.perf_counter() - started)
        if process.peak_mb(rig.pid) > CAP_MB:
            raise MemoryError(f"The server has passed {CAP_MB} MB.")
    checked.result()
    await rig.world.server.wait_until_idle()
    return Cost(process.cpu_seconds(rig.pid) - cpu, max(waits), process.peak_mb(rig.pid))


def _rows(costs: Iterable[Cost]) -> list[Row]:
    once, tenfold = costs
    return [
        Row("CPU time, s", [once.cpu_seconds, tenfold.cpu_seconds], decimals=1),
        Row("  grows by", [tenfold.cpu_seconds / once.cpu_seconds], [10], 1),
        Row("Slowest answer meanwhile, s", [once.longest_wait, tenfold.longest_wait], [1, 1], 2),
        Row("Memory, peak, MB", [once.peak_mb, tenfold.peak_mb]),
    ]
