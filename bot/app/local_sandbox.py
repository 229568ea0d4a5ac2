"""Gives `diffproof review --reproduce` its sandbox. The flag stands for the operator's consent."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from bot.app.engine import DryRun, ReviewTask
from bot.app.settings import Settings
from bot.core.config.schema import CONFIG_PATH
from bot.core.ledger.facts import Noted
from bot.review.inputs import Reproducing
from bot.sandbox.interface import SandboxUnavailable
from bot.sandbox.sandbox import Sandbox
from bot.source.git.snapshot import Snapshot

HOW_TO_ALLOW = (
    f"Add `reproduce: {{setup: COMMAND}}` to {CONFIG_PATH}, with a command that installs the dependencies, "
    "and commit it on the base."
)


@asynccontextmanager
async def with_reproduction(
    settings: Settings, task: ReviewTask, snapshot: Snapshot, repository: str
) -> AsyncIterator[ReviewTask]:
    """Yields the task with a sandbox, or with a warning that says why it has none. Then prunes the environments."""
    if task.config.reproduce is None:
        text = f"Nothing is reproduced, since the config of the base ({snapshot.rules.commit[:12]}) has no `reproduce`."
        yield _with_warning(task, text, HOW_TO_ALLOW)
        return
    if isinstance(task.mode, DryRun) or not snapshot.changes:
        yield task
        return
    sandbox = Sandbox(settings.environments, settings.max_environment_bytes)
    try:
        await sandbox.check()
    except SandboxUnavailable as error:
        task = _with_warning(task, f"Nothing is reproduced. {error.message}", error.remedy)
        reproducing = Reproducing(error.message)
    else:
        reproducing = Reproducing(sandbox.environments_of(repository, task.config.reproduce.setup), task.input.full)
    yield replace(task, input=replace(task.input, reproducing=reproducing))
    await sandbox.prune(settings.keep_days)


def _with_warning(task: ReviewTask, text: str, remedy: str) -> ReviewTask:
    notes = [*task.input.notes, Noted(topic="warning", text=text, remedy=remedy)]
    return replace(task, input=replace(task.input, notes=notes))
