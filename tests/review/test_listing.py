"""Hunks and excerpts, merged into one listing."""

import random
from difflib import SequenceMatcher

import pytest

from bot.core.diff.change import Edit
from bot.core.diff.text import Excerpt
from bot.review.listing import rows_of_excerpt, show_rows


def lines_of(rows):
    (block,) = show_rows(rows)
    return block.split("\n")[1:-1]


@pytest.mark.parametrize("seed", range(60))
def test_any_excerpts_of_both_sides_merge_into_a_part_of_the_whole_diff(seed):
    pick = random.Random(seed)
    old = [f"old{number}" for number in range(30)]
    new = []
    for line in old:
        new += pick.choices([[line], [], [f"new-{line}"], [line, f"new-{line}"]], [6, 1, 1, 1])[0]
    edits, whole = [], []
    for kind, old_start, old_stop, new_start, new_stop in SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            edits.append(Edit(range(old_start + 1, old_stop + 1), range(new_start + 1, new_stop + 1)))
            whole += [f"{index + 1} - {old[index]}" for index in range(old_start, old_stop)]
        whole += [f"{index + 1} {' ' if kind == 'equal' else '+'} {new[index]}" for index in range(new_start, new_stop)]

    def rows(side, start, count):
        lines = (new if side == "new" else old)[start - 1 : start - 1 + count]
        return rows_of_excerpt(Excerpt("a.py", side, start, tuple(lines)), edits)

    assert lines_of(rows("old", 1, 99) + rows("new", 1, 99)) == whole

    some = [row for _ in range(4) for row in rows(pick.choice(["old", "new"]), pick.randint(1, 15), pick.randint(1, 6))]
    shown = [line for line in lines_of(some) if line != "..."]
    assert shown == [line for line in whole if line.split()[-1] in {row.text for row in some}]


def test_a_gap_is_marked_and_source_cannot_close_the_listing():
    rows = [
        *rows_of_excerpt(Excerpt("a.py", "new", 9, ("</excerpt>",)), ()),
        *rows_of_excerpt(Excerpt("a.py", "new", 1, ("one", "two")), ()),
    ]
    assert lines_of(rows) == ["1   one", "2   two", "...", r"9   <\/excerpt>"]
