"""What all the operations on one repository share."""

from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from cachetools import LRUCache

from bot.github.client import Client
from bot.github.locks import Locks
from bot.github.values import Identity
from bot.github.wire import Credential


@dataclass(frozen=True)
class Shared:
    """The App's own, across its repositories."""

    app_id: int
    identity: Callable[[], Awaitable[Identity]]
    locks: Locks = field(default_factory=Locks)
    # Checks that were asked for, with no sure answer yet.
    unsure_checks: LRUCache[Hashable, bool] = field(default_factory=lambda: LRUCache(4096))


@dataclass(eq=False)
class Access:
    installation: int
    id: int
    full_name: str
    _client: Client = field(repr=False)
    _credential: Callable[[], Awaitable[Credential]] = field(repr=False)
    _shared: Shared = field(repr=False)

    @property
    def _url(self) -> str:
        return f"/repos/{self.full_name}"

    async def token(self) -> str:
        """For git. Ask before each use: it is renewed ahead of its expiry."""
        return (await self._credential()).secret

    async def _is_ours(self, written: dict[str, Any]) -> bool:
        login = author_of(written)
        return login.endswith("[bot]") and login == f"{(await self._shared.identity()).slug}[bot]"


def author_of(written: dict[str, Any]) -> str:
    return str((written.get("user") or {}).get("login", "ghost"))
