"""Deletes stored data: what is old, what is over the size limit, and what an installation leaves behind."""

import time
from collections.abc import Collection

from sqlalchemy import ColumnElement, exists, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.core.runs.run import PullRequestKey
from bot.store.database import Database
from bot.store.runs import lock_of
from bot.store.spending import today
from bot.store.tables import bodies, charges, exchanges, facts, group_members, pulls, repositories, runs

_DAY = 86_400
# For a merge group whose end was not delivered. No queue waits this long.
_GROUP_DAYS = 7


async def prune(database: Database, *, keep_days: float, max_bytes: int) -> None:
    """Never an open pull request's facts. Over the size limit, raw exchanges go first, and then the oldest facts."""
    cutoff = time.time() - keep_days * _DAY
    for pull_key in await _places(database, _is_over() & (pulls.c.touched < cutoff)):
        await _forget(database, pull_key, only_if_over=True)
    recent = select(facts.c.run).where(facts.c.kind == "call_charged", facts.c.at >= cutoff)
    await _drop_exchanges(database, exchanges.c.run.in_(select(exchanges.c.run).except_(recent)))
    async with database.write() as connection:
        await connection.execute(charges.delete().where(charges.c.day < today() - max(keep_days, 1)))
        await connection.execute(
            group_members.delete().where(group_members.c.created < time.time() - _GROUP_DAYS * _DAY)
        )
    excess = await _size(database) - max_bytes
    while excess > 0 and (middle := await _middle_exchange(database)) is not None:
        await _drop_exchanges(database, exchanges.c.seq <= middle)
        excess = await _size(database) - max_bytes
    for pull_key in await _places(database, _is_over()) if excess > 0 else ():
        excess -= await _forget(database, pull_key, only_if_over=True)
        if excess <= 0:
            break
    if database.file:
        async with database.read() as connection:
            raw = (await connection.get_raw_connection()).driver_connection
            # Only a script steps this pragma to its end.
            await raw.executescript("PRAGMA incremental_vacuum")  # type: ignore[union-attr]


async def forget_installation(database: Database, installation: int, only: Collection[str] | None = None) -> None:
    """Deletes all of an installation's data, or that of some of its repositories."""
    owned: ColumnElement[bool] = pulls.c.installation == installation
    places = await _places(database, owned if only is None else owned & pulls.c.repository.in_(only))
    for pull_key in places:
        await _forget(database, pull_key)
    async with database.write() as connection:
        gone = {pull_key.repository for pull_key in places}
        await connection.execute(repositories.delete().where(repositories.c.id.in_(gone)))
        await connection.execute(group_members.delete().where(group_members.c.repository.in_(gone)))
        if only is None:
            await connection.execute(charges.delete().where(charges.c.installation == installation))
        await _drop_unused_bodies(connection)


def _is_over() -> ColumnElement[bool]:
    """Closed, and with no run that has yet to close its check. Nothing ends a killed run of the command line."""
    unfinished = exists().where(
        runs.c.repository == pulls.c.repository, runs.c.pull == pulls.c.pull, runs.c.state != "done"
    )
    was_killed = (pulls.c.installation == 0) & (pulls.c.touched < time.time() - _DAY)
    return ~pulls.c.is_open & (~unfinished | was_killed)


async def _places(database: Database, where: ColumnElement[bool]) -> list[PullRequestKey]:
    query = select(pulls.c.repository, pulls.c.pull).where(where).order_by(pulls.c.touched)
    async with database.read() as connection:
        return [
            PullRequestKey(repository=repository, pull=pull) for repository, pull in await connection.execute(query)
        ]


async def _forget(database: Database, pull_key: PullRequestKey, only_if_over: bool = False) -> int:
    """Returns the bytes of facts freed. A run whose row is gone can write no more."""
    here = {
        table: (table.c.repository == pull_key.repository) & (table.c.pull == pull_key.pull)
        for table in (facts, runs, pulls)
    }
    async with database.write(lock_of(pull_key)) as connection:
        if only_if_over and not await connection.scalar(select(pulls.c.pull).where(here[pulls], _is_over())):
            return 0
        freed = await connection.scalar(select(func.sum(func.length(facts.c.body))).where(here[facts]))
        await connection.execute(exchanges.delete().where(exchanges.c.run.in_(select(runs.c.id).where(here[runs]))))
        for table, rows in here.items():
            await connection.execute(table.delete().where(rows))
    return int(freed or 0)


async def _drop_exchanges(database: Database, where: ColumnElement[bool]) -> None:
    async with database.write() as connection:
        await connection.execute(exchanges.delete().where(where))
        await _drop_unused_bodies(connection)


async def _drop_unused_bodies(connection: AsyncConnection) -> None:
    # On PostgreSQL, NOT IN takes quadratic time once its list outgrows the memory for a query.
    unused = select(bodies.c.digest).except_(select(exchanges.c.request), select(exchanges.c.response))
    await connection.execute(bodies.delete().where(bodies.c.digest.in_(unused)))


async def _middle_exchange(database: Database) -> int | None:
    async with database.read() as connection:
        first, last = (await connection.execute(select(func.min(exchanges.c.seq), func.max(exchanges.c.seq)))).one()
    return None if first is None else (first + last) // 2


async def _size(database: Database) -> int:
    """Reads every fact, so it must not hold SQLite's one write lock."""
    async with database.read() as connection:
        sizes = [
            await connection.scalar(select(func.sum(func.length(body)))) for body in (facts.c.body, bodies.c.compressed)
        ]
    return sum(int(size or 0) for size in sizes)
