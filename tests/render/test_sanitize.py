import random
import re
import time

import pytest

from bot.render import sanitize
from tests.render.oracle import PARSER, assert_harmless, displayed_text, hostile_text, tokens

PLAIN = {"inline", "text", "code_inline", "softbreak", "fence", "paragraph", "bullet_list", "ordered_list", "list_item"}


def token_types(markdown):
    return {re.sub("_(open|close)$", "", token.type) for token in tokens(markdown)}


def without_spaces(text):
    return "".join(text.replace("\u2060", "").split())


@pytest.mark.parametrize("seed", range(4))
def test_sanitized_prose_triggers_nothing(seed):
    rng = random.Random(seed)
    for _ in range(500):
        text = hostile_text(rng)
        assert_harmless(sanitize.prose(text))
        assert token_types(sanitize.prose(text)) <= PLAIN, text


@pytest.mark.parametrize("write", [sanitize.line, sanitize.code])
def test_a_line_keeps_to_its_cell_or_heading_and_loses_nothing(write):
    rng = random.Random(1)
    for _ in range(600):
        text = hostile_text(rng)
        written = write(text)
        table = f"| a | b |\n| - | - |\n| {written} | end |"
        assert "\n" not in written
        assert_harmless(table)
        assert "<td>end</td>" in PARSER.render(table)
        assert token_types(written) <= {"paragraph", "inline", "text", "code_inline"}, text
        assert without_spaces(displayed_text(table)) == f"ab{without_spaces(displayed_text(written))}end"
        assert without_spaces(displayed_text(f"## {written}")) == without_spaces(displayed_text(written))
        expected = sanitize.escape_to_one_line(text) if write is sanitize.code else sanitize.escape_invisible(text)
        assert without_spaces(displayed_text(written)).replace("`", "") == without_spaces(expected).replace("`", ""), (
            text
        )


def test_a_fence_contains_all_of_its_text():
    rng = random.Random(2)
    for _ in range(500):
        text = hostile_text(rng)
        written = sanitize.code_block(text, hostile_text(rng, 2))
        assert_harmless(written)
        (fence,) = PARSER.parse(written)
        assert fence.content.replace("\u2060", "") == sanitize.escape_invisible(text).removesuffix("\n") + "\n"


@pytest.mark.parametrize(
    "text",
    [
        "Returns List<T> or Map<K, List<V>> when a < b && c > d",
        "__init__ takes *args and **kwargs, and items[0] is a * b",
        "Ask @someone about #12 (see https://example.com/a_b).",
        "The path C:\\temp\\* costs $5 or $6 &amp; ~/bin",
        "/review accept",
        "# not a heading",
    ],
)
def test_ordinary_text_reads_as_it_was_written(text):
    assert displayed_text(sanitize.prose(text)).strip() == text


@pytest.mark.parametrize(
    "expected",
    [
        "この関数は`@name`を呼び出すと、`#12`と同じ例外になります。",
        "请参阅`https://example.com/a?b=c`。然后通知`@org/team`处理",
        "โปรดถาม`@someone`เกี่ยวกับ`GH-7`ก่อน",
        "`@someone`님에게 문의",
    ],
)
def test_in_text_without_spaces_only_the_active_word_becomes_code(expected):
    assert sanitize.prose(expected.replace("`", "")) == expected


def test_plain_sentences_and_code_spans_are_left_alone():
    text = "Call `a | b` when max_calls < 3, not `List<T>`.\n\n- first\n- second"
    assert sanitize.prose(text) == text


def test_code_blocks_stay_code_and_are_closed():
    text = "Do this:\n```python\nif a:\n    b()\n```\nor\n```suggestion\n// c"
    assert sanitize.prose(text) == "Do this:\n\n```python\nif a:\n    b()\n```\n\nor\n\n```\n// c\n```"


def test_direction_controls_are_spelled_out():
    assert sanitize.code("a\u202eb\n") == "`a\\u202eb\\n`"


@pytest.mark.parametrize("unit", ["`", "` ``", "a", "1", ":a", "&a", " ", "_", "/a-", "```\n", "漢", "漢@"])
def test_long_text_takes_linear_time(unit):
    started = time.process_time()
    sanitize.prose(unit * (200_000 // len(unit)))
    assert time.process_time() - started < 3
