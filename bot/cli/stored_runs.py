"""What `diffproof runs` does. It needs only the database, so it works beside a running server."""

import asyncio
import json
import time
from datetime import UTC, datetime

from bot.app.settings import Settings
from bot.app.storage import open_storage
from bot.cli.output import Format, print_as
from bot.cli.run_search import Search, find_runs
from bot.cli.running import EXIT_UNFINISHED
from bot.core.errors import UsageError
from bot.core.ledger.state import ReviewState
from bot.core.runs import lifecycle
from bot.core.runs.run import Run
from bot.core.verdict.build import EXIT_CODES
from bot.core.verdict.diagnostics import diagnostics
from bot.core.verdict.report import Problem
from bot.render.sanitize import escape_to_one_line
from bot.store import exchanges
from bot.store.ledger import Facts
from bot.store.runs import Runs
from bot.store.store import Store
from bot.workflow.verdicts import load_report

_POLL_SECONDS = 0.3


async def list_runs(settings: Settings, limit: int, format: str, search: Search) -> None:
    async with open_storage(settings) as database:
        store = Store(database)
        runs = await find_runs(store, search, limit)
        rows = [_row(run, await _cost_is_upper_bound(store.facts, run)) for run in runs]
    if format == "json":
        print(json.dumps(rows, indent=2))
    elif not rows:
        print("No runs yet." if search == Search() else "No run matches.")
    else:
        _print_table(rows)


async def show(settings: Settings, run_id: str, format: Format, raw: bool) -> None:
    """Prints a run's report so far, or with `raw` its exchanges with the model."""
    async with open_storage(settings) as database:
        run = await _find(Runs(database), run_id)
        if raw:
            kept, omitted = await exchanges.of_run(database, run.id)
            texts = [
                {"call": each.call, "request": each.request.decode(), "response": each.response.decode()}
                for each in kept
            ]
            print(json.dumps({"exchanges": texts, "omitted": omitted}, indent=2))
            return
        if format == "text":
            print(_summary(run))
        has_report = run.reviewed or run.state == "running" or run.model_calls > 0
        if format != "text" or has_report:
            print_as(await load_report(Facts(database), run), format)


async def wait(settings: Settings, run_id: str, timeout: float | None) -> int:
    """Waits until a run is done or the timeout has passed, and returns the exit code for its outcome."""
    started = time.monotonic()
    async with open_storage(settings) as database:
        while (run := await _find(Runs(database), run_id)).state != "done":
            if timeout is not None and time.monotonic() - started > timeout:
                break
            await asyncio.sleep(_POLL_SECONDS)
    print(_summary(run))
    return EXIT_CODES.get(run.outcome or "", EXIT_UNFINISHED)


async def cancel(settings: Settings, run_id: str) -> None:
    """Asks a server's run to stop, or ends a run of the command line at once."""
    async with open_storage(settings) as database:
        runs = Runs(database)
        run = await _find(runs, run_id)
        if run.state == "done":
            raise UsageError(f"Run {run.id} has already ended.")
        notice = Problem(
            text="The operator cancelled this run. Finished work is kept.", remedy="Review again to go on."
        )
        if run.installation:
            await runs.request_stop(run.pull_key, [run.id], "cancelled", notice)
        else:
            await runs.apply(run, lifecycle.CancelLocal(notice))
    print(f"Run {run.id} is cancelled.")


async def _find(runs: Runs, run_id: str) -> Run:
    if run := await runs.get(run_id):
        return run
    raise UsageError(f"There is no run {run_id!r}.", "`diffproof runs list` shows the ids.")


async def _cost_is_upper_bound(facts: Facts, run: Run) -> bool:
    """Whether a run's cost includes a reservation. An earlier version did not note that, so the facts are asked."""
    if run.cost_is_upper_bound or not run.cost_usd:
        return run.cost_is_upper_bound
    return diagnostics(ReviewState.of(await facts.of_run(run.id))).reserved_usd > 0


def _row(run: Run, cost_is_upper_bound: bool) -> dict[str, object]:
    return {
        "id": run.id,
        "started": datetime.fromtimestamp(run.created, UTC).strftime("%Y-%m-%d %H:%M"),
        "repository": run.repository_name,
        "pull": run.pull_key.pull,
        "head": run.head[:12],
        "kind": run.request.kind,
        "state": run.outcome or run.state,
        "calls": run.model_calls if run.state == "done" else None,
        "usd": None if run.cost_usd is None else round(run.cost_usd, 4),
        "usd_is_upper_bound": cost_is_upper_bound,
    }


def _print_table(rows: list[dict[str, object]]) -> None:
    for row in rows:
        if row.pop("usd_is_upper_bound"):
            row["usd"] = f"up to {row['usd']}"
    table = [[key.upper() for key in rows[0]]]
    table += [[_cell(value) for value in row.values()] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def _cell(value: object) -> str:
    return "-" if value is None else escape_to_one_line(str(value))


def _summary(run: Run) -> str:
    notice = f" {run.notice.text}" if run.notice else ""
    return escape_to_one_line(
        f"Run {run.id} of {run.repository_name} ({run.pull_key.pull}): {run.outcome or run.state}.{notice}"
    )
