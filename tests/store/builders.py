from uuid import uuid4

from sqlalchemy import func, select

from bot.core.ledger.facts import CallCharged
from bot.core.runs.run import PullRequestKey, Run
from bot.store.runs import Runs


async def new_run(database, repository="1", pull="1", **fields):
    fields = {"id": uuid4().hex, "repository_name": "acme/shop", "installation": 7, "state": "queued"} | fields
    return await Runs(database).add(Run(pull_key=PullRequestKey(repository=repository, pull=pull), **fields))


def charge(request_bytes=100, cost_usd=1.0):
    fields = {"call": uuid4().hex, "stage": "review", "purpose": "first", "model": "m"}
    return CallCharged(**fields, request_bytes=request_bytes, cost_usd=cost_usd)


async def count_rows(database, table):
    async with database.read() as connection:
        return await connection.scalar(select(func.count()).select_from(table))
