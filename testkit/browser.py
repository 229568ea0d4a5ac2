"""Visitors to the pages: a real browser, and a quicker one that only keeps cookies."""

import html
import re
import shutil
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp
from yarl import URL

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
_OFFLINE = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")


def allow_sign_in(github, url):
    """Registers a server at `url` with the fake GitHub, and returns the settings that it needs for sign-in."""
    github.callback_urls.append(f"{url}/sign-in/callback")
    return {"public_url": url, "client_id": github.client_id, "client_secret": github.client_secret}


@asynccontextmanager
async def chromium():
    from playwright.async_api import async_playwright

    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM, args=_OFFLINE)
        try:
            yield browser
        finally:
            await browser.close()


@asynccontextmanager
async def watched_page(browser, **options):
    """Yields a page. Leaving fails if it broke its content security policy, or asked another machine for anything."""
    page = await browser.new_page(**options)
    faults = []

    def check_console(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def check_request(request):
        if URL(request.url).host not in ("127.0.0.1", "localhost"):
            faults.append(request.url)

    page.set_default_timeout(120_000)
    page.on("console", check_console)
    page.on("request", check_request)
    yield page
    await page.close()
    assert faults == []


async def tab_to(page, name):
    """Presses Tab until the element with this label or text has the focus."""
    for _ in range(40):
        await page.keyboard.press("Tab")
        focused = await page.evaluate("(e => (e.labels?.[0] ?? e).innerText)(document.activeElement)")
        if focused.strip().startswith(name):
            return
    raise AssertionError(f"The keyboard does not reach {name!r}")


async def scrolls_sideways(page):
    return await page.evaluate("document.documentElement.scrollWidth > innerWidth")


@dataclass
class Page:
    """A response that a `Visitor` got. `action` and `fields` are those of its form."""

    status: int
    url: URL
    headers: dict
    text: str

    @property
    def action(self):
        return str(self.url.join(URL(html.unescape(re.search(r'<form[^>]* action="([^"]*)"', self.text)[1]))))

    @property
    def fields(self):
        found = re.findall(r'<input[^>]* name="(\w+)"[^>]* value="([^"]*)"', self.text)
        return {name: html.unescape(value) for name, value in found}


class Visitor:
    """An HTTP client that keeps cookies and submits forms."""

    async def __aenter__(self):
        self.session = aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True))
        return self

    async def __aexit__(self, *_):
        await self.session.close()

    @property
    def cookies(self):
        return {cookie.key: cookie.value for cookie in self.session.cookie_jar}

    async def open(self, url, method="GET", **options):
        async with self.session.request(method, url, **options) as answer:
            return Page(answer.status, answer.url, answer.headers, await answer.text())

    async def submit(self, page, allow_redirects=True, **typed):
        return await self.open(page.action, "POST", data=page.fields | typed, allow_redirects=allow_redirects)

    async def sign_in(self, url, login="alice"):
        return await self.submit(await self.open(url), login=login)
