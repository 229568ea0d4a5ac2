"""One HTTP exchange with GitHub, and the rule that it never leaves GitHub's host."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal

import aiohttp
from gidgethub import sansio
from yarl import URL

from bot.github.answers import NO_ANSWER, Answer, complaint_in
from bot.github.errors import GitHubRefused
from bot.github.hosts import Hosts

API_VERSION = "2022-11-28"
# GitHub itself ends a request after 10 seconds; the rest is for a slow network.
TIMEOUT_SECONDS = 30
# aiohttp's own timer swallows a cancellation that comes together with it, as both do when a frozen process wakes.
_NO_TIMER = aiohttp.ClientTimeout(total=None)
_REDIRECTS = (301, 302, 307, 308)
_MOST_REDIRECTS = 3

Sleep = Callable[[float], Awaitable[object]]
Clock = Callable[[], float]
OnRequest = Callable[[str, int, float], object]


@dataclass(eq=False)
class Credential:
    kind: Literal["app", "installation", "user"]
    secret: str = field(repr=False)
    permissions: dict[str, str] = field(default_factory=dict)
    renew_at: float = 0
    # A new token takes some seconds to reach all of GitHub: until then, a refusal proves nothing.
    settling_until: float = 0
    rejected: bool = False


@dataclass(frozen=True)
class Wire:
    session: aiohttp.ClientSession
    hosts: Hosts
    sleep: Sleep = asyncio.sleep
    clock: Clock = time.time
    on_request: OnRequest | None = None

    async def send(self, method: str, url: str, body: object, credential: Credential | None) -> Answer:
        """Redirects are followed here, because aiohttp would turn a POST into a GET that looks like success."""
        for _ in range(_MOST_REDIRECTS + 1):
            answer = await self._exchange(method, url, body, credential)
            if answer.status not in _REDIRECTS or "location" not in answer.headers:
                break
            url = on_same_host(url, answer.headers["location"], answer.status)
        return answer

    async def _exchange(self, method: str, url: str, body: object, credential: Credential | None) -> Answer:
        started = time.monotonic()
        try:
            async with (
                asyncio.timeout(TIMEOUT_SECONDS),
                self.session.request(
                    method,
                    URL(url, encoded=True),
                    json=body,
                    headers=self._headers(url, credential),
                    allow_redirects=False,
                    timeout=_NO_TIMER,
                ) as response,
            ):
                answer = _read(response, await response.read(), credential)
        except (aiohttp.ClientError, TimeoutError) as error:
            # Only the kind: aiohttp's errors carry the request's headers.
            answer = Answer(NO_ANSWER, complaint=type(error).__name__)
        if self.on_request:
            self.on_request(method, answer.status, time.monotonic() - started)
        return answer

    def _headers(self, url: str, credential: Credential | None) -> dict[str, str]:
        secret = credential.secret if credential else None
        is_jwt = credential is not None and credential.kind == "app"
        headers = sansio.create_headers(
            "Diffproof",
            # The sign-in endpoint answers with a form unless it is asked for plain JSON.
            accept="application/vnd.github+json" if url.startswith(self.hosts.rest) else "application/json",
            jwt=secret if is_jwt else None,
            oauth_token=None if is_jwt else secret,
        )
        return headers | {"x-github-api-version": API_VERSION}


def on_same_host(url: str, link: str, status: int) -> str:
    """Where a redirect or a link leads from `url`. Following one to another host would hand it our token."""
    here = URL(url, encoded=True)
    try:
        there = here.join(URL(link, encoded=True))
        if (there.scheme, there.host, there.port, there.user) == (here.scheme, here.host, here.port, None):
            return str(there)
    except ValueError:
        pass
    raise GitHubRefused(
        f"GitHub at {here.origin()} pointed to another address, which Diffproof does not follow.",
        "Set DIFFPROOF_GITHUB_URL to the address that GitHub uses for itself.",
        status,
    )


def _read(response: aiohttp.ClientResponse, raw: bytes, credential: Credential | None) -> Answer:
    headers = {name.lower(): value for name, value in response.headers.items()}
    try:
        data = json.loads(raw)
    except ValueError:
        if response.status in (200, 201):
            return Answer(NO_ANSWER, complaint="the answer is not JSON")
        data = None
    complaint = complaint_in(data)
    if credential:
        complaint = complaint.replace(credential.secret, "[token]")
    following = response.links.get("next")
    return Answer(response.status, headers, data, complaint, str(following["url"]) if following else None)
