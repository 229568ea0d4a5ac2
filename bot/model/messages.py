"""Translates between our turns and pydantic-ai's messages."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal
from uuid import uuid4

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ModelResponsePart,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from bot.core.model import Call, Json, Prompt, Reply, Request, Tool, Usage
from bot.model.parsing import clean, parse_arguments, parse_call, without_thinking
from bot.model.prices import Price, cost_of_tokens
from bot.model.sizes import native_reply_of, result_text
from bot.model.streams import UNRECOGNISED_STOP_REASONS

_CACHE_COUNTS = ("cached_tokens", "cache_read_input_tokens", "prompt_cache_hit_tokens")


def to_messages(request: Request) -> list[ModelMessage]:
    messages: list[ModelMessage] = []
    parts: list[ModelRequestPart] = [SystemPromptPart(clean(request.system))] if request.system.strip() else []
    calls: Sequence[Call] = ()
    for turn in request.turns:
        if isinstance(turn, Prompt):
            parts += _parts_of(turn, calls)
        else:
            messages += [ModelRequest(parts), native_reply_of(turn).message]
            parts, calls = [], turn.calls
    return [*messages, ModelRequest(parts)]


def _parts_of(turn: Prompt, calls: Sequence[Call]) -> Sequence[ModelRequestPart]:
    """Returns the message parts for one of our turns, with its results in the order of the `calls`.

    Our text goes inside the last tool result. As a separate part it would begin a new user turn, to which Claude may
    answer nothing, and at which servers drop the reasoning so far.
    """
    results = [
        ToolReturnPart(call.name, result_text(turn.results[call.id]), call.id)
        for call in calls
        if call.id is not None and call.id in turn.results
    ]
    if not turn.text.strip():
        return results
    if not results:
        return [UserPromptPart(clean(turn.text))]
    return [*results[:-1], replace(results[-1], content=f"{results[-1].content}\n\n{clean(turn.text)}")]


def to_parameters(tools: Sequence[Tool]) -> ModelRequestParameters:
    return ModelRequestParameters(
        function_tools=[
            ToolDefinition(
                name=tool.name, description=tool.description, parameters_json_schema=tool.schema, strict=False
            )
            for tool in tools
        ]
    )


def ending_of(response: ModelResponse, body: Json) -> Literal["whole", "cut", "refused"] | None:
    """Returns how the response ended, or None if the provider reports it as a failure."""
    reason = (response.provider_details or {}).get("finish_reason")
    if response.finish_reason == "content_filter":
        return "refused"
    if "error" in (response.finish_reason, reason) or body.get("error"):
        return None
    is_cut = (
        response.finish_reason == "length" or reason in UNRECOGNISED_STOP_REASONS or body.get("status") == "incomplete"
    )
    return "cut" if is_cut else "whole"


def read_response(
    response: ModelResponse, request: Request, *, is_cut: bool
) -> tuple[tuple[Call, ...], str, ModelResponse]:
    """Returns a response's tool calls, its text, and a copy of it that any provider will accept in a later request."""
    used_ids: set[str | None] = set()
    for turn in request.turns:
        if isinstance(turn, Reply):
            used_ids.update(call.id for call in turn.calls)
    calls: list[Call] = []
    texts: list[str] = []
    parts: list[ModelResponsePart] = []
    for part in response.parts:
        if isinstance(part, ToolCallPart):
            is_text = isinstance(part.args, str)
            arguments = parse_arguments(str(part.args) if is_text else json.dumps(part.args))
            if is_cut and not is_text and part is response.parts[-1]:
                arguments = None  # The provider has closed the brackets of arguments that were never finished.
            # Some servers number each reply's calls afresh, or give them all one id.
            call_id = clean(part.tool_call_id) if part.tool_call_id not in used_ids else f"call_{uuid4().hex[:24]}"
            used_ids.add(call_id)
            calls.append(Call(clean(part.tool_name), arguments, call_id))
            parts.append(
                ToolCallPart(
                    calls[-1].name,
                    arguments or {},
                    call_id,
                    id=part.id,
                    provider_name=part.provider_name,
                    provider_details=part.provider_details,
                )
            )
        elif isinstance(part, TextPart) and part.content.strip():
            texts.append(clean(part.content))
            parts.append(replace(part, content=texts[-1]))
        elif isinstance(part, ThinkingPart) and part.signature:
            parts.append(part)
        # A gateway's unsigned thinking cannot go back in Anthropic's format: pydantic-ai would send it as the user's.
        elif isinstance(part, ThinkingPart) and response.provider_name != "anthropic":
            parts.append(replace(part, content=clean(part.content)))
    if not calls and not texts:
        parts = [TextPart("(no reply)")]  # Servers require that roles alternate, and that no turn is empty.
    text = without_thinking("\n".join(texts))
    if not calls and (text_call := parse_call(text, request.tools)):
        calls.append(text_call)
    return tuple(calls), text, replace(response, parts=parts)


def usage_of(name: str, price: Price | None, response: ModelResponse, body: Json) -> Usage:
    """Returns the call's token counts and cost.

    An input or output count of 0 becomes None, because that is what a server that does not count reports.
    """
    counts = response.usage
    written = max(counts.output_tokens, _non_input_tokens(body))
    input_tokens = counts.input_tokens if counts.input_tokens > 0 else None
    output_tokens = written if written > 0 else None
    cached_tokens = counts.cache_read_tokens or None
    if cached_tokens is None and input_tokens and _reports_no_cache_hits(body):
        cached_tokens = 0
    cost = None
    if input_tokens and output_tokens:
        cost = cost_of_tokens(
            name,
            input_tokens,
            output_tokens,
            price,
            cache_read=counts.cache_read_tokens,
            cache_written=counts.cache_write_tokens,
        )
    return Usage(input_tokens, output_tokens, cached_tokens, cost)


def _reports_no_cache_hits(body: Json) -> bool:
    """Whether the usage states, at any depth, that 0 tokens were cached. pydantic-ai gives 0 for no count too."""
    reported = json.dumps(body.get("usage"))
    return any(f'"{key}": 0' in reported for key in _CACHE_COUNTS)


def _non_input_tokens(body: Json) -> int:
    """Returns the tokens in the total that are not input. Gemini bills its thinking, and counts it nowhere else."""
    match body.get("usage"):
        case {"total_tokens": int(total), "prompt_tokens": int(prompt)} if prompt > 0:
            return total - prompt
    return 0
