"""`make campaign`. Exits with 1 if a promise was broken, and then keeps the logs."""

import argparse
import asyncio
import os
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import mkdtemp

from benchmarks.campaign.audit import KINDS
from benchmarks.campaign.run import campaign
from testkit.postgres import VARIABLE, fresh_database, running_postgres


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.campaign", description=__doc__)
    parser.add_argument("--database", choices=("sqlite", "postgres"), default="sqlite")
    parser.add_argument("--reviews", type=int, default=200, help="pull requests to open")
    parser.add_argument("--seed", type=int, default=1)
    options, folder = parser.parse_args(), Path(mkdtemp(prefix="diffproof-campaign-"))
    with ExitStack() as stack:
        url = ""
        if options.database == "postgres":
            url = stack.enter_context(
                fresh_database(os.environ.get(VARIABLE) or stack.enter_context(running_postgres()))
            )
        print(f"Running {options.reviews} reviews on {options.database}, seed {options.seed}, in {folder}", flush=True)
        result = asyncio.run(campaign(folder, reviews=options.reviews, seed=options.seed, database_url=url))
    broken = {kind: sum(found == kind for found, _ in result.violations) for kind in KINDS}
    for name, figure in (result.figures | broken).items():
        print(f"{name:40}{figure:>8}")
    for kind, text in result.violations:
        print(f"{kind}: {text}", file=sys.stderr)
    if not result.violations:
        shutil.rmtree(folder)
    return 1 if result.violations else 0


if __name__ == "__main__":
    sys.exit(main())
