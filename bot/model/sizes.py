"""Estimates a request's size: an upper bound in bytes, and a lower bound in tokens."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bot.core.model import Prompt, Reply, Request
from bot.model.parsing import clean
from bot.model.providers import Endpoint

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelResponse

# The most bytes that any protocol wraps around a request, a tool and a user message.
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
# Generous ratios, so that the estimate of a prompt's tokens stays below what any tokenizer counts.
_MAX_CHARACTERS_PER_TOKEN = 6
_MIN_TOKENS_PER_WORD = 0.8
# A gateway may switch to a backend that counts the same text slightly lower.
_RECOUNT_MARGIN = 0.95


@dataclass(frozen=True, slots=True)
class NativeReply:
    """A reply in the form in which later requests send it back. It is stored in `Reply.native`."""

    message: "ModelResponse"
    # The measured bytes that it adds to a request, including the wrapping of its tool results.
    size: int


def native_reply_of(reply: Reply) -> NativeReply:
    if not isinstance(reply.native, NativeReply):
        raise TypeError("a conversation can hold only the replies that this client returned")
    return reply.native


def result_text(result: str) -> str:
    """Returns a tool result as it is sent. Providers refuse blank content, so that gets a placeholder."""
    return clean(result) if result.strip() else "(empty)"


def max_body_bytes(endpoint: Endpoint, request: Request) -> int:
    """Returns an upper bound on the size of the request's body, without importing an SDK."""
    size = ENVELOPE_BYTES + _json_bytes(endpoint.model)
    size += sum(TOOL_BYTES + _json_bytes([tool.name, tool.description, tool.schema]) for tool in request.tools)
    for turn in request.turns:
        if isinstance(turn, Reply):
            size += native_reply_of(turn).size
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


def is_prompt_cut(request: Request, input_tokens: int | None) -> bool:
    """Whether the server read too few tokens to have seen the whole prompt."""
    if input_tokens is None or input_tokens < SMALLEST_WINDOW_TOKENS:
        return False
    return input_tokens < max([_min_tokens(request, input_tokens), *_tokens_read_before(request)])


def _min_tokens(request: Request, input_tokens: int) -> float:
    """Returns a lower bound on the tokens in our own text.

    It counts neither tools, which a server may ignore, nor runs of spaces and punctuation, which may be one token.
    """
    text = "\n".join(texts_of(request))
    by_length = len(text) / _MAX_CHARACTERS_PER_TOKEN
    if input_tokens >= by_length:  # The count already passes, so the slower estimate is not needed.
        return by_length
    by_words = _MIN_TOKENS_PER_WORD * len(_AT_LEAST_ONE_TOKEN.findall(text))
    return min(by_words, by_length)


def _tokens_read_before(request: Request) -> Iterator[float]:
    """Yields a lower bound on the input tokens from the count in each earlier reply.

    The model's own output is subtracted, since servers drop old reasoning.
    """
    written = 0
    for turn in request.turns:
        if isinstance(turn, Reply):
            yield _RECOUNT_MARGIN * ((turn.usage.input_tokens or 0) - written)
            written += turn.usage.output_tokens or 0


def _json_bytes(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode())
