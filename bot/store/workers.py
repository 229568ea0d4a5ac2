"""Heartbeats, by the database's clock, so that hosts need not agree on the time. PostgreSQL only."""

from sqlalchemy import extract, func, select

from bot.store.database import Database
from bot.store.tables import workers

DEAD_AFTER_SECONDS = 25
# A worker gives its jobs up before the others may take them.
LEASE_SECONDS = DEAD_AFTER_SECONDS - 5
_NOW = extract("epoch", func.clock_timestamp())


async def beat(database: Database, worker: str) -> None:
    insert = database.insert(workers).values(id=worker, beat=_NOW)
    async with database.write() as connection:
        await connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_={"beat": _NOW}))


async def alive(database: Database) -> set[str]:
    async with database.read() as connection:
        return set(await connection.scalars(select(workers.c.id).where(workers.c.beat >= _NOW - DEAD_AFTER_SECONDS)))


async def resign(database: Database, worker: str) -> None:
    """Lets the others take over without waiting for its silence."""
    async with database.write() as connection:
        await connection.execute(workers.delete().where(workers.c.id == worker))


async def forget_dead(database: Database) -> None:
    async with database.write() as connection:
        await connection.execute(workers.delete().where(workers.c.beat < _NOW - DEAD_AFTER_SECONDS))
