import json
import random

import pytest

from bot.core.diff.text import Excerpt
from bot.core.errors import UsageError
from bot.core.markup import show_excerpt, tag
from bot.evaluation.cases import Lines, read_cases
from bot.evaluation.evidence import FirstRequest, first_request_for
from bot.evaluation.intervals import mean, share

BUG = {"path": "a.py", "start": 1, "end": 2, "summary": "It breaks."}
CASE = {"id": "one", "repo": "acme/shop", "base": "a" * 40, "head": "b" * 40, "bugs": [BUG]}


def test_a_file_as_people_save_it_reads_the_same(tmp_path):
    lines = [json.dumps(CASE), json.dumps(CASE | {"id": "two", "note": "a\u2028b"}, ensure_ascii=False)]
    (tmp_path / "clean").write_bytes("\n".join(lines).encode())
    (tmp_path / "saved").write_bytes(("\r\n \r\n".join(lines) + "\r\n\r\n").encode("utf-8-sig"))
    assert read_cases(tmp_path / "saved") == read_cases(tmp_path / "clean")
    assert [case.id for case in read_cases(tmp_path / "saved")] == ["one", "two"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b"{", "not JSON"),
        (b"[]", "dictionary"),
        (b"\xff\xfe{", "not UTF-8"),
        ({"id": "one"}, "used twice"),
        ({"id": "../up"}, "id must be"),
        ({"repo": "acme/.."}, "OWNER/NAME"),
        ({"head": "--upload-pack=x"}, "head must be a commit's id"),
        ({"bugs": None}, "bugs"),
        ({"bugs": [BUG | {"end": 0}]}, "`end` is before `start`"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, words):
    line = line if isinstance(line, bytes) else json.dumps(CASE | {"id": "two"} | line).encode()
    (tmp_path / "cases").write_bytes(json.dumps(CASE).encode() + b"\n\n" + line)
    with pytest.raises(UsageError, match=f"line 3: .*{words}"):
        read_cases(tmp_path / "cases")


@pytest.mark.parametrize(("count", "of", "low", "high"), [(13, 17, 0.527, 0.904), (0, 8, 0, 0.324), (8, 8, 0.676, 1)])
def test_wilson_intervals(count, of, low, high):
    found = share(number < count for number in range(of))
    assert (found.low, found.high) == pytest.approx((low, high), abs=0.001)


def test_the_bootstrap_repeats_and_agrees_with_theory():
    rng = random.Random(1)
    figures = [rng.gauss(50, 10) for _ in range(100)]
    found = mean(figures)
    assert found == mean(figures[::-1])
    assert found.low < found.value < found.high
    assert found.high - found.low == pytest.approx(2 * 1.96, rel=0.2)
    assert mean([]) is None
    assert share([]) is None


def test_a_span_counts_only_when_all_its_lines_are_shown():
    rng, path = random.Random(2), 'odd "name" & <co>.py'
    texts = ["", "x = 1", "</excerpt>", '<excerpt path="a.py">', "7   seven"]
    for _ in range(100):
        excerpts = [
            Excerpt(path, rng.choice(["old", "new"]), rng.randint(1, 12), tuple(rng.choices(texts, k=4)))
            for _ in range(4)
        ]
        shown = {n for each in excerpts if each.side == "new" for n in range(each.start, each.end + 1)}
        start = rng.randint(1, 12)
        span = Lines(path=path, start=start, end=start + rng.randint(0, 5))
        request = FirstRequest.parse("\n\n".join(map(show_excerpt, excerpts)))
        assert request.contains(span) == shown.issuperset(range(span.start, span.end + 1))


def test_a_bug_belongs_to_the_conversation_with_its_lines():
    top, bottom = (
        FirstRequest.parse(tag("scope", body, id="s1", path="a.py")) for body in ("90 + x", "90 - y\n140 + z")
    )
    assert first_request_for(Lines(path="a.py", start=90, end=91), [bottom, top]) is top
    assert first_request_for(Lines(path="a.py", side="old", start=90, end=90), [bottom, top]) is bottom
    assert not bottom.contains(Lines(path="a.py", start=90, end=90))
    assert first_request_for(Lines(path="b.py", start=90, end=90), [top]) is not top
