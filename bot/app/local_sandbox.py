"""Gives `diffproof review --reproduce` its sandbox. The flag stands for the operator's consent."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from bot.app.engine import DryRun, ReviewTask
from bot.app.settings import Settings
from bot.core.config.schema import CONFIG_PATH
from bot.core.errors import DiffproofError, UsageError
from bot.core.ledger.facts import Noted
from bot.review.inputs import Reproducing
from bot.sandbox.interface import SandboxUnavailable
from bot.sandbox.sandbox import Sandbox
from bot.source.git.snapshot import Snapshot


@asynccontextmanager
async def with_reproduction(
    settings: Settings, task: ReviewTask, snapshot: Snapshot, repository: str
) -> AsyncIterator[ReviewTask]:
    """Yields the task with a sandbox, or with a warning that says why it has none. Then prunes the environments."""
    if task.config.reproduce is None:
        yield _with_warning(task, config_lacks_reproduce(snapshot))
        return
    if isinstance(task.mode, DryRun) or not snapshot.changes:
        yield task
        return
    sandbox = Sandbox(settings.environments, settings.max_environment_bytes)
    try:
        await sandbox.check()
    except SandboxUnavailable as error:
        task = _with_warning(task, error)
        reproducing = Reproducing(error.message)
    else:
        reproducing = Reproducing(sandbox.environments_of(repository, task.config.reproduce.setup), task.input.full)
    yield replace(task, input=replace(task.input, reproducing=reproducing))
    await sandbox.prune(settings.keep_days)


def config_lacks_reproduce(snapshot: Snapshot) -> UsageError:
    return UsageError(
        f"The config of the base ({snapshot.rules.commit[:12]}) has no `reproduce`.",
        f"Add `reproduce: {{setup: COMMAND}}` to {CONFIG_PATH}, with a command that installs the dependencies, "
        "and commit it on the base.",
    )


def _with_warning(task: ReviewTask, cause: DiffproofError) -> ReviewTask:
    warning = Noted(topic="warning", text=f"No script was run. {cause.message}", remedy=cause.remedy)
    return replace(task, input=replace(task.input, notes=[*task.input.notes, warning]))
