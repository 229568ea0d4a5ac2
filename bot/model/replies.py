"""Reads a reply's text as the one tool call that it spells out. Broken JSON is never patched."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from bot.core.model import Call, Json, Tool

MAX_DEPTH = 64
_MOST_ENCODINGS = 3
_MOST_TAG_CHARACTERS = 200

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# The closing quote is optional, so that no quote is ever scanned twice.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_STRING_OR_BRACE = re.compile(rf"{_STRING}|[{{}}]")
_STRING_OR_THINK_TAG = re.compile(rf"[{{\[,:]\s*+{_STRING}|</?think>")
_FENCED = re.compile(r"(`{3,}+|~{3,}+)[\w-]*+(.*)", re.S)
# Also the starts of objects that are not JSON, so that what they hold is not mistaken for the answer.
_OBJECT_START = re.compile(r"""\{\s*+(?:["'“}]|\w++\s*+:|/[/*])""")
_CLOSING_TAGS = re.compile(r"(?:\s*+(?:</[\w:]++>|<[|｜][^<>\s]++>))++\Z")
_GOES_ON = re.compile(r'\s*+(?:[\]}]|,\s*+["{]|"\w++"\s*+:)')


def clean(text: str) -> str:
    """Without NUL and lone surrogates, which neither UTF-8 nor a database can hold."""
    return _UNSTORABLE.sub("\ufffd", text)


def without_thinking(text: str) -> str:
    """Drops <think> passages, even with one tag missing. A tag inside a JSON string is quoted source, and stays."""
    kept: list[str] = []
    start = position = 0
    while token := _STRING_OR_THINK_TAG.search(text, position):
        position = token.end()
        if token[0] == "<think>":
            kept.append(text[start : token.start()])
            closing = text.find("</think>", position)
            start = position = len(text) if closing < 0 else closing + len("</think>")
        elif token[0] == "</think>":
            kept, start = [], position
    return "".join([*kept, text[start:]]).strip()


def parse_object(text: str) -> Json | None:
    """The JSON object that is the whole of `text`."""
    try:
        value = _cleaned(json.loads(text, object_pairs_hook=_without_conflicts), MAX_DEPTH)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def parse_arguments(text: str) -> Json | None:
    """The object in a tool call's arguments. Some servers encode it twice, or leave their template's tags around it."""
    for _ in range(_MOST_ENCODINGS):
        text = _without_call_tags(text)
        if not text.startswith('"'):
            break
        try:
            text = json.loads(text)
        except ValueError:
            return None
    return parse_object(_without_call_tags(text))


def _without_call_tags(text: str) -> str:
    text = text.strip().removeprefix("<tool_call>").lstrip()
    head, tail = text[:-_MOST_TAG_CHARACTERS], text[-_MOST_TAG_CHARACTERS:]
    return head + _CLOSING_TAGS.sub("", tail)


def parse_call(text: str, tools: Sequence[Tool]) -> Call | None:
    """The call in a text that is a JSON object: bare, in one fence, or the only candidate amid prose."""
    text = text.removeprefix("\ufeff").strip()
    fenced = _FENCED.match(text)
    whole = parse_object(fenced[2].removesuffix(fenced[1]) if fenced else text)
    answer = _only_candidate(text, tools) if whole is None else whole
    return None if answer is None else _as_call(answer, tools)


def _only_candidate(text: str, tools: Sequence[Tool]) -> Json | None:
    names = {tool.name for tool in tools}
    keys = {key for tool in tools for key in tool.schema.get("properties", ())}
    found = None
    for before, source, is_closed, goes_on in _objects(text):
        value = parse_object(source)
        if value is None:
            could_be_the_answer = not (keys | names).isdisjoint(re.findall(r"\w+", source))
            if could_be_the_answer or not is_closed:
                return None
        elif not keys.isdisjoint(value) or _wrapped_name(value) in names:
            is_part_of_more = goes_on or before.endswith(("[", '":', "':"))
            if is_part_of_more or found not in (None, value):
                return None
            found = value
    return found


def _objects(text: str) -> Iterator[tuple[str, str, bool, bool]]:
    """Each outermost object: the prose before it, its source, whether it closes, and whether JSON goes on after it."""
    end = 0
    while opening := _OBJECT_START.search(text, end):
        before, depth = text[end : opening.start()].rstrip(), 0
        for token in _STRING_OR_BRACE.finditer(text, opening.start()):
            depth += (token[0] == "{") - (token[0] == "}")
            if depth == 0:
                break
        end = len(text) if depth else token.end()
        yield before, text[opening.start() : end], depth == 0, bool(_GOES_ON.match(text, end))


def _wrapped_name(value: Json) -> str | None:
    name = value.get("name")
    return name if isinstance(name, str) and "arguments" in value else None


def _as_call(value: Json, tools: Sequence[Tool]) -> Call | None:
    if name := _wrapped_name(value):
        arguments = value["arguments"]
        arguments = parse_arguments(arguments) if isinstance(arguments, str) else arguments
        return Call(name, arguments) if isinstance(arguments, dict) else None
    names = [tool.name for tool in tools]
    if "requests" in value and "retrieve" in names:
        return Call("retrieve", value)
    return next((Call(name, value) for name in names if name.startswith("record_")), None)


def _without_conflicts(pairs: list[tuple[str, Any]]) -> Json:
    merged = dict(pairs)
    if len(merged) < len(pairs) and any(merged[key] != value for key, value in pairs):
        raise ValueError("one key has two values")
    return merged


def _cleaned(value: Any, depth_left: int) -> Any:
    if depth_left < 0 or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError("too deep, or not a JSON number")
    if isinstance(value, dict):
        return {clean(key): _cleaned(item, depth_left - 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_cleaned(item, depth_left - 1) for item in value]
    return clean(value) if isinstance(value, str) else value
