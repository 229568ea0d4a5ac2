"""Deletes what is stored about repositories in which the App is no longer installed."""

import asyncio
from pathlib import Path

from bot.app.logs import log
from bot.github.events import Event
from bot.source.git.clones import remove_mirror
from bot.store.retention import delete_installation
from bot.store.runs import Runs
from bot.store.store import Store
from bot.workflow.jobs import JobQueue


async def forget_uninstalled(store: Store, queue: JobQueue, mirrors: Path, event: Event) -> None:
    """Deletes the data of a whole installation, or of the repositories that were removed from it."""
    only = [str(each) for each in event.removed] if event.kind == "repositories_removed" else None
    await delete_installation(store.database, event.installation, only)
    await remove_orphaned_mirrors(store.runs, mirrors)
    if only is None:
        await queue.forget_finished(event.installation)
    log.info("Deleted the stored data of what is no longer installed")


async def remove_orphaned_mirrors(runs: Runs, mirrors: Path) -> None:
    """Deletes the mirrors of repositories that the database has forgotten. Each host must do this for itself."""
    folders = list(mirrors.glob("[0-9]*"))
    known = await runs.repository_ids() if folders else set()
    for folder in folders:
        if folder.name not in known:
            await asyncio.to_thread(remove_mirror, folder)
