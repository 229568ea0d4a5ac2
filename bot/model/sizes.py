"""How large a request is: in bytes at most, and in tokens at least."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bot.core.model import Prompt, Reply, Request
from bot.model.providers import Endpoint
from bot.model.replies import clean

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelResponse

# The most that any wire format puts around a request, a tool and a text of ours.
ENVELOPE_BYTES = 540
TOOL_BYTES = 80
TEXT_BYTES = 30
# Between the last tool result and the text that ends it.
_BLANK_LINE_BYTES = 4

# pydantic-ai breaks up a chat template's token by putting a zero-width joiner after its first character.
_JOINER_BYTES = 3
_SPECIAL_TOKEN = re.compile(
    r"<(?=\|[^\s<>]{1,65}>|｜|[a-z_]{1,32}\|>)"
    r"|<(?=\w{3,5}_of_turn>|seed:|\[\w{3,5}▁|(?:reserved|extra_id|SPECIAL)_\d)"
    r"|\[(?=\|[a-z]{4,9}\|\]|/?(?:INST|SYSTEM_PROMPT|AVAILABLE_TOOLS|TOOL_[A-Z]{5,7})\]|e~\[)|\](?=~!?b)"
)

# No real window is smaller, so a lower count is a placeholder and tells nothing.
SMALLEST_WINDOW_TOKENS = 500
_AT_LEAST_ONE_TOKEN = re.compile(r"[^\W_]{1,16}|\n\s*")


@dataclass(frozen=True, slots=True)
class Echo:
    """A reply as it goes back, and the measured bytes that it and the frames of its results add to a request."""

    message: "ModelResponse"
    size: int


def echo_of(reply: Reply) -> Echo:
    if not isinstance(reply.native, Echo):
        raise TypeError("a conversation can hold only the replies that this client returned")
    return reply.native


def result_text(result: str) -> str:
    """Providers refuse blank content."""
    return clean(result) if result.strip() else "(empty)"


def most_bytes(endpoint: Endpoint, request: Request) -> int:
    size = ENVELOPE_BYTES + _json_bytes(endpoint.model)
    size += sum(TOOL_BYTES + _json_bytes([tool.name, tool.description, tool.schema]) for tool in request.tools)
    for turn in request.turns:
        if isinstance(turn, Reply):
            size += echo_of(turn).size
        elif turn.text.strip() and not turn.results:
            size += TEXT_BYTES
        else:
            size += _BLANK_LINE_BYTES
    for text in texts_of(request):
        size += _json_bytes(text)
        if endpoint.breaks_special_tokens:
            size += _JOINER_BYTES * len(_SPECIAL_TOKEN.findall(text))
    return size


def texts_of(request: Request) -> Iterator[str]:
    """Yields what we wrote in a request: all but the tools and the model's own replies."""
    yield clean(request.system)
    for turn in request.turns:
        if isinstance(turn, Prompt):
            yield from map(result_text, turn.results.values())
            yield clean(turn.text)


def was_cut(request: Request, input_tokens: int | None) -> bool:
    """Whether the server read too few tokens to have seen the whole prompt."""
    if input_tokens is None or input_tokens < SMALLEST_WINDOW_TOKENS:
        return False
    return input_tokens < max([_fewest_tokens(request, input_tokens), *_tokens_read_before(request)])


def _fewest_tokens(request: Request, input_tokens: int) -> float:
    """Counts neither tools, which a server may ignore, nor runs of spaces and signs, which may be one token."""
    text = "\n".join(texts_of(request))
    by_length = len(text) / 6
    return by_length if input_tokens >= by_length else min(0.8 * len(_AT_LEAST_ONE_TOKEN.findall(text)), by_length)


def _tokens_read_before(request: Request) -> Iterator[float]:
    """Leaves out the model's own output, since servers drop old reasoning, and a margin for a change of backend."""
    written = 0
    for turn in request.turns:
        if isinstance(turn, Reply):
            yield 0.95 * ((turn.usage.input_tokens or 0) - written)
            written += turn.usage.output_tokens or 0


def _json_bytes(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode())
