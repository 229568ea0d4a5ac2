import pytest

from bot.store.database import database_url, open_database


@pytest.fixture
def url(any_database_url, tmp_path):
    return database_url(any_database_url, tmp_path)


@pytest.fixture
async def database(url):
    async with open_database(url) as database:
        yield database
