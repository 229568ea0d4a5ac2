"""How reproduced findings are counted."""

import csv
import io
import json

import pytest

from bot.cli.stats_formats import Section, Stats, as_csv, as_json, as_text
from bot.core.findings.reproduction import Reproduction
from bot.core.ledger.facts import ReproductionTried
from bot.render.figure_texts import tiles
from bot.store.store import Store
from tests.store.test_outcomes import ALL, judged, review, totals

pytestmark = pytest.mark.slow


def tried(name, status):
    return ReproductionTried(key="", finding=name, reproduction=Reproduction(status=status))


def stats_of(figures):
    section = Section(figures, [], [], [])
    return Stats(ALL, section, {"acme/shop": section})


async def test_a_finding_counts_once_by_the_best_that_a_script_has_shown(database):
    store = Store(database)
    await review(store, *(fact for name in "abcde" for fact in judged(name)))
    assert "eproduced" not in as_text(stats_of(await totals(store)))

    statuses = {"a": "reproduced", "b": "not_reproduced", "c": "not_reproduced", "d": "unavailable"}
    await review(store, *(tried(name, status) for name, status in statuses.items()))
    figures = await totals(store)
    assert (figures.findings, figures.reproduced, figures.not_reproduced) == (5, 1, 2)

    await review(store, *judged("a", "fixed", earlier=True), tried("b", "reproduced"), tried("c", "unavailable"))
    figures = await totals(store)
    assert (figures.outcomes["fixed"], figures.reproduced, figures.not_reproduced) == (1, 2, 1)

    stats = stats_of(figures)
    (in_json,), (in_csv,) = json.loads(as_json(stats))["repositories"], csv.DictReader(io.StringIO(as_csv(stats)))
    assert (in_json["reproduced"], in_json["not_reproduced"]) == (2, 1)
    assert (in_csv["reproduced"], in_csv["not_reproduced"]) == ("2", "1")
    assert "2; 1 not reproduced" in as_text(stats)
    assert "of 5 (2 reproduced)" in tiles(figures)[0].note
