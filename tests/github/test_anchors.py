import dataclasses
import difflib
import random

import pytest

from bot.github.anchors import anchor_comment, anchor_lines
from bot.github.bodies import MAX_BODY_BYTES, marker_key, with_marker, without_marker
from tests.github.samples import finding, post

PATCH = "@@ -1,3 +1,3 @@ def f():\n a\n-b\n+B\n c\n@@ -20,4 +20,3 @@\n t\n-u\n v\n w\n\\ No newline at end of file"


@pytest.mark.parametrize(
    ("side", "start", "end", "expected"),
    [
        ("new", 2, 2, range(2, 3)),
        ("new", 1, 3, range(1, 4)),
        ("new", 2, 9, range(2, 4)),
        ("new", 2, 22, range(2, 4)),  # the changed line outweighs more context
        ("old", 3, 23, range(20, 24)),
        ("new", 23, 23, None),
        ("new", 4, 19, None),
        ("new", 3, 2, None),
    ],
)
def test_a_range_is_narrowed_to_one_hunk(side, start, end, expected):
    assert anchor_lines(PATCH, side, start, end) == expected


def test_an_added_file_has_no_old_side():
    assert anchor_lines("@@ -0,0 +1 @@\n+x", "new", 1, 1) == range(1, 2)
    assert anchor_lines("@@ -0,0 +1 @@\n+x", "old", 1, 1) is None


def test_a_suggestion_stays_only_on_exactly_its_lines():
    def body(comment):
        return without_marker(anchor_comment(comment, {"cart.py": PATCH}).fields["body"])

    assert body(finding("a", 1, 3)) == "a with suggestion"
    assert body(finding("a", 1, 4)) == body(finding("a", 2, side="old")) == body(finding("a", 0)) == "a plain"
    assert body(dataclasses.replace(finding("a", 2), body="x" * MAX_BODY_BYTES)) == "a plain"


def random_edit(rng):
    """Unique lines, some of which look like a patch's own."""
    tricky = ["", "@@ -1,99 +1,99 @@ ", "\f", "+", "\\ ", "\r@@ -1,99 +1,99 @@", "\u2028@@ -1,99 +1,99 @@"]
    old = [f"{rng.choice(tricky)}old {number}" for number in range(rng.randint(1, 50))]
    new = []
    for number, line in enumerate(old):
        new += rng.choices([[line], [], [line, f"{rng.choice(tricky)}new {number}"]], [20, 1, 1])[0]
    return old, new


def test_anchors_agree_with_the_hunks_that_made_the_patch():
    rng = random.Random(7)
    for _ in range(400):
        old, new = random_edit(rng)
        context = rng.randint(0, 3)
        patch = "\n".join(list(difflib.unified_diff(old, new, n=context, lineterm=""))[2:])
        groups = list(difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(context))
        for side, at, changed in (("old", 1, set(old) - set(new)), ("new", 3, set(new) - set(old))):
            lines = old if side == "old" else new
            hunks = [set(range(group[0][at] + 1, group[-1][at + 1] + 1)) for group in groups]
            start = rng.randint(1, 55)
            asked = set(range(start, start + rng.randint(1, 20)))
            found = anchor_lines(patch, side, min(asked), max(asked))
            parts = [hunk & asked for hunk in hunks if hunk & asked]
            assert set(found) in parts if parts else found is None
            if any(lines[number - 1] in changed for part in parts for number in part):
                assert any(lines[number - 1] in changed for number in found)


async def test_github_accepts_every_anchor_that_we_choose(github, app):
    rng = random.Random(3)
    files = {f'dir {number}/é"{number}.py': random_edit(rng) for number in range(12)}
    repo = github.create_repo("acme/any", files={name: "\n".join(old) for name, (old, _) in files.items()})
    pull = await repo.open_pull({name: "\n".join(new) for name, (_, new) in files.items()}, deliver=False)
    comments = []
    for number in range(150):
        start, side = rng.randint(1, 50), rng.choice(["new", "old"])
        comments.append(finding(f"f{number}", start, start + rng.randint(0, 15), rng.choice(list(files)), side))
    posted = await post(app.repository(repo.installation_id, repo.id, repo.full_name), pull, comments, limit=150)
    change, sides = repo.git.change(pull.base_tip, pull.head), {"new": "RIGHT", "old": "LEFT"}
    visible = {(path, side, line) for path, file in change.items() for side, line in file.rows}
    assert list(posted) == [
        one.finding_id
        for one in comments
        if any((one.path, sides[one.side], line) in visible for line in range(one.start, one.end + 1))
    ]
    assert len(pull.review_comments) == len(posted) > 0
    assert len(pull.reviews) == 1


@pytest.mark.parametrize("key", ["a1", "", "run 5: é --> %41", "x\ny"])
@pytest.mark.parametrize(
    "body", ["text", "é" * MAX_BODY_BYTES, with_marker("quoted", "finding", "other") + "\nmore"], ids=len
)
def test_a_marker_survives_any_key_and_body(key, body):
    whole = with_marker(body, "once", key)
    assert (marker_key(whole, "once"), marker_key(whole, "finding")) == (key, None)
    assert marker_key(whole + "\r\nA maintainer's note", "once") == key
    assert len(whole.encode()) <= MAX_BODY_BYTES
