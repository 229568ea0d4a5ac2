"""What the verifier is shown, the severity that it judges, and one fault in several places."""

import pytest

from bot.render.sarif import report_sarif
from testkit.model import call, no_credit
from testkit.scripts import BUGGY_SHOP, SHOP, finding, marked_findings, record, reviewer, verdicts
from tests.review.project import in_turn, problems, statuses

pytestmark = pytest.mark.slow
LINE = "    return amount * (1 - TAX)  # BUG"
TILL = "def pay(cart):\n    due = cart.net * (1 - RATE)  # BUG\n    return due\n"
FIXED_TILL = TILL.replace("(1 - RATE)  # BUG", "(1 + RATE)")
TOUCHED_SHOP = BUGGY_SHOP.replace("item.price", "item.cost")
ROUNDING = {"title": "Floats lose cents", "trigger": "Large sums.", "impact": "Rounding drifts."}


def judging(verdict="supported", claimed=None, **fields):
    """Reports the marked lines, as `claimed` if that is given, and gives every candidate this verdict."""
    claim = {"severity": claimed} if claimed else {}
    return lambda seen: verdicts(seen, verdict, **fields) if seen.candidates else reviewer(seen, **claim)


def without_a_verifier(seen):
    return no_credit() if seen.candidates else record(seen)


def as_one_finding(seen):
    """Reports the first marked line, and the others as its further places."""
    if seen.candidates:
        return reviewer(seen)
    first, *others = marked_findings(seen)
    return record(seen, [first | {"also_at": others}])


def as_duplicates(seen):
    return verdicts(seen, duplicate_of=next(iter(seen.candidates))) if seen.candidates else reviewer(seen)


def saying_nothing_new(seen):
    return reviewer(seen) if seen.candidates else record(seen)


def places(found):
    return [(span.path, span.start) for span in (found, *found.also_at)]


@pytest.fixture
def shop(project):
    project.change({"shop.py": SHOP}, {"shop.py": BUGGY_SHOP})
    return project


async def test_candidates_share_one_listing_with_the_marks_in_place(shop):
    evidence = [{"path": "shop.py", "start": 3, "quote": "TAX = 0.2"}]
    evidence.append({"path": "shop.py", "side": "old", "start": 8, "quote": "    return amount * (1 + TAX)"})
    claims = [finding("shop.py", 8, LINE, evidence=evidence), finding("shop.py", 8, LINE, severity="low", **ROUNDING)]
    shop.model.script = in_turn(lambda seen: record(seen, claims))
    assert statuses(await shop.review()) == ["open", "open"]
    seen = shop.requests[1]
    assert [seen.opening.count(line) for line in (LINE, "TAX = 0.2", "def total(", "(1 + TAX)")] == [1, 1, 1, 1]
    assert f"8 -     return amount * (1 + TAX)\n8 + {LINE}\n" in next(iter(seen.candidates.values())).text


async def test_the_verifier_is_shown_the_definition_that_the_faulty_line_calls(project):
    before = {"rates.py": "def rate_for(country):\n    return RATES.get(country)\n", "till.py": "import rates\n"}
    project.change(
        before, {"till.py": "import rates\n\n\ndef due(net):\n    return net * rates.rate_for('x')  # BUG\n"}
    )
    await project.review()
    assert "return RATES.get(country)" in project.requests[1].opening


async def test_a_verdict_does_not_count_if_the_candidate_with_its_source_may_have_been_cut(project):
    project.change({"shop.py": SHOP}, {"a.py": "a = 1  # BUG critical\n", "shop.py": BUGGY_SHOP})
    claims = [
        finding("a.py", 1, "a = 1  # BUG critical", severity="critical"),
        finding("shop.py", 8, LINE),
        finding("shop.py", 8, LINE, severity="medium", **ROUNDING),
    ]

    def miss_the_second(seen):
        first, _, third = seen.candidates
        rulings = [{"id": name, "verdict": "refuted", "reason": "I see no such line."} for name in (first, third)]
        return call("record_verdicts", {"verdicts": rulings})

    project.model.script = in_turn(lambda seen: record(seen, claims), miss_the_second)
    assert statuses(await project.review()) == ["open"] * 3
    assert all(LINE in seen.opening for seen in project.requests if "Floats" in seen.opening)


@pytest.mark.parametrize(
    ("claimed", "given", "severity", "verdict"),
    [
        ("high", "low", "low", "pass"),
        ("low", "Critical", "critical", "blocked"),
        ("high", None, "high", "blocked"),
        ("high", "none", "high", "blocked"),
    ],
)
async def test_the_verifiers_severity_decides_and_is_reused(shop, claimed, given, severity, verdict):
    shop.model.script = judging(claimed=claimed, severity=given)
    for stages in (["review", "verdicts"], []):
        report = await shop.review()
        (found,) = report.findings
        assert (report.verdict, found.severity, found.reviewer_severity) == (verdict, severity, claimed)
        assert shop.stages == stages
    assert report_sarif(report)["runs"][0]["results"][0]["properties"]["severity"] == severity


@pytest.mark.parametrize(("claimed", "given"), [("high", "low"), ("low", "high")])
async def test_an_uncertain_verdict_can_only_raise_a_severity(shop, claimed, given):
    shop.model.script = judging("uncertain", claimed, severity=given)
    assert (await shop.review()).verdict == "incomplete"


@pytest.mark.parametrize("later", [without_a_verifier, judging("uncertain", "low", severity="low")])
async def test_a_raised_severity_outlasts_runs_that_cannot_judge_it(shop, later):
    shop.model.script = judging(claimed="low", severity="high")
    await shop.review()
    shop.repo.commit({"shop.py": TOUCHED_SHOP})
    shop.model.script = later
    for _ in range(2):
        report = await shop.review()
        assert (report.verdict, [each.severity for each in report.findings]) == ("blocked", ["high"])


async def test_a_lowered_severity_that_cannot_be_confirmed_again_does_not_pass(shop):
    shop.model.script = judging(severity="low")
    await shop.review()
    shop.repo.commit({"shop.py": TOUCHED_SHOP})
    shop.model.script = without_a_verifier
    report = await shop.review()
    assert (report.verdict, report.findings[0].severity) == ("incomplete", "low")
    assert "reported as high" in problems(report)


async def test_a_lowered_severity_is_judged_again_when_a_caller_is_added(shop):
    shop.model.script = judging(severity="low")
    await shop.review()
    shop.repo.commit({"till.py": "from shop import total\n\ncharge(total(cart))\n"})
    shop.model.script = judging(severity="high")
    assert (await shop.review()).verdict == "blocked"


async def test_a_duplicate_that_is_judged_graver_than_its_original_blocks(project):
    project.change({"shop.py": SHOP}, {"shop.py": BUGGY_SHOP, "till.py": TILL.replace("BUG", "BUG low")})

    def swap(seen):
        first, second = seen.candidates
        rulings = [{"id": first, "severity": "low"}, {"id": second, "severity": "high", "duplicate_of": first}]
        return call("record_verdicts", {"verdicts": [{"verdict": "supported", "reason": "So."} | e for e in rulings]})

    project.model.script = in_turn(reviewer, swap)
    report = await project.review()
    assert (report.verdict, [each.path for each in report.findings]) == ("blocked", ["till.py", "shop.py"])


@pytest.mark.parametrize("script", [as_one_finding, as_duplicates])
@pytest.mark.parametrize("fixed_first", ["shop.py", "till.py"])
async def test_a_finding_stays_open_until_its_last_place_is_fixed(project, script, fixed_first):
    project.change({"shop.py": SHOP}, {"shop.py": BUGGY_SHOP, "till.py": TILL})
    project.model.script = script
    report = await project.review()
    (found,) = report.findings
    assert places(found) == [("shop.py", 8), ("till.py", 2)]
    (result,) = report_sarif(report)["runs"][0]["results"]
    assert result["relatedLocations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "till.py"
    assert (places((await project.review()).findings[0]), project.stages) == (places(found), [])

    fixes = {"shop.py": SHOP.replace("(1 + TAX)", "(TAX + 1)"), "till.py": FIXED_TILL}
    project.repo.commit({fixed_first: fixes.pop(fixed_first)})
    for project.model.script in (saying_nothing_new, without_a_verifier):
        report = await project.review()
        (left,) = report.findings
        assert (report.verdict, left.id, left.path, left.also_at) == ("blocked", found.id, *fixes, ())
    assert project.stages == []

    project.repo.commit(fixes)
    project.model.script = saying_nothing_new
    report = await project.review()
    assert (report.verdict, set(statuses(report))) == ("pass", {"fixed"})


async def test_each_place_blocks_by_its_own_path(project):
    config = "paths:\n  - match: examples/\n    block_on: never\n"
    project.change({".github/diffproof.yml": config}, {"examples/till.py": TILL, "till.py": TILL})
    project.model.script = lambda seen: (
        reviewer(seen)
        if seen.candidates
        else record(seen, [finding("examples/till.py", 2, TILL.split("\n")[1], also_at=marked_findings(seen))])
    )
    report = await project.review()
    assert (report.verdict, places(*report.findings)) == ("blocked", [("examples/till.py", 2), ("till.py", 2)])
    project.repo.commit({"till.py": FIXED_TILL})
    project.model.script = saying_nothing_new
    report = await project.review()
    assert (report.verdict, places(*report.findings)) == ("pass", [("examples/till.py", 2)])


async def test_a_misquoted_place_is_corrected_and_a_refuted_one_is_not_listed(project):
    project.change({"shop.py": SHOP}, {"shop.py": BUGGY_SHOP, "till.py": TILL})

    def claiming(quote):
        also_at = [{"path": "till.py", "start": 2, "quote": quote}, {"path": "shop.py", "quote": "TAX = 0.2"}]
        return lambda seen: record(seen, [finding("shop.py", 8, LINE, also_at=also_at)])

    def refute_the_constant(seen):
        rulings = [
            {"id": name, "verdict": "refuted" if "lines 3-3" in each.text else "supported", "reason": "So."}
            for name, each in seen.candidates.items()
        ]
        return call("record_verdicts", {"verdicts": rulings})

    project.model.script = in_turn(claiming("no such line"), claiming("(1 - RATE)"), refute_the_constant)
    report = await project.review()
    assert "also_at[0]: the quote is not in that file" in project.requests[1].last
    assert places(*report.findings) == [("shop.py", 8), ("till.py", 2)]
    assert sorted(statuses(report)) == ["duplicate", "open", "refuted"]
