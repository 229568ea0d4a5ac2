"""`make bench`: prints the server's speed and cost beside the targets."""

import argparse
import asyncio
import os
import platform
import subprocess
import sys
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.changes import CLICK, SIZES
from benchmarks.speed.parts import PARTS, Plan


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--clone", type=Path, metavar="DIR", help="a clone of pallets/click; else seeded changes")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="by default all")
    parser.add_argument("--sizes", nargs="+", choices=CLICK, default=list(CLICK), help="for reviews and narrow")
    parser.add_argument("--repeats", type=int, default=3, metavar="N", help="times are the median of N (default 3)")
    arguments = parser.parse_args()
    if sys.platform != "linux":
        parser.error("it reads CPU time and memory from /proc, so it needs Linux")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    if arguments.clone:
        for commit in chain.from_iterable(CLICK.values()):
            if subprocess.run(["git", "-C", arguments.clone, "cat-file", "-e", commit], capture_output=True).returncode:
                parser.error(f"{arguments.clone} is not a full clone of pallets/click: it lacks {commit}")
    return arguments


async def main(arguments: argparse.Namespace) -> None:
    source = "pallets/click" if arguments.clone else "seeded changes"
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    print(f"On {source}; {machine}; load {os.getloadavg()[0]:.1f}. Times are the median of {arguments.repeats}.")
    with TemporaryDirectory(prefix="diffproof-bench-") as folder:
        sizes = [size for size in SIZES if size.name in arguments.sizes]
        plan = Plan(Path(folder), arguments.clone, sizes, arguments.repeats)
        for name in arguments.parts:
            print(f"\n{await PARTS[name](plan)}", flush=True)


if __name__ == "__main__":
    asyncio.run(main(parse_arguments()))
