"""One request of full size, to learn whether a model's settings work and whether its window holds a review."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from bot.core.exchange import Model, ModelError, Prompt, Reply, Request, Tool
from bot.core.limits import SMALLEST_REQUEST_BYTES, Limits
from bot.core.markup import wrap
from bot.core.value import sent_size
from bot.model.window import Window
from bot.review.records import strings

_SCOPES = 8
_SYSTEM = "This tests the connection. The code is filler: do not review it."
_ASK = "Call `record_review` now, with the id of every scope above in `completed`."
_TOOL = Tool(
    "record_review",
    "Records which scopes arrived.",
    {"type": "object", "properties": {"completed": {"type": "array", "items": {"type": "string"}}}},
)
# It takes about as many tokens for its size as real source does.
_FILLER = "    remaining_balance = subtract_payment(customer_account, outstanding_invoices)  # Rounded to whole cents."


@dataclass(frozen=True, slots=True)
class Trial:
    """What a model that works did with the request. It has a remedy if the request did not arrive whole."""

    text: str
    remedy: str = ""


async def try_model(model: Model, limits: Limits) -> Trial:
    """Sends the largest request that a review may, with a tool and a limit on output. Raises ModelError."""
    ids = [f"s{secrets.token_hex(3)}" for _ in range(_SCOPES)]
    request = _full_request(model, ids, limits)
    try:
        reply = await _send(model, request, limits.max_call_seconds)
    except ModelError as error:
        if error.kind != "overflow":
            raise
        return Trial(f"{error.message} The request had {model.size(request):,} bytes.", error.remedy)
    return _judge(model.name, ids, model.size(request), reply)


def _full_request(model: Model, ids: Sequence[str], limits: Limits) -> Request:
    def request(code: str) -> Request:
        scopes = [wrap("scope", code, id=id_, path=f"filler_{number}.py") for number, id_ in enumerate(ids)]
        return Request(_SYSTEM, (_TOOL,), (Prompt("\n\n".join([*scopes, _ASK])),), limits.usual_output_tokens)

    room = (limits.max_request_bytes - model.size(request("-"))) // len(ids)
    lines = []
    for number in count(1):
        line = f"{number} + {_FILLER}\n"
        if (room := room - sent_size(line)) < 0:
            break
        lines.append(line)
    return request("".join(lines).rstrip())


async def _send(model: Model, request: Request, timeout: float) -> Reply:
    """Sends the request, and again if the provider refuses a setting that a review would correct too."""
    while True:
        try:
            return await model.send(request, max_bytes=model.size(request), timeout=timeout)
        except ModelError as error:
            if error.corrected is None:
                raise
            request = error.corrected


def _judge(name: str, ids: Sequence[str], size: int, reply: Reply) -> Trial:
    """Judges by the two signs that a review has: the server's count of tokens, and the ids that come back."""
    window = Window()
    is_cut = window.observe(size, reply)
    given = " ".join(
        [reply.text, *(each for call in reply.calls for each in strings(call.arguments or {}, "completed"))]
    )
    arrived = sum(id_ in given for id_ in ids)
    if is_cut or 0 < arrived < len(ids):
        counted = f"counted {reply.usage.input_tokens:,} tokens and " if window.counts_tokens else ""
        fitting = window.safe_bytes or size * max(arrived - 1, 1) // len(ids)
        return Trial(
            f"{name} answers, but its context window cuts a request of {size:,} bytes: "
            f"it {counted}named {arrived} of the {len(ids)} parts.",
            "Give the model a larger context window (num_ctx in Ollama), or set DIFFPROOF_MAX_REQUEST_BYTES to "
            f"{max(fitting, SMALLEST_REQUEST_BYTES)}.",
        )
    if arrived or window.counts_tokens:
        return Trial(f"{name} answers, and reads a request of {size:,} bytes whole.")
    return Trial(f"{name} answers. It gave no sign of how much it read of a request of {size:,} bytes.")
