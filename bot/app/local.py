"""Reviews a repository on this machine, with the same engine and ledger as the server, and without GitHub."""

from collections.abc import Collection, Sequence
from contextlib import AsyncExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from bot.app.engine import NO_MODEL, DryRun, Progress, Review, ReviewTask, run_review
from bot.app.model_pool import ModelPool, dry_run_pool
from bot.app.settings import Settings
from bot.core.config.globs import is_selected
from bot.core.config.schema import Config, ConfigError
from bot.core.errors import UsageError
from bot.core.ledger.facts import Fact, LedgerEntry, Noted
from bot.core.runs.repository_name import shareable_name
from bot.core.runs.run import BaseHistory, PullRequestKey, Run, RunRequest
from bot.core.value import digest
from bot.core.verdict.report import Report
from bot.review.inputs import ReviewInput
from bot.review.time_limit import stopwatch, time_limit
from bot.source.config_file import read_local_config
from bot.source.git.local import LocalChange, open_local
from bot.store import LEDGER_FILE


@dataclass(frozen=True, slots=True)
class LocalRequest:
    """The arguments of `diffproof review`. `audit` is `--all`."""

    repo: Path
    base: str | None = None
    head: str | None = None
    paths: tuple[str, ...] = ()
    audit: bool = False
    full: bool = False
    dry_run: bool = False
    title: str = ""
    description: str = ""
    # Names in the ledger, for where the clone's path or the range differs from one review to the next.
    repo_name: str = ""
    branch: str = ""
    reproduce: bool = False


async def review_locally(settings: Settings, request: LocalRequest, progress: Progress | None = None) -> Report:
    """Reviews a local change, and returns the report.

    Raises UsageError for a mistake that is found before the review starts.
    """
    uses_database = not request.dry_run or has_database(settings)
    if uses_database:
        # This loads SQLAlchemy, which takes a quarter of a second. It comes before the change is opened, since that
        # waits for the secret scanner, which the command line is loading in the background.
        from bot.app.local_runs import review_with_ledger
    pool = dry_run_pool(settings) if request.dry_run else ModelPool(settings)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(pool.aclose)
        elapsed = stopwatch()
        async with time_limit(settings.max_seconds, elapsed):
            local = await stack.enter_async_context(
                open_local(
                    request.repo,
                    base=request.base,
                    head=request.head,
                    whole=request.audit,
                    paths=request.paths,
                    data_dir=settings.data_dir,
                    limits=settings.limits,
                )
            )
        _ensure_paths_exist(local)
        config = await read_base_config(local, request.repo)
        run = _new_run(request, local)
        task = ReviewTask(
            source=nullcontext(local.snapshot),
            config=config,
            limits=settings.limits.lowered_by(config.limits),
            input=_review_input(request, local, has_model=bool(settings.model)),
            models=pool.choose_models(local.messages),
            ledger=EmptyLedger(run.id),
            mode=DryRun() if request.dry_run else Review(),
            elapsed=elapsed,
            progress=progress,
        )
        if request.reproduce:
            # Imported here, so that no other review loads the code that runs scripts.
            from bot.app.local_sandbox import with_reproduction

            repository = run.pull_key.repository
            task = await stack.enter_async_context(with_reproduction(settings, task, local.snapshot, repository))
        if uses_database:
            report = await review_with_ledger(settings, run, task, local.snapshot.changes)
        else:
            report = (await run_review(task)).report
    report = report.model_copy(update={"repository": shareable_name(run.repository_name)})
    if request.dry_run and not settings.model:
        return _without_model_names(report)
    return report


@dataclass(frozen=True, slots=True)
class EmptyLedger:
    """A ledger that has no facts and stores none. `review_with_ledger` replaces it with the real one."""

    run_id: str

    async def append(self, new: Sequence[Fact]) -> None:
        return

    async def load_cached(self, keys: Collection[str]) -> Sequence[LedgerEntry]:
        return []

    async def keep_exchange(self, call: str, request: bytes, response: bytes) -> None:
        return


def has_database(settings: Settings) -> bool:
    return bool(settings.database_url.get_secret_value()) or (settings.data_dir / LEDGER_FILE).exists()


def _ensure_paths_exist(local: LocalChange) -> None:
    known = [*local.snapshot.new.entries, *local.snapshot.old.entries]
    for pattern in local.paths:
        if not any(is_selected((pattern,), path) for path in known):
            raise UsageError(
                f"{pattern!r} matches no file in the repository.", "Name revisions with --base and --head."
            )


async def read_base_config(local: LocalChange, clone: Path) -> Config:
    try:
        return await read_local_config(local.snapshot.rules, clone)
    except ConfigError as mistake:
        where = (
            f"The config is read from the base ({local.snapshot.rules.commit[:12]}), so commit the correction there."
        )
        raise UsageError(mistake.message, f"{mistake.remedy} {where}") from None


def local_repository_id(clone: str) -> str:
    """Returns the id under which the ledger knows a clone, given its name or its git folder."""
    return f"local {digest(clone)[:16]}"


def _new_run(request: LocalRequest, local: LocalChange) -> Run:
    """Returns a run whose "pull request" is the branch, so that the reviews of one branch share their history."""
    if request.branch:
        name = request.branch
    elif request.audit:
        name = f"{local.branch} (all)"
    elif request.base:
        name = f"{local.branch} into {request.base}"
    else:
        name = local.branch
    clone = valid_text(request.repo_name) or local.git_folder
    return Run(
        id=uuid4().hex[:16],
        pull_key=PullRequestKey(repository=local_repository_id(clone), pull=valid_text(name)),
        repository_name=clone.removesuffix("/.git"),
        head=local.snapshot.new.commit,
        base=BaseHistory(tip=local.snapshot.rules.commit),
        request=RunRequest(only=local.paths, full=request.full),
        state="running",
    )


def _review_input(request: LocalRequest, local: LocalChange, has_model: bool) -> ReviewInput:
    notes = []
    if request.dry_run and not has_model:
        notes.append(Noted(topic="warning", text="No model is set, so the cost is unknown.", remedy=NO_MODEL.remedy))
    if not local.snapshot.changes:
        remedy = "Name a range with `--base`, such as `--base HEAD~1`, or review existing code with `--all`."
        notes.append(Noted(topic="warning", text="Nothing differs from the merge base.", remedy=remedy))
    return ReviewInput(
        title=valid_text(request.title),
        description=valid_text(request.description),
        commit_messages=() if request.audit else local.messages,
        merge_bases=local.merge_bases,
        only=local.paths,
        full=request.full,
        audit=request.audit,
        notes=notes,
    )


def _without_model_names(report: Report) -> Report:
    """Returns the report without the name of the placeholder model that `dry_run_pool` supplied."""
    diagnostics = report.diagnostics.model_copy(update={"model": None, "verifier": None})
    return report.model_copy(update={"diagnostics": diagnostics})


def valid_text(argument: str) -> str:
    """Returns a command-line argument with `?` for each byte that was not UTF-8."""
    return argument.encode(errors="replace").decode()
