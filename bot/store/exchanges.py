"""The raw requests and responses of model calls, for debugging. Each distinct body is stored once, compressed."""

import hashlib
import zlib
from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.store.database import Database
from bot.store.tables import bodies, exchanges

MAX_BYTES_PER_EXCHANGE = 1024 * 1024
MAX_BYTES_PER_RUN = 8 * 1024 * 1024
MAX_EXCHANGES_PER_RUN = 64


@dataclass(frozen=True, slots=True)
class Exchange:
    call: str
    request: bytes
    response: bytes


async def save(
    database: Database, connection: AsyncConnection, run: str, call: str, request: bytes, response: bytes
) -> None:
    """Stores an exchange. If it is over a limit, only the fact that it took place is stored."""
    kept = select(func.count(), func.sum(exchanges.c.size)).where(exchanges.c.run == run, exchanges.c.size > 0)
    count, total = (await connection.execute(kept)).one()
    size = len(request) + len(response)
    row: dict[str, object] = {"run": run, "call": call, "size": 0}
    if size <= MAX_BYTES_PER_EXCHANGE and count < MAX_EXCHANGES_PER_RUN and (total or 0) + size <= MAX_BYTES_PER_RUN:
        row["size"] = size
        for column, body in (("request", request), ("response", response)):
            row[column] = hashlib.sha256(body).hexdigest()
            insert = database.insert(bodies).values(digest=row[column], compressed=zlib.compress(body, level=1))
            await connection.execute(insert.on_conflict_do_nothing())
    await connection.execute(exchanges.insert().values(**row))


async def of_run(database: Database, run: str) -> tuple[list[Exchange], int]:
    """Returns a run's stored exchanges, and the number of those that were omitted."""
    request, response = bodies.alias(), bodies.alias()
    joined = exchanges.outerjoin(request, request.c.digest == exchanges.c.request).outerjoin(
        response, response.c.digest == exchanges.c.response
    )
    query = select(exchanges.c.call, request.c.compressed, response.c.compressed).select_from(joined)
    async with database.read() as connection:
        rows = (await connection.execute(query.where(exchanges.c.run == run).order_by(exchanges.c.seq))).all()
    kept = [Exchange(call, zlib.decompress(sent), zlib.decompress(got)) for call, sent, got in rows if sent and got]
    return kept, len(rows) - len(kept)
