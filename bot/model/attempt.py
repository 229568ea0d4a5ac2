"""Records one HTTP request to a model, and builds a `ModelError` from one that failed."""

import json
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from bot.core.model import Json, ModelError, Request
from bot.model import faults
from bot.model.error_responses import ErrorResponse, parse_error_response
from bot.model.faults import FailureKind
from bot.model.providers import Endpoint
from bot.model.quoting import sanitize_message
from bot.model.sizes import texts_of

_GATEWAY_TIMEOUTS = (504, 524)
_MAX_CODE_CHARACTERS = 48


@dataclass(slots=True)
class HttpAttempt:
    """The record of one HTTP request to a model, which `GuardedHttpClient` fills in."""

    max_bytes: int
    # The size of the request's body, whether or not it was sent.
    size: int = 0
    # The request's body. It stays empty if nothing was sent.
    request: bytes = field(default=b"", repr=False)
    # The credentials that were sent with it.
    secrets: tuple[str, ...] = field(default=(), repr=False)
    # None if no response arrived.
    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    # The response's body. A stream's events are joined into one JSON object.
    response: bytes = field(default=b"", repr=False)
    # Whether the model had begun to write.
    has_output: bool = False
    # A failure that we detected ourselves, as opposed to one that the provider reported.
    fault: FailureKind | None = None

    def response_json(self) -> Json:
        """Returns the response's body as a JSON object, or {} if it is not one."""
        try:
            body = json.loads(self.response)
        except (ValueError, RecursionError):
            return {}
        if isinstance(body, list) and body:  # Gemini puts its error in a list.
            body = body[0]
        return body if isinstance(body, dict) else {}

    def error_response(self) -> ErrorResponse:
        return parse_error_response(self.status, self.headers, self.response_json(), self.response)


# Passes the attempt from `ModelAdapter`, through the SDK, to `GuardedHttpClient`.
current_attempt: ContextVar[HttpAttempt] = ContextVar("current_attempt")


def build_error(endpoint: Endpoint, request: Request, attempt: HttpAttempt, redact: Callable[[str], str]) -> ModelError:
    """Builds the error for a failed attempt, quoting the provider's message if there is one."""
    response = attempt.error_response()
    fault = attempt.fault or faults.classify(response, attempt.size)
    if fault.is_rate_limit and attempt.has_output:
        fault = faults.CUT_SHORT
    may_have_worked = fault in (faults.STALLED, faults.DROPPED) or attempt.status in (200, *_GATEWAY_TIMEOUTS)

    def sanitize(text: str) -> str:
        sent = [*texts_of(request), attempt.request.decode(errors="replace")]
        return sanitize_message(text, [*attempt.secrets, *endpoint.secrets], sent, redact)

    labels = []
    if attempt.status not in (None, 200):
        labels.append(f"HTTP {attempt.status}")
    for code in response.codes:
        if code.isidentifier() and len(code) <= _MAX_CODE_CHARACTERS and sanitize(code) == code:
            labels.append(code)
            break
    detail = f" ({', '.join(labels)})" if labels else ""
    message = f"The model {endpoint.name} {fault.description}{detail}."
    if quote := sanitize(response.message):
        message += f' The provider said: "{quote}"'
    output_tokens = faults.lower_output_limit(fault, response, request.max_output_tokens, attempt.size)
    return ModelError(
        fault.kind,
        message,
        fault.remedy,
        request_bytes=len(attempt.request),
        retry_after=response.retry_after,
        maybe_billed=attempt.has_output or (bool(attempt.request) and may_have_worked and not fault.is_rate_limit),
        is_rate_limit=fault.is_rate_limit,
        is_down=fault.is_down,
        corrected_request=replace(request, max_output_tokens=output_tokens) if output_tokens else None,
    )
