import random

import pytest

from bot.render.comments import closed_comment, finding_comment, review_body
from tests.render.oracle import assert_harmless, hostile, shown, tokens
from tests.render.samples import HEAD, LINKS, REPOSITORY, RUN_URL, busy, filled, finding, report


def suggested(replacement, suggest=True, **changes):
    body = finding_comment(finding(replacement=replacement, **changes), report(), LINKS, suggest=suggest)
    return [token.content for token in tokens(body) if token.info == "suggestion"]


def test_a_comment_says_what_is_wrong_and_folds_the_proof():
    claim = finding()
    before, folded = finding_comment(claim, report(), LINKS, suggest=True).split("<details>")
    assert all(text in before for text in ("High", claim.title, claim.trigger, claim.impact, claim.fix))
    folded, footer = folded.split("</details>")
    assert claim.reason in folded
    assert f"{REPOSITORY}/blob/{HEAD}/shop/models.py#L88-L90" in folded
    assert "`k7f2`" in footer and "Blocks the check" in footer


def test_nothing_blocks_in_advisory_mode():
    assert "Does not block" in finding_comment(finding(), report(advisory=True), LINKS, suggest=False)


@pytest.mark.parametrize("text", ["\tx = 1", "a\n\n    b", "```\n@x #1\n````", "// note", "/usr/bin/env x"])
def test_a_suggestion_is_exact(text):
    assert suggested(text) == [f"{text}\n"]


def test_an_empty_replacement_deletes_the_lines():
    assert suggested("") == [""]


def test_no_suggestion_unless_it_can_be_applied_as_it_stands():
    assert suggested(None) == suggested("x", suggest=False) == suggested("x", start=0, end=0) == []
    assert suggested("<!-- x -->") == suggested("/lgtm") == suggested("\u202e") == suggested("x" * 70_000) == []


@pytest.mark.parametrize(
    ("changes", "opening"),
    [
        ({"status": "fixed", "fixed_in": HEAD}, "Fixed in b84e10a"),
        ({"status": "dismissed", "dismissed_by": "maintainer"}, "Dismissed by maintainer"),
        ({"status": "refuted"}, "Withdrawn"),
        ({"status": "pre_existing"}, "Pre-existing"),
        ({"status": "duplicate"}, "Duplicate"),
    ],
)
def test_a_closed_comment_says_why_and_folds_the_original(changes, opening):
    claim = finding(replacement="x", reason="The reason.", **changes)
    body = closed_comment(claim, report(), LINKS)
    before, folded = body.split("<details>")
    assert shown(before).startswith(opening) and "The reason." in before
    assert claim.trigger in folded
    assert_harmless(body, allowed_links=[REPOSITORY])


def test_the_review_body_points_to_the_rest():
    body = review_body(1, busy(), LINKS)
    assert "confirmed 1 finding in b84e10a · 1 other open finding in the check" in shown(body)
    assert RUN_URL in body


@pytest.mark.parametrize(("repeats", "rounds"), [(1, 25), (20_000, 1)])
def test_hostile_findings_stay_harmless_and_small(repeats, rounds):
    rng = random.Random(repeats)
    for _ in range(rounds):
        sample = filled(lambda: hostile(rng) * repeats, rng, findings=4)
        bodies = [finding_comment(each, sample, LINKS, suggest=False) for each in sample.findings]
        bodies += [closed_comment(each, sample, LINKS) for each in sample.other_findings]
        for body, each in zip(bodies, (*sample.findings, *sample.other_findings), strict=True):
            assert len(body.encode()) < 60_000
            assert f"`{each.id}`" in body
            assert_harmless(body, allowed_links=[REPOSITORY])
