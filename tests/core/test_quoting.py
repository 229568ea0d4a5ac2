"""Locating a quote, and following a finding into a later version of its file."""

import random

import pytest

from bot.core.diff.text import Text
from bot.core.findings.finding import Finding
from bot.core.findings.quoting import QuoteError, anchor_at, follow, locate

SOURCE = ("def first():", "    load(one)", "    return None", "", "def second():", "    load(two)", "    return None")
WORDS = {"id": "a", "path": "a.py", "severity": "high", "title": "t", "trigger": "t", "impact": "i", "fix": "f"}


def finding_at(lines, start, end):
    return anchor_at(Finding(start=0, end=0, quote="", **WORDS), Text(tuple(lines)), range(start, end + 1))


@pytest.mark.parametrize(
    ("quote", "claimed", "found"),
    [
        ("load(two)", 1, [6]),
        ("return None", 7, [7]),
        ("None\r\n\r\ndef  second", 99, [3, 4, 5]),
        ("\tload(one)\n", 0, [2]),
    ],
)
def test_a_quote_is_found_whatever_its_white_space_or_claimed_line(quote, claimed, found):
    assert list(locate(Text(SOURCE), quote, claimed, claimed)) == found


@pytest.mark.parametrize(
    ("quote", "cause"),
    [("return None", "several places"), ("load(three)", "not in that file"), ("", "missing"), (" \n ", "missing")],
)
def test_an_ambiguous_invented_or_missing_quote_is_refused(quote, cause):
    with pytest.raises(QuoteError, match=cause):
        locate(Text(SOURCE), quote, 1, 1)


def test_a_rewritten_line_is_not_mistaken_for_an_equal_line_elsewhere():
    moved = follow(finding_at(SOURCE, 7, 7), Text((*SOURCE[:6], "    return two")))
    assert (moved.start, moved.quote, moved.original_quote) == (7, "    return two", "    return None")
    assert moved.anchor == "rewritten"


def test_a_finding_whose_lines_and_neighbours_are_gone_is_attached_to_the_file():
    for text in (None, Text(), Text(("other",))):
        moved = follow(finding_at(SOURCE, 2, 2), text)
        assert (moved.start, moved.quote, moved.original_quote) == (0, "", "    load(one)")
        assert moved.anchor == "lines_gone"


@pytest.mark.parametrize("seed", range(60))
def test_a_finding_follows_its_own_lines_among_many_alike(seed):
    pick = random.Random(seed)
    lines = [pick.choice(["    return None", "    }"]) if n % 2 else f"step({n})" for n in range(60)]
    start = pick.randint(5, 50)
    end = start + pick.randrange(3)
    above, below = pick.randrange(start - 3), pick.randint(end + 3, 60)
    added = ["    return None"] * pick.randrange(30)
    later = [*lines[:above], *added, *lines[above:below], *added, *lines[below:]]
    moved = follow(finding_at(lines, start, end), Text(tuple(later)))
    assert (moved.start, moved.end, moved.original_quote) == (start + len(added), end + len(added), None)
    assert locate(Text(tuple(later)), moved.quote, moved.start, moved.end) == range(moved.start, moved.end + 1)
