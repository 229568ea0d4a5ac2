import random

import pytest

from bot.render.comments import closed_comment, finding_comment, review_body
from tests.render.oracle import assert_harmless, displayed_text, hostile_text, tokens
from tests.render.samples import HEAD, LINKS, REPOSITORY, RUN_URL, busy_report, finding, report, report_filled_with


def suggestions_for(replacement, suggest=True, **changes):
    body = finding_comment(finding(replacement=replacement, **changes), report(), LINKS, suggest=suggest)
    return [token.content for token in tokens(body) if token.info == "suggestion"]


def test_a_comment_says_what_is_wrong_and_collapses_the_evidence():
    claim = finding()
    before, collapsed = finding_comment(claim, report(), LINKS, suggest=True).split("<details>")
    assert all(text in before for text in ("High", claim.title, claim.trigger, claim.impact, claim.fix))
    collapsed, footer = collapsed.split("</details>")
    assert claim.reason in collapsed
    assert f"{REPOSITORY}/blob/{HEAD}/shop/models.py#L88-L90" in collapsed
    assert "`k7f2`" in footer and "Blocks the check" in footer


def test_nothing_blocks_in_advisory_mode():
    assert "Does not block" in finding_comment(finding(), report(advisory=True), LINKS, suggest=False)


@pytest.mark.parametrize("text", ["\tx = 1", "a\n\n    b", "```\n@x #1\n````", "// note", "/usr/bin/env x"])
def test_a_suggestion_is_exact(text):
    assert suggestions_for(text) == [f"{text}\n"]


def test_an_empty_replacement_deletes_the_lines():
    assert suggestions_for("") == [""]


def test_no_suggestion_unless_it_can_be_applied_exactly():
    assert suggestions_for(None) == suggestions_for("x", suggest=False) == suggestions_for("x", start=0, end=0) == []
    assert (
        suggestions_for("<!-- x -->")
        == suggestions_for("/lgtm")
        == suggestions_for("\u202e")
        == suggestions_for("x" * 70_000)
        == []
    )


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
def test_a_closed_comment_says_why_and_collapses_the_original(changes, opening):
    claim = finding(replacement="x", reason="The reason.", **changes)
    body = closed_comment(claim, report(), LINKS)
    before, collapsed = body.split("<details>")
    assert displayed_text(before).startswith(opening) and "The reason." in before
    assert claim.trigger in collapsed
    assert_harmless(body, allowed_links=[REPOSITORY])


def test_the_review_body_points_to_the_rest():
    body = review_body(1, busy_report(), LINKS)
    assert "confirmed 1 finding in b84e10a · 1 other open finding in the check" in displayed_text(body)
    assert RUN_URL in body


@pytest.mark.parametrize(("repeats", "rounds"), [(1, 25), (20_000, 1)])
def test_hostile_findings_stay_harmless_and_small(repeats, rounds):
    rng = random.Random(repeats)
    for _ in range(rounds):
        sample = report_filled_with(lambda: hostile_text(rng) * repeats, rng, findings=4)
        bodies = [finding_comment(each, sample, LINKS, suggest=False) for each in sample.findings]
        bodies += [closed_comment(each, sample, LINKS) for each in sample.other_findings]
        for body, each in zip(bodies, (*sample.findings, *sample.other_findings), strict=True):
            assert len(body.encode()) < 60_000
            assert f"`{each.id}`" in body
            assert_harmless(body, allowed_links=[REPOSITORY, RUN_URL])
