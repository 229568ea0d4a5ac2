import random
import time

from bot.core.ledger.budget import DailyLimits
from bot.core.ledger.facts import Noted
from bot.store import exchanges, tables
from bot.store.exchanges import MAX_BYTES_PER_EXCHANGE, MAX_BYTES_PER_RUN, MAX_EXCHANGES_PER_RUN
from bot.store.ledger import Facts, RunLedger
from bot.store.retention import delete_installation, prune
from bot.store.runs import Runs
from bot.store.spending import Account
from tests.store.builders import charge, count_rows, new_run

DAY = 86_400


async def store_run(database, pull, *, closed=False, state="done", **fields):
    """Stores a run with 10 kB of facts and 50 kB of raw exchanges."""
    run = await new_run(database, pull=pull, state=state, **fields)
    ledger = RunLedger(database, run, account=Account(run.installation, DailyLimits()))
    await ledger.append([charge(), Noted(topic="warning", text="x" * 10_000)])
    await ledger.keep_exchange("call", random.Random(run.id).randbytes(50_000), b"the same answer")
    if closed:
        await Runs(database).mark_closed(run.pull_key)
    return run


async def remaining(database, runs):
    """Returns the pull requests that still have facts, and those that have exchanges."""
    return (
        [run.pull_key.pull for run in runs if await Facts(database).of_run(run.id)],
        [run.pull_key.pull for run in runs if (await exchanges.of_run(database, run.id))[0]],
    )


async def test_raw_exchanges_are_bounded_in_size_and_number_and_stored_once(database):
    large, many = RunLedger(database, await new_run(database)), RunLedger(database, await new_run(database))
    await large.keep_exchange("too large", b"x" * MAX_BYTES_PER_EXCHANGE, b"y")
    fitting = MAX_BYTES_PER_RUN // MAX_BYTES_PER_EXCHANGE
    for number in range(fitting + 2):
        await large.keep_exchange(str(number), b"x" * (MAX_BYTES_PER_EXCHANGE - 1), b"y")
    for number in range(MAX_EXCHANGES_PER_RUN + 5):
        await many.keep_exchange(str(number), b"question", b"y")

    kept, omitted = await exchanges.of_run(database, large.run.id)
    assert ([each.call for each in kept], omitted) == (list(map(str, range(fitting))), 3)
    kept, omitted = await exchanges.of_run(database, many.run.id)
    assert (len(kept), omitted, kept[0].request, kept[0].response) == (MAX_EXCHANGES_PER_RUN, 5, b"question", b"y")
    assert await count_rows(database, tables.bodies) == 3


async def test_age_prunes_all_but_the_facts_of_what_is_open_or_unfinished(database, monkeypatch):
    long_ago = time.time() - 40 * DAY
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: long_ago)
        runs = [
            await store_run(database, "open"),
            await store_run(database, "closed", closed=True),
            await store_run(database, "closing", closed=True, state="parked"),
            await store_run(database, "killed", installation=0, state="running"),
        ]
    runs.append(await store_run(database, "just closed", closed=True))
    await prune(database, keep_days=30, max_bytes=10**9)
    assert await remaining(database, runs) == (["open", "closing", "just closed"], ["just closed"])
    assert [await count_rows(database, table) for table in (tables.runs, tables.charges, tables.bodies)] == [3, 1, 2]


async def test_size_prunes_exchanges_first_and_then_the_oldest_closed_pull_requests(database):
    runs = [
        await store_run(database, "open"),
        *[await store_run(database, name, closed=True) for name in ("old", "new")],
    ]
    runs.append(await store_run(database, "local", installation=0, state="running"))
    await prune(database, keep_days=30, max_bytes=150_000)
    assert await remaining(database, runs) == (["open", "old", "new", "local"], ["new", "local"])
    await prune(database, keep_days=30, max_bytes=35_000)
    assert await remaining(database, runs) == (["open", "new", "local"], [])
    await prune(database, keep_days=0, max_bytes=0)
    assert await remaining(database, runs) == (["open", "local"], [])
    # The charges stay, or pruning would refill the day's budget.
    assert await count_rows(database, tables.charges) == 4


async def test_removing_a_repository_or_an_installation_spares_the_others(database):
    pulls = (("a", "1", 7), ("b", "2", 7), ("c", "3", 8))
    runs = [await store_run(database, pull, repository=name, installation=owner) for pull, name, owner in pulls]
    for run in runs:
        await Runs(database).save_valid_config(run.pull_key.repository, "{}")
    await delete_installation(database, 7, ["1", "3"])
    assert await remaining(database, runs) == (["b", "c"], ["b", "c"])
    await delete_installation(database, 7)
    assert await remaining(database, runs) == (["c"], ["c"])
    await delete_installation(database, 8)
    assert not any([await count_rows(database, table) for table in tables.metadata.sorted_tables])
