"""Deletes stored data: what is old, what is over the size limit, and what an installation leaves behind."""

import time
from collections.abc import Collection

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.core.run import Place
from bot.store.database import Database
from bot.store.runs import lock_of
from bot.store.spending import today
from bot.store.tables import bodies, charges, exchanges, facts, pulls, repositories, runs

_DAY = 86_400


async def prune(database: Database, *, keep_days: float, max_bytes: int) -> None:
    """Never an open pull request's facts. Over the size limit, raw exchanges go first, and then the oldest facts."""
    cutoff = time.time() - keep_days * _DAY
    for place in await _places(database, ~pulls.c.is_open & (pulls.c.touched < cutoff)):
        await _forget(database, place, only_if_closed=True)
    async with database.write() as connection:
        await connection.execute(charges.delete().where(charges.c.day < today() - max(keep_days, 1)))
        recent = select(facts.c.run).where(facts.c.kind == "call_charged", facts.c.at >= cutoff)
        await connection.execute(exchanges.delete().where(exchanges.c.run.not_in(recent)))
        await _drop_unused_bodies(connection)
        excess = await _size(connection) - max_bytes
        while excess > 0 and (oldest := await connection.scalar(select(func.min(exchanges.c.seq)))) is not None:
            middle = (oldest + (await connection.scalar(select(func.max(exchanges.c.seq))) or 0)) // 2
            await connection.execute(exchanges.delete().where(exchanges.c.seq <= middle))
            await _drop_unused_bodies(connection)
            excess = await _size(connection) - max_bytes
    for place in await _places(database, ~pulls.c.is_open) if excess > 0 else ():
        excess -= await _forget(database, place, only_if_closed=True)
        if excess <= 0:
            break
    if database.file:
        async with database.read() as connection:
            raw = (await connection.get_raw_connection()).driver_connection
            # Only a script steps this pragma to its end.
            await raw.executescript("PRAGMA incremental_vacuum")  # type: ignore[union-attr]


async def forget_installation(database: Database, installation: int, only: Collection[str] | None = None) -> set[str]:
    """Deletes all of an installation's data, or that of some of its repositories. Returns the repositories."""
    owned: ColumnElement[bool] = pulls.c.installation == installation
    places = await _places(database, owned if only is None else owned & pulls.c.repository.in_(only))
    gone = {place.repository for place in places}
    for place in places:
        await _forget(database, place)
    async with database.write() as connection:
        await connection.execute(repositories.delete().where(repositories.c.id.in_(gone)))
        if only is None:
            await connection.execute(charges.delete().where(charges.c.installation == installation))
        await _drop_unused_bodies(connection)
    return gone


async def _places(database: Database, where: ColumnElement[bool]) -> list[Place]:
    query = select(pulls.c.repository, pulls.c.pull).where(where).order_by(pulls.c.touched)
    async with database.read() as connection:
        return [Place(repository=repository, pull=pull) for repository, pull in await connection.execute(query)]


async def _forget(database: Database, place: Place, only_if_closed: bool = False) -> int:
    """Returns the bytes of facts freed. A run whose row is gone can write no more."""
    here = {
        table: (table.c.repository == place.repository) & (table.c.pull == place.pull) for table in (facts, runs, pulls)
    }
    async with database.write(lock_of(place)) as connection:
        if only_if_closed and await connection.scalar(select(pulls.c.is_open).where(here[pulls])):
            return 0
        freed = await connection.scalar(select(func.sum(func.length(facts.c.body))).where(here[facts]))
        await connection.execute(exchanges.delete().where(exchanges.c.run.in_(select(runs.c.id).where(here[runs]))))
        for table, rows in here.items():
            await connection.execute(table.delete().where(rows))
    return int(freed or 0)


async def _drop_unused_bodies(connection: AsyncConnection) -> None:
    unused = [
        bodies.c.digest.not_in(select(used).where(used.is_not(None))) for used in exchanges.c["request", "response"]
    ]
    await connection.execute(bodies.delete().where(*unused))


async def _size(connection: AsyncConnection) -> int:
    sizes = [
        await connection.scalar(select(func.sum(func.length(body)))) for body in (facts.c.body, bodies.c.compressed)
    ]
    return sum(int(size or 0) for size in sizes)
