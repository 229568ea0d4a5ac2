"""An open line to one model. Importing this takes seconds, so the client does it late and in a thread."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelResponse

from bot.core.model import ModelError, Prompt, Reply, Request
from bot.model import faults, messages, sdk
from bot.model.attempt import HttpAttempt, current_trip, error_of
from bot.model.guarded_client import GuardedHttpClient
from bot.model.prices import Price, cost_of
from bot.model.providers import Endpoint
from bot.model.sizes import Echo, was_cut

_SHORTEST = Request("s", (), (Prompt("p"),), 4096)
# The least that a wire format puts around a text of ours. Sizing adds it again for each text that is really there.
_LEAST_TEXT_BYTES = 26


class ModelAdapter:
    def __init__(self, endpoint: Endpoint, price: Price | None, redact: Callable[[str], str]) -> None:
        """Blocks, and must run where no event loop does."""
        self._endpoint = endpoint
        self._price = price
        self._redact = redact
        self._gate = GuardedHttpClient(endpoint)
        self._model = sdk.build_model(endpoint, self._gate)
        self._asks_to_reason = sdk.must_be_asked_to_reason(endpoint, self._model)
        # These finish the imports that the libraries put off until first use.
        self._shortest_bytes = asyncio.run(self._measure(_SHORTEST))
        cost_of(endpoint.name, 1, 1)

    async def aclose(self) -> None:
        await self._gate.aclose()

    async def send(self, request: Request, max_bytes: int, timeout: float) -> Reply:
        trip, asks_to_reason = HttpAttempt(max_bytes), self._asks_to_reason
        response = await self._attempt(request, trip, timeout, asks_to_reason)
        body = trip.answer()
        if response is None or (ending := messages.ending_of(response, body)) is None:
            raise await self._error(request, trip, asks_to_reason)
        usage = messages.usage_of(self._endpoint.name, self._price, response, body)
        calls, text, message = messages.read(response, request, is_cut=ending == "cut")
        reply = Reply(calls, text, ending, usage, trip.size, Echo(message, 0), trip.request, trip.response)
        size = await self._measure_echo(reply)
        if size <= 0:  # It cannot be encoded, so no conversation could go on from it.
            raise await self._error(request, trip, asks_to_reason)
        return replace(reply, native=Echo(message, size), prompt_was_cut=was_cut(request, usage.input_tokens))

    async def _error(self, request: Request, trip: HttpAttempt, asked_to_reason: bool) -> ModelError:
        """Builds the error. A model that refuses the reasoning that we ask for by default is not asked again."""
        error = await asyncio.to_thread(error_of, self._endpoint, request, trip, self._redact)
        if asked_to_reason and error.kind in ("fatal", "rejected") and faults.refuses_reasoning(trip.complaint()):
            self._asks_to_reason = False
            error.corrected = error.corrected or request
        return error

    async def _measure_echo(self, reply: Reply) -> int:
        """Each provider takes reasoning data back in its own shape, so the size is measured and not modelled."""
        results = {call.id: "r" for call in reply.calls if call.id}
        longer = replace(_SHORTEST, turns=(*_SHORTEST.turns, reply, Prompt("" if results else "p", results)))
        return await self._measure(longer) - self._shortest_bytes - (0 if results else _LEAST_TEXT_BYTES)

    async def _measure(self, request: Request) -> int:
        """Builds the request's body, and sends nothing."""
        trip = HttpAttempt(max_bytes=0)
        await self._attempt(request, trip, None, asks_to_reason=False)
        return trip.size

    async def _attempt(
        self, request: Request, trip: HttpAttempt, timeout: float | None, asks_to_reason: bool
    ) -> ModelResponse | None:
        history, parameters = messages.to_messages(request), messages.to_parameters(request.tools)
        settings = sdk.settings_for(self._endpoint, self._model, request.max_output_tokens, asks_to_reason)
        token = current_trip.set(trip)
        try:
            async with asyncio.timeout(timeout):
                return await model_request(
                    self._model, history, model_settings=settings, model_request_parameters=parameters, instrument=False
                )
        except TimeoutError:
            trip.fault = faults.STALLED
        except Exception:  # noqa: BLE001
            # An odd body can raise anything in the libraries, with that body in the message. The trip tells enough.
            return None
        finally:
            current_trip.reset(token)
        return None
