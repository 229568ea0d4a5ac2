import json
import random
import time

import pytest

from bot.core.model import Call
from bot.model.parsing import parse_call, without_thinking
from tests.model.builders import RECORD, TOOLS

DONE = '{"completed": ["s1"]}'
PIECES = [*'{}[]"\\\n,: é', "```", "```json\n", "<think>", "</think>", DONE]
FRAMES = [
    "@",
    "\ufeff @\r\n",
    "```json\n@\n```",
    "```@```",
    "Here it is:\n\n````\n@\n````\nAnything else?",
    'The 5" line `if (x) {` is fine, as are {"port": 80} and {a: 1}. Result: @. Done.',
    "<tool_call>@</tool_call>",
    "@\nOnce more: @",
]


def any_answer(rng):
    findings = [
        {"title": "".join(rng.choices(PIECES, k=rng.randrange(12))), "inner": {"completed": []}}
        for _ in range(rng.randrange(3))
    ]
    answer = {"findings": findings, "completed": ["s1"]}
    return answer, json.dumps(answer, indent=rng.choice([None, 2]), ensure_ascii=rng.random() < 0.5)


@pytest.mark.parametrize("frame", FRAMES)
def test_an_answer_is_found_in_any_frame(frame):
    rng = random.Random(frame)
    for _ in range(200):
        answer, source = any_answer(rng)
        assert parse_call(without_thinking(frame.replace("@", source)), TOOLS) == Call("record_review", answer)


def test_a_truncated_answer_gives_no_call():
    rng = random.Random(1)
    for _ in range(40):
        _, source = any_answer(rng)
        lead = rng.choice(["", "```json\n", "Result: "])
        assert all(parse_call(lead + source[:end], TOOLS) is None for end in range(len(source)))


def test_an_inner_object_of_a_damaged_answer_is_never_the_answer():
    rng = random.Random(2)
    for _ in range(5000):
        _, source = any_answer(rng)
        at = rng.randrange(len(source))
        damaged = source[:at] + rng.choice(["", '"', "}", "{", "\n"]) + source[at + rng.randrange(2) :]
        if found := parse_call(damaged, TOOLS):
            assert found.arguments != {"completed": []}, damaged
            assert len(found.arguments) == 2, damaged


@pytest.mark.parametrize(
    "text",
    [
        "",
        "No findings.",
        'Use {"port": 80} here.',
        f'{DONE} or {{"completed": []}}',
        f'```json\n{DONE}\n```\n```json\n{{"requests": []}}\n```',
        f'{DONE} and also {{"findi',
        f'{DONE} and also {{"findings": [1,]}}',
        f"{{'result': {DONE}}}",
        f"{{result: {DONE}}}",
        f"[{DONE}]",
        '{"completed": ["s1"],}',
        '{"completed": ["s1"]}, "findings": [1]}',
        '{"findings": [1], "findings": []}',
        '{"findings": [NaN]}',
        '{"findings": [1e999]}',
        '{"name": "record_review", "arguments": "{"}',
    ],
)
def test_what_is_broken_or_ambiguous_gives_no_call(text):
    assert parse_call(text, TOOLS) is None


@pytest.mark.parametrize(
    ("text", "tools", "expected"),
    [
        ('{"requests": []}', TOOLS, Call("retrieve", {"requests": []})),
        ('{"requests": []}', [RECORD], Call("record_review", {"requests": []})),
        ("```json\n{}\n```", TOOLS, Call("record_review", {})),
        ('So: {"name": "retrieve", "arguments": {"a": 1}}', TOOLS, Call("retrieve", {"a": 1})),
        ('{"name": "record_review", "arguments": "{}"}', TOOLS, Call("record_review", {})),
        ('{"a": "\\ud800\\u0000"}', TOOLS, Call("record_review", {"a": "\ufffd\ufffd"})),
        (DONE, [], None),
    ],
)
def test_the_object_chooses_the_tool(text, tools, expected):
    assert parse_call(text, tools) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('<think>a " b</think>Yes', "Yes"),
        ("thinking\n</think>\nYes", "Yes"),
        (f"<think>perhaps {DONE}", ""),
        (f"{DONE}<think>a</think>", DONE),
        ('{"a": "</think><think>"}', '{"a": "</think><think>"}'),
    ],
)
def test_thinking_is_stripped(text, expected):
    assert without_thinking(text) == expected


@pytest.mark.parametrize("unit", ["{", '{"', '{"a":', "{}", "{a:}", '"\\', "`", "[", "{ ", " ", "<think>", "</think>"])
def test_hostile_text_takes_linear_time(unit):
    text = "{" + unit * (200_000 // len(unit))
    started = time.process_time()
    assert parse_call(without_thinking(text), TOOLS) is None
    assert parse_call(text[1:] + "x", TOOLS) is None
    assert time.process_time() - started < 5
