"""The client for every provider.

It imports no SDK until `warm_up` or the first `send`.
"""

import asyncio
import hashlib
import json
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from bot.core.model import Reply, Request
from bot.model.prices import Price, configured_price, estimate_cost
from bot.model.providers import MAX_IDLE_SECONDS, Endpoint, resolve
from bot.model.sizes import max_body_bytes

if TYPE_CHECKING:
    from bot.model.adapter import ModelAdapter

# Two threads that import one package's modules in different orders can deadlock.
_import_lock = threading.Lock()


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
    """Returns a client for the model, or raises UsageError for a mistake in the settings.

    Nothing is sent. `redact` is applied to the provider's message in an error, in addition to the removal of our own
    credentials.
    """
    endpoint = resolve(name, url, key, reasoning_effort, headers, max_idle_seconds)
    return Client(endpoint, configured_price(prices, endpoint.name), redact)


class Client:
    """Implements `bot.core.model.Model`, where its methods are described."""

    def __init__(self, endpoint: Endpoint, price: Price | None, redact: Callable[[str], str]) -> None:
        self._endpoint = endpoint
        self._price = price
        self._redact = redact
        self._adapter: ModelAdapter | None = None

    @property
    def name(self) -> str:
        return self._endpoint.name

    @property
    def fingerprint(self) -> str:
        identity = json.dumps([self.name, self._endpoint.url, self._endpoint.effort])
        return hashlib.sha256(identity.encode()).hexdigest()[:16]

    def size(self, request: Request) -> int:
        return max_body_bytes(self._endpoint, request)

    def cost(self, request_bytes: int, output_tokens: int) -> float | None:
        return estimate_cost(self.name, request_bytes, output_tokens, self._price)

    async def send(self, request: Request, *, max_bytes: int, timeout: float) -> Reply:
        adapter = self._adapter or await asyncio.to_thread(self._load_adapter)
        return await adapter.send(request, max_bytes, timeout)

    async def warm_up(self) -> None:
        """Does the slow imports now, off the event loop."""
        await asyncio.to_thread(self._load_adapter)

    async def aclose(self) -> None:
        adapter, self._adapter = self._adapter, None
        if adapter:
            await adapter.aclose()

    def _load_adapter(self) -> "ModelAdapter":
        """Returns the adapter, creating it on first use. This blocks, so call it in a thread."""
        with _import_lock:
            from bot.model.adapter import ModelAdapter

            self._adapter = self._adapter or ModelAdapter(self._endpoint, self._price, self._redact)
            return self._adapter
