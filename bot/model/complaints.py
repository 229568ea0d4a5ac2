"""Reads what a provider says about a failed call: its codes, its message, and how long it asks us to wait."""

import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from bot.core.model import Json
from bot.model.replies import parse_object

_MOST_CHARACTERS = 20_000
_UNIT_SECONDS = {"ms": 0.001, "mil": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "hou": 3600}
_AMOUNT = r"(\d{1,9}(?:\.\d+)?) ?(milliseconds?|seconds?|secs?|minutes?|mins?|hours?|ms|s|m|h)(?![a-z])"
_TOLD_WAIT = re.compile(rf"(?:(?:try again|retry) (?:in|after)|retry_?delay\W{{1,8}}) ?((?:{_AMOUNT} ?)+)", re.I)
_MARKUP = re.compile(r"<(style|script)\b.*?(?:</\1>|\Z)|<[^<>]*>", re.I | re.S)


@dataclass(frozen=True, slots=True)
class Complaint:
    """None of its text is safe to show as it is. `details` is the rest of the error, as JSON."""

    status: int | None
    codes: tuple[str, ...] = field(repr=False)
    message: str = field(repr=False)
    details: str = field(repr=False)
    wait: float | None


def read_complaint(status: int | None, headers: Mapping[str, str], answer: Json, body: bytes) -> Complaint:
    error = _error_in(answer) if status != 200 or answer.get("error") else _error_in_choice(answer)
    metadata = _object(error.get("metadata"))
    # OpenRouter passes on its backend's error as text.
    raw = metadata.get("raw") or ""
    upstream = _error_in(parse_object(raw) or {"message": raw} if isinstance(raw, str) else _object(raw))
    messages = [_message_of(error), _message_of(upstream)]
    if not answer and status not in (None, 200):
        messages = [_MARKUP.sub(" ", body[:_MOST_CHARACTERS].decode(errors="replace"))]
    message = ": ".join(filter(None, messages))[:_MOST_CHARACTERS]
    # The input that a moderator quotes must not be read as the provider's words.
    rest = [error.get("param"), error.get("details"), upstream.get("details"), error.get("innererror"), list(metadata)]
    details = json.dumps(rest)[:_MOST_CHARACTERS]
    # An error in a stream comes under 200, and may give the true status as its code.
    if status == 200 and re.fullmatch(r"[45]\d\d", str(error.get("code"))):
        status = int(error["code"])
    waits = [_header_wait(headers), _told_wait(f"{details}\n{message}")]
    wait = max((each for each in waits if each is not None), default=None)
    return Complaint(status, (*_codes_of(error), *_codes_of(upstream)), message, details, wait)


def _error_in(answer: Json) -> Json:
    error = answer.get("error") or answer.get("detail")
    return error if isinstance(error, dict) else {"message": error} | answer


def _error_in_choice(answer: Json) -> Json:
    choices = answer.get("choices")
    return _object(_object(choices[0]).get("error")) if isinstance(choices, list) and choices else {}


def _message_of(error: Json) -> str:
    message = error.get("message") or error.get("Message") or ""
    return message if isinstance(message, str) else json.dumps(message)


def _codes_of(error: Json) -> list[str]:
    labels = (_object(error.get("details")).get("error_code"), *map(error.get, ("code", "type", "status")))
    return [label for label in labels if isinstance(label, str) and label not in ("", "error", "None")]


def _header_wait(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    try:
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        else:
            seconds = mktime_tz(date) - time.time() if (date := parsedate_tz(value)) else float(value)
    except (ValueError, OverflowError):
        return None
    return max(seconds, 0) if math.isfinite(seconds) else None


def _told_wait(text: str) -> float | None:
    """Reads "try again in 1m2.5s", "retry after 6 seconds", and the `retryDelay` of Google's RetryInfo."""
    told = _TOLD_WAIT.search(text)
    amounts = re.findall(_AMOUNT, told[1].lower()) if told else []
    return sum(float(number) * _UNIT_SECONDS[unit[:3]] for number, unit in amounts) if amounts else None


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
