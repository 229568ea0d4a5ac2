"""Sends requests to one model through pydantic-ai.

Importing this module takes seconds, so `Client` imports it on first use, in a thread.
"""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelResponse

from bot.core.model import ModelError, Prompt, Reply, Request
from bot.model import faults, messages, sdk
from bot.model.attempt import HttpAttempt, build_error, current_attempt
from bot.model.guarded_client import GuardedHttpClient
from bot.model.prices import Price, estimate_cost
from bot.model.providers import Endpoint
from bot.model.sizes import NativeReply, is_prompt_cut

# The baseline against which the size of a reply is measured.
_SHORTEST_REQUEST = Request("s", (), (Prompt("p"),), 4096)
# The fewest bytes that any protocol wraps around a user message. `sizes` counts this wrapping for each real message.
_MIN_TEXT_BYTES = 26


class ModelAdapter:
    """Turns a `Request` into one HTTP call, and its result into a `Reply` or a `ModelError`."""

    def __init__(self, endpoint: Endpoint, price: Price | None, redact: Callable[[str], str]) -> None:
        """Sets up the provider's SDK.

        This blocks, and must run in a thread that has no event loop.
        """
        self._endpoint = endpoint
        self._price = price
        self._redact = redact
        self._transport = GuardedHttpClient(endpoint)
        self._model = sdk.build_model(endpoint, self._transport)
        self._asks_to_reason = sdk.must_be_asked_to_reason(endpoint, self._model)
        # These two calls also trigger the imports that the libraries defer until first use.
        self._shortest_bytes = asyncio.run(self._measure(_SHORTEST_REQUEST))
        estimate_cost(endpoint.name, 1, 1)

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def send(self, request: Request, max_bytes: int, timeout: float) -> Reply:
        """Makes one call, as `Model.send` describes."""
        attempt = HttpAttempt(max_bytes)
        asks_to_reason = self._asks_to_reason  # A parallel call may change it while this one waits.
        response = await self._call_sdk(request, attempt, timeout, asks_to_reason)
        body = attempt.response_json()
        ending = None if response is None else messages.ending_of(response, body)
        if response is None or ending is None:
            raise await self._build_error(request, attempt, asks_to_reason)
        usage = messages.usage_of(self._endpoint.name, self._price, response, body)
        calls, text, message = messages.read_response(response, request, is_cut=ending == "cut")
        reply = Reply(
            calls, text, ending, usage, attempt.size, NativeReply(message, 0), attempt.request, attempt.response
        )
        size = await self._measure_reply(reply)
        if size <= 0:  # The reply cannot be encoded, so no conversation could continue from it.
            raise await self._build_error(request, attempt, asks_to_reason)
        return replace(
            reply, native=NativeReply(message, size), prompt_was_cut=is_prompt_cut(request, usage.input_tokens)
        )

    async def _build_error(self, request: Request, attempt: HttpAttempt, asked_to_reason: bool) -> ModelError:
        """Builds the error for a failed attempt.

        If the model refused the reasoning that we ask for by default, later requests stop asking for it.
        """
        error = await asyncio.to_thread(build_error, self._endpoint, request, attempt, self._redact)
        if (
            asked_to_reason
            and error.kind in ("fatal", "rejected")
            and faults.refuses_reasoning(attempt.error_response())
        ):
            self._asks_to_reason = False
            error.corrected_request = error.corrected_request or request
        return error

    async def _measure_reply(self, reply: Reply) -> int:
        """Returns the bytes that a reply adds to the conversation's later requests.

        Each provider takes reasoning data back in its own format, so the size is measured and not calculated.
        """
        results = {call.id: "r" for call in reply.calls if call.id}
        next_prompt = Prompt("", results) if results else Prompt("p")
        longer = replace(_SHORTEST_REQUEST, turns=(*_SHORTEST_REQUEST.turns, reply, next_prompt))
        added = await self._measure(longer) - self._shortest_bytes
        return added if results else added - _MIN_TEXT_BYTES

    async def _measure(self, request: Request) -> int:
        """Returns the size of the request's body, without sending it."""
        attempt = HttpAttempt(max_bytes=0)
        await self._call_sdk(request, attempt, None, asks_to_reason=False)
        return attempt.size

    async def _call_sdk(
        self, request: Request, attempt: HttpAttempt, timeout: float | None, asks_to_reason: bool
    ) -> ModelResponse | None:
        """Runs the request through pydantic-ai. Returns None if it failed; `attempt` then has the details."""
        history, parameters = messages.to_messages(request), messages.to_parameters(request.tools)
        settings = sdk.settings_for(self._endpoint, self._model, request.max_output_tokens, asks_to_reason)
        token = current_attempt.set(attempt)
        try:
            async with asyncio.timeout(timeout):
                return await model_request(
                    self._model, history, model_settings=settings, model_request_parameters=parameters, instrument=False
                )
        except TimeoutError:
            attempt.fault = faults.STALLED
        except Exception:  # noqa: BLE001
            # An odd body can make the libraries raise anything, with that body in the message. The exception is
            # dropped, because `attempt` has recorded enough to explain the failure.
            return None
        finally:
            current_attempt.reset(token)
        return None
