"""`make bench-reproduction`: reviews real changes with `--reproduce`, then plants false findings in them.

The model is that of the usual settings. Run it again with the same `--out` to go on after an interruption.
"""

import argparse
import asyncio
import json
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from benchmarks.reproduction import real
from benchmarks.reproduction.changes import SETUPS, Change, seconds_to_set_up, with_config
from benchmarks.reproduction.planted import PLANTED, review_with_planted
from benchmarks.reproduction.table import planted_table, real_tables
from bot.app.engine import NO_MODEL
from bot.app.settings import Settings, load_settings
from bot.core.errors import DiffproofError
from bot.core.verdict.report import Report
from bot.evaluation.cases import read_cases
from bot.evaluation.clones import Clones
from bot.sandbox.interface import SetupFailed


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reproduction", description=__doc__)
    parser.add_argument("--corpus", type=Path, required=True, metavar="FILE", help="changes, as for `diffproof eval`")
    parser.add_argument("--clones", type=Path, required=True, metavar="DIR", help="their clones, which are only read")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for reports and environments")
    names = [*SETUPS, *PLANTED]
    parser.add_argument(
        "--only", nargs="+", choices=names, default=names, metavar="ID", help="of setups.toml or planted.toml"
    )
    parser.add_argument("--jobs", type=int, default=4, metavar="N", help="reviews at a time (default 4)")
    arguments = parser.parse_args()
    if arguments.jobs < 1:
        parser.error("--jobs must be at least 1")
    return arguments


async def main(arguments: argparse.Namespace) -> int:
    """Prints the tables. Returns 0 if every review was finished, and else 3."""
    out = arguments.out.resolve()
    settings = load_settings().model_copy(update={"data_dir": out / "data"})
    if not settings.model:
        raise NO_MODEL
    cases = {name: PLANTED[name]["case"] if name in PLANTED else name for name in arguments.only}
    clones, slots = Clones(settings, arguments.clones), asyncio.Semaphore(arguments.jobs)
    setups, reviews = {}, {}
    for case in read_cases(arguments.corpus, set(cases.values())):
        change = with_config(case, await clones.folder_for(case), out / "clones" / case.id)
        try:
            setups[case.id] = await set_up(change, settings, out / "setups" / f"{case.id}.json")
        except SetupFailed as error:
            print(f"{case.id}: {error.message}\n{error.output}", file=sys.stderr)
            continue
        for name in (name for name in cases if cases[name] == case.id):
            review = partial(review_with_planted, PLANTED[name]["finding"]) if name in PLANTED else real.review
            reviews[name] = partial(review, change, settings)

    results = await asyncio.gather(
        *(report_of(out / "reports" / f"{name}.json", reviews[name], slots) for name in reviews)
    )
    reports = {name: report for name, report in zip(reviews, results, strict=True) if report}
    reviewed = {name: await real.with_history(name, reports[name], settings) for name in SETUPS if name in reports}
    print(real_tables(reviewed, setups), end="\n\n")
    print(planted_table({name: reports[name] for name in PLANTED if name in reports}))
    if unfinished := [name for name in cases if name not in reports or not is_finished(reports[name])]:
        print(f"\nUnfinished: {', '.join(unfinished)}. Run it again to go on.")
    return 3 if unfinished else 0


async def set_up(change: Change, settings: Settings, file: Path) -> dict[str, float]:
    """Makes sure of a change's environment. Returns the cold and cached seconds that were measured the first time."""
    print(f"{change.id}: setting up", file=sys.stderr)
    seconds = await seconds_to_set_up(change, settings)
    if not file.exists():
        save(file, json.dumps({"cold": seconds, "cached": await seconds_to_set_up(change, settings)}))
    return dict(json.loads(file.read_bytes()))


async def report_of(file: Path, review: Callable[[], Awaitable[Report]], slots: asyncio.Semaphore) -> Report | None:
    """Returns the saved report if it is finished, and else reviews. Returns None if that fails."""
    if file.exists() and is_finished(saved := Report.model_validate_json(file.read_bytes())):
        return saved
    try:
        async with slots:
            report = await review()
    except DiffproofError as error:
        print(f"{file.stem}: {error.message}", file=sys.stderr)
        return None
    save(file, report.model_dump_json(indent=2))
    print(f"{file.stem}: {report.verdict}", file=sys.stderr)
    return report


def is_finished(report: Report) -> bool:
    tried = [finding.reproduction for finding in report.findings + report.other_findings if finding.reproduction]
    return report.complete and all(each.status != "unavailable" for each in tried)


def save(file: Path, text: str) -> None:
    """Writes a file whole or not at all."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(".part")
    draft.write_text(text, encoding="utf-8")
    draft.replace(file)


if __name__ == "__main__":
    try:
        sys.exit(asyncio.run(main(parse_arguments())))
    except DiffproofError as error:
        sys.exit(f"{error.message}\n{error.remedy}".strip())
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run it again to go on.")
