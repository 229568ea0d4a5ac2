"""What requests to one GitHub host share, and the rule that they never leave it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal

import aiohttp
from yarl import URL

from bot.github.errors import GitHubRefused
from bot.github.hosts import Hosts

Sleep = Callable[[float], Awaitable[object]]
Clock = Callable[[], float]
OnRequest = Callable[[str, int, float], object]


@dataclass(frozen=True)
class Connection:
    """`on_request` gets each exchange's method, status (0 with no answer) and seconds."""

    session: aiohttp.ClientSession
    hosts: Hosts
    sleep: Sleep = asyncio.sleep
    clock: Clock = time.time
    on_request: OnRequest | None = None


@dataclass(eq=False)
class Credential:
    kind: Literal["app", "installation", "user"]
    secret: str = field(repr=False)
    permissions: dict[str, str] = field(default_factory=dict)
    renew_at: float = 0
    # A new token takes some seconds to reach all of GitHub: until then, a refusal proves nothing.
    settling_until: float = 0
    rejected: bool = False

    @property
    def authorization(self) -> str:
        return f"{'bearer' if self.kind == 'app' else 'token'} {self.secret}"

    async def unchanging(self) -> "Credential":
        """Serves as the `CredentialSource` of a token that cannot be renewed."""
        return self


CredentialSource = Callable[[], Awaitable[Credential]]


def on_same_host(url: str, link: str) -> str:
    """Returns where a redirect or a link leads from `url`. Following one to another host would hand it our token."""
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
    )
