"""From a model's claim to a confirmed finding."""

import json

import pytest

from testkit.model import PROTOCOLS, call, text
from testkit.scripts import BUGGY_SHOP, SHOP, finding, marked_findings, record, reviewer, verdicts
from tests.review.project import in_turn, problems, statuses

pytestmark = pytest.mark.slow

LINE = "    return amount * (1 - TAX)  # BUG"


@pytest.fixture
def shop(project):
    project.change({"shop.py": SHOP}, {"shop.py": BUGGY_SHOP})
    return project


def claiming(*findings):
    return lambda seen: record(seen, findings)


@pytest.mark.parametrize("project", PROTOCOLS, indirect=True)
async def test_a_bug_takes_one_call_to_find_and_a_fresh_one_to_confirm(shop):
    report = await shop.review()
    assert shop.stages == ["review", "verdicts"]
    assert len(shop.requests[1].turns) == 1
    assert (report.verdict, report.complete) == ("blocked", True)
    assert [(f.path, f.side, f.start, f.end, f.quote) for f in report.findings] == [("shop.py", "new", 8, 8, LINE)]
    assert report.diagnostics.request_bytes == sum(len(seen.body) for seen in shop.requests)


async def test_a_small_clean_change_costs_one_call(project):
    project.change({"shop.py": SHOP}, {"shop.py": SHOP.replace("0.2", "0.25")})
    report = await project.review(description="Raise the tax.")
    assert (project.stages, report.verdict) == (["review"], "pass")


async def test_the_quote_decides_the_position(shop):
    shop.model.script = in_turn(claiming(finding("./shop.py", 40, "amount *  (1 - TAX)")))
    (found,) = (await shop.review()).findings
    assert (found.path, found.start, found.end, found.quote) == ("shop.py", 8, 8, LINE)


@pytest.mark.parametrize(
    "wrong", [{"quote": "return price"}, {"path": "till.py"}, {"side": "old"}, {"severity": "awful"}, {"title": ""}]
)
async def test_an_invalid_finding_is_asked_for_once_more(shop, wrong):
    shop.model.script = in_turn(claiming(finding("shop.py", 8, LINE) | wrong))
    report = await shop.review()
    assert shop.stages == ["review", "review", "verdicts"]
    assert statuses(report) == ["open"]
    assert report.diagnostics.purposes == {"first": 2, "correction: invalid record": 1}


@pytest.mark.parametrize(("severity", "verdict"), [("high", "incomplete"), ("low", "pass"), ("awful", "incomplete")])
async def test_a_later_turn_cannot_drop_a_finding(shop, severity, verdict):
    shop.model.script = in_turn(claiming(finding("shop.py", 8, "invented", severity=severity)), claiming())
    report = await shop.review()
    assert (report.verdict, statuses(report), shop.stages) == (verdict, ["unlocatable"], ["review", "review"])


async def test_findings_under_another_name_complete_nothing(shop):
    shop.model.script = lambda seen: call(
        "record_review", {"issues": marked_findings(seen), "completed": list(seen.scopes)}
    )
    assert (await shop.review()).verdict == "incomplete"


async def test_invented_evidence_is_never_shown(shop):
    evidence = [
        {"path": "shop.py", "side": "new", "start": 1, "end": 1, "quote": quote} for quote in ("TAX = 0.2", "TAX = 9")
    ]
    shop.model.script = lambda seen: reviewer(seen, evidence=evidence)
    (found,) = (await shop.review()).findings
    assert [(span.start, span.quote) for span in found.evidence] == [(3, "TAX = 0.2")]


@pytest.mark.parametrize(
    ("ruling", "status", "verdict"),
    [
        ({"verdict": "refuted"}, "refuted", "pass"),
        ({"verdict": "uncertain"}, "uncertain", "incomplete"),
        ({"introduced": False}, "pre_existing", "pass"),
        ({"verdict": "fixed"}, "unverified", "incomplete"),
        ({"id": "c9"}, "unverified", "incomplete"),
        ({"evidence": [{"path": "shop.py", "start": 1, "end": 1, "quote": "invented"}]}, "unverified", "incomplete"),
    ],
)
async def test_only_a_supported_and_introduced_finding_counts(shop, ruling, status, verdict):
    shop.model.script = lambda seen: verdicts(seen, **ruling) if seen.candidates else reviewer(seen)
    report = await shop.review()
    assert (statuses(report), report.verdict, report.findings) == ([status], verdict, ())


async def test_a_verifier_that_answers_only_in_prose_gives_no_verdict(shop):
    shop.model.script = lambda seen: text("This is refuted.") if seen.candidates else reviewer(seen)
    report = await shop.review()
    assert (report.verdict, statuses(report)) == ("incomplete", ["unverified"])
    assert "1 candidate not verified" in problems(report)


@pytest.mark.parametrize("form", ["{}", "```json\n{}\n```", "Here is my review:\n\n{}\n\nThanks!"])
async def test_the_record_may_come_as_text(shop, form):
    def as_text(seen):
        return text(form.replace("{}", json.dumps({"findings": marked_findings(seen), "completed": list(seen.scopes)})))

    shop.model.script = in_turn(as_text)
    report = await shop.review()
    assert (report.verdict, report.diagnostics.replies) == ("blocked", {"text": 1, "tool_call": 1})


async def test_two_faults_on_one_line_stay_two_and_a_repeat_merges(shop):
    first = finding("shop.py", 8, LINE)
    second = finding("shop.py", 8, LINE, title="Floats lose cents", trigger="Large sums.", impact="Rounding drifts.")
    shop.model.script = in_turn(claiming(first, second, first | {"severity": "critical"}))
    report = await shop.review()
    assert [(f.severity, f.title) for f in report.findings] == [("critical", first["title"]), ("high", second["title"])]


async def test_verify_merges_one_fault_reported_in_two_places(project):
    project.change({"shop.py": SHOP}, {"shop.py": BUGGY_SHOP, "till.py": "charge(total(cart))  # BUG medium\n"})
    project.model.script = lambda seen: (
        verdicts(seen, duplicate_of=next(iter(seen.candidates))) if seen.candidates else reviewer(seen)
    )
    report = await project.review()
    assert ([f.path for f in report.findings], statuses(report)) == (["shop.py"], ["open", "duplicate"])


@pytest.mark.parametrize(
    ("fields", "offered"),
    [
        ({"replacement": "    return amount * (1 + TAX)\n"}, "    return amount * (1 + TAX)"),
        ({"replacement": "    return amount * (1 + TAX"}, None),
        ({"replacement": "return amount"}, None),
        ({"replacement": "1 + TAX", "quote": "1 - TAX"}, None),
        ({"replacement": "    return amount", "start": 7}, None),
        ({"replacement": LINE}, None),
    ],
)
async def test_a_suggestion_is_offered_only_if_it_is_exact_and_the_file_still_parses(shop, fields, offered):
    shop.model.script = in_turn(claiming(finding("shop.py", 8, LINE) | fields))
    assert (await shop.review()).findings[0].replacement == offered


async def test_no_suggestion_touches_a_line_that_was_decoded_with_loss(project):
    project.change({"a.txt": "one\n"}, {"a.txt": "caf\xe9 BUG\n".encode("latin-1")})
    project.model.script = lambda seen: reviewer(seen, replacement="cafe")
    assert (await project.review()).findings[0].replacement is None


async def test_a_finding_can_sit_on_a_deleted_line_of_a_renamed_file(project):
    guarded = SHOP.replace("if not items:", "if not items:  # GUARD")
    project.change({"a.py": guarded}, {"a.py": None, "b.py": SHOP.replace("    if not items:\n        return 0\n", "")})
    (found,) = (await project.review()).findings
    assert (found.path, found.side, found.start) == ("b.py", "old", 12)


async def test_a_finding_can_sit_on_a_file_whose_mode_changed(project):
    project.change({"run.sh": "true\n"}, {})
    (project.repo.path / "run.sh").chmod(0o755)
    project.repo.commit()
    project.model.script = in_turn(claiming(finding("run.sh", 0, "")))
    report = await project.review()
    assert "became 100755" in project.requests[0].opening
    assert [(f.start, f.end) for f in report.findings] == [(0, 0)]


async def test_block_on_can_differ_by_path(project):
    config = "block_on: critical\npaths:\n  - match: pay/\n    block_on: medium\n    instructions: Money is in cents.\n"
    project.change({".github/diffproof.yml": config}, {"a.py": "x = 1  # BUG\n", "pay/b.py": "y = 1  # BUG medium\n"})
    report = await project.review()
    assert {f.path: f.serious for f in report.findings} == {"a.py": False, "pay/b.py": True}
    assert "Money is in cents." in project.requests[0].system
