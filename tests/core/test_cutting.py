import difflib
import random

import pytest

from bot.core.diff.change import Edit, FileChange
from bot.core.diff.cutting import cut_file
from bot.core.diff.packing import Capacity, group_paths, pack, priority
from bot.core.diff.paths import is_test
from bot.core.diff.text import Text
from bot.core.markup import escape_tags, line_size, show_scope, truncate, unescape_tags
from bot.core.value import sent_size
from testkit.scripts import module


def cut(old, new, max_bytes=5000):
    operations = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    edits = [Edit(range(a + 1, b + 1), range(c + 1, d + 1)) for kind, a, b, c, d in operations if kind != "equal"]
    change = FileChange("a.py", "a.py", "modified", "100644", "100644", "1", "2", edits=tuple(edits))
    return edits, cut_file(change, Text(tuple(old)), Text(tuple(new)), max_bytes)


def random_lines(rng, count):
    kinds = ["", "}", '    say("é\\t")', "</scope>", "x" * 300]
    return [rng.choice([*kinds, f"line {rng.random()}", f"    line {rng.random()}"]) for _ in range(count)]


@pytest.mark.parametrize("seed", range(60))
def test_every_changed_line_is_in_one_scope_with_its_true_number(seed):
    rng = random.Random(seed)
    old = random_lines(rng, rng.randrange(150))
    new = list(old)
    for _ in range(rng.randrange(1, 8)):
        at = rng.randint(0, len(new))
        new[at : at + rng.randrange(10)] = random_lines(rng, rng.randrange(40))
    max_bytes = rng.choice([200, 1000, 5000])

    edits, scopes = cut(old, new, max_bytes)

    assert [n for scope in scopes for n in scope.changed("old")] == [n for edit in edits for n in edit.old]
    assert [n for scope in scopes for n in scope.changed("new")] == [n for edit in edits for n in edit.new]
    assert len({scope.key for scope in scopes}) == len(scopes)
    for scope in scopes:
        shown = [line for hunk in scope.hunks for line in hunk]
        assert all(line.text == side[n - 1] for line in shown for side, n in ((old, line.old), (new, line.new)) if n)
        assert len(shown) == 1 or sum(line_size(line.text) for line in shown) <= max_bytes
        assert sent_size(show_scope(scope)) <= scope.size
        assert show_scope(scope).count("</scope>") == 1


def test_a_key_does_not_depend_on_line_numbers():
    old, new = ["a", "b", "c", "d", "e", "f", "g"], ["a", "b", "c", "D", "e", "f", "g"]
    (before,), (after,) = cut(old, new)[1], cut(["top"] * 500 + old, ["top"] * 500 + new)[1]
    assert (before.key, before.changed("new"), after.changed("new")) == (after.key, [4], [504])


def test_one_more_line_in_a_large_new_file_changes_few_scopes():
    source, rng = module("big", 120).splitlines(), random.Random(0)
    keys = {scope.key for scope in cut([], source)[1]}
    positions = [rng.randrange(len(source)) for _ in range(30)]
    changed_counts = [
        len({s.key for s in cut([], [*source[:at], "    extra()", *source[at:]])[1]} - keys) for at in positions
    ]
    assert len(keys) > 12
    assert sorted(changed_counts)[len(changed_counts) // 2] == 1
    assert max(changed_counts) <= 3


@pytest.mark.parametrize("seed", range(30))
def test_packing_loses_nothing_and_divides_only_what_cannot_fit(seed):
    rng, capacity = random.Random(seed), Capacity(100, 6)
    groups = [[(g, i, rng.randrange(1, 60)) for i in range(rng.randrange(9))] for g in range(rng.randrange(20))]
    segments = pack(groups, lambda item: item[2], capacity)
    assert sorted(item for segment in segments for item in segment) == [item for group in groups for item in group]
    assert all(segment and capacity.fits([item[2] for item in segment]) for segment in segments)
    for group in filter(None, groups):
        its_segments = [segment for segment in segments if set(segment) & set(group)]
        assert (len(its_segments) == 1) == capacity.fits([item[2] for item in group])


def test_files_go_with_their_headers_and_tests_and_the_riskiest_come_first():
    paths = ["README.md", "lib/url.c", "lib/url.h", "tests/test_url.py", "tests/test_io.py", "src/auth.py", "a/io.go"]
    assert group_paths([*paths, "b/io.go"]) == [
        ["src/auth.py"],
        ["a/io.go"],
        ["b/io.go"],
        ["lib/url.c", "lib/url.h", "tests/test_url.py"],
        ["tests/test_io.py"],
        ["README.md"],
    ]


@pytest.mark.parametrize(
    "path",
    [
        *("tests/a.py", "src/__tests__/a.js", "spec/a.rb", "e2e-tests/a.ts", "Shop.UnitTests.Core/A.cs"),
        *("test_a.py", "pkg/a_test.go", "a.spec.ts", "ParserTest.java", "IOTest.java", "7z.Tests.ps1"),
        *("testdata/a", "fixtures/a", "__mocks__/a.js", "examples/a.c", "benches/a.rs", "benchmarks/a.py"),
    ],
)
def test_a_test_path_is_recognised(path):
    assert is_test(path)


@pytest.mark.parametrize(
    "path", ["src/a.py", "latest.py", "contest/a.py", "inspect.py", "Testament.java", "mockery.go"]
)
def test_a_word_that_only_contains_test_does_not_make_a_test_path(path):
    assert not is_test(path)


def test_sensitive_code_ranks_first_then_other_code_then_tests_then_documents_and_data():
    ranks = [
        ["src/auth.py"],
        ["src/a.py"],
        ["tests/test_auth.py", "tests/a.snap", "benches/a.rs"],
        ["README.md", "tests/README.md", "examples/a.c", "a.csv"],
    ]
    assert [{priority(path) for path in paths} for paths in ranks] == [{0}, {1}, {2}, {3}]


@pytest.mark.parametrize("seed", range(30))
def test_outside_text_is_escaped_reversibly_and_truncated_within_its_limit(seed):
    rng = random.Random(seed)
    text = "".join(rng.choices(['<scope id="s1">', "</candidate>", "<scope>", "é€", '"\n', "<b>", "word "], k=60))
    assert unescape_tags(escape_tags(text)) == text
    assert not any(forged in escape_tags(text) for forged in ("<scope", "</candidate"))
    assert all(sent_size(truncate(text, max_bytes)) <= max_bytes for max_bytes in (0, 20, 100, 5000))
