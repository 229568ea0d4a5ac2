"""The heartbeats of the processes that share a PostgreSQL database.

They use the database's clock, so that hosts need not agree on the time.
"""

from sqlalchemy import extract, func, select

from bot.store.database import Database
from bot.store.tables import workers

DEAD_AFTER_SECONDS = 25
# A worker gives its jobs up before the others may take them.
LEASE_SECONDS = DEAD_AFTER_SECONDS - 5
_NOW = extract("epoch", func.clock_timestamp())


async def record_heartbeat(database: Database, worker: str) -> None:
    """Records that a worker is alive now."""
    insert = database.insert(workers).values(id=worker, beat=_NOW)
    async with database.write() as connection:
        await connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_={"beat": _NOW}))


async def live_workers(database: Database) -> set[str]:
    """Returns the ids of the workers whose last heartbeat is recent."""
    async with database.read() as connection:
        return set(await connection.scalars(select(workers.c.id).where(workers.c.beat >= _NOW - DEAD_AFTER_SECONDS)))


async def unregister(database: Database, worker: str) -> None:
    """Removes a worker, so that the others can take its jobs without waiting for its heartbeat to expire."""
    async with database.write() as connection:
        await connection.execute(workers.delete().where(workers.c.id == worker))


async def delete_dead(database: Database) -> None:
    async with database.write() as connection:
        await connection.execute(workers.delete().where(workers.c.beat < _NOW - DEAD_AFTER_SECONDS))
