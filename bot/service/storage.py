"""Opens the database that the settings name."""

from contextlib import AbstractAsyncContextManager

from bot.service.settings import Settings
from bot.store.database import Database, database_url, open_database


def open_storage(settings: Settings) -> AbstractAsyncContextManager[Database]:
    return open_database(database_url(settings.database_url.get_secret_value(), settings.data_dir))
