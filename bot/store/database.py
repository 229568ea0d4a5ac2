"""Connections and transactions, the same on SQLite and PostgreSQL."""

import asyncio
import fcntl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Table, event, func, make_url, select, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from bot.core.errors import UsageError
from bot.store import LEDGER_FILE, schema

# A frozen process must lose its locks well before its jobs are taken over.
IDLE_TRANSACTION_SECONDS = 15
# Without these, a connection to a host that has vanished hangs for a quarter of an hour or more.
_TIMEOUTS = {"connect_timeout": 10, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 30_000}
# With the job queue's 7, a process opens 16 at most. Six then fit in the 97 that PostgreSQL allows by default.
_CONNECTIONS = 9
# How long SQLite waits for another process's write lock.
_SQLITE_BUSY_SECONDS = 30
# PostgreSQL's error code.
_INSUFFICIENT_PRIVILEGE = "42501"
_MAY_USE_SCHEMA = text(
    "SELECT coalesce((SELECT has_schema_privilege(oid, 'USAGE') AND (has_schema_privilege(oid, 'CREATE') OR EXISTS"
    " (SELECT FROM pg_class WHERE relnamespace = pg_namespace.oid)) FROM pg_namespace WHERE nspname = :name),"
    " has_database_privilege(current_database(), 'CREATE'))"
)


def database_url(configured: str | None, data_dir: Path) -> URL:
    """Returns the configured address, or else that of SQLite in the data folder, with an asynchronous driver."""
    invalid = UsageError(
        "DIFFPROOF_DATABASE_URL is not a PostgreSQL or SQLite address.",
        "Write it as postgresql://USER:PASSWORD@HOST/NAME, or leave it unset for SQLite in the data folder.",
    )
    try:
        url = make_url(configured) if configured else URL.create("sqlite", database=str(data_dir / LEDGER_FILE))
    except (ArgumentError, ValueError):
        raise invalid from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database and url.database != ":memory:":
        return url.set(drivername="sqlite+aiosqlite")
    raise invalid


class Database:
    """A pool of connections. `file` is SQLite's file, or None on PostgreSQL."""

    def __init__(self, url: URL) -> None:
        self.url = url
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        options = {"connect_args": {"timeout": _SQLITE_BUSY_SECONDS}} if self.file else postgres_pool(_CONNECTIONS)
        self._engine = create_async_engine(url, hide_parameters=True, **options)
        # SQLite makes waiting writers poll; a queue in the process is quicker and fair.
        self._one_writer = asyncio.Lock() if self.file else nullcontext()
        on_connect = _disable_implicit_transactions if self.file else limit_idle_transactions
        event.listen(self._engine.sync_engine, "connect", on_connect)

    @asynccontextmanager
    async def read(self) -> AsyncIterator[AsyncConnection]:
        async with self._engine.connect() as connection:
            yield connection

    @asynccontextmanager
    async def write(self, *locks: str) -> AsyncIterator[AsyncConnection]:
        """Opens a transaction. Transactions that name the same lock run one after another, on every host."""
        async with self._one_writer, self._engine.begin() as connection:
            if self.file:
                await connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                for lock in locks:
                    await connection.execute(select(func.pg_advisory_xact_lock(func.hashtextextended(lock, 0))))
            yield connection

    def insert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        """Returns an insert statement that offers `on_conflict_do_…`."""
        return sqlite.insert(table) if self.file else postgresql.insert(table)

    async def may_use_schema(self, name: str) -> bool:
        """Returns whether this role can reach a PostgreSQL schema's tables, or may create the schema and its tables."""
        if self.file:
            return True
        async with self.read() as connection:
            return bool(await connection.scalar(_MAY_USE_SCHEMA, {"name": name}))

    async def migrate(self) -> None:
        """Upgrades the schema if it is not current. Several processes may do this at once."""
        async with self.read() as connection:
            if await connection.run_sync(schema.is_current):
                return
            if self.file:
                # Changing the journal mode fails at once, without waiting, if another process is doing the same.
                with self.file.with_suffix(".starting").open("w") as lock_file:
                    await asyncio.to_thread(fcntl.flock, lock_file, fcntl.LOCK_EX)
                    await connection.exec_driver_sql("PRAGMA auto_vacuum=INCREMENTAL")
                    await connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        async with self.write("migrations") as connection:
            await connection.run_sync(schema.upgrade)

    async def close(self) -> None:
        await self._engine.dispose()


@asynccontextmanager
async def open_database(url: URL) -> AsyncIterator[Database]:
    """Opens a database, after creating or upgrading it if need be. Raises UsageError if that fails."""
    database = Database(url)
    try:
        await _prepare(database)
        yield database
    finally:
        await database.close()


async def _prepare(database: Database) -> None:
    try:
        if database.file:
            database.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not database.file.exists():
                database.file.touch(mode=0o600)
        await database.migrate()
    except (DBAPIError, OSError) as error:
        location = database.file or database.url.render_as_string().partition("?")[0]
        driver_error = getattr(error, "orig", error)
        cause = str(driver_error).partition("\n")[0]
        remedy = "Check DIFFPROOF_DATA_DIR and DIFFPROOF_DATABASE_URL."
        if getattr(driver_error, "sqlstate", None) == _INSUFFICIENT_PRIVILEGE:
            remedy = "Make the role the database's owner, so that it may create tables and schemas."
        raise UsageError(f"The database at {location} cannot be opened: {cause}", remedy) from None


def postgres_pool(connections: int) -> dict[str, Any]:
    """Returns the options of an engine that never opens more than this many connections."""
    return {"connect_args": dict(_TIMEOUTS), "pool_pre_ping": True, "pool_size": connections, "max_overflow": 0}


def limit_idle_transactions(connection: Any, _record: object) -> None:
    """Makes PostgreSQL close a new connection if it ever idles inside a transaction.

    This uses a statement, since PgBouncer refuses the setting as a start-up parameter.
    """
    connection.cursor().execute(f"SET idle_in_transaction_session_timeout = '{IDLE_TRANSACTION_SECONDS}s'")
    connection.commit()


def _disable_implicit_transactions(connection: Any, _record: object) -> None:
    """Stops SQLite's driver from beginning transactions, so that `Database.write` can take the write lock at once."""
    connection.isolation_level = None
