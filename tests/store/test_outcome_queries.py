"""The figures and lists that SQL gives, against the same worked out row by row."""

import time
from collections import Counter
from datetime import UTC, datetime

import pytest
from sqlalchemy import select

from bot.core.outcomes.listing import ListFilter, Selection
from bot.store import tables
from bot.store.outcomes import Outcomes
from testkit.history import DAY, fill_outcomes

pytestmark = pytest.mark.slow
NAMES = {"1": "acme/shop", "2": "Acme/API", "3": "acme2/shop", "4": "a_me/secret"}
NOW = time.time()


@pytest.fixture
async def outcomes(database):
    await fill_outcomes(database, NAMES, runs=1500, days=60, now=NOW)
    return Outcomes(database)


async def rows_of(database, table, moment, ids, selection):
    async with database.read() as connection:
        found = await connection.execute(select(table))
    return [row for row in found if row.repository in ids and selection.includes_time(getattr(row, moment))]


@pytest.mark.parametrize(
    ("selection", "ids"),
    [
        (Selection(["1", "2", "3"]), "123"),
        (Selection(["1", "3", "4"], owner="ACME", since=NOW - 30 * DAY), "1"),
        (Selection(None, repository="acme/api", since=NOW - 40 * DAY, until=NOW - 9 * DAY), "2"),
        (Selection(None, owner="a_me"), "4"),
        (Selection(["1"], repository="a_me/secret"), ""),
        (Selection([]), ""),
    ],
)
async def test_each_query_covers_exactly_its_selection(database, outcomes, selection, ids):
    runs = await rows_of(database, tables.run_outcomes, "started", ids, selection)
    findings = await rows_of(database, tables.finding_outcomes, "found", ids, selection)
    accepted = await rows_of(database, tables.acceptances, "at", ids, selection)
    reviews = [run for run in runs if run.seconds_to_verdict is not None]
    names = {NAMES[each] for each in ids}

    overview = await outcomes.overview(selection)
    totals = overview.totals
    assert set(overview.repositories) == set((await outcomes.repository_names(selection)).values()) == names
    assert totals.pull_requests == len({(run.repository, run.pull) for run in reviews})
    assert totals.seconds_to_verdict == sorted(run.seconds_to_verdict for run in reviews)
    assert totals.outcomes == Counter(each.outcome for each in findings)
    assert totals.severities == Counter(each.severity for each in findings)
    assert totals.reproduced == sum(each.is_reproduced is True for each in findings)
    assert totals.not_reproduced == sum(each.is_reproduced is False for each in findings)
    assert totals.blocks == sum(each.was_block for each in findings)
    assert totals.spend_usd == pytest.approx(sum(run.spend_usd for run in runs))
    assert totals.acceptances == len(accepted) == len(await outcomes.acceptances(selection))
    assert sum(each.findings for each in await outcomes.dismissal_reasons(selection)) == totals.outcomes["dismissed"]
    assert {each.repository for each in await outcomes.lessons(selection)} == names
    assert (await outcomes.runs(selection)).total == len(runs)
    assert {each.repository for each in (await outcomes.pulls(selection)).entries} == names

    days = await outcomes.series(selection)
    by_day = Counter(datetime.fromtimestamp(run.started, UTC).date() for run in reviews)
    assert {point.start: point.reviews for point in days if point.reviews} == by_day
    assert sum(point.findings for point in days) == totals.findings


async def test_what_reuse_saved_is_priced_like_the_reviews_that_reused_nothing(database, outcomes):
    selection = Selection(["1"])
    runs = await rows_of(database, tables.run_outcomes, "started", "1", selection)
    reviews = [run for run in runs if run.seconds_to_verdict is not None]
    fresh = [run for run in reviews if not run.reused_lines]
    rate = sum(run.spend_usd for run in fresh) / sum(run.reviewed_lines for run in fresh)
    saved = (await outcomes.overview(selection)).totals.saved_usd
    assert saved == pytest.approx(rate * sum(run.reused_lines for run in reviews))


async def test_the_pages_of_a_filtered_list_have_each_entry_once(database, outcomes):
    everything, only = Selection(None), ListFilter(author="@Chen", verdict="blocked")
    runs = await rows_of(database, tables.run_outcomes, "started", NAMES, everything)
    expected = sorted(
        (run for run in runs if (run.author, run.verdict) == ("chen", "blocked")), key=lambda r: -r.started
    )
    pages = [await outcomes.runs(everything, only, page=1, size=7)]
    pages += [await outcomes.runs(everything, only, page, size=7) for page in range(2, pages[0].pages + 1)]
    assert len(pages) > 2
    assert [each.run.id for page in pages for each in page.entries] == [run.id for run in expected]
    assert await outcomes.runs(everything, only, page=10**30, size=7) == pages[-1]

    assert [each.number for each in (await outcomes.pulls(everything, ListFilter(number=3))).entries] == [3] * 4
    for odd in (ListFilter(number=10**30), ListFilter(author="a\0\ud800%")):
        assert (await outcomes.pulls(everything, odd)).entries == []
