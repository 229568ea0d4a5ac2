"""The client for every provider. It imports no SDK until it is warmed up or first sends."""

import asyncio
import hashlib
import json
import threading
from typing import TYPE_CHECKING

from bot.core.exchange import Reply, Request
from bot.model.prices import cost_of
from bot.model.providers import Endpoint, resolve
from bot.model.sizes import most_bytes

if TYPE_CHECKING:
    from bot.model.line import Line

# Two threads that import one package's modules in different orders can deadlock.
_opening = threading.Lock()


def connect(
    name: str, *, url: str | None = None, key: str | None = None, reasoning_effort: str | None = None
) -> "Client":
    """Checks the settings and raises UsageError for a mistake in them. Sends nothing."""
    return Client(resolve(name, url, key, reasoning_effort))


class Client:
    """A `bot.core.exchange.Model`."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._line: Line | None = None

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
        return cost_of(self.name, request_bytes, output_tokens)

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

    def _open(self) -> "Line":
        with _opening:
            from bot.model.line import Line

            self._line = self._line or Line(self._endpoint)
            return self._line
