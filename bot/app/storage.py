"""Opens the database that the settings name, and checks that a server can use it."""

from contextlib import AbstractAsyncContextManager

from bot.app.settings import Settings
from bot.core.errors import UsageError
from bot.store.database import Database, database_url, open_database

_JOBS_SCHEMA = "dbos"


def open_storage(settings: Settings) -> AbstractAsyncContextManager[Database]:
    """Opens DIFFPROOF_DATABASE_URL, or else SQLite in the data folder."""
    return open_database(database_url(settings.database_url.get_secret_value(), settings.data_dir))


async def ensure_job_queue_access(database: Database) -> None:
    """Raises UsageError if the job queue cannot set up its tables, which on PostgreSQL have a schema of their own."""
    if not await database.may_use_schema(_JOBS_SCHEMA):
        raise UsageError(
            f"The database role may not create the schema `{_JOBS_SCHEMA}`, which holds the job queue.",
            f"Make the role the database's owner, or run `CREATE SCHEMA {_JOBS_SCHEMA} AUTHORIZATION ROLE_NAME`.",
        )
