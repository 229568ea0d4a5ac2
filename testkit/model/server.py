"""The fake model's HTTP server, and the requests that it passes to a script."""

import asyncio
import html
import inspect
import json
import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from aiohttp import web

from testkit.model.answers import bad_key, clean, combined, error
from testkit.model.protocols import CLOUDS, PROTOCOLS, Invalid, require
from testkit.model.streams import encode_event

BYTES_PER_TOKEN = 4
CUT_PROMPT_TOKENS = 500


@dataclass(frozen=True)
class Item:
    """A `<scope>` or a `<candidate>` in a request's first message."""

    id: str
    path: str
    text: str
    attributes: dict


@dataclass(frozen=True, repr=False)
class ModelRequest:
    """One request. `turns` alternate between the roles "user" and "assistant", and each has `.role` and `.text`."""

    body: bytes
    headers: Mapping
    model: str
    system: str
    schemas: dict
    turns: list
    is_cut: bool = False

    @cached_property
    def fields(self):
        return json.loads(self.body)

    @property
    def max_output_tokens(self):
        return self.fields.get("max_tokens") or self.fields["max_output_tokens"]

    @property
    def tools(self):
        return list(self.schemas)

    @property
    def stage(self):
        """The name of the request's `record_*` tool without that prefix, such as "review", or None."""
        return next((name.removeprefix("record_") for name in self.tools if name.startswith("record_")), None)

    @property
    def opening(self):
        """The text of the first turn."""
        return self.turns[0].text

    @property
    def last(self):
        """The text of the last turn."""
        return self.turns[-1].text

    @property
    def text(self):
        return "\n".join([self.system, *(turn.text for turn in self.turns)])

    @cached_property
    def scopes(self):
        return self._items("scope")

    @cached_property
    def candidates(self):
        return self._items("candidate")

    def _items(self, tag):
        items = {}
        for head, content in re.findall(rf'<{tag}( id="[^"]*"(?: [\w-]+="[^"]*")*)>(.*?)</{tag}>', self.opening, re.S):
            attributes = {name: html.unescape(value) for name, value in re.findall(r'([\w-]+)="([^"]*)"', head)}
            items[attributes["id"]] = Item(attributes["id"], attributes.get("path", ""), content, attributes)
        return items

    def __repr__(self):
        return f"ModelRequest({self.stage}, {len(self.turns)} turns, {len(self.body)} bytes)"


class FakeModel:
    """A model provider on loopback. `script` takes each `ModelRequest`, and returns the answer to it.

    `model` is the name that `env()` gives; any name is served. With `key` set to None, no key is asked for.

    With a `window`, the script and `requests` get only what the window keeps of each request. What a `rate_limit`
    refuses reaches neither. With `streams` off, it answers a request for a stream in plain JSON.
    """

    def __init__(self, protocol="anthropic", *, script=clean, model=None, window=None):
        self.protocol = protocol
        self.script = script
        self.window = window
        self.rate_limit = None
        self.streams = True
        self._protocol = (PROTOCOLS | CLOUDS)[protocol]
        self.name = f"{protocol}:{model or self._protocol.model}"
        self.key = f"key-{secrets.token_hex(8)}"
        self.requests = []
        self.failures = []
        self._serving = set()

    async def __aenter__(self):
        app = web.Application(client_max_size=32 * 1024 * 1024)
        app.router.add_post(self._protocol.path, self._serve)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}{self._protocol.base}"
        return self

    async def __aexit__(self, *_):
        for task in list(self._serving):
            task.cancel()
        await self._runner.cleanup()
        if self.failures:
            raise self.failures[0]

    def env(self):
        """Returns the environment variables that make Diffproof use this model."""
        return {"DIFFPROOF_MODEL": self.name, "DIFFPROOF_MODEL_URL": self.url, "DIFFPROOF_MODEL_KEY": self.key or ""}

    async def _serve(self, request):
        body = await request.read()
        if self.key and self._protocol.key(request.headers) != self.key:
            return self._error(bad_key())
        task = asyncio.current_task()
        self._serving.add(task)
        try:
            model_request = self._read(request, body)
            tokens = len(body) // BYTES_PER_TOKEN
            if self.rate_limit and (refusal := self.rate_limit.refusal(tokens, model_request.max_output_tokens)):
                return self._error(refusal)
            if self.window:
                model_request, tokens = self.window.read(model_request)
            self.requests.append(model_request)
            answer = self.script(model_request)
            if inspect.isawaitable(answer):
                answer = await answer
            answer = combined(answer)
            return await self._respond(request, model_request, answer, tokens)
        except Exception as failure:  # noqa: BLE001
            self.failures.append(failure)
            return self._error(error(400, message=repr(failure)))
        finally:
            self._serving.discard(task)

    def _read(self, request, body):
        """Parses a request. Raises Invalid if the real service would refuse it."""
        require(request.content_type == "application/json", "the body must be JSON")
        require(self.protocol != "anthropic" or "anthropic-version" in request.headers, "anthropic-version is required")
        fields = json.loads(body.decode())
        require(fields.keys().isdisjoint({"temperature", "top_p", "top_k"}), "sampling cannot be set")
        system, tools, turns = self._protocol.read(fields)
        turns.check()
        for name, schema, strict in tools:
            if strict or schema.get("type") != "object" or not re.fullmatch(r"[\w-]{1,64}", name):
                raise Invalid(f"the tool {name} must have a plain name and an object schema, and not be strict")
        model = request.match_info.get("model") or fields["model"]
        return ModelRequest(body, request.headers, model, system, {tool[0]: tool[1] for tool in tools}, turns)

    async def _respond(self, request, model_request, answer, tokens):
        if answer.fault == "stall":
            await asyncio.Event().wait()
        if answer.fault == "hang_up":
            request.transport.abort()
        if answer.fault:
            return self._error(answer)
        if answer.body is not None:
            return web.Response(body=answer.body, status=answer.status, content_type=answer.content_type)
        read = tokens if answer.reads_all else CUT_PROMPT_TOKENS
        size = len(answer.text) + len(answer.thought) + sum(len(name + arguments) for name, arguments in answer.calls)
        reply = self._protocol.write(
            answer, model_request.model, secrets.token_hex(8), read, 1 + size // BYTES_PER_TOKEN
        )
        if not (self.streams and model_request.fields.get("stream")):
            return web.json_response(reply)
        return await self._stream(request, list(self._protocol.events(reply, answer, model_request.fields)), answer)

    async def _stream(self, request, stream, answer):
        if answer.interruption:
            stream = stream[: int(len(stream) * answer.share)]
        if answer.interruption == "error":
            stream.append(self._protocol.error(None, 529, "Overloaded")[1])
        chunks = list(map(encode_event, stream))
        if not answer.seconds_between_events:
            chunks = [b"".join(chunks)]
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        # A client may hang up at any time.
        with suppress(ConnectionError):
            await response.prepare(request)
            for chunk in chunks:
                await response.write(chunk)
                await asyncio.sleep(answer.seconds_between_events)
        if answer.interruption == "stall":
            await asyncio.Event().wait()
        if answer.interruption == "abort" and request.transport:
            request.transport.close()
        return response

    def _error(self, answer):
        status, body = self._protocol.error(answer.fault, answer.status, answer.message)
        headers = {} if answer.retry_after is None else {"Retry-After": str(answer.retry_after)}
        return web.json_response(body, status=status, headers=headers)
