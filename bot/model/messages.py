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
from bot.model.prices import Price, cost_of_tokens
from bot.model.replies import clean, parse_arguments, parse_call, without_thinking
from bot.model.sizes import echo_of, result_text
from bot.model.streams import UNFINISHED

_CACHE_COUNTS = ("cached_tokens", "cache_read_input_tokens", "prompt_cache_hit_tokens")


def to_messages(request: Request) -> list[ModelMessage]:
    messages: list[ModelMessage] = []
    parts: list[ModelRequestPart] = [SystemPromptPart(clean(request.system))] if request.system.strip() else []
    calls: Sequence[Call] = ()
    for turn in request.turns:
        if isinstance(turn, Prompt):
            parts += _parts_of(turn, calls)
        else:
            messages += [ModelRequest(parts), echo_of(turn).message]
            parts, calls = [], turn.calls
    return [*messages, ModelRequest(parts)]


def _parts_of(turn: Prompt, calls: Sequence[Call]) -> Sequence[ModelRequestPart]:
    """Puts our text inside the last tool result. After it, the text would begin a new turn of the user's, at which
    Claude may answer nothing and servers drop the reasoning so far.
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
    """None if the provider itself calls the response a failure."""
    reason = (response.provider_details or {}).get("finish_reason")
    if response.finish_reason == "content_filter":
        return "refused"
    if "error" in (response.finish_reason, reason) or body.get("error"):
        return None
    is_cut = response.finish_reason == "length" or reason in UNFINISHED or body.get("status") == "incomplete"
    return "cut" if is_cut else "whole"


def read(response: ModelResponse, request: Request, *, is_cut: bool) -> tuple[tuple[Call, ...], str, ModelResponse]:
    """A response's calls and text, and the response in a form that every provider takes back."""
    used_ids = {call.id for turn in request.turns if isinstance(turn, Reply) for call in turn.calls}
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
            id_ = clean(part.tool_call_id) if part.tool_call_id not in used_ids else f"call_{uuid4().hex[:24]}"
            used_ids.add(id_)
            calls.append(Call(clean(part.tool_name), arguments, id_))
            parts.append(
                ToolCallPart(
                    calls[-1].name,
                    arguments or {},
                    id_,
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
        parts = [TextPart("(no reply)")]  # Servers insist that roles alternate, and that no turn is empty.
    text = without_thinking("\n".join(texts))
    if not calls and (spelled := parse_call(text, request.tools)):
        calls.append(spelled)
    return tuple(calls), text, replace(response, parts=parts)


def usage_of(name: str, price: Price | None, response: ModelResponse, body: Json) -> Usage:
    """A count of 0 is what a server that does not count reports."""
    counts = response.usage
    written = max(counts.output_tokens, _beyond_the_prompt(body))
    input_tokens, output_tokens = (count if count > 0 else None for count in (counts.input_tokens, written))
    reported = json.dumps(body.get("usage"))
    counts_cache = input_tokens and any(f'"{key}": 0' in reported for key in _CACHE_COUNTS)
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
    return Usage(input_tokens, output_tokens, counts.cache_read_tokens or (0 if counts_cache else None), cost)


def _beyond_the_prompt(body: Json) -> int:
    """Returns the tokens in the total that are not input. Gemini bills its thinking, and counts it nowhere else."""
    match body.get("usage"):
        case {"total_tokens": int(total), "prompt_tokens": int(prompt)} if prompt > 0:
            return total - prompt
    return 0
