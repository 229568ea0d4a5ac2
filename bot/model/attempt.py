"""One HTTP request to a model and its fate, and the error that is made of one that failed."""

import json
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from bot.core.model import Json, ModelError, Request
from bot.model import faults
from bot.model.complaints import Complaint, read_complaint
from bot.model.faults import Fault
from bot.model.providers import Endpoint
from bot.model.quoting import safe_to_show
from bot.model.sizes import texts_of

_GATEWAY_TIMEOUTS = (504, 524)


@dataclass(slots=True)
class HttpAttempt:
    """`request` stays empty if nothing was sent, `status` if nothing came back. A stream's `response` is joined."""

    max_bytes: int
    size: int = 0
    request: bytes = field(default=b"", repr=False)
    # The credentials that went with it.
    secrets: tuple[str, ...] = field(default=(), repr=False)
    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    response: bytes = field(default=b"", repr=False)
    has_output: bool = False
    fault: Fault | None = None

    def answer(self) -> Json:
        try:
            body = json.loads(self.response)
        except (ValueError, RecursionError):
            return {}
        body = body[0] if isinstance(body, list) and body else body  # Gemini puts its error in a list.
        return body if isinstance(body, dict) else {}

    def complaint(self) -> Complaint:
        return read_complaint(self.status, self.headers, self.answer(), self.response)


current_trip: ContextVar[HttpAttempt] = ContextVar("current_trip")


def error_of(endpoint: Endpoint, request: Request, trip: HttpAttempt, redact: Callable[[str], str]) -> ModelError:
    """Says why a call failed, with the provider's own words where it gave any."""
    complaint = trip.complaint()
    fault = trip.fault or faults.fault_of(complaint, trip.size)
    if fault.is_for_rate and trip.has_output:
        fault = faults.CUT_SHORT
    may_have_worked = fault in (faults.STALLED, faults.DROPPED) or trip.status in (200, *_GATEWAY_TIMEOUTS)

    def shown(text: str) -> str:
        sent = [*texts_of(request), trip.request.decode(errors="replace")]
        return safe_to_show(text, [*trip.secrets, *endpoint.secrets], sent, redact)

    labels = [f"HTTP {trip.status}"] if trip.status not in (None, 200) else []
    labels += [code for code in complaint.codes if code.isidentifier() and len(code) <= 48 and shown(code) == code][:1]
    detail = f" ({', '.join(labels)})" if labels else ""
    words = shown(complaint.message)
    output_tokens = faults.output_that_fits(fault, complaint, request.max_output_tokens, trip.size)
    return ModelError(
        fault.kind,
        f"The model {endpoint.name} {fault.happened}{detail}." + (f' The provider said: "{words}"' if words else ""),
        fault.remedy,
        request_bytes=len(trip.request),
        retry_after=complaint.wait,
        maybe_billed=trip.has_output or (bool(trip.request) and may_have_worked and not fault.is_for_rate),
        is_for_rate=fault.is_for_rate,
        is_down=fault.is_down,
        corrected=replace(request, max_output_tokens=output_tokens) if output_tokens else None,
    )
