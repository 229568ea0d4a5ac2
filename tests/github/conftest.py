import asyncio
import time

import aiohttp
import pytest

from bot.github.app import GitHubApp
from bot.github.hosts import Hosts
from testkit.github import FakeGitHub
from tests.github.samples import AFTER, BEFORE


class Clock:
    """Follows real time, except that a sleep returns at once and moves the clock ahead."""

    def __init__(self):
        self.sleeps = []
        self.ahead = 0
        self.on_sleep = lambda seconds: asyncio.sleep(0)

    def __call__(self):
        return time.time() + self.ahead

    async def sleep(self, seconds):
        self.sleeps.append(seconds)
        self.ahead += seconds
        await self.on_sleep(seconds)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def github(tmp_path):
    async with FakeGitHub(tmp_path) as github:
        yield github


@pytest.fixture
async def session():
    async with aiohttp.ClientSession() as session:
        yield session


@pytest.fixture
def hosts(github):
    return Hosts.from_url(github.url)


@pytest.fixture
def app(github, session, hosts, clock):
    return GitHubApp(session, hosts, github.app_id, github.private_key, sleep=clock.sleep, clock=clock)


@pytest.fixture
def repo(github):
    return github.create_repo("acme/shop", files=BEFORE)


@pytest.fixture
async def pull(repo):
    return await repo.open_pull(AFTER, deliver=False)


@pytest.fixture
def repository(app, repo):
    return app.repository(repo.installation_id, repo.id, repo.full_name)
