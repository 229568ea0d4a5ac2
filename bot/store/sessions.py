"""The sessions that were signed out of. They are kept in the database, so that every host refuses their cookies."""

import time
from collections.abc import Collection

from sqlalchemy import select

from bot.store.database import Database
from bot.store.tables import ended_sessions


async def end_sessions(database: Database, session_ids: Collection[str], expires: float) -> None:
    """Records that these sessions have ended, and forgets the sessions whose cookies have expired anyway."""
    insert = database.insert(ended_sessions).values([{"id": each, "expires": expires} for each in session_ids])
    async with database.write("sessions") as connection:
        await connection.execute(ended_sessions.delete().where(ended_sessions.c.expires < time.time()))
        await connection.execute(insert.on_conflict_do_nothing())


async def has_ended(database: Database, session_id: str) -> bool:
    async with database.read() as connection:
        return await connection.scalar(select(ended_sessions.c.id).where(ended_sessions.c.id == session_id)) is not None
