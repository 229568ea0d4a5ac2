"""Heartbeats, by the database's clock, so that hosts need not agree on the time. PostgreSQL only."""

from collections.abc import Collection

from sqlalchemy import extract, func, select

from bot.store.database import Database
from bot.store.tables import workers

_NOW = extract("epoch", func.clock_timestamp())


async def beat(database: Database, worker: str) -> None:
    insert = database.insert(workers).values(id=worker, beat=_NOW)
    async with database.write() as connection:
        await connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_={"beat": _NOW}))


async def silent_for(database: Database, seconds: float) -> list[str]:
    async with database.read() as connection:
        return list(await connection.scalars(select(workers.c.id).where(workers.c.beat < _NOW - seconds)))


async def resign(database: Database, worker: str) -> None:
    """Lets the others take over at their next look."""
    async with database.write() as connection:
        await connection.execute(workers.update().where(workers.c.id == worker).values(beat=0))


async def forget(database: Database, names: Collection[str], silent_seconds: float) -> None:
    """Only those that are still silent: a frozen worker may have woken meanwhile."""
    async with database.write() as connection:
        await connection.execute(
            workers.delete().where(workers.c.id.in_(names), workers.c.beat < _NOW - silent_seconds)
        )
