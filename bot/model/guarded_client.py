"""The transport under both SDKs: it measures each request before it leaves, and reads the reply's stream."""

import asyncio
import json

import httpx2

from bot.model import faults
from bot.model.attempt import HttpAttempt, current_trip
from bot.model.credentials import Credentials, NoCredentials
from bot.model.events import EventReader
from bot.model.network import new_http_client
from bot.model.providers import Endpoint
from bot.model.streams import has_output, join_events

# The SDKs add headers from environment variables that were meant for other programs. None of those gets out.
_HEADERS = {"accept", "accept-encoding", "content-type", "user-agent", "anthropic-version", "anthropic-beta"}
# A stream takes some 300 bytes for each token.
MAX_RESPONSE_BYTES = 64 * 1024 * 1024


class Stopped(Exception):
    """The request was not let through, or gave nothing for the SDK to read. The trip says why."""


class GuardedHttpClient(httpx2.AsyncBaseTransport):
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._credentials = Credentials(endpoint)
        self._http = new_http_client(endpoint.url)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        trip = current_trip.get()
        if trip.request:  # A library's own retry, which no budget has allowed.
            raise Stopped
        body = await request.aread()
        trip.size = len(body)
        if trip.size > trip.max_bytes:
            trip.fault = faults.TOO_LARGE
            raise Stopped
        try:
            outgoing = await self._outgoing(request, body, trip)
            trip.request = body
            await self._exchange(outgoing, trip)
        except NoCredentials as error:
            trip.fault = error.fault
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            trip.fault = faults.UNTRUSTED if "CERTIFICATE_VERIFY_FAILED" in str(error) else faults.UNREACHABLE
        except httpx2.RequestError:
            trip.fault = faults.DROPPED
        if trip.fault or trip.status != 200:
            raise Stopped
        return httpx2.Response(200, headers={"content-type": "application/json"}, content=trip.response)

    async def _outgoing(self, request: httpx2.Request, body: bytes, trip: HttpAttempt) -> httpx2.Request:
        # Vertex AI has another address for a stream.
        url = str(request.url).replace(":rawPredict", ":streamRawPredict")
        headers = {name: value for name, value in request.headers.items() if name in _HEADERS}
        credentials = await self._credentials.headers_for(url, body)
        trip.secrets = tuple(credentials.values())
        headers = _with_extra(headers | credentials, self._endpoint.headers)
        return httpx2.Request(request.method, url, headers=headers, content=body, extensions=request.extensions)

    async def _exchange(self, request: httpx2.Request, trip: HttpAttempt) -> None:
        response = await self._http.send(request, stream=True)
        trip.status, trip.headers = response.status_code, response.headers
        reader = EventReader()
        try:
            trip.response = await self._read(response, reader)
            if reader.events:
                joined = join_events(self._endpoint.wire, reader.events)
                trip.response = json.dumps(joined).encode()
                trip.fault = faults.CUT_SHORT if joined is None else None
            trip.has_output = has_output(reader.events or [trip.answer()])
        except TimeoutError:
            trip.fault = faults.WENT_SILENT
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            trip.fault = faults.UNREADABLE
        finally:
            await response.aclose()

    async def _read(self, response: httpx2.Response, reader: EventReader) -> bytes:
        """Reads to the last event or the end of the body.

        The idle deadline starts with the headers of an event stream, and otherwise with the first byte: a server that
        does not stream is silent until it has finished.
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


def _with_extra(headers: dict[str, str], extra: dict[str, str]) -> dict[str, str]:
    """The operator's headers replace ours, except that beta features add up."""
    betas = [each["anthropic-beta"] for each in (headers, extra) if "anthropic-beta" in each]
    return headers | extra | ({"anthropic-beta": ",".join(betas)} if betas else {})
