from dataclasses import replace

import pytest

from bot.core.model import ModelError, Prompt, Request, Tool

RETRIEVE = Tool("retrieve", "Reads source.", {"type": "object", "properties": {"requests": {"type": "array"}}})
RECORD = Tool(
    "record_review",
    "Records a review.",
    {
        "type": "object",
        "title": "Review",
        "$defs": {"Finding": {"type": "object", "properties": {"title": {"type": "string", "maxLength": 80}}}},
        "properties": {
            "findings": {"type": "array", "items": {"$ref": "#/$defs/Finding"}, "default": []},
            "completed": {"type": "array", "items": {"oneOf": [{"type": "string"}, {"const": 1}]}},
        },
    },
)
TOOLS = (RETRIEVE, RECORD)
OPENING = '<scope id="s1" path="a &amp; b.py" part="1">1 private_source = 1</scope>'
FAKE_OF_PROTOCOL = {"messages": "anthropic", "responses": "openai", "chat": "compatible"}


def with_protocols(*protocols):
    """Runs a test with these protocols of the fake model, instead of with all of them."""
    return pytest.mark.parametrize("protocol", protocols)


def first_request(text=OPENING, max_output_tokens=16_000):
    """Returns the first request of a conversation."""
    return Request("Review the change.", TOOLS, (Prompt(text),), max_output_tokens)


def follow_up(request, reply, text="Go on.", result="Saved."):
    """Returns the next request: the reply, a result for each of its tool calls, and our text."""
    prompt = Prompt(text, {call.id: result for call in reply.calls if call.id})
    return replace(request, turns=(*request.turns, reply, prompt))


async def send(client, request=None, max_bytes=10_000_000, timeout=60):
    return await client.send(request or first_request(), max_bytes=max_bytes, timeout=timeout)


async def send_failing(client, request=None, **options):
    """Sends a request that must fail, and returns its error."""
    with pytest.raises(ModelError) as raised:
        await send(client, request, **options)
    return raised.value
