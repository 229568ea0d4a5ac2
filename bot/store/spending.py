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

DAY_SECONDS = 86_400


@dataclass(frozen=True, slots=True)
class Account:
    """Whose daily limits a run's calls count towards.

    `stranger` is the login of whoever caused the run, if they have no write permission.
    """

    installation: int
    limits: DailyLimits
    stranger: str | None = None


def today() -> int:
    """Returns the number of the current day in UTC, counted from 1970."""
    return int(time.time() // DAY_SECONDS)


async def record_charges(connection: AsyncConnection, account: Account, run: str, new: Sequence[Fact]) -> None:
    """Adds the calls among these facts to the day's usage.

    Raises LimitReached for a charge that passes a limit. The caller's transaction is then rolled back.
    """
    for fact in new:
        if isinstance(fact, CallCharged):
            await _charge(connection, account, run, fact)
        elif isinstance(fact, CallSettled):
            await _settle(connection, fact)


async def _charge(connection: AsyncConnection, account: Account, run: str, fact: CallCharged) -> None:
    payer = {"installation": account.installation, "stranger": account.stranger, "day": today()}
    amount = {"sent": fact.request_bytes, "usd": fact.cost_usd or 0}
    await connection.execute(charges.insert().values(call=fact.call, run=run, **payer, **amount))
    await _check_stranger_run_limit(connection, account, run)
    if refusal := account.limits.exceeded_limit(*await _usage_today(connection, account)):
        raise refusal


async def _settle(connection: AsyncConnection, fact: CallSettled) -> None:
    """Replaces a call's charge with what it really cost. A call that was refused for a rate limit costs nothing."""
    of_call = charges.c.call == fact.call
    if fact.outcome == "rate_limited":
        await connection.execute(charges.delete().where(of_call))
    else:
        await connection.execute(
            charges.update().where(of_call).values(sent=fact.request_bytes, usd=fact.cost_usd or 0)
        )


async def warnings(database: Database, account: Account) -> list[str]:
    """Returns a warning for each daily limit that is nearly used up."""
    async with database.read() as connection:
        return account.limits.warnings(*await _usage_today(connection, account))


async def _usage_today(connection: AsyncConnection, account: Account) -> tuple[BudgetUsage, BudgetUsage | None]:
    """Returns today's usage by the installation and, if a stranger caused the run, by all of its strangers."""

    async def total(where: ColumnElement[bool]) -> BudgetUsage:
        query = select(func.count(), func.sum(charges.c.sent), func.sum(charges.c.usd)).where(where)
        calls, sent, usd = (await connection.execute(query)).one()
        return BudgetUsage(calls, int(sent or 0), usd or 0)

    strangers = await total(_of_today(account) & charges.c.stranger.is_not(None)) if account.stranger else None
    return await total(_of_today(account)), strangers


async def _check_stranger_run_limit(connection: AsyncConnection, account: Account, run: str) -> None:
    """Raises LimitReached if the stranger's other runs of today have reached the limit."""
    if account.stranger is None:
        return
    others = _of_today(account) & (charges.c.stranger == account.stranger) & (charges.c.run != run)
    allowed = account.limits.runs_per_stranger
    used = await connection.scalar(select(func.count(charges.c.run.distinct())).where(others)) or 0
    if used >= allowed:
        raise LimitReached(
            "max_daily_stranger_runs",
            f"the daily limit of {counted(allowed, 'run')} for a person without write permission is used up",
            "Someone with write permission can comment `/review` now; anyone else after 00:00 UTC.",
        )


def _of_today(account: Account) -> ColumnElement[bool]:
    return (charges.c.installation == account.installation) & (charges.c.day == today())
