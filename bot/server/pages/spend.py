"""Today's spend, in some of the repositories."""

from collections.abc import Collection

from sqlalchemy import func, select

from bot.render.html import SpendRow
from bot.server.runtime import Runtime
from bot.store.spending import today
from bot.store.tables import charges, runs


async def spend_today(runtime: Runtime, repository_ids: Collection[str]) -> list[SpendRow]:
    """By account. An account's whole spend would tell of repositories that the viewer cannot read."""
    query = (
        select(func.max(runs.c.id), func.sum(charges.c.usd), func.sum(charges.c.sent))
        .join_from(charges, runs, charges.c.run == runs.c.id)
        .where(charges.c.day == today(), runs.c.repository.in_(repository_ids))
        .group_by(charges.c.installation)
    )
    async with runtime.database.read() as connection:
        totals = (await connection.execute(query)).all()
    settings, rows = runtime.settings, []
    for run_id, usd, sent in totals:
        if run := await runtime.runs.get(run_id):
            account = run.repository_name.partition("/")[0]
            # A model with no known price is charged 0.
            rows.append(
                SpendRow(account, usd or None, settings.max_daily_cost_usd, int(sent), settings.max_daily_bytes)
            )
    return sorted(rows, key=lambda row: row.name.lower())
