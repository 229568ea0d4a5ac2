"""The `diffproof` command: the arguments of each subcommand.

Each subcommand imports its implementation when it runs, so that it does not wait for the imports of the others.
"""

import gc
import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bot import __version__
from bot.cli import runs
from bot.cli.output import Format
from bot.cli.running import run_and_exit

if TYPE_CHECKING:
    from bot.app.settings import Settings

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(runs.app, name="runs")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"diffproof {__version__}")
        raise typer.Exit


@app.callback()
def diffproof(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Reviews pull requests with a language model, and accounts for every changed line."""


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 3000,
) -> None:
    """Take GitHub's webhooks, and review."""
    from bot.server import process

    run_and_exit(lambda settings: process.serve(settings, host, port))


@app.command()
def worker(host: Annotated[str, typer.Option(help="The address for metrics.")] = "127.0.0.1") -> None:
    """Add capacity to the servers that share a PostgreSQL database."""
    from bot.server import process

    run_and_exit(lambda settings: process.serve(settings, host, None))


@app.command()
def review(
    paths: Annotated[list[str] | None, typer.Argument(metavar="[PATH]...", help="Send only these.")] = None,
    repo: Annotated[Path, typer.Option(metavar="DIR", help="The repository, which may be bare.")] = Path(),
    base: Annotated[str | None, typer.Option(metavar="REV", help="By default the trunk.")] = None,
    head: Annotated[str | None, typer.Option(metavar="REV", help="By default the working tree.")] = None,
    audit: Annotated[bool, typer.Option("--all", help="Review the existing code, not a change.")] = False,
    full: Annotated[bool, typer.Option("--full", help="Reuse no earlier result.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Send nothing; show what would be sent.")] = False,
    reproduce: Annotated[bool, typer.Option("--reproduce", help="Prove findings with scripts, in a sandbox.")] = False,
    title: Annotated[str, typer.Option(help="What the change is.")] = "",
    description: Annotated[str, typer.Option(help="What it should do; its requirements are checked.")] = "",
    format: Annotated[Format, typer.Option(case_sensitive=False)] = Format.text,
    pre_push: Annotated[bool, typer.Option("--pre-push", help="Review what pre-commit says is being pushed.")] = False,
    repo_name: Annotated[str, typer.Option(metavar="NAME", help="Keep results under this, not the clone's path.")] = "",
    branch: Annotated[str, typer.Option(metavar="NAME", help="Follow findings under this, not the range.")] = "",
) -> None:
    """Review a local change. Exits with 0 for pass, 1 for blocked, 2 for a usage error and 3 for incomplete."""

    async def work(settings: "Settings") -> int:
        # The scanner takes as long to load as the engine takes to import, so the two are done at the same time.
        _load_secret_scanner_in_background()
        from bot.app.local import LocalRequest
        from bot.app.pre_push import request_for_push
        from bot.cli.review import review_and_print

        only = tuple(paths or ())
        request = LocalRequest(
            repo, base, head, only, audit, full, dry_run, title, description, repo_name, branch, reproduce
        )
        if pre_push:
            request = await request_for_push(request, os.environ)
        return await review_and_print(settings, request, format)

    if format == "github":
        from bot.cli.actions import print_error_for_actions

        run_and_exit(work, print_error_for_actions)
    run_and_exit(work)


@app.command()
def dismiss(
    finding: Annotated[str, typer.Argument(metavar="ID", help="As `diffproof review` printed it.")],
    reason: Annotated[list[str], typer.Argument(metavar="REASON", help="Why it is no fault.")],
    repo: Annotated[Path, typer.Option(metavar="DIR", help="The repository.")] = Path(),
    repo_name: Annotated[str, typer.Option(metavar="NAME", help="As it was given to the review.")] = "",
) -> None:
    """Close a finding of a local review, on every branch of this clone."""
    from bot.cli.dismiss import dismiss_and_print

    run_and_exit(lambda settings: dismiss_and_print(settings, repo, repo_name, finding, " ".join(reason)))


@app.command()
def reproduce(
    finding: Annotated[str, typer.Argument(metavar="ID", help="As the review printed it.")],
    repo: Annotated[Path, typer.Option(metavar="DIR", help="The repository, which may be bare.")] = Path(),
    base: Annotated[str | None, typer.Option(metavar="REV", help="For the set-up; by default the review's.")] = None,
    head: Annotated[str | None, typer.Option(metavar="REV", help="By default the working tree.")] = None,
    repo_name: Annotated[str, typer.Option(metavar="NAME", help="As given to the review, or OWNER/NAME.")] = "",
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Take the script from a JSON report.")] = None,
) -> None:
    """Run a finding's script again, in a sandbox. Exits with 1 while it fails as predicted, and 0 once it passes."""
    from bot.app.local_reproduction import ReproduceRequest
    from bot.cli.reproduce import reproduce_and_print

    request = ReproduceRequest(finding, repo, base, head, repo_name, report)
    run_and_exit(lambda settings: reproduce_and_print(settings, request))


def _load_secret_scanner_in_background() -> None:
    """Starts a thread that loads the secret scanner, which does not block the interpreter.

    Call it after the settings are loaded. That can change the environment, which the scanner's native code reads.
    """
    from bot.source import redaction

    threading.Thread(target=redaction.warm_up).start()


@app.command()
def doctor(
    repository: Annotated[str | None, typer.Argument(metavar="[OWNER/NAME]", help="Check its config too.")] = None,
) -> None:
    """Check git, the database, the App, recent deliveries, the model, the sandbox and a repository's config."""
    from bot.cli.doctor import diagnose

    run_and_exit(lambda settings: diagnose(settings, repository))


@app.command()
def backfill(
    repository: Annotated[str, typer.Argument(metavar="OWNER/NAME")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Send and post nothing; show the least cost.")] = False,
) -> None:
    """Review a repository's open pull requests that lack a verdict. Exits with 3 if a review is incomplete."""
    from bot.cli.backfill import backfill_and_print

    run_and_exit(lambda settings: backfill_and_print(settings, repository, dry_run))


@app.command()
def stats(
    since: Annotated[str, typer.Option(metavar="WHEN", help=f"{runs.WHEN} Or `all`. By default 30 days.")] = "",
    until: runs.Until = "",
    repo: runs.Repository = "",
    owner: runs.Owner = "",
    format: Annotated[Literal["text", "json", "csv"], typer.Option(case_sensitive=False)] = "text",
) -> None:
    """Print what the reviews of pull requests found, what came of it, and what it cost."""
    from bot.cli.stats import print_stats

    run_and_exit(lambda settings: print_stats(settings, since, until, repo, owner, format))


@app.command("eval")
def evaluate(
    cases: Annotated[Path, typer.Argument(metavar="CASES.jsonl", help="Labelled changes, one a line.")],
    case: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this case; may be repeated.")] = None,
    clones: Annotated[Path | None, typer.Option(metavar="DIR", help="A folder of clones; by default, fetch.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="For results; by default in the data folder.")] = None,
    judge: Annotated[str | None, typer.Option(metavar="MODEL", help="Matches the findings to the labels.")] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="Replaces each repository's config.")] = None,
    effort: Annotated[Literal["standard", "thorough"] | None, typer.Option(help="By default the config's.")] = None,
    jobs: Annotated[int, typer.Option(min=1, help="Cases at a time.")] = 4,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Send nothing; report evidence and bytes.")] = False,
    format: Annotated[Literal["text", "json"], typer.Option()] = "text",
) -> None:
    """Review labelled changes, and measure what is found. Exits with 3 if a case failed or is incomplete."""
    from bot.evaluation.command import Options, evaluate_and_print

    options = Options(cases, tuple(case or ()), clones, out, judge, config, effort, jobs, dry_run)
    run_and_exit(lambda settings: evaluate_and_print(settings, options, format))


def main() -> None:
    try:
        app(prog_name="diffproof")
    finally:
        # Otherwise Python searches all loaded modules for garbage as it exits, which takes a fifth of a second.
        gc.freeze()
