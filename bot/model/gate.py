"""The HTTP client under both SDKs: every request passes here, and is measured before it leaves."""

from contextvars import ContextVar
from typing import Any

import httpx2

from bot.model import faults
from bot.model.faults import Trip
from bot.model.providers import Endpoint
from bot.network import proxy_for, tls_context

current_trip: ContextVar[Trip] = ContextVar("current_trip")

# The SDKs add headers from environment variables that were meant for other programs. None of those gets out.
_HEADERS = {"accept", "accept-encoding", "content-type", "user-agent", "anthropic-version", "anthropic-beta"}


class Stopped(Exception):
    """The request was not let through."""


class Gate(httpx2.AsyncClient):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(
            follow_redirects=False, trust_env=False, proxy=proxy_for(endpoint.url), verify=tls_context() or True
        )
        self._credentials: dict[str, str] = {}
        if endpoint.key and endpoint.wire == "messages":
            self._credentials["x-api-key"] = endpoint.key
        elif endpoint.key:
            self._credentials["authorization"] = f"Bearer {endpoint.key}"

    async def send(self, request: httpx2.Request, **_: Any) -> httpx2.Response:
        trip = current_trip.get()
        if trip.request:  # A library's own retry, which no budget has allowed.
            raise Stopped
        body = await request.aread()
        trip.size = len(body)
        if trip.size > trip.max_bytes:
            trip.fault = faults.TOO_LARGE
            raise Stopped
        trip.request = body
        headers = {name: value for name, value in request.headers.items() if name in _HEADERS} | self._credentials
        outgoing = httpx2.Request(
            request.method, request.url, headers=headers, content=body, extensions=request.extensions
        )
        try:
            response = await super().send(outgoing)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            trip.fault = faults.UNTRUSTED if "CERTIFICATE_VERIFY_FAILED" in str(error) else faults.UNREACHABLE
            raise
        except httpx2.RequestError:
            trip.fault = faults.DROPPED
            raise
        trip.status, trip.headers, trip.response = response.status_code, response.headers, response.content
        return response
