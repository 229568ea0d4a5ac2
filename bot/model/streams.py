"""Joins a stream's events into the body that the same call would have had without streaming.

This has three benefits. The same code reads replies from servers that stream and from those that do not. A stream that
stopped early gives no body, whereas the SDKs would return the partial reply as if it were complete. And a stored
exchange is redacted whole, not in fragments.
"""

from collections import defaultdict
from collections.abc import Sequence

from bot.core.model import Json
from bot.model.parsing import parse_object
from bot.model.providers import ApiProtocol
from bot.model.sse import DONE

_CHAT_TEXTS = ("content", "reasoning", "reasoning_content", "refusal")
_DETAIL_TEXTS = ("text", "summary")
_BLOCK_TEXTS = ("text", "thinking", "signature", "partial_json")
# Reasons for stopping early that pydantic-ai does not recognise.
UNRECOGNISED_STOP_REASONS = ("pause_turn", "model_length", "abort", "insufficient_system_resource")
# All reasons for stopping early.
_EARLY_STOP_REASONS = (
    *UNRECOGNISED_STOP_REASONS,
    "length",
    "max_tokens",
    "model_context_window_exceeded",
    "content_filter",
    "refusal",
    "error",
)
_OUTPUT_EVENTS = ("content_block", "response.output", "response.reasoning", "response.function_call")


def join_events(protocol: ApiProtocol, events: Sequence[Json]) -> Json | None:
    """Returns the reply or the error that the events add up to, or None if the stream stopped before its end."""
    last = events[-1]
    if last.get("error") or last.get("type") == "error":
        return {"error": last.get("error") or last}
    if protocol == "messages":
        return _join_message(events)
    if protocol == "responses":
        return _join_response(events)
    return _join_completion(events)


def has_output(events: Sequence[Json]) -> bool:
    """Whether the model had begun to write, so that the call may be billed. Pass a plain reply as one event."""
    for event in events:
        if str(event.get("type")).startswith(_OUTPUT_EVENTS):
            return True
        if any(_reports_output(part) for part in (event, event.get("message"), event.get("response"))):
            return True
        if any(_has_content(choice) for choice in _choices(event)):
            return True
    return False


def _reports_output(part: object) -> bool:
    """Whether the object has a usage that counts output tokens."""
    match part:
        case {"usage": {"output_tokens": int(tokens)} | {"completion_tokens": int(tokens)}} if tokens > 0:
            return True
        case {"usage": {"total_tokens": int(total), "prompt_tokens": int(prompt)}}:
            return total > prompt
    return False


def _has_content(choice: Json) -> bool:
    """Whether a chat choice contains anything besides its role."""
    return bool(_without_empty(choice.get("delta") or choice.get("message") or {}).keys() - {"role"})


def _stop_reason(given: Sequence[str | None]) -> str | None:
    """Returns the first reason that means an early stop, or else the last reason.

    A gateway may append a normal reason after the real one.
    """
    reasons = [reason for reason in given if reason]
    for reason in reasons:
        if reason in _EARLY_STOP_REASONS:
            return reason
    return reasons[-1] if reasons else None


def _join_response(events: Sequence[Json]) -> Json | None:
    """Joins a stream of OpenAI's Responses API."""
    if events[-1].get("type") not in ("response.completed", "response.incomplete", "response.failed"):
        return None
    response: Json = events[-1]["response"]
    # Some gateways leave the output out of the last event.
    items = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    output = response.get("output") or items
    begun = sum(event.get("type") == "response.output_item.added" for event in events)
    # The last event, the response and each item all have a status, and a failure may show in only one of them.
    statuses = {events[-1]["type"].removeprefix("response."), *(each.get("status") for each in (response, *output))}
    status = next((each for each in ("failed", "incomplete") if each in statuses), "completed")
    lost_an_item = not response.get("output") and len(items) < begun
    if status == "completed" and (lost_an_item or response.get("status") not in (None, "completed")):
        return None
    return response | {"output": output, "status": status}


def _join_message(events: Sequence[Json]) -> Json | None:
    """Joins a stream of Anthropic's Messages API."""
    message: Json = {}
    usage: Json = {}
    blocks: dict[int, Json] = {}
    deltas: dict[int, list[Json]] = defaultdict(list)
    for event in events:
        match event.get("type"):
            case "message_start":
                message = dict(event["message"])
                usage = dict(message.get("usage") or {})
            case "content_block_start":
                blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                deltas[event["index"]].append(event["delta"])
            case "message_delta":
                message |= _without_empty(event["delta"])
                usage |= _without_empty(event.get("usage") or {})
    ends = [event["delta"] for event in events if event.get("type") == "message_delta"]
    message["stop_reason"] = _stop_reason([end.get("stop_reason") for end in ends])
    if not message["stop_reason"] or deltas.keys() - blocks.keys():
        return None
    return message | {"content": [_join_block(start, deltas[index]) for index, start in blocks.items()], "usage": usage}


def _join_block(start: Json, deltas: Sequence[Json]) -> Json:
    block = start | _join_texts([start, *deltas], _BLOCK_TEXTS)
    if arguments := block.pop("partial_json", None):
        parsed = parse_object(arguments)
        block["input"] = arguments if parsed is None else parsed
    return block


def _join_completion(events: Sequence[Json]) -> Json | None:
    """Joins a stream of the Chat Completions API."""
    chunks = [event for event in events if event is not DONE]
    completion = {"id": "", "model": "", "created": 0} | _merge(chunks)
    choices = [choice for chunk in chunks for choice in _choices(chunk)]
    choice = _merge(choices)
    reason = _stop_reason([each.get("finish_reason") for each in choices])
    # The finish reason is required, because gateways add usage and [DONE] even to an interrupted stream. Of those
    # two, a server may omit either.
    if not reason or not (completion.get("usage") or events[-1] is DONE):
        return None
    deltas = [each["delta"] for each in choices if each.get("delta")]
    message = {"content": None} | _merge(deltas) | _join_texts(deltas, _CHAT_TEXTS) | {"role": "assistant"}
    if "tool_calls" in message:
        message["tool_calls"] = _join_tool_calls(_concatenate_lists(deltas, "tool_calls"))
    if "reasoning_details" in message:
        message["reasoning_details"] = _join_reasoning(_concatenate_lists(deltas, "reasoning_details"))
    choice.pop("delta", None)
    whole = choice | {"index": 0, "message": message, "finish_reason": reason}
    return completion | {"object": "chat.completion", "choices": [whole]}


def _join_tool_calls(parts: Sequence[Json]) -> list[Json]:
    """Groups the streamed fragments by call, and joins each group."""
    calls: list[list[Json]] = []
    by_index: dict[int | None, list[Json]] = {}
    for part in parts:
        index = part.get("index")
        if index not in by_index or _starts_another_call(part, by_index[index]):
            by_index[index] = []
            calls.append(by_index[index])
        by_index[index].append(part)
    return [_join_tool_call(call) for call in calls]


def _starts_another_call(part: Json, so_far: Sequence[Json]) -> bool:
    """Whether a part with the index of an earlier call is a new one. Gemini gives all of its calls the same index."""
    function = part.get("function") or {}
    if not function.get("name"):
        return False
    if part.get("id") and part["id"] != so_far[0].get("id"):
        return True
    return (
        bool(function.get("arguments")) and parse_object(_join_tool_call(so_far)["function"]["arguments"]) is not None
    )


def _join_tool_call(parts: Sequence[Json]) -> Json:
    functions = [part.get("function") or {} for part in parts]
    # Some servers repeat the name in every part.
    name = "".join(dict.fromkeys(function.get("name") or "" for function in functions))
    function = {"name": name, "arguments": ""} | _join_texts(functions, ("arguments",))
    # The parts are reversed so that the first value of each field wins.
    call = {"id": ""} | _merge(parts[::-1]) | {"type": "function", "function": function}
    call.pop("index", None)
    return call


def _join_reasoning(parts: Sequence[Json]) -> list[Json]:
    """Joins OpenRouter's fragments of reasoning, which must be sent back as whole blocks."""
    blocks: dict[object, list[Json]] = defaultdict(list)
    for part in parts:
        blocks[part.get("type"), part.get("index"), part.get("data")].append(part)
    return [block[0] | _merge(block) | _join_texts(block, _DETAIL_TEXTS) for block in blocks.values()]


def _choices(chunk: Json) -> list[Json]:
    return [_without_empty(choice) for choice in chunk.get("choices") or ()]


def _concatenate_lists(parts: Sequence[Json], key: str) -> list[Json]:
    """Returns the items of the parts' lists under `key`, in order."""
    items: list[Json] = []
    for part in parts:
        items.extend(part.get(key) or ())
    return items


def _join_texts(parts: Sequence[Json], keys: Sequence[str]) -> Json:
    """Concatenates the parts' text under each key. Keys with no text are left out."""
    joined = {}
    for key in keys:
        if text := "".join(_text(part.get(key) or "") for part in parts):
            joined[key] = text
    return joined


def _text(content: str | list[Json]) -> str:
    """Returns the content as a string. Mistral sends it as a list of parts."""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _merge(parts: Sequence[Json]) -> Json:
    """Returns the last non-empty value of each field."""
    return {key: value for part in parts for key, value in _without_empty(part).items()}


def _without_empty(part: Json) -> Json:
    return {key: value for key, value in part.items() if value}
