"""Runs a finding's stored script again, in the sandbox. It needs no model, and records nothing."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from bot.app.local import local_repository_id, read_base_config, valid_text
from bot.app.local_findings import FoundFinding, clean_id, find_in_database, find_in_report
from bot.app.local_sandbox import config_lacks_reproduce, new_sandbox
from bot.app.settings import Settings
from bot.core.config.schema import Config
from bot.core.errors import DiffproofError, Unavailable, UsageError
from bot.core.findings.reproduction import Execution, Script
from bot.core.verdict.report import ReportedFinding
from bot.review.change_source import ChangeSource
from bot.review.execution import execute, output_of
from bot.source.git.local import find_clone, has_commit, open_local
from bot.source.git.snapshot import Snapshot
from bot.source.rules import read_rules


@dataclass(frozen=True, slots=True)
class ReproduceRequest:
    """The arguments of `diffproof reproduce`."""

    finding_id: str
    repo: Path
    base: str | None
    head: str | None
    repo_name: str
    report: Path | None


async def find_finding(settings: Settings, request: ReproduceRequest) -> FoundFinding:
    """Raises UsageError if there is no such finding."""
    if request.report:
        return find_in_report(request.report, clean_id(request.finding_id))
    return await find_in_database(settings, request.repo, await _clone_of(request), clean_id(request.finding_id))


def script_of(finding: ReportedFinding) -> Script:
    """Returns a finding's script, or raises UsageError with the reason why it has none."""
    if finding.reproduction is None:
        raise UsageError(
            f"Finding {finding.id} has no script, since no review has tried to reproduce it.",
            "`diffproof review --reproduce` tries confirmed findings of medium or more, and uncertain ones that would "
            f"block. This one is {finding.severity}, and its status is {finding.status}.",
        )
    if finding.reproduction.script is None:
        raise UsageError(
            f"Finding {finding.id} has no script. {finding.reproduction.reason}".strip(),
            "`diffproof review --reproduce --full` tries again.",
        )
    return finding.reproduction.script


async def run_again(settings: Settings, request: ReproduceRequest, script: Script, review_base: str) -> Execution:
    """Runs a script on the head, in the base's environment.

    Raises UsageError for a mistake in the request or the config, and Unavailable if the script cannot be run.
    """
    repository = local_repository_id(await _clone_of(request))
    sandbox = new_sandbox(settings)
    async with _open_change(settings, request, review_base) as (snapshot, config, setup):
        paths = [path for change in snapshot.changes for path in (change.path, change.old_path)]
        source = ChangeSource(snapshot, await read_rules(snapshot.rules, config, paths), has_scopes=lambda _: False)
        try:
            await sandbox.check()
            async with sandbox.environments_of(repository, setup)(snapshot.rules, settings.max_seconds) as environment:
                execution = await execute(environment, script, snapshot.new, source)
        except DiffproofError as error:
            output = await output_of(error, source)
            raise Unavailable(f"{error.message}\n{output}".strip(), error.remedy) from None
    await sandbox.prune(settings.keep_days)
    return execution


@asynccontextmanager
async def _open_change(
    settings: Settings, request: ReproduceRequest, review_base: str
) -> AsyncIterator[tuple[Snapshot, Config, str]]:
    """Yields the change, with its base's config and set-up command.

    Unless the request names a base, that is the review's. It is the trunk if the clone lacks that commit, or if
    `reproduce` was added only since.
    """
    bases = [request.base]
    if request.base is None and await has_commit(request.repo, review_base):
        bases.insert(0, review_base)
    for base in bases:
        async with open_local(
            request.repo, base=base, head=request.head, whole=False, data_dir=settings.data_dir, limits=settings.limits
        ) as local:
            config = await read_base_config(local, request.repo)
            if config.reproduce:
                yield local.snapshot, config, config.reproduce.setup
                return
    raise config_lacks_reproduce(local.snapshot)


async def _clone_of(request: ReproduceRequest) -> str:
    git_folder, _ = await find_clone(request.repo)
    return valid_text(request.repo_name) or git_folder
