"""Turns a whole reply into the server-sent events that each protocol streams it as."""

import json

PIECE_CHARS = 24


def encode_event(event):
    if event == "[DONE]":
        return b"data: [DONE]\n\n"
    name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def _pieces(text):
    return [text[start : start + PIECE_CHARS] for start in range(0, len(text), PIECE_CHARS)]


def message_events(message, answer, _request):
    """Yields Anthropic's events.

    Unlike a whole reply, a stream has the arguments as they were written, even if not JSON.
    """
    start = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message | start}
    yield {"type": "ping"}
    arguments = (text for _, text in answer.calls)
    for index, block in enumerate(message["content"]):
        kind = block["type"]
        if kind == "tool_use":
            empty = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": part} for part in ["", *_pieces(next(arguments))]]
        else:
            empty = {kind: ""}
            deltas = [{"type": f"{kind}_delta", kind: part} for part in _pieces(block[kind])]
        if kind == "thinking":
            empty["signature"] = ""
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    delta = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": message["usage"]["output_tokens"]}}
    yield {"type": "message_stop"}


def response_events(response, _answer, _request):
    for number, event in enumerate(_response_events(response)):
        yield event | {"sequence_number": number}


def _response_events(response):
    begun = {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    yield {"type": "response.created", "response": response | begun}
    for index, item in enumerate(response["output"]):
        position = {"output_index": index, "item_id": item["id"]}
        empty = {"function_call": {"arguments": ""}, "message": {"content": []}, "reasoning": {"summary": []}}
        yield {"type": "response.output_item.added", "output_index": index, "item": item | empty[item["type"]]}
        for part in _pieces(item.get("arguments", "")):
            yield {"type": "response.function_call_arguments.delta", "delta": part, **position}
        for part in _pieces("".join(each.get("text", "") for each in item.get("content", ()))):
            yield {"type": "response.output_text.delta", "delta": part, "content_index": 0, **position}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{response['status']}", "response": response}


def chat_events(completion, _answer, request):
    """Yields Chat Completions chunks. Usage comes only when it is asked for."""
    [choice] = completion["choices"]
    head = {key: completion[key] for key in ("id", "created", "model", "provider")} | {
        "object": "chat.completion.chunk"
    }
    for delta in _deltas(choice["message"]):
        yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if request.get("stream_options", {}).get("include_usage"):
        yield head | {"choices": [], "usage": completion["usage"]}
    yield "[DONE]"


def _deltas(message):
    yield {"role": "assistant", "content": ""}
    for key in ("reasoning_content", "content"):
        yield from ({key: part} for part in _pieces(message.get(key) or ""))
    for index, call in enumerate(message.get("tool_calls", ())):
        yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        for part in _pieces(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": part}}]}
