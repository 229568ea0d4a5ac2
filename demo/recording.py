"""A model's replies, kept by stage and turn so that a change of prompt does not break the replay."""

import json
import re
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

from testkit.model import PROTOCOLS, FakeModel, Window, call, text

RECORDING = Path(__file__).with_name("recording.json")
# The setting for a replay, which costs nothing. Without a price, the front page's totals would be lower bounds.
FREE_OF_CHARGE = {"DIFFPROOF_MODEL_PRICES": "0/0"}


def recording_of(model, exchanges):
    """Returns a recording, made from what `diffproof runs show --raw` prints."""
    replies = [
        _request_key(json.loads(each["request"])) | _read_reply(json.loads(each["response"])) for each in exchanges
    ]
    replies = [_replace_ids(reply, _stable_ids(reply["items"])) for reply in replies]
    return {"model": model, "date": f"{datetime.now(UTC):%Y-%m-%d}", "replies": replies}


def replay_model(recording):
    """Returns a fake model that gives the recording's replies."""

    def script(request):
        turn = sum(each.role == "assistant" for each in request.turns)
        stable_ids = _stable_ids([*request.scopes, *request.candidates])
        key = (request.stage, _subject(request.opening), turn)
        found = [reply for reply in recording["replies"] if (reply["stage"], reply["subject"], reply["turn"]) == key]
        assert found, f"The recording has no reply for turn {turn} of the stage {request.stage}. Record it again."
        # A stage may have several conversations. Take the one whose scopes or candidates differ least.
        reply = min(found, key=lambda reply: len(set(stable_ids.values()) ^ set(reply["items"])))
        reply = _replace_ids(reply, {stable_id: name for name, stable_id in stable_ids.items()})
        return sum((call(each["name"], each["arguments"]) for each in reply["calls"]), text(reply["text"]))

    provider, _, name = recording["model"].partition(":")
    # A recording has no counts of tokens, so the replay reports none.
    window = Window(10**6, reports_usage=False)
    return FakeModel(provider if provider in PROTOCOLS else "compatible", script=script, model=name, window=window)


def _stable_ids(ids):
    """Maps each scope's or candidate's id to one made from its position: s1, s2, c1.

    The real ids depend on a request's content, so a recording cannot use them.
    """
    return {name: f"{name[0]}{number}" for number, name in enumerate(ids, 1)}


def _replace_ids(reply, names):
    return json.loads(re.sub(r'"(\w+)"', lambda found: f'"{names.get(found[1], found[1])}"', json.dumps(reply)))


def _request_key(request):
    """Returns what a reply is looked up by: its request's stage, subject, turn, and scopes or candidates."""
    names = [tool.get("function", tool)["name"] for tool in request["tools"]]
    messages = request.get("messages") or request["input"]
    content = next(message["content"] for message in messages if message.get("role") == "user")
    opening = content if isinstance(content, str) else "".join(part["text"] for part in content)
    return {
        "stage": next(name.removeprefix("record_") for name in names if name.startswith("record_")),
        "subject": _subject(opening),
        "turn": sum(is_reply for is_reply, _ in groupby(messages, _is_reply)),
        "items": re.findall(r'<(?:scope|candidate) id="(\w+)', opening),
    }


def _subject(opening):
    """Tells apart the conversations about scripts: by the finding's file, the attempt, and whether one is shown."""
    return " ".join(re.findall(r'(?<=name="the finding" path=")[^"]+|^Attempt \d|(?<=why=")the script', opening, re.M))


def _is_reply(message):
    return message.get("role") == "assistant" or message.get("type") in ("function_call", "reasoning")


def _read_reply(response):
    """Returns a response's text and tool calls, in the same shape for every protocol. Reasoning is left out."""
    if "choices" in response:
        message = response["choices"][0]["message"]
        texts, calls = [message.get("content") or ""], [each["function"] for each in message.get("tool_calls") or ()]
    else:
        items = response.get("content") or response.get("output") or ()
        parts = []
        for item in items:
            parts += item["content"] if item["type"] == "message" else [item]
        texts = [part["text"] for part in parts if part["type"] in ("text", "output_text")]
        calls = [part for part in parts if part["type"] in ("tool_use", "function_call")]
    return {
        "text": "\n".join(texts),
        "calls": [
            {"name": each["name"], "arguments": _parse_arguments(each.get("input", each.get("arguments")))}
            for each in calls
        ],
    }


def _parse_arguments(arguments):
    """Parses a tool call's arguments. Broken JSON stays as the model wrote it."""
    try:
        return json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        return arguments
