"""The HTTP transport under the providers' SDKs."""

import asyncio
import json
import socket
from typing import Any

import httpx2

from bot.model import faults
from bot.model.attempt import HttpAttempt, current_attempt
from bot.model.credentials import Credentials, NoCredentials
from bot.model.providers import Endpoint
from bot.model.sse import EventReader
from bot.model.streams import has_output, join_events
from bot.network import proxy_for, tls_context

# Only these of the SDKs' headers are sent. The SDKs add others from environment variables meant for other programs.
_ALLOWED_HEADERS = {"accept", "accept-encoding", "content-type", "user-agent", "anthropic-version", "anthropic-beta"}
# A stream takes some 300 bytes for each token.
MAX_RESPONSE_BYTES = 64 * 1024 * 1024
_KEEP_ALIVE_SECONDS = 30
# macOS calls the time before the first probe TCP_KEEPALIVE.
_KEEP_ALIVE_TIMERS = ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL")


class CallAborted(Exception):
    """Aborts the SDK's call when the request was not sent or gave no usable body. The `HttpAttempt` says why."""


class GuardedHttpClient(httpx2.AsyncBaseTransport):
    """Sends the SDK's requests, and records each in the current `HttpAttempt`.

    It enforces the size limit, prevents the SDK's retries, adds the credentials, and joins a streamed response into one
    JSON body.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._credentials = Credentials(endpoint)
        self._http = new_http_client(endpoint.url)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        attempt = current_attempt.get()
        if attempt.request:  # This is a library's own retry, which the budget has not allowed for.
            raise CallAborted
        body = await request.aread()
        attempt.size = len(body)
        if attempt.size > attempt.max_bytes:
            attempt.fault = faults.TOO_LARGE
            raise CallAborted
        try:
            outgoing = await self._prepare(request, body, attempt)
            attempt.request = body
            await self._send(outgoing, attempt)
        except NoCredentials as error:
            attempt.fault = error.fault
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            attempt.fault = faults.UNTRUSTED if "CERTIFICATE_VERIFY_FAILED" in str(error) else faults.UNREACHABLE
        except httpx2.RequestError:
            attempt.fault = faults.DROPPED
        if attempt.fault or attempt.status != 200:
            raise CallAborted
        return httpx2.Response(200, headers={"content-type": "application/json"}, content=attempt.response)

    async def _prepare(self, request: httpx2.Request, body: bytes, attempt: HttpAttempt) -> httpx2.Request:
        """Returns the request to send: the SDK's body, with the allowed headers and our credentials."""
        # Vertex AI has another address for a stream.
        url = str(request.url).replace(":rawPredict", ":streamRawPredict")
        headers = {name: value for name, value in request.headers.items() if name in _ALLOWED_HEADERS}
        credentials = await self._credentials.headers_for(url, body)
        attempt.secrets = tuple(credentials.values())
        headers = _with_extra_headers(headers | credentials, self._endpoint.headers)
        return httpx2.Request(request.method, url, headers=headers, content=body, extensions=request.extensions)

    async def _send(self, request: httpx2.Request, attempt: HttpAttempt) -> None:
        """Sends the request, and records the response or the fault in `attempt`."""
        response = await self._http.send(request, stream=True)
        attempt.status, attempt.headers = response.status_code, response.headers
        reader = EventReader()
        try:
            attempt.response = await self._read_body(response, reader)
            if reader.events:
                joined = join_events(self._endpoint.protocol, reader.events)
                attempt.response = json.dumps(joined).encode()
                attempt.fault = faults.CUT_SHORT if joined is None else None
            attempt.has_output = has_output(reader.events or [attempt.response_json()])
        except TimeoutError:
            attempt.fault = faults.WENT_SILENT
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            attempt.fault = faults.UNREADABLE
        finally:
            await response.aclose()

    async def _read_body(self, response: httpx2.Response, reader: EventReader) -> bytes:
        """Reads the body up to its last event or its end.

        The idle deadline starts with the headers of an event stream. Otherwise it starts with the first byte, because a
        server that does not stream sends nothing until it has finished.
        """
        body = bytearray()
        is_stream = response.headers.get("content-type", "").lower().startswith("text/event-stream")
        async with asyncio.timeout(self._endpoint.max_idle_seconds if is_stream else None) as idle:
            async for chunk in response.aiter_bytes():
                idle.reschedule(asyncio.get_running_loop().time() + self._endpoint.max_idle_seconds)
                body += chunk
                if len(body) > MAX_RESPONSE_BYTES:
                    raise ValueError("the reply is too long")
                reader.feed(chunk)
                if reader.has_ended:
                    break
        reader.close()
        return bytes(body)


def _with_extra_headers(headers: dict[str, str], extra: dict[str, str]) -> dict[str, str]:
    """Adds the operator's headers. They replace ours, except that two lists of beta features are joined."""
    merged = headers | extra
    if "anthropic-beta" in headers and "anthropic-beta" in extra:
        merged["anthropic-beta"] = f"{headers['anthropic-beta']},{extra['anthropic-beta']}"
    return merged


def new_http_client(url: str) -> httpx2.AsyncClient:
    """Returns a client that uses the operator's proxy and certificate authorities.

    It turns on TCP keep-alive, because networks drop a connection that is idle while a model reasons.
    """
    return httpx2.AsyncClient(
        follow_redirects=False,
        trust_env=False,
        proxy=proxy_for(url),
        verify=tls_context() or True,
        event_hooks={"request": [_trace_connections]},
    )


async def _trace_connections(request: httpx2.Request) -> None:
    """Registers a callback for new connections.

    A transport's socket options would be simpler, but they are not applied to a connection through a proxy.
    """
    request.extensions["trace"] = _turn_on_keep_alive


async def _turn_on_keep_alive(event: str, details: dict[str, Any]) -> None:
    if not event.endswith(".connect_tcp.complete"):
        return
    connection = details["return_value"].get_extra_info("socket")
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name in _KEEP_ALIVE_TIMERS:
        if hasattr(socket, name):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), _KEEP_ALIVE_SECONDS)
