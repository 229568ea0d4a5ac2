"""Lists the ways in which a call can fail, and maps a provider's error response to one of them."""

import re
from dataclasses import dataclass

from bot.core.model import ErrorKind
from bot.model.error_responses import ErrorResponse


@dataclass(frozen=True, slots=True)
class FailureKind:
    """One way in which a call can fail, with its message. `ModelError` explains `kind` and the two flags."""

    kind: ErrorKind
    # Completes the sentence "The model NAME ...".
    description: str
    remedy: str
    is_rate_limit: bool = False
    is_down: bool = False


_TRY_LATER = "Try again later."
TOO_LARGE = FailureKind(
    "overflow", "was not sent a request that is over the size limit", "Raise DIFFPROOF_MAX_REQUEST_BYTES."
)
OVERFLOW = FailureKind(
    "overflow",
    "cannot take a request of this size",
    "Lower DIFFPROOF_MAX_REQUEST_BYTES or DIFFPROOF_MAX_OUTPUT_TOKENS, or give the model a larger context window.",
)
TOO_LARGE_FOR_RATE_LIMIT = FailureKind(
    "overflow",
    "has a rate limit that is too low for a request of this size",
    "Lower DIFFPROOF_MAX_REQUEST_BYTES, or have the provider raise its limit on tokens per minute.",
    is_rate_limit=True,
)
NO_CREDIT = FailureKind(
    "fatal", "is out of credit or over its spending limit", "Add credit or raise the provider's limit."
)
NO_QUOTA = FailureKind(
    "fatal", "has used up its quota", "Review again when it is renewed, or have the provider raise it."
)
BAD_KEY = FailureKind("fatal", "refused the key", "Check DIFFPROOF_MODEL_KEY, and that the key may use this model.")
NO_WORKSPACE = FailureKind(
    "fatal", "needs a workspace with this key", "Set DIFFPROOF_MODEL_HEADERS to `anthropic-workspace-id: ID`."
)
NO_CREDENTIALS = FailureKind(
    "fatal",
    "has no cloud credentials that work",
    "Set DIFFPROOF_MODEL_KEY, or provide the cloud's usual credentials: for AWS a role, a profile or "
    "AWS_ACCESS_KEY_ID, and for Google GOOGLE_APPLICATION_CREDENTIALS.",
)
NOT_FOUND = FailureKind(
    "fatal", "was not found", "Check the model's name, and that DIFFPROOF_MODEL_URL is the API's base address."
)
REDIRECTED = FailureKind(
    "fatal", "answered with a redirect", "Set DIFFPROOF_MODEL_URL to the address that it moved to."
)
UNTRUSTED = FailureKind(
    "fatal", "has a TLS certificate that is not trusted", "Check DIFFPROOF_MODEL_URL, or name its CA in SSL_CERT_FILE."
)
NO_TOOLS = FailureKind(
    "fatal",
    "does not accept tools",
    "Choose a model with tool calling, and turn it on in the server (--jinja in llama.cpp, "
    "--enable-auto-tool-choice in vLLM). For OpenAI's models use openai: or azure:.",
)
OUTPUT_TOO_LARGE = FailureKind("fatal", "does not accept the limit on output", "Lower DIFFPROOF_MAX_OUTPUT_TOKENS.")
BAD_PARAMETER = FailureKind(
    "fatal",
    "does not accept a setting",
    "Check DIFFPROOF_REASONING_EFFORT and DIFFPROOF_MAX_OUTPUT_TOKENS. For OpenAI's models use openai: or azure:.",
)
FILTERED = FailureKind(
    "rejected", "refused the request under its content policy", "Review this part with another model."
)
REJECTED = FailureKind(
    "rejected", "rejected the request", "Check the model's settings, and the provider's log for the cause."
)
RATE_LIMITED = FailureKind(
    "transient", "is rate limited", "Try again later, or have the provider raise its limit.", is_rate_limit=True
)
UNAVAILABLE = FailureKind("transient", "is overloaded or down", _TRY_LATER, is_down=True)
UNREACHABLE = FailureKind(
    "transient", "cannot be reached", "Check DIFFPROOF_MODEL_URL, and that the server is running.", is_down=True
)
SIGN_IN_FAILED = FailureKind(
    "transient", "is out of reach, as the cloud's credentials cannot be fetched", _TRY_LATER, is_down=True
)
SIGN_IN_UNTRUSTED = FailureKind(
    "fatal",
    "is out of reach, as the server that gives the cloud's credentials has a TLS certificate that is not trusted",
    "Name its CA in SSL_CERT_FILE for Google, or in AWS_CA_BUNDLE for AWS.",
)
FAILED = FailureKind("transient", "is failing on this request, or down", _TRY_LATER)
DROPPED = FailureKind("transient", "dropped the connection", _TRY_LATER)
CUT_SHORT = FailureKind("transient", "did not finish its reply", _TRY_LATER)
STALLED = FailureKind("transient", "did not answer in time", "Try again later, or raise DIFFPROOF_MAX_CALL_SECONDS.")
WENT_SILENT = FailureKind(
    "transient", "did not go on with its reply in time", "Try again later, or raise DIFFPROOF_MAX_IDLE_SECONDS."
)
UNREADABLE = FailureKind(
    "transient", "gave no usable reply", "Try again later. If it lasts, check the provider and DIFFPROOF_MODEL_URL."
)

_OUTPUT_LIMIT = r"max(?:imum)?[_ ]?(?:(?:output|completion|new)[_ ]?)?tokens"
# Faults that are recognised by their text, because providers disagree on their status. The patterns are tried in order
# on the error's codes, message and details, each on its own line. Gateways put words of their own before a message,
# so only codes are matched as whole lines.
_FAULT_PATTERNS = (
    (
        FILTERED,
        r"^(content_filter|content_policy_violation|invalid_prompt|cyber_policy|moderation_blocked)$"
        r'|"flagged_input"|"reasons"|\bmoderation\b|(was|been) flagged'
        r"|content (management )?policy|ContentPolicyViolation",
    ),
    (TOO_LARGE_FOR_RATE_LIMIT, r"request too large for .{0,200}per min"),
    (
        OVERFLOW,
        r"^(context_length_exceeded|exceed_context_size_error|request_too_large)$|(prompt|input) is too long"
        r"|maximum (context|prompt) length|exceeds the maximum number of tokens allowed|^request too large"
        r"|(exceed(s|ed)?|longer than) (the |this |available |max(imum)? |model's )*context (size|window|limit|length)"
        r"|reduce the length of the messages|ContextWindowExceeded",
    ),
    (
        NO_CREDIT,
        r"^(insufficient_quota|billing_\w+|credit_balance_exhausted|budget_exceeded|\w*(spend|usage)_limit_\w+)$"
        r"|credit balance is too low|you have reached your specified .{0,20}usage limits",
    ),
    (NO_QUOTA, r"quotaId\W+\w+PerDay|free-models-per-day|quota exceeded for .{0,200}(per[ _]day|limit: 0\b)"),
    (NO_WORKSPACE, r"anthropic-workspace-id"),
    (BAD_KEY, r"^(invalid_api_key|authentication_error)$|^(api key not valid|please pass a valid api key)"),
    (NOT_FOUND, r"^model_not_found$|^model not exist|is not a valid model id$|invalid model name"),
    (
        NO_TOOLS,
        r"does not support tools$|^function tools with|requires (--jinja|--enable-auto-tool-choice)",
    ),
    (
        RATE_LIMITED,
        r"^(rate_limit_(exceeded|error)|too_many_requests|RESOURCE_EXHAUSTED|throttling_?(error|exception))$",
    ),
    (
        OUTPUT_TOO_LARGE,
        rf"{_OUTPUT_LIMIT}\W.{{0,80}}(too large|> ?\d|<= ?\d|less than|at most|valid range|exceed|above (the )?max)",
    ),
    (BAD_PARAMETER, r"^unsupported_(parameter|value)$|^max_tokens:"),
    (UNAVAILABLE, r"^(overloaded_error|server_is_overloaded)$"),
)
_FAULT_BY_STATUS = {
    401: BAD_KEY,
    402: NO_CREDIT,
    403: BAD_KEY,
    404: NOT_FOUND,
    405: NOT_FOUND,
    408: FAILED,
    409: UNAVAILABLE,
    413: OVERFLOW,
    429: RATE_LIMITED,
    500: FAILED,
    504: FAILED,
    524: FAILED,
}
# For any other status, by its first digit.
_FAULT_BY_STATUS_CLASS = {3: REDIRECTED, 4: REJECTED, 5: UNAVAILABLE}

_OUT_OF_CREDIT = r"exceeded your current quota|insufficient (balance|credit|funds|quota)|(daily|monthly) (quota|limit)"
_NUMBER = r"(\d{1,3}(?:,\d{3}){1,3}|\d{1,12})"
_STATED_LIMIT = rf"(?:\bLimit:?|context length (?:is|of)|context limit: [\d +]+>) {_NUMBER}"
# Nearly all text lies between these two ratios.
_MAX_BYTES_PER_TOKEN = 4
_MIN_BYTES_PER_TOKEN = 3
_MIN_OUTPUT_TOKENS = 1024


def classify(response: ErrorResponse, request_bytes: int) -> FailureKind:
    """Returns the fault that an error response means, judging by its text first and then by its status."""
    if response.status is None:
        return REJECTED
    text = "\n".join([*response.codes, response.message, response.details])
    fault = (
        _fault_in_text(text)
        or _FAULT_BY_STATUS.get(response.status)
        or _FAULT_BY_STATUS_CLASS.get(response.status // 100, UNREADABLE)
    )
    if fault is not RATE_LIMITED:
        return fault
    # A gateway may drop the code for spent credit and keep the message. Google uses that message for any limit.
    if re.search(_OUT_OF_CREDIT, text, re.I) and response.retry_after is None and "RESOURCE_EXHAUSTED" not in text:
        return NO_CREDIT
    return TOO_LARGE_FOR_RATE_LIMIT if _can_never_fit(text, request_bytes) else RATE_LIMITED


def _fault_in_text(text: str) -> FailureKind | None:
    for fault, pattern in _FAULT_PATTERNS:
        if re.search(pattern, text, re.I | re.M):
            return fault
    return None


def _can_never_fit(text: str, request_bytes: int) -> bool:
    """Whether the figures in a rate-limit error show that this one request exceeds the limit."""
    limit, requested = _find_number(rf"\bLimit:? {_NUMBER}", text), _find_number(rf"\bRequested:? ~?{_NUMBER}", text)
    per_minute = _find_number(rf"{_NUMBER} input tokens per minute", text)
    return 0 < limit < requested or 0 < per_minute * _MAX_BYTES_PER_TOKEN < request_bytes


def lower_output_limit(fault: FailureKind, response: ErrorResponse, asked: int, request_bytes: int) -> int | None:
    """Returns a lower output limit to try, or None unless the provider refused the one that was `asked` for.

    Many models allow less output than our default. Some servers also count the whole output limit against the context
    window or the tokens per minute, so that no input would be small enough. The output then gets a quarter of the limit
    that the server states.
    """
    numbers = _numbers_in(response.message)
    if fault.kind == "overflow" and (stated := _find_number(_STATED_LIMIT, response.message)):
        requested = _find_number(rf"requested:? (?:about |~)?{_NUMBER}", response.message)
        # The server counted the output limit if it names it, or if the input alone cannot explain its total.
        is_counted = asked in numbers or requested > request_bytes / _MIN_BYTES_PER_TOKEN + asked / 2
        fitting = stated // 4 if is_counted else 0
    elif fault is OUTPUT_TOO_LARGE or (fault is not FILTERED and _names_output_limit(response)):
        fitting = max((number for number in numbers if _MIN_OUTPUT_TOKENS <= number < asked), default=asked // 2)
    else:
        return None
    return fitting if _MIN_OUTPUT_TOKENS <= fitting < asked else None


def _numbers_in(message: str) -> list[int]:
    """Returns the numbers in a message. A bound marked "(exclusive)" is converted to an inclusive one."""
    numbers = []
    for digits, exclusive in re.findall(rf"(?<![\w-]){_NUMBER}\b( \(exclusive\))?", message):
        number = int(digits.replace(",", ""))
        numbers.append(number - 1 if exclusive else number)
    return numbers


def _names_output_limit(response: ErrorResponse) -> bool:
    """Whether the error is about the value of the output limit.

    Only the parameter's name is matched, because each provider words the rest differently. An unsupported parameter
    does not count, since no other value would help.
    """
    is_named = re.search(_OUTPUT_LIMIT, f"{response.message} {response.details}", re.I)
    return bool(is_named) and response.status in (400, 402, 422) and "unsupported_parameter" not in response.codes


def refuses_reasoning(response: ErrorResponse) -> bool:
    """Whether the error is about the request's reasoning settings."""
    text = f"{response.message} {response.details}"
    return response.status in (400, 422) and bool(re.search(r"thinking|reasoning|encrypted.content", text, re.I))


def _find_number(pattern: str, text: str) -> int:
    """Returns the number in the pattern's first group, or 0 if the pattern does not match."""
    found = re.search(pattern, text, re.I)
    return int(found[1].replace(",", "")) if found else 0
