"""`diffproof review`: shows progress on a terminal, and then prints the report."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from bot.app.engine import Progress
from bot.app.local import LocalRequest, review_locally
from bot.app.settings import Settings
from bot.cli.output import Format, print_as
from bot.core.verdict.build import EXIT_CODES
from bot.core.verdict.report import Report
from bot.render import wording


async def review_and_print(settings: Settings, request: LocalRequest, format: Format) -> int:
    """Reviews a local change, prints the report, and returns the exit code."""
    shows_progress = sys.stderr.isatty() and not request.dry_run
    with _status_line() if shows_progress else nullcontext() as progress:
        report = await review_locally(settings, request, progress)
    print_as(report, format)
    return 0 if request.dry_run else EXIT_CODES[report.verdict]


@contextmanager
def _status_line() -> Iterator[Progress]:
    """Shows a spinner on standard error, and yields the `Progress` that updates its text."""
    # Imported here, since only a terminal needs it.
    from rich.console import Console

    with Console(stderr=True).status("Reading the change") as status:

        async def show(report: Report) -> None:
            if report.diagnostics.calls:
                stage = report.diagnostics.calls[-1].stage.replace("_", " ").capitalize()
                status.update(f"{stage} · {wording.progress_text(report)} · {wording.spend_text(report.diagnostics)}")

        yield Progress(show, every_seconds=0.5)
