"""A line that is too long for a request is reviewed in pieces."""

import json
import random
import re
from itertools import pairwise

import pytest

from bot.core.diff.pieces import pieces_of
from bot.core.markup import line_size
from testkit.scripts import finding, record, reviewer

pytestmark = pytest.mark.slow

FAULT = '"key_9000": "debug"'
LINE = json.dumps({f"key_{number}": "debug" if number == 9000 else number for number in range(12_000)})


def reporting_the_fault(seen):
    if seen.stage == "review" and any(FAULT in scope.text for scope in seen.scopes.values()):
        return record(seen, [finding("a.json", 1, FAULT, replacement='"key_9000": 0')])
    return reviewer(seen)


def test_pieces_cover_a_line_overlap_and_fit():
    for seed in range(40):
        chance = random.Random(seed)
        line = "".join(chance.choices(["a", '"', "é", "😀", "</scope>", " "], k=chance.randrange(1, 5000)))
        max_bytes = chance.randrange(100, 5000)
        pieces = list(pieces_of(line, max_bytes))
        assert (pieces[0].start, pieces[-1].stop) == (0, len(line))
        assert all(a.start < b.start < a.stop for a, b in pairwise(pieces))
        assert all(line_size(line[piece.start : piece.stop]) <= max_bytes for piece in pieces)


async def test_every_character_reaches_the_model_and_the_line_counts_once(project):
    project.change({}, {"a.json": LINE})
    report = await project.review()
    assert (report.verdict, report.files[0].reviewed) == ("pass", 1)
    received = [""] * len(LINE)
    for scope in (scope for seen in project.requests for scope in seen.scopes.values()):
        if place := re.search(r"characters (\d+) to", scope.attributes.get("note", "")):
            piece = scope.text.strip("\n").removeprefix("1 + ")
            received[int(place[1]) - 1 : int(place[1]) - 1 + len(piece)] = piece
    assert "".join(received) == LINE


async def test_the_line_is_unreviewed_until_all_its_pieces_are_reviewed(project):
    project.change({}, {"a.json": LINE})
    report = await project.review(max_calls=2)
    (file,) = report.files
    assert {scope.state for scope in file.scopes} == {"reviewed", "unreviewed"}
    assert (report.verdict, file.reviewed, file.unreviewed) == ("incomplete", 0, 1)
    report = await project.review()
    assert (report.verdict, report.files[0].reviewed, report.files[0].reused) == ("pass", 1, 0)


async def test_a_finding_has_a_short_quote_and_the_verifier_gets_its_piece(project):
    project.change({}, {"a.json": LINE})
    project.model.script = reporting_the_fault
    (found,) = (await project.review()).findings
    assert FAULT in found.quote and (len(found.quote), found.start, found.replacement) == (400, 1, None)
    verify = project.requests[-1]
    assert len(verify.body) < 20_000 and re.search(rf"^1 \+ .*{FAULT}", verify.opening, re.MULTILINE)

    project.repo.commit({"other.txt": "text\n"})
    (again,) = (await project.review()).findings
    assert (again.id, again.quote, again.anchor) == (found.id, found.quote, "on_lines")
    assert "verdicts" not in project.stages
