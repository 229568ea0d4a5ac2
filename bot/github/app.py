"""The App itself: who it is, where it is installed, and what GitHub tried to tell it."""

import asyncio
import time
from collections.abc import Iterable
from datetime import datetime
from functools import partial
from typing import Any

import aiohttp
from cachetools import LRUCache, TTLCache

from bot.core.errors import UsageError
from bot.github.access import Shared
from bot.github.auth import AppKey, Tokens
from bot.github.client import Client
from bot.github.errors import GitHubRefused
from bot.github.events import FULL_NAME, is_used
from bot.github.hosts import Hosts
from bot.github.repository import Repository
from bot.github.throttle import Throttle
from bot.github.values import Delivery, HookConfig, Identity, Installation
from bot.github.wire import Clock, Credential, OnRequest, Sleep, Wire

# Our comments are known by the App's name, which its owner can change.
_IDENTITY_LIFE = 300
# Our own answers to a payload that we can never take.
_REFUSED_FOR_GOOD = (400, 413)


class GitHubApp:
    """Keep one for the process: it holds the tokens and the pace of each installation."""

    def __init__(
        self,
        session: aiohttp.ClientSession,
        hosts: Hosts,
        app_id: int | str,
        private_key: str,
        *,
        on_request: OnRequest | None = None,
        sleep: Sleep = asyncio.sleep,
        clock: Clock = time.time,
    ) -> None:
        """`on_request` gets each exchange's method, status (0 with no answer) and seconds."""
        self.hosts = hosts
        self._wire = Wire(session, hosts, sleep, clock, on_request)
        self._client = Client(self._wire, AppKey(int(app_id), private_key).credential)
        self._tokens = Tokens(self._client)
        self._throttles: LRUCache[int, Throttle] = LRUCache(4096)
        self._identity: TTLCache[None, Identity] = TTLCache(1, _IDENTITY_LIFE, timer=clock)
        self._shared = Shared(int(app_id), self.identity)

    def repository(self, installation: int, repository_id: int, full_name: str) -> Repository:
        credential = partial(self._tokens.credential, installation, repository_id)
        client = Client(self._wire, credential, self._throttles.setdefault(installation, Throttle()))
        return Repository(installation, repository_id, full_name, client, credential, self._shared)

    async def find_repository(self, full_name: str) -> Repository:
        if not FULL_NAME.fullmatch(full_name):
            raise UsageError(f"{full_name!r} is not the name of a repository.", "Write it as OWNER/NAME.")
        answer = await self._client.request("GET", f"/repos/{full_name}/installation", tolerate=(404,))
        if not answer.ok:
            remedy = f"Check the name, or install the App at {(await self.identity()).html_url}/installations/new."
            raise GitHubRefused(f"The App is not installed on {full_name}.", remedy, 404)
        installation = answer.data["id"]
        # Only a token can read the id to which tokens are narrowed. This one reads nothing but metadata.
        url, body = f"/app/installations/{installation}/access_tokens", {"permissions": {"metadata": "read"}}
        token = self._tokens.issued(await self._client.request("POST", url, body, effect="read"))

        async def credential() -> Credential:
            return token

        found = await Client(self._wire, credential).get(f"/repos/{full_name}")
        return self.repository(installation, found["id"], found["full_name"])

    async def identity(self) -> Identity:
        async with self._shared.locks.of("identity"):
            if (identity := self._identity.get(None)) is None:
                identity = self._identity[None] = Identity.model_validate(await self._client.get("/app"))
            return identity

    async def installations(self) -> list[Installation]:
        return [_installation(one) async for one in self._client.each("/app/installations")]

    async def hook_config(self) -> HookConfig:
        answer = await self._client.request("GET", "/app/hook/config", tolerate=(404,))
        data = answer.data if answer.ok else {}
        url, content_type = data.get("url") or "", data.get("content_type") or "form"
        return HookConfig(url=url, content_type=content_type, has_secret=bool(data.get("secret")))

    async def set_webhook_secret(self, secret: str) -> None:
        await self._client.request("PATCH", "/app/hook/config", {"secret": secret, "content_type": "json"})

    async def recent_deliveries(self) -> list[Delivery]:
        """The last hundred attempts, newest first."""
        return [Delivery.model_validate(one) for one in await self._client.get("/app/hook/deliveries?per_page=100")]

    async def missed_deliveries(self, since: datetime) -> list[int]:
        """One id for each event that we use and have not received, oldest first. GitHub never retries by itself."""
        attempts = []
        # GitHub's filter for failures goes by the status code, so it misses attempts that got no answer.
        async for one in self._client.each("/app/hook/deliveries"):
            attempt = Delivery.model_validate(one)
            if attempt.delivered_at.timestamp() < int(since.timestamp()):
                break
            attempts.append(attempt)
        return _missed(reversed(attempts))

    async def redeliver(self, id: int) -> None:
        # A second redelivery is dropped by its GUID.
        await self._client.request("POST", f"/app/hook/deliveries/{id}/attempts", effect="repeatable")


def _missed(attempts: Iterable[Delivery]) -> list[int]:
    latest, answered = {}, set()
    for attempt in attempts:
        if attempt.ok or attempt.status_code in _REFUSED_FOR_GOOD:
            answered.add(attempt.guid)
        elif is_used(attempt.event, attempt.action):
            latest[attempt.guid] = attempt.id
    return [id for guid, id in latest.items() if guid not in answered]


def _installation(data: dict[str, Any]) -> Installation:
    account = data.get("account") or {}
    return Installation(
        id=data["id"],
        account=account.get("login") or account.get("slug") or "",
        html_url=data["html_url"],
        permissions=data["permissions"],
        suspended=bool(data.get("suspended_at")),
    )
