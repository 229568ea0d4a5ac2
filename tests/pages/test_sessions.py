"""Signing in from several tabs, and what a cookie opens after sign-out."""

import asyncio
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest
import pytest_asyncio
from yarl import URL

from bot.app.settings import Settings
from bot.server.pages.sessions import SESSION_COOKIE
from bot.store.database import database_url, open_database
from bot.store.sessions import end_sessions, has_ended
from testkit.browser import Visitor, allow_sign_in, chromium
from testkit.github import FakeGitHub
from testkit.harness import Server
from tests.pages.marks import needs_chromium

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300), pytest.mark.asyncio(loop_scope="module")]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sessions")
    async with AsyncExitStack() as stack:
        github = await stack.enter_async_context(FakeGitHub(folder / "github"))
        server = Server(folder / "data", **github.env())
        server.settings |= allow_sign_in(github, server.url)
        yield SimpleNamespace(github=github, server=await stack.enter_async_context(server))


async def request_with(server, cookie, method="GET", path="/"):
    headers = {"Cookie": f"diffproof_session={cookie}"}
    return (await server.request(method, path, headers=headers, allow_redirects=False)).status


@needs_chromium
async def test_each_tab_signs_in_and_one_sign_out_ends_all_their_cookies_while_github_is_down(world):
    server, copies = world.server, []
    urls = [f"{server.url}/?repository=acme%2Fshop&author=a%26b+{number}" for number in range(3)]
    async with chromium() as browser, Visitor() as elsewhere:
        await elsewhere.sign_in(server.url)
        context = await browser.new_context()
        tabs = [await context.new_page() for _ in urls]
        await asyncio.gather(*(tab.goto(url) for tab, url in zip(tabs, urls, strict=True)))
        for tab, url in zip(tabs, urls, strict=True):
            await tab.get_by_role("button", name="Authorize").click()
            await tab.wait_for_url(lambda shown: shown.startswith(server.url))
            assert tab.url.replace("%2F", "/") == url.replace("%2F", "/")
            copies += [each["value"] for each in await context.cookies() if each["name"] == "diffproof_session"]
        assert [await request_with(server, copy) for copy in copies] == [200] * 3

        await tabs[0].goto(server.url)
        with world.github.outage():
            await tabs[0].get_by_role("button", name="Sign out").click()
            await tabs[0].get_by_role("heading", name="Signed out").wait_for()
        await server.kill()
        await server.start()
        for copy in copies:
            for path in ("/", "/runs/a1", "/runs/a1.json"):
                assert await request_with(server, copy, path=path) == 303
        assert await request_with(server, elsewhere.cookies["diffproof_session"]) == 200


async def test_many_sign_ins_share_one_cookie_and_the_first_still_works(world):
    async with Visitor() as visitor:
        forms = [await visitor.open(f"{world.server.url}/?page={number}") for number in range(1, 60)]
        assert len(visitor.cookies) == 1
        assert (await visitor.submit(forms[0])).url.path_qs == "/?page=1"


async def test_a_cookie_without_an_id_works_until_it_is_signed_out_of(world):
    github, server = world.github, world.server
    settings = Settings(client_secret=github.client_secret, webhook_secret=github.webhook_secret)
    cookie, other = (SESSION_COOKIE.encrypt(settings, login="alice", token=github.user_token("alice")) for _ in "12")
    assert await request_with(server, cookie) == 200
    for _ in range(2):
        assert await request_with(server, cookie, "POST", "/sign-out") == 200
    assert [await request_with(server, each) for each in (cookie, other)] == [303, 200]

    async with Visitor() as visitor:
        visitor.session.cookie_jar.update_cookies({"diffproof_session": cookie}, URL(server.url))
        await visitor.sign_in(server.url)
        assert await request_with(server, visitor.cookies["diffproof_session"]) == 200


async def test_an_ended_session_is_forgotten_once_its_cookie_has_expired(tmp_path):
    async with open_database(database_url(None, tmp_path)) as database:
        for name, expires in (("old", 1), ("new", 1e12), ("newer", 1e12)):
            await end_sessions(database, [name], expires)
        assert [await has_ended(database, name) for name in ("old", "new", "newer")] == [False, True, True]
