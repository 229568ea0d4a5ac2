"""`diffproof review`: progress on a terminal, then the report."""

import asyncio
import sys
from collections.abc import Callable

from bot.app.local import LocalRequest, review_locally
from bot.app.settings import Settings
from bot.cli.output import Format, print_as
from bot.core.verdict.build import EXIT_CODES
from bot.core.verdict.report import Report


async def review_and_print(settings: Settings, order: LocalRequest, format: Format) -> int:
    watchers: list[asyncio.Task[None]] = []

    def watch(report_so_far: Callable[[], Report]) -> None:
        if sys.stderr.isatty():
            watchers.append(asyncio.create_task(_show_progress(report_so_far)))

    try:
        report = await review_locally(settings, order, watch)
    finally:
        for watcher in watchers:
            watcher.cancel()
        await asyncio.gather(*watchers, return_exceptions=True)
    print_as(report, format)
    return 0 if order.dry_run else EXIT_CODES[report.verdict]


async def _show_progress(report_so_far: Callable[[], Report]) -> None:
    from rich.console import Console

    from bot.render import wording

    with Console(stderr=True).status("Reading the change") as status:
        while True:
            await asyncio.sleep(0.5)
            if (report := report_so_far()).diagnostics.calls:
                stage = report.diagnostics.calls[-1].stage.replace("_", " ").capitalize()
                status.update(f"{stage} · {wording.progress(report)} · {wording.spend(report.diagnostics)}")
