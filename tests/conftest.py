"""Tests that ask for `postgres_url` run only where a PostgreSQL server is named."""

import os

import pytest

from testkit.postgres import VARIABLE, fresh_database

_SKIPPED = f"PostgreSQL tests need {VARIABLE}; `python -m testkit.postgres make test` starts a server and sets it"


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
