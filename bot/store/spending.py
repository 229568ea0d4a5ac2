"""The daily limits, checked in the same transaction that charges a call."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.core.errors import LimitReached
from bot.core.ledger.budget import BudgetUsage, DailyLimits
from bot.core.ledger.facts import CallCharged, CallSettled, Fact
from bot.core.verdict.coverage import counted
from bot.store.database import Database
from bot.store.tables import charges


@dataclass(frozen=True, slots=True)
class Account:
    """`stranger` is the login of whoever caused the run, if they have no write permission."""

    installation: int
    limits: DailyLimits
    stranger: str | None = None


def today() -> int:
    return int(time.time() // 86_400)


async def book(connection: AsyncConnection, account: Account, run: str, new: Sequence[Fact]) -> None:
    """Raises LimitReached for a charge that passes a limit. The caller's transaction then takes it back."""
    for fact in new:
        if not isinstance(fact, CallCharged | CallSettled):
            continue
        amount = {"sent": fact.request_bytes, "usd": fact.cost_usd or 0}
        if isinstance(fact, CallSettled):
            change = charges.delete() if fact.outcome == "rate_limited" else charges.update().values(**amount)
            await connection.execute(change.where(charges.c.call == fact.call))
            continue
        payer = {"installation": account.installation, "stranger": account.stranger, "day": today()}
        await connection.execute(charges.insert().values(call=fact.call, run=run, **payer, **amount))
        await _count_strangers_runs(connection, account, run)
        if refusal := account.limits.refusal(*await _spent(connection, account)):
            raise refusal


async def warnings(database: Database, account: Account) -> list[str]:
    async with database.read() as connection:
        return account.limits.warnings(*await _spent(connection, account))


async def _spent(connection: AsyncConnection, account: Account) -> tuple[BudgetUsage, BudgetUsage | None]:
    async def total(where: ColumnElement[bool]) -> BudgetUsage:
        query = select(func.count(), func.sum(charges.c.sent), func.sum(charges.c.usd)).where(where)
        calls, sent, usd = (await connection.execute(query)).one()
        return BudgetUsage(calls, int(sent or 0), usd or 0)

    strangers = await total(_of_today(account) & charges.c.stranger.is_not(None)) if account.stranger else None
    return await total(_of_today(account)), strangers


async def _count_strangers_runs(connection: AsyncConnection, account: Account, run: str) -> None:
    if account.stranger is None:
        return
    others = _of_today(account) & (charges.c.stranger == account.stranger) & (charges.c.run != run)
    allowed = account.limits.runs_per_stranger
    if (await connection.scalar(select(func.count(charges.c.run.distinct())).where(others)) or 0) >= allowed:
        raise LimitReached(
            "max_daily_stranger_runs",
            f"the daily limit of {counted(allowed, 'run')} for a person without write permission is used up",
            "Someone with write permission can comment `/review` now; anyone else after 00:00 UTC.",
        )


def _of_today(account: Account) -> ColumnElement[bool]:
    return (charges.c.installation == account.installation) & (charges.c.day == today())
