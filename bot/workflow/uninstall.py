"""Deletes what is stored about repositories in which the App is no longer installed."""

import asyncio

from bot.app.logs import log
from bot.github.events import Event
from bot.source.git.clones import remove_mirror
from bot.store.retention import delete_installation
from bot.workflow.services import Services


async def forget_uninstalled(services: Services, event: Event) -> None:
    """Deletes the data of a whole installation, or of the repositories that were removed from it."""
    store = services.store
    only = [str(each) for each in event.removed] if event.kind == "repositories_removed" else None
    known = await store.runs.repository_ids()
    await delete_installation(store.database, event.installation, only)
    # An environment can outlast its repository's mirror.
    for repository in known - await store.runs.repository_ids():
        await services.sandbox.remove(repository)
    await remove_orphaned_caches(services)
    if only is None:
        await services.queue.forget_finished(event.installation)
    log.info("Deleted the stored data of what is no longer installed")


async def remove_orphaned_caches(services: Services) -> None:
    """Deletes the mirrors and environments of repositories that the database has forgotten. Each host does its own."""
    folders = list(services.settings.mirrors.glob("[0-9]*"))
    known = await services.store.runs.repository_ids() if folders else set()
    for folder in folders:
        if folder.name not in known:
            await services.sandbox.remove(folder.name)
            await asyncio.to_thread(remove_mirror, folder)
