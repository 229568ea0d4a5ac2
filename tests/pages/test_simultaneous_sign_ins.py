"""Tabs that return from GitHub at the same moment, before the browser has a session."""

import pytest
from yarl import URL

from testkit.browser import Visitor
from tests.pages.test_sessions import request_with, world  # noqa: F401

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300), pytest.mark.asyncio(loop_scope="module")]


async def sign_in_at_once(browser, server, began_together):
    """Signs in from three tabs, none of which sends what another's answer sets. Returns their session cookies."""
    if not began_together:
        await browser.open(server.url)
    before, copies = browser.cookies, []
    for _ in range(3):
        async with Visitor() as tab:
            tab.session.cookie_jar.update_cookies(before, URL(server.url))
            await tab.sign_in(server.url)
            browser.session.cookie_jar.update_cookies(tab.cookies, URL(server.url))
            copies.append(tab.cookies["diffproof_session"])
    return copies


@pytest.mark.parametrize("began_together", [False, True])
async def test_one_sign_out_ends_them_all_and_no_other_browsers(world, began_together):  # noqa: F811
    server = world.server
    async with Visitor() as browser, Visitor() as elsewhere:
        await elsewhere.sign_in(server.url)
        copies = await sign_in_at_once(browser, server, began_together)
        copies.append(elsewhere.cookies["diffproof_session"])
        assert [await request_with(server, copy) for copy in copies] == [200] * 4

        await browser.open(f"{server.url}/sign-out", "POST")
        assert [await request_with(server, copy) for copy in copies] == [303, 303, 303, 200]
        assert not [name for name in browser.cookies if "session" in name]

        await browser.sign_in(server.url)
        assert await request_with(server, browser.cookies["diffproof_session"]) == 200
        assert [await request_with(server, copy) for copy in copies] == [303, 303, 303, 200]


async def test_a_cookie_that_was_signed_out_of_ends_nothing_more(world):  # noqa: F811
    server = world.server
    async with Visitor() as browser:
        first, _, last = await sign_in_at_once(browser, server, began_together=True)
        await request_with(server, last, "POST", "/sign-out")
        assert (await browser.open(f"{server.url}/sign-out", "POST")).status == 200
        assert await request_with(server, first) == 200
