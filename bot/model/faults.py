"""Says why a call failed. A provider's own words are matched but never repeated: they may echo source or the key."""

import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from typing import Any, Literal

from bot.core.exchange import Json, ModelError
from bot.model.providers import Endpoint


@dataclass(frozen=True, slots=True)
class Fault:
    kind: Literal["overflow", "transient", "fatal", "rejected"]
    happened: str
    remedy: str


_LATER = "Try again later."
TOO_LARGE = Fault(
    "overflow", "was not sent a request that is over the size limit", "Raise DIFFPROOF_MAX_REQUEST_BYTES."
)
OVERFLOW = Fault(
    "overflow",
    "cannot take a request of this size",
    "Lower DIFFPROOF_MAX_REQUEST_BYTES or DIFFPROOF_MAX_OUTPUT_TOKENS, or give the model a larger context window.",
)
NO_CREDIT = Fault("fatal", "is out of credit or over its spending limit", "Add credit or raise the provider's limit.")
BAD_KEY = Fault("fatal", "refused the key", "Check DIFFPROOF_MODEL_KEY, and that the key may use this model.")
NOT_FOUND = Fault(
    "fatal", "was not found", "Check the model's name, and that DIFFPROOF_MODEL_URL is the API's base address."
)
REDIRECTED = Fault("fatal", "answered with a redirect", "Set DIFFPROOF_MODEL_URL to the address that it moved to.")
UNTRUSTED = Fault(
    "fatal", "has a TLS certificate that is not trusted", "Check DIFFPROOF_MODEL_URL, or name its CA in SSL_CERT_FILE."
)
NO_TOOLS = Fault(
    "fatal",
    "does not accept tools",
    "Choose a model with tool calling, and turn it on in the server (--jinja in llama.cpp, "
    "--enable-auto-tool-choice in vLLM). For OpenAI's models use openai: or azure:.",
)
BAD_PARAMETER = Fault(
    "fatal",
    "does not accept a setting",
    "Check DIFFPROOF_REASONING_EFFORT and DIFFPROOF_MAX_OUTPUT_TOKENS. For OpenAI's models use openai: or azure:.",
)
FILTERED = Fault("rejected", "refused the request under its content policy", "Review this part with another model.")
REJECTED = Fault(
    "rejected", "rejected the request", "Check the model's settings, and the provider's log for the cause."
)
RATE_LIMITED = Fault("transient", "is rate limited", "Try again later, or lower DIFFPROOF_MAX_CONCURRENT_CALLS.")
UNAVAILABLE = Fault("transient", "is overloaded or down", _LATER)
UNREACHABLE = Fault("transient", "cannot be reached", "Check DIFFPROOF_MODEL_URL, and that the server is running.")
DROPPED = Fault("transient", "dropped the connection", _LATER)
STALLED = Fault("transient", "did not answer in time", "Try again later, or raise DIFFPROOF_MAX_CALL_SECONDS.")
UNREADABLE = Fault(
    "transient", "gave no usable reply", "Try again later. If it lasts, check the provider and DIFFPROOF_MODEL_URL."
)

# Tried in order on the error's code, type and message, one a line. Providers disagree on the status of these.
_SIGNS = (
    (
        OVERFLOW,
        r"^(context_length_exceeded|exceed_context_size_error|request_too_large)$|prompt is too long"
        r"|maximum context length|exceeds the maximum number of tokens allowed|^request too large"
        r"|exceeds? (the )?(available )?context (size|window|limit|length)",
    ),
    (
        NO_CREDIT,
        r"^(insufficient_quota|billing_\w+|credit_balance_exhausted|\w*(spend|usage)_limit_\w+)$"
        r"|^(your )?credit balance is too low|^you have reached your specified .{0,20}usage limits",
    ),
    (BAD_KEY, r"^(invalid_api_key|authentication_error)$|^(api key not valid|please pass a valid api key)"),
    (NOT_FOUND, r"^model_not_found$|^model not exist|is not a valid model id$"),
    (FILTERED, r"^(content_filter|content_policy_violation|invalid_prompt|cyber_policy)$"),
    (
        NO_TOOLS,
        r"does not support tools$|^function tools with|requires (--jinja|--enable-auto-tool-choice)",
    ),
    (BAD_PARAMETER, r"^unsupported_(parameter|value)$|^max_tokens(:| is too large)"),
    (RATE_LIMITED, r"^rate_limit_(exceeded|error)$"),
)
_STATUSES = {
    401: BAD_KEY,
    402: NO_CREDIT,
    403: BAD_KEY,
    404: NOT_FOUND,
    405: NOT_FOUND,
    408: UNAVAILABLE,
    409: UNAVAILABLE,
    413: OVERFLOW,
    429: RATE_LIMITED,
}
_CLASSES = {3: REDIRECTED, 4: REJECTED, 5: UNAVAILABLE}
_GATEWAY_TIMEOUTS = (504, 524)


@dataclass(slots=True)
class Trip:
    """One HTTP request and its fate. `request` stays empty if nothing was sent, `status` if nothing came back."""

    max_bytes: int
    size: int = 0
    request: bytes = field(default=b"", repr=False)
    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    response: bytes = field(default=b"", repr=False)
    fault: Fault | None = None

    def answer(self) -> Json:
        try:
            body = json.loads(self.response)
        except (ValueError, RecursionError):
            return {}
        return _object(body[0] if isinstance(body, list) and body else body)  # Gemini puts its error in a list.


def error_of(endpoint: Endpoint, trip: Trip) -> ModelError:
    answer = trip.answer()
    error = _object(answer.get("error")) or ({} if trip.status == 200 else answer)
    labels = (_object(error.get("details")).get("error_code"), error.get("code"), error.get("type"))
    codes = [label for label in labels if isinstance(label, str)]
    # OpenRouter answers 200 and gives the true status as the code.
    status = error["code"] if trip.status == 200 and isinstance(error.get("code"), int) else trip.status
    fault = trip.fault or _fault_of(status, "\n".join([*codes, str(error.get("message") or error.get("error"))]))
    shown = [code for code in codes if re.fullmatch("[A-Za-z_]{1,48}", code) and (endpoint.key or " ") not in code]
    detail = f" ({', '.join([f'HTTP {trip.status}', *shown[:1]])})" if trip.status not in (None, 200) or shown else ""
    return ModelError(
        fault.kind,
        f"The model {endpoint.name} {fault.happened}{detail}.",
        fault.remedy,
        request_bytes=len(trip.request),
        retry_after=_retry_after(trip.headers),
        maybe_billed=bool(trip.request) and (fault in (STALLED, DROPPED) or trip.status in (200, *_GATEWAY_TIMEOUTS)),
    )


def _fault_of(status: int | None, words: str) -> Fault:
    if status is None:
        return REJECTED
    signed = (fault for fault, signs in _SIGNS if re.search(signs, words, re.I | re.M))
    return next(signed, None) or _STATUSES.get(status) or _CLASSES.get(status // 100, UNREADABLE)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    try:
        seconds = mktime_tz(date) - time.time() if (date := parsedate_tz(value)) else float(value)
    except (ValueError, OverflowError):
        return None
    return max(seconds, 0) if math.isfinite(seconds) else None


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
