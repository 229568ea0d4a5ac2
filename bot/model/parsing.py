"""Parses tool calls and their arguments from a model's text. Broken JSON is never repaired."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from bot.core.model import Call, Json, Tool

MAX_DEPTH = 64
_MAX_ENCODINGS = 3
_MAX_TAG_CHARACTERS = 200

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# The closing quote is optional, so that no quote is ever scanned twice.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_STRING_OR_BRACE = re.compile(rf"{_STRING}|[{{}}]")
_STRING_OR_THINK_TAG = re.compile(rf"[{{\[,:]\s*+{_STRING}|</?think>")
_FENCED = re.compile(r"(`{3,}+|~{3,}+)[\w-]*+(.*)", re.S)
# Also matches objects that are not valid JSON, so that an object nested in one is not mistaken for the answer.
_OBJECT_START = re.compile(r"""\{\s*+(?:["'“}]|\w++\s*+:|/[/*])""")
_CLOSING_TAGS = re.compile(r"(?:\s*+(?:</[\w:]++>|<[|｜][^<>\s]++>))++\Z")
# Text that shows that the object before it is part of a larger JSON value.
_JSON_CONTINUES = re.compile(r'\s*+(?:[\]}]|,\s*+["{]|"\w++"\s*+:)')


class _Candidate(NamedTuple):
    """An outermost pair of braces in a reply's text, which may or may not be valid JSON."""

    source: str
    is_closed: bool
    # Whether the text around it looks like more JSON.
    is_part_of_more: bool


def clean(text: str) -> str:
    """Replaces NUL and lone surrogates, which cannot be encoded as UTF-8 or stored in a database."""
    return _UNSTORABLE.sub("\ufffd", text)


def without_thinking(text: str) -> str:
    """Removes <think> passages, even if one of the two tags is missing.

    A tag inside a JSON string is quoted source code, and is kept.
    """
    kept: list[str] = []
    start = position = 0
    while token := _STRING_OR_THINK_TAG.search(text, position):
        position = token.end()
        if token[0] == "<think>":
            kept.append(text[start : token.start()])
            closing = text.find("</think>", position)
            position = len(text) if closing < 0 else closing + len("</think>")
            start = position
        elif token[0] == "</think>":
            kept, start = [], position
    return "".join([*kept, text[start:]]).strip()


def parse_object(text: str) -> Json | None:
    """Returns the JSON object that is the whole of `text`, or None."""
    try:
        value = _clean_json(json.loads(text, object_pairs_hook=_without_conflicts), MAX_DEPTH)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def parse_arguments(text: str) -> Json | None:
    """Returns a tool call's arguments as an object, or None if they are not one.

    Some servers encode the arguments twice, or leave their chat template's tags around them.
    """
    for _ in range(_MAX_ENCODINGS):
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
    head, tail = text[:-_MAX_TAG_CHARACTERS], text[-_MAX_TAG_CHARACTERS:]
    return head + _CLOSING_TAGS.sub("", tail)


def parse_call(text: str, tools: Sequence[Tool]) -> Call | None:
    """Returns the tool call that a reply wrote as JSON text, or None.

    The object may be bare, inside one code fence, or the only candidate among prose.
    """
    text = text.removeprefix("\ufeff").strip()
    fenced = _FENCED.match(text)
    whole = parse_object(fenced[2].removesuffix(fenced[1]) if fenced else text)
    answer = _only_candidate(text, tools) if whole is None else whole
    return None if answer is None else _as_call(answer, tools)


def _only_candidate(text: str, tools: Sequence[Tool]) -> Json | None:
    """Returns the one object in the text that looks like a tool call, or None if there is any doubt."""
    names = {tool.name for tool in tools}
    keys = {key for tool in tools for key in tool.schema.get("properties", ())}
    found = None
    for source, is_closed, is_part_of_more in _find_candidates(text):
        value = parse_object(source)
        if value is None:
            could_be_the_answer = not (keys | names).isdisjoint(re.findall(r"\w+", source))
            if could_be_the_answer or not is_closed:
                return None
        elif not keys.isdisjoint(value) or _wrapped_name(value) in names:
            if is_part_of_more or found not in (None, value):
                return None
            found = value
    return found


def _find_candidates(text: str) -> Iterator[_Candidate]:
    """Yields each outermost object in the text. One that is never closed extends to the end."""
    end = 0
    while opening := _OBJECT_START.search(text, end):
        before, depth = text[end : opening.start()].rstrip(), 0
        for token in _STRING_OR_BRACE.finditer(text, opening.start()):
            if token[0] == "{":
                depth += 1
            elif token[0] == "}":
                depth -= 1
            if depth == 0:
                break
        end = len(text) if depth else token.end()
        is_part_of_more = bool(_JSON_CONTINUES.match(text, end)) or before.endswith(("[", '":', "':"))
        yield _Candidate(text[opening.start() : end], depth == 0, is_part_of_more)


def _wrapped_name(value: Json) -> str | None:
    """Returns the name, if the object has the form {"name": ..., "arguments": ...}."""
    name = value.get("name")
    return name if isinstance(name, str) and "arguments" in value else None


def _as_call(value: Json, tools: Sequence[Tool]) -> Call | None:
    """Chooses the tool that an object is meant for, and returns the call."""
    if name := _wrapped_name(value):
        arguments = value["arguments"]
        if isinstance(arguments, str):
            arguments = parse_arguments(arguments)
        return Call(name, arguments) if isinstance(arguments, dict) else None
    names = [tool.name for tool in tools]
    if "requests" in value and "retrieve" in names:
        return Call("retrieve", value)
    return next((Call(name, value) for name in names if name.startswith("record_")), None)


def _without_conflicts(pairs: list[tuple[str, Any]]) -> Json:
    """Builds a JSON object, and raises ValueError if a repeated key has different values."""
    merged = dict(pairs)
    if len(merged) < len(pairs) and any(merged[key] != value for key, value in pairs):
        raise ValueError("one key has two values")
    return merged


def _clean_json(value: Any, depth_left: int) -> Any:
    """Cleans every string in a JSON value. Raises ValueError for deep nesting, NaN or infinity."""
    if depth_left < 0 or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError("too deep, or not a JSON number")
    if isinstance(value, dict):
        return {clean(key): _clean_json(item, depth_left - 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_clean_json(item, depth_left - 1) for item in value]
    return clean(value) if isinstance(value, str) else value
