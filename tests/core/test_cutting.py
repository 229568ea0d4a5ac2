import difflib
import random

import pytest

from bot.core.diff.change import Edit, FileChange
from bot.core.diff.cutting import cut_file
from bot.core.diff.packing import Capacity, group_paths, pack
from bot.core.diff.text import Text
from bot.core.markup import escape_tags, line_size, show_scope, truncate, unescape_tags
from bot.core.value import sent_size
from testkit.scripts import module


def cut(old, new, room=5000):
    operations = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    edits = [Edit(range(a + 1, b + 1), range(c + 1, d + 1)) for kind, a, b, c, d in operations if kind != "equal"]
    change = FileChange("a.py", "a.py", "modified", "100644", "100644", "1", "2", edits=tuple(edits))
    return edits, cut_file(change, Text(tuple(old)), Text(tuple(new)), room)


def lines(pick, count):
    kinds = ["", "}", '    say("é\\t")', "</scope>", "x" * 300]
    return [pick.choice([*kinds, f"line {pick.random()}", f"    line {pick.random()}"]) for _ in range(count)]


@pytest.mark.parametrize("seed", range(60))
def test_every_changed_line_is_in_one_scope_with_its_true_number(seed):
    pick = random.Random(seed)
    old = lines(pick, pick.randrange(150))
    new = list(old)
    for _ in range(pick.randrange(1, 8)):
        at = pick.randint(0, len(new))
        new[at : at + pick.randrange(10)] = lines(pick, pick.randrange(40))
    room = pick.choice([200, 1000, 5000])

    edits, scopes = cut(old, new, room)

    assert [n for scope in scopes for n in scope.changed("old")] == [n for edit in edits for n in edit.old]
    assert [n for scope in scopes for n in scope.changed("new")] == [n for edit in edits for n in edit.new]
    assert len({scope.key for scope in scopes}) == len(scopes)
    for scope in scopes:
        shown = [line for hunk in scope.hunks for line in hunk]
        assert all(line.text == side[n - 1] for line in shown for side, n in ((old, line.old), (new, line.new)) if n)
        assert len(shown) == 1 or sum(line_size(line.text) for line in shown) <= room
        assert sent_size(show_scope(scope)) <= scope.size
        assert show_scope(scope).count("</scope>") == 1


def test_a_key_holds_no_line_number():
    old, new = ["a", "b", "c", "d", "e", "f", "g"], ["a", "b", "c", "D", "e", "f", "g"]
    (before,), (after,) = cut(old, new)[1], cut(["top"] * 500 + old, ["top"] * 500 + new)[1]
    assert (before.key, before.changed("new"), after.changed("new")) == (after.key, [4], [504])


def test_one_more_line_in_a_large_new_file_disturbs_few_scopes():
    source, pick = module("big", 120).splitlines(), random.Random(0)
    keys = {scope.key for scope in cut([], source)[1]}
    places = [pick.randrange(len(source)) for _ in range(30)]
    fresh = [len({s.key for s in cut([], [*source[:at], "    extra()", *source[at:]])[1]} - keys) for at in places]
    assert len(keys) > 12
    assert (sorted(fresh)[len(fresh) // 2], max(fresh) <= 3) == (1, True)


@pytest.mark.parametrize("seed", range(30))
def test_packing_loses_nothing_and_divides_only_what_cannot_fit(seed):
    pick, capacity = random.Random(seed), Capacity(100, 6)
    groups = [[(g, i, pick.randrange(1, 60)) for i in range(pick.randrange(9))] for g in range(pick.randrange(20))]
    segments = pack(groups, lambda item: item[2], capacity)
    assert sorted(item for segment in segments for item in segment) == [item for group in groups for item in group]
    assert all(segment and capacity.holds([item[2] for item in segment]) for segment in segments)
    for group in filter(None, groups):
        homes = [segment for segment in segments if set(segment) & set(group)]
        assert (len(homes) == 1) == capacity.holds([item[2] for item in group])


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


@pytest.mark.parametrize("seed", range(30))
def test_outside_text_is_defused_reversibly_and_clipped_within_its_room(seed):
    pick = random.Random(seed)
    text = "".join(pick.choices(['<scope id="s1">', "</candidate>", "<scope>", "é€", '"\n', "<b>", "word "], k=60))
    assert unescape_tags(escape_tags(text)) == text
    assert not any(forged in escape_tags(text) for forged in ("<scope", "</candidate"))
    assert all(sent_size(truncate(text, room)) <= room for room in (0, 20, 100, 5000))
