"""The client for every provider. It imports no SDK until it is warmed up or first sends."""

import asyncio
import hashlib
import json
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from bot.core.model import Reply, Request
from bot.model.prices import Price, cost_of, given_price
from bot.model.providers import MAX_IDLE_SECONDS, Endpoint, resolve
from bot.model.sizes import most_bytes

if TYPE_CHECKING:
    from bot.model.adapter import ModelAdapter

# Two threads that import one package's modules in different orders can deadlock.
_opening = threading.Lock()


def connect(
    name: str,
    *,
    url: str | None = None,
    key: str | None = None,
    reasoning_effort: str | None = None,
    headers: str = "",
    prices: str = "",
    max_idle_seconds: float = MAX_IDLE_SECONDS,
    redact: Callable[[str], str] = str,
) -> "Client":
    """Checks the settings and raises UsageError for a mistake in them. Sends nothing.

    `redact` is applied to the provider's words in an error, beside the removal of our own credentials.
    """
    endpoint = resolve(name, url, key, reasoning_effort, headers, max_idle_seconds)
    return Client(endpoint, given_price(prices, endpoint.name), redact)


class Client:
    """A `bot.core.exchange.Model`."""

    def __init__(self, endpoint: Endpoint, price: Price | None, redact: Callable[[str], str]) -> None:
        self._endpoint = endpoint
        self._price = price
        self._redact = redact
        self._line: ModelAdapter | None = None

    @property
    def name(self) -> str:
        return self._endpoint.name

    @property
    def fingerprint(self) -> str:
        identity = json.dumps([self.name, self._endpoint.url, self._endpoint.effort])
        return hashlib.sha256(identity.encode()).hexdigest()[:16]

    def size(self, request: Request) -> int:
        return most_bytes(self._endpoint, request)

    def cost(self, request_bytes: int, output_tokens: int) -> float | None:
        return cost_of(self.name, request_bytes, output_tokens, self._price)

    async def send(self, request: Request, *, max_bytes: int, timeout: float) -> Reply:
        line = self._line or await asyncio.to_thread(self._open)
        return await line.send(request, max_bytes, timeout)

    async def warm_up(self) -> None:
        """Does the slow imports now, off the event loop."""
        await asyncio.to_thread(self._open)

    async def aclose(self) -> None:
        line, self._line = self._line, None
        if line:
            await line.aclose()

    def _open(self) -> "ModelAdapter":
        with _opening:
            from bot.model.adapter import ModelAdapter

            self._line = self._line or ModelAdapter(self._endpoint, self._price, self._redact)
            return self._line
