"""A model's replies, kept by stage and turn so that a change of prompt does not break the replay."""

import json
import re
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

from testkit.model import PROTOCOLS, FakeModel, call, text

RECORDING = Path(__file__).with_name("recording.json")


def recording_of(model, exchanges):
    """From what `diffproof runs show --raw` prints."""
    replies = [_place(json.loads(each["request"])) | _reply(json.loads(each["response"])) for each in exchanges]
    replies = [_renamed(reply, _places(reply["items"])) for reply in replies]
    return {"model": model, "date": f"{datetime.now(UTC):%Y-%m-%d}", "replies": replies}


def replaying(recording):
    def script(seen):
        turn = sum(each.role == "assistant" for each in seen.turns)
        places = _places([*seen.scopes, *seen.candidates])
        found = [reply for reply in recording["replies"] if (reply["stage"], reply["turn"]) == (seen.stage, turn)]
        assert found, f"The recording has no reply for turn {turn} of the stage {seen.stage}. Record it again."
        # A stage may hold several conversations.
        reply = min(found, key=lambda reply: len(set(places.values()) ^ set(reply["items"])))
        reply = _renamed(reply, {place: name for name, place in places.items()})
        return sum((call(each["name"], each["arguments"]) for each in reply["calls"]), text(reply["text"]))

    provider, _, name = recording["model"].partition(":")
    return FakeModel(provider if provider in PROTOCOLS else "compatible", script=script, model=name)


def _places(ids):
    """Ids depend on a request's content, so a recording names each scope or candidate by its place: s1, s2, c1."""
    return {name: f"{name[0]}{number}" for number, name in enumerate(ids, 1)}


def _renamed(reply, names):
    return json.loads(re.sub(r'"(\w+)"', lambda found: f'"{names.get(found[1], found[1])}"', json.dumps(reply)))


def _place(request):
    names = [tool.get("function", tool)["name"] for tool in request["tools"]]
    messages = request.get("messages") or request["input"]
    opening = json.dumps(next(message for message in messages if message.get("role") == "user"))
    return {
        "stage": next(name.removeprefix("record_") for name in names if name.startswith("record_")),
        "turn": sum(is_reply for is_reply, _ in groupby(messages, _is_reply)),
        "items": re.findall(r'(?:<|\\u003c)(?:scope|candidate) id=\\"(\w+)', opening),
    }


def _is_reply(message):
    return message.get("role") == "assistant" or message.get("type") in ("function_call", "reasoning")


def _reply(response):
    """The same from all three wire formats. Reasoning is left out."""
    if "choices" in response:
        message = response["choices"][0]["message"]
        texts, calls = [message.get("content") or ""], [each["function"] for each in message.get("tool_calls") or ()]
    else:
        items = response.get("content") or response.get("output") or ()
        parts = [part for item in items for part in (item["content"] if item["type"] == "message" else [item])]
        texts = [part["text"] for part in parts if part["type"] in ("text", "output_text")]
        calls = [part for part in parts if part["type"] in ("tool_use", "function_call")]
    return {
        "text": "\n".join(texts),
        "calls": [
            {"name": each["name"], "arguments": _read(each.get("input", each.get("arguments")))} for each in calls
        ],
    }


def _read(arguments):
    """Broken JSON stays as the model wrote it."""
    try:
        return json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        return arguments
