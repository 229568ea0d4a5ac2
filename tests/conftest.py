"""Gives tests a PostgreSQL database where a server is named, and sums up the skipped tests in one line."""

import os
from collections import Counter

import pytest

from testkit.postgres import VARIABLE, fresh_database

_SKIPPED = "there is no PostgreSQL, which `python -m testkit.postgres make test` starts"


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", [])
    reasons = Counter(report.longrepr[-1].removeprefix("Skipped: ") for report in skipped)
    if reasons:
        terminalreporter.write_line("Skipped: " + "; ".join(f"{why} ({n})" for why, n in reasons.most_common()))


@pytest.fixture
def postgres_url():
    if not os.environ.get(VARIABLE):
        pytest.skip(_SKIPPED)
    with fresh_database(os.environ[VARIABLE]) as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def any_database_url(request):
    """A value for DIFFPROOF_DATABASE_URL, which is empty for SQLite."""
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else ""
