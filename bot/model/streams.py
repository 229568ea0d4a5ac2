"""Joins a stream's events into the body that the same call would have had without streaming.

One reader then serves servers that stream and servers that do not. A stream that stopped early gives no body, where
the SDKs would return what had arrived as if it were all. A kept exchange is redacted whole, not in fragments.
"""

from collections import defaultdict
from collections.abc import Sequence

from bot.core.model import Json
from bot.model.events import DONE
from bot.model.providers import Wire
from bot.model.replies import parse_object

_CHAT_TEXTS = ("content", "reasoning", "reasoning_content", "refusal")
_DETAIL_TEXTS = ("text", "summary")
_BLOCK_TEXTS = ("text", "thinking", "signature", "partial_json")
# Ways to stop early that pydantic-ai has no word for, and then all of them.
UNFINISHED = ("pause_turn", "model_length", "abort", "insufficient_system_resource")
_NOT_WHOLE = (
    *UNFINISHED,
    "length",
    "max_tokens",
    "model_context_window_exceeded",
    "content_filter",
    "refusal",
    "error",
)
_OUTPUT_EVENTS = ("content_block", "response.output", "response.reasoning", "response.function_call")


def join_events(wire: Wire, events: Sequence[Json]) -> Json | None:
    """Returns the reply or the error that the events add up to, or None if the stream stopped before its end."""
    last = events[-1]
    if last.get("error") or last.get("type") == "error":
        return {"error": last.get("error") or last}
    return {"messages": _message, "responses": _response, "chat": _completion}[wire](events)


def has_output(events: Sequence[Json]) -> bool:
    """Whether the model had begun to write, so that the call may be billed. A plain reply is one event."""
    return any(
        str(event.get("type")).startswith(_OUTPUT_EVENTS)
        or any(_reports_output(each) for each in (event, event.get("message"), event.get("response")))
        or any(map(_writes, _choices(event)))
        for event in events
    )


def _reports_output(part: object) -> bool:
    match part:
        case {"usage": {"output_tokens": int(tokens)} | {"completion_tokens": int(tokens)}} if tokens > 0:
            return True
        case {"usage": {"total_tokens": int(total), "prompt_tokens": int(prompt)}}:
            return total > prompt
    return False


def _writes(choice: Json) -> bool:
    return bool(_filled(choice.get("delta") or choice.get("message") or {}).keys() - {"role"})


def _reason_to_stop(given: Sequence[str | None]) -> str | None:
    """Returns the first reason that says that the reply is not whole, as a gateway may add a normal one."""
    reasons = [reason for reason in given if reason]
    return next((reason for reason in reasons if reason in _NOT_WHOLE), reasons[-1] if reasons else None)


def _response(events: Sequence[Json]) -> Json | None:
    if events[-1].get("type") not in ("response.completed", "response.incomplete", "response.failed"):
        return None
    response: Json = events[-1]["response"]
    # Some gateways leave the output out of the last event.
    items = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    output = response.get("output") or items
    begun = sum(event.get("type") == "response.output_item.added" for event in events)
    # The last event, the response and each item all have a status, and any of them may be the one that tells.
    statuses = {events[-1]["type"].removeprefix("response."), *(each.get("status") for each in (response, *output))}
    status = next((each for each in ("failed", "incomplete") if each in statuses), "completed")
    lost_an_item = not response.get("output") and len(items) < begun
    if status == "completed" and (lost_an_item or response.get("status") not in (None, "completed")):
        return None
    return response | {"output": output, "status": status}


def _message(events: Sequence[Json]) -> Json | None:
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
                message |= _filled(event["delta"])
                usage |= _filled(event.get("usage") or {})
    ends = [event["delta"] for event in events if event.get("type") == "message_delta"]
    message["stop_reason"] = _reason_to_stop([end.get("stop_reason") for end in ends])
    if not message["stop_reason"] or deltas.keys() - blocks.keys():
        return None
    return message | {"content": [_block(start, deltas[index]) for index, start in blocks.items()], "usage": usage}


def _block(start: Json, deltas: Sequence[Json]) -> Json:
    block = start | _joined_texts([start, *deltas], _BLOCK_TEXTS)
    if arguments := block.pop("partial_json", None):
        parsed = parse_object(arguments)
        block["input"] = arguments if parsed is None else parsed
    return block


def _completion(events: Sequence[Json]) -> Json | None:
    chunks = [event for event in events if event is not DONE]
    completion = {"id": "", "model": "", "created": 0} | _merged(chunks)
    choices = [choice for chunk in chunks for choice in _choices(chunk)]
    choice = _merged(choices)
    reason = _reason_to_stop([each.get("finish_reason") for each in choices])
    # Only the reason shows that the model ended: gateways add usage and [DONE] to a cut stream. Servers may omit one.
    if not reason or not (completion.get("usage") or events[-1] is DONE):
        return None
    deltas = [each["delta"] for each in choices if each.get("delta")]
    message = {"content": None} | _merged(deltas) | _joined_texts(deltas, _CHAT_TEXTS) | {"role": "assistant"}
    if "tool_calls" in message:
        message["tool_calls"] = _tool_calls([part for delta in deltas for part in delta.get("tool_calls") or ()])
    if "reasoning_details" in message:
        message["reasoning_details"] = _details(
            [part for each in deltas for part in each.get("reasoning_details") or ()]
        )
    choice.pop("delta", None)
    whole = choice | {"index": 0, "message": message, "finish_reason": reason}
    return completion | {"object": "chat.completion", "choices": [whole]}


def _tool_calls(parts: Sequence[Json]) -> list[Json]:
    calls: list[list[Json]] = []
    by_index: dict[int | None, list[Json]] = {}
    for part in parts:
        index = part.get("index")
        if index not in by_index or _starts_another_call(part, by_index[index]):
            by_index[index] = []
            calls.append(by_index[index])
        by_index[index].append(part)
    return [_tool_call(call) for call in calls]


def _starts_another_call(part: Json, so_far: Sequence[Json]) -> bool:
    """Whether a part with the index of an earlier call is a new one. Gemini gives all of its calls the same index."""
    function = part.get("function") or {}
    if not function.get("name"):
        return False
    if part.get("id") and part["id"] != so_far[0].get("id"):
        return True
    return bool(function.get("arguments")) and parse_object(_tool_call(so_far)["function"]["arguments"]) is not None


def _tool_call(parts: Sequence[Json]) -> Json:
    functions = [part.get("function") or {} for part in parts]
    # Some servers repeat the name in every part.
    name = "".join(dict.fromkeys(function.get("name") or "" for function in functions))
    function = {"name": name, "arguments": ""} | _joined_texts(functions, ("arguments",))
    call = {"id": ""} | _merged(parts[::-1]) | {"type": "function", "function": function}
    call.pop("index", None)
    return call


def _details(parts: Sequence[Json]) -> list[Json]:
    """Joins OpenRouter's pieces of reasoning, which must go back as whole blocks."""
    blocks: dict[object, list[Json]] = defaultdict(list)
    for part in parts:
        blocks[part.get("type"), part.get("index"), part.get("data")].append(part)
    return [block[0] | _merged(block) | _joined_texts(block, _DETAIL_TEXTS) for block in blocks.values()]


def _choices(chunk: Json) -> list[Json]:
    return [_filled(choice) for choice in chunk.get("choices") or ()]


def _joined_texts(parts: Sequence[Json], keys: Sequence[str]) -> Json:
    return {key: text for key in keys if (text := "".join(_text(part.get(key) or "") for part in parts))}


def _text(content: str | list[Json]) -> str:
    """Mistral sends content as a list of parts."""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _merged(parts: Sequence[Json]) -> Json:
    """The last value that each field was given."""
    return {key: value for part in parts for key, value in _filled(part).items()}


def _filled(part: Json) -> Json:
    return {key: value for key, value in part.items() if value}
