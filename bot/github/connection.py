"""The session and credentials for requests to GitHub, and the check that requests stay on its host."""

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
    """What all requests to one GitHub share.

    `on_request` is called with each request's method, status (0 if there was no response) and duration in seconds.
    """

    session: aiohttp.ClientSession
    hosts: Hosts
    sleep: Sleep = asyncio.sleep
    clock: Clock = time.time
    on_request: OnRequest | None = None


@dataclass(eq=False)
class Credential:
    """The App's JWT, an installation token or a user's token."""

    kind: Literal["app", "installation", "user"]
    secret: str = field(repr=False)
    permissions: dict[str, str] = field(default_factory=dict)
    # The Unix time at which to replace it.
    renew_at: float = 0
    # A new token takes some seconds to reach all of GitHub. Until this time, a refusal does not mean that it is bad.
    propagating_until: float = 0
    # Set when GitHub answers 401, so that its source replaces it.
    rejected: bool = False

    @property
    def authorization(self) -> str:
        return f"{'bearer' if self.kind == 'app' else 'token'} {self.secret}"

    async def as_source(self) -> "Credential":
        """Returns this credential. Pass the method as the `CredentialSource` for a token that cannot be renewed."""
        return self


# Returns the credential to use now, renewing it if needed.
CredentialSource = Callable[[], Awaitable[Credential]]


def resolve_on_same_host(url: str, link: str) -> str:
    """Resolves a redirect or link against `url`, and raises GitHubRefused if it leads to another host.

    Following it would send our token to that host.
    """
    current = URL(url, encoded=True)
    try:
        target = current.join(URL(link, encoded=True))
        if (target.scheme, target.host, target.port, target.user) == (current.scheme, current.host, current.port, None):
            return str(target)
    except ValueError:
        pass
    raise GitHubRefused(
        f"GitHub at {current.origin()} pointed to another address, which Diffproof does not follow.",
        "Set DIFFPROOF_GITHUB_URL to the address that GitHub uses for itself.",
    )
