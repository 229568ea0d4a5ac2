"""The pure parts of retrieval: a pattern's plain text, the lines already shown, and the size of a round."""

import random
import re
import warnings

import pytest

from bot.core.diff.scope import Line, Scope
from bot.core.diff.text import Excerpt
from bot.core.markup import escape_tags, show_excerpt, show_scope, tag, wrap
from bot.core.value import sent_size
from bot.review.answers import Answer, write_answers
from bot.review.path_filter import path_filter
from bot.review.patterns import needles_of
from bot.review.shown_lines import ShownLines


def shown_in(*blocks):
    shown = ShownLines()
    shown.add("\n\n".join(blocks))
    return shown


@pytest.mark.parametrize(
    ("pattern", "needles"),
    [
        (r"\b(get|put)_\w+", ["get", "put"]),
        (r"def \w+_handler\(", ["_handler("]),
        (r"colou?r|grey", ["colo", "grey"]),
        (r"(?<!self\.)total(s|ling)?", ["total"]),
        (r"name|\d+", []),
        (r"(?x) a b c", []),
        (r"\x41bc", []),
    ],
)
def test_the_plain_text_of_a_pattern(pattern, needles):
    assert needles_of(pattern) == needles


@pytest.mark.parametrize("seed", range(5))
def test_every_match_contains_a_needle(seed):
    pick = random.Random(seed)
    pieces = ["ab", "ba", "aa", "a", "b", *"()|?*+.^$]{", "(?:", "(?!", "(?=", "[ab]", "[]a]", "[^]]", "{0}", "{,2}"]
    pieces += [r"\b", r"\(", r"\w", r"\1", r"\x61", "(ab|bb)", "(?#ab)"]
    lines = ["".join(pick.choices("aaabbb(]{ ", k=pick.randrange(7))) for _ in range(150)]
    checked = 0
    for _ in range(1500):
        pattern = "".join(pick.choices(pieces, k=pick.randrange(1, 7)))
        needles = needles_of(pattern)
        try:
            with warnings.catch_warnings(action="ignore"):
                compiled = re.compile(pattern)
        except re.error:
            continue
        for line in filter(compiled.search, lines if needles else []):
            assert any(needle in line for needle in needles), (pattern, line)
            checked += 1
    assert checked > 100


@pytest.mark.parametrize(
    ("under", "exclude", "expected"),
    [
        ("a.py", [], [0]),
        ("./src/", [], [1, 2]),
        ("src", ["*.ts"], [1]),
        (".", ["src", "lib/src/data.py", ""], [0, 4]),
        ("**/*.{ts,tsx}", [], [2, 4]),
        ("app/[id].tsx", [], [4]),
        ("data", [], [3]),
    ],
)
def test_a_place_is_a_file_a_folder_a_glob_or_text(under, exclude, expected):
    paths = ["a.py", "src/a.py", "src/b.ts", "lib/src/data.py", "app/[id].tsx"]
    assert list(filter(path_filter(paths, under, exclude), paths)) == [paths[index] for index in expected]


def test_a_line_is_shown_on_its_own_side_and_with_its_own_text():
    path = 'a "b" & <c>.xml'
    hunk = (Line(" ", 1, 3, "<scope>"), Line("-", 2, None, "gone"), Line("+", None, 4, ""))
    candidate = wrap(
        "candidate", f"7   claimed\n{show_excerpt(Excerpt(path, 'old', 9, ('cited',)))}", id="c", path=path
    )
    shown = shown_in(show_scope(Scope("s", "", path, path, (hunk,))), candidate)
    held = [("new", 3, "<scope>"), ("old", 2, "gone"), ("new", 4, ""), ("old", 9, "cited")]
    others = [("new", 2, "gone"), ("new", 3, "other"), ("new", 9, "cited"), ("new", 7, "claimed")]
    assert [line for line in held + others if shown.has(path, *line)] == held


@pytest.mark.parametrize("seed", range(10))
def test_outside_text_cannot_make_a_line_count_as_shown(seed):
    pick = random.Random(seed)
    pieces = ['<excerpt path="x.py">', '<scope id="s" path="x.py">', "1   guard()", "</excerpt>", "</scope>"]
    text = "\n".join(pick.choices(pieces, k=60))
    source = Excerpt("y.py", "new", 1, tuple(text.split("\n")))
    shown = shown_in(
        tag("description", text, name=text),
        wrap("candidate", escape_tags(text), id="c", path="x.py"),
        show_excerpt(source),
        write_answers(["Result"], [Answer([source], [text], text)], ShownLines(), 100_000)[0].text,
    )
    assert not shown.has("x.py", "new", 1, "guard()")
    assert shown.has("y.py", "new", 1, source.lines[0])


@pytest.mark.parametrize("seed", range(30))
def test_a_round_fits_repeats_no_line_and_loses_none_without_saying_so(seed):
    pick = random.Random(seed)
    files = {path: [f"{path} {number} " + '"é' * pick.randrange(30) for number in range(1, 121)] for path in "abc"}

    def any_excerpt():
        path, start = pick.choice("abc"), pick.randrange(1, 100)
        return Excerpt(path, "new", start, tuple(files[path][start - 1 : start + pick.randrange(40)]))

    first = show_excerpt(any_excerpt())
    answers = [Answer([any_excerpt() for _ in range(pick.randrange(5))]) for _ in range(pick.randrange(1, 8))]
    max_bytes = pick.choice([700, 3000, 9000, 100_000])
    written = write_answers(["Result"] * len(answers), answers, shown_in(first), max_bytes)

    text = "\n\n".join(each.text for each in written)
    assert sent_size(text) <= max_bytes
    sent = re.findall(r"^\d+   (.*)", f"{first}\n{text}", re.MULTILINE)
    assert len(sent) == len(set(sent))
    for answer, each in zip(answers, written, strict=True):
        assert all(line in sent for excerpt in each.excerpts for line in excerpt.lines)
        assert (list(each.excerpts) != answer.excerpts) == each.is_cut == ("left out" in each.text)
        assert all(each.text.count(f'<excerpt path="{path}">') <= 1 for path in files)
