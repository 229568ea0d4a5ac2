"""Parses a provider's error response: its codes, its message, and how long it asks us to wait."""

import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from bot.core.model import Json
from bot.model.parsing import parse_object

_MAX_CHARACTERS = 20_000
# By the first three letters of the unit.
_UNIT_SECONDS = {"ms": 0.001, "mil": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "hou": 3600}
_DURATION = r"(\d{1,9}(?:\.\d+)?) ?(milliseconds?|seconds?|secs?|minutes?|mins?|hours?|ms|s|m|h)(?![a-z])"
_WAIT_PHRASE = re.compile(rf"(?:(?:try again|retry) (?:in|after)|retry_?delay\W{{1,8}}) ?((?:{_DURATION} ?)+)", re.I)
_MARKUP = re.compile(r"<(style|script)\b.*?(?:</\1>|\Z)|<[^<>]*>", re.I | re.S)


@dataclass(frozen=True, slots=True)
class ErrorResponse:
    """A provider's error, in the same form for all providers.

    Its text may contain secrets or source, so pass it through `quoting.sanitize_message` before showing it.
    """

    status: int | None
    codes: tuple[str, ...] = field(repr=False)
    message: str = field(repr=False)
    # The rest of the error, as JSON.
    details: str = field(repr=False)
    # The seconds that the provider asks us to wait.
    retry_after: float | None


def parse_error_response(status: int | None, headers: Mapping[str, str], parsed: Json, body: bytes) -> ErrorResponse:
    """Parses an error response. `parsed` is `body` as a JSON object, or {} if it is not one."""
    error = _error_in(parsed) if status != 200 or parsed.get("error") else _error_in_choice(parsed)
    metadata = _as_object(error.get("metadata"))
    upstream = _upstream_error(metadata)
    messages = [_message_of(error), _message_of(upstream)]
    if not parsed and status not in (None, 200):
        messages = [_MARKUP.sub(" ", body[:_MAX_CHARACTERS].decode(errors="replace"))]
    message = ": ".join(filter(None, messages))[:_MAX_CHARACTERS]
    # Only the keys of `metadata` are kept: a moderation error quotes our input there, which could match a fault.
    rest = [error.get("param"), error.get("details"), upstream.get("details"), error.get("innererror"), list(metadata)]
    details = json.dumps(rest)[:_MAX_CHARACTERS]
    # An error inside a stream has status 200, and may give the true status as its code.
    if status == 200 and re.fullmatch(r"[45]\d\d", str(error.get("code"))):
        status = int(error["code"])
    waits = [_wait_in_headers(headers), _wait_in_text(f"{details}\n{message}")]
    wait = max((each for each in waits if each is not None), default=None)
    return ErrorResponse(status, (*_codes_of(error), *_codes_of(upstream)), message, details, wait)


def _error_in(parsed: Json) -> Json:
    """Returns the error object, which is under `error` or `detail`, or else is the body itself."""
    error = parsed.get("error") or parsed.get("detail")
    return error if isinstance(error, dict) else {"message": error} | parsed


def _upstream_error(metadata: Json) -> Json:
    """Returns the error of OpenRouter's backend, which OpenRouter passes on as text."""
    raw = metadata.get("raw") or ""
    if isinstance(raw, str):
        return _error_in(parse_object(raw) or {"message": raw})
    return _error_in(_as_object(raw))


def _error_in_choice(parsed: Json) -> Json:
    choices = parsed.get("choices")
    return _as_object(_as_object(choices[0]).get("error")) if isinstance(choices, list) and choices else {}


def _message_of(error: Json) -> str:
    message = error.get("message") or error.get("Message") or ""
    return message if isinstance(message, str) else json.dumps(message)


def _codes_of(error: Json) -> list[str]:
    labels = (_as_object(error.get("details")).get("error_code"), *map(error.get, ("code", "type", "status")))
    return [label for label in labels if isinstance(label, str) and label not in ("", "error", "None")]


def _wait_in_headers(headers: Mapping[str, str]) -> float | None:
    """Returns the seconds in `retry-after-ms` or `retry-after`. The latter may be a date."""
    value = headers.get("retry-after", "")
    try:
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        elif date := parsedate_tz(value):
            seconds = mktime_tz(date) - time.time()
        else:
            seconds = float(value)
    except (ValueError, OverflowError):
        return None
    return max(seconds, 0) if math.isfinite(seconds) else None


def _wait_in_text(text: str) -> float | None:
    """Returns the seconds in "try again in 1m2.5s", "retry after 6 seconds", or Google's `retryDelay`."""
    found = _WAIT_PHRASE.search(text)
    amounts = re.findall(_DURATION, found[1].lower()) if found else []
    return sum(float(number) * _UNIT_SECONDS[unit[:3]] for number, unit in amounts) if amounts else None


def _as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
