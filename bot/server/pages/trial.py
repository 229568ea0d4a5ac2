"""Tests a model with one request of full size: whether its settings work, and whether a review fits its window."""

import asyncio
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

from bot.core.config.limits import SMALLEST_REQUEST_BYTES, Limits
from bot.core.markup import wrap
from bot.core.model import Model, ModelError, Prompt, Reply, Request, Tool
from bot.core.value import sent_size
from bot.model.window import ContextWindow
from bot.review.records import string_list_field

# A person waits for the result, so each request's waits for a rate limit add up to no more than this.
MAX_WAIT_SECONDS = 15
FIRST_WAIT_SECONDS = 1.0
_SMALL_OUTPUT_TOKENS = 2048
# The filler takes one token for about this many bytes. Fewer tokens can mean an efficient tokenizer or a cut prompt.
_USUAL_BYTES_PER_TOKEN = 4
_SCOPE_COUNT = 8
_SYSTEM = "This tests the connection. The code is filler: do not review it."
_INSTRUCTION = "Call `record_review` now, with the id of every scope above in `completed`."
_TOOL = Tool(
    "record_review",
    "Records which scopes arrived.",
    {"type": "object", "properties": {"completed": {"type": "array", "items": {"type": "string"}}}},
)
# It takes about as many tokens for its size as real source does.
_FILLER = "    remaining_balance = subtract_payment(customer_account, outstanding_invoices)  # Rounded to whole cents."


@dataclass(frozen=True, slots=True)
class Trial:
    """The result of the test, for a model whose settings work.

    `remedy` is set if the request did not arrive whole. `is_warning` is set if the only cause was a rate limit.
    """

    text: str
    remedy: str = ""
    is_warning: bool = False


async def try_model(model: Model, limits: Limits) -> Trial:
    """Sends the largest request that a review may, with a tool and a limit on output. Raises ModelError."""
    ids = [f"s{secrets.token_hex(3)}" for _ in range(_SCOPE_COUNT)]
    request = _filler_request(model, ids, limits.max_request_bytes, limits.usual_output_tokens)
    size = model.size(request)
    try:
        return _judge_reply(model.name, ids, size, await _send_with_retries(model, request, limits.max_call_seconds))
    except ModelError as error:
        if not error.is_rate_limit and error.kind != "overflow":
            raise
        refusal = error
    refused = Trial(f"{refusal.message} The request had {size:,} bytes.", refusal.remedy)
    if not refusal.is_rate_limit:
        return refused
    # A rate limit refused the large request. A small one shows whether the model works at all.
    small = _filler_request(model, ids, 0, min(_SMALL_OUTPUT_TOKENS, limits.usual_output_tokens))
    await _send_with_retries(model, small, limits.max_call_seconds)
    return replace(refused, text=f"{refused.text} A small one was answered, so reviews may be slow.", is_warning=True)


def _filler_request(model: Model, ids: Sequence[str], max_bytes: int, output_tokens: int) -> Request:
    """Returns a request with a scope for each id, filled with lines up to `max_bytes`."""

    def request(code: str) -> Request:
        scopes = [wrap("scope", code, id=id_, path=f"filler_{number}.py") for number, id_ in enumerate(ids)]
        return Request(_SYSTEM, (_TOOL,), (Prompt("\n\n".join([*scopes, _INSTRUCTION])),), output_tokens)

    free_bytes = (max_bytes - model.size(request("-"))) // len(ids)
    lines = []
    for number in count(1):
        line = f"{number} + {_FILLER}\n"
        free_bytes -= sent_size(line)
        if free_bytes < 0:
            break
        lines.append(line)
    return request("".join(lines).rstrip() or "-")


async def _send_with_retries(model: Model, request: Request, timeout: float) -> Reply:
    """Sends the request, and again after a short rate limit or a refused setting that a review would correct too."""
    waited, backoff = 0.0, FIRST_WAIT_SECONDS
    while True:
        try:
            return await model.send(request, max_bytes=model.size(request), timeout=timeout)
        except ModelError as error:
            wait = max(error.retry_after or 0, backoff)
            if error.corrected_request:
                request = error.corrected_request
            elif error.is_rate_limit and error.kind == "transient" and waited + wait <= MAX_WAIT_SECONDS:
                await asyncio.sleep(wait)
                waited, backoff = waited + wait, backoff * 2
            else:
                raise


def _judge_reply(name: str, ids: Sequence[str], size: int, reply: Reply) -> Trial:
    """Decides whether the request arrived whole.

    It uses the same two signs as a review: the server's count of tokens, and the ids that come back.
    """
    window = ContextWindow()
    is_cut = window.observe(size, reply)
    texts = [reply.text]
    for call in reply.calls:
        texts += string_list_field(call.arguments or {}, "completed")
    reply_text = " ".join(texts)
    arrived = sum(id_ in reply_text for id_ in ids)
    if is_cut or (0 < arrived < len(ids) and reply.ending == "whole"):
        counted = f"counted {reply.usage.input_tokens:,} tokens and " if window.counts_tokens else ""
        suggested_bytes = window.safe_bytes or size * max(arrived - 1, 1) // len(ids)
        return Trial(
            f"{name} answers, but its context window cuts a request of {size:,} bytes: "
            f"it {counted}named {arrived} of the {len(ids)} parts.",
            "Give the model a larger context window (num_ctx in Ollama), or set DIFFPROOF_MAX_REQUEST_BYTES to "
            f"{max(suggested_bytes, SMALLEST_REQUEST_BYTES)}.",
        )
    if arrived == len(ids) or (reply.usage.input_tokens or 0) >= reply.request_bytes // _USUAL_BYTES_PER_TOKEN:
        return Trial(f"{name} answers, and reads a request of {size:,} bytes whole.")
    return Trial(f"{name} answers. Whether it read all of a request of {size:,} bytes could not be told.")
