"""Ways in which merging, closing or reusing findings could let a fault through."""

import json

import pytest

from testkit.model import call
from testkit.scripts import BUGGY_SHOP, SHOP, finding, marked_findings, record, reviewer, verdicts
from tests.review.project import in_turn, statuses
from tests.source.helpers import github_token

LINE = "    return amount * (1 - TAX)  # BUG"
REWRITTEN = LINE.replace("amount *", "float(amount) *")
ROUNDING = {"title": "Float rounding drifts", "trigger": "Cents cannot be represented.", "impact": "Sums differ."}


def script(findings=(), judge=lambda candidate: "supported", **more):
    """Returns a script that reports these findings, and gives each candidate the verdict of `judge`."""

    def answer(seen):
        if seen.scopes:
            return record(seen, findings)
        rulings = [
            {"id": name, "verdict": judge(each), "reason": "So."} | more for name, each in seen.candidates.items()
        ]
        return call("record_verdicts", {"verdicts": rulings})

    return answer


@pytest.fixture
def shop(project):
    project.change({"shop.py": SHOP, "guard.txt": "on\n"}, {"shop.py": BUGGY_SHOP})
    return project


@pytest.mark.parametrize(("tax", "expected"), [("supported", ["open", "open"]), ("fixed", ["open", "fixed"])])
async def test_another_claim_on_a_rewritten_line_does_not_replace_the_finding(shop, tax, expected):
    (before,) = (await shop.review()).findings
    shop.repo.commit({"shop.py": BUGGY_SHOP.replace(LINE, REWRITTEN)})
    claim = finding("shop.py", 8, REWRITTEN, severity="medium", **ROUNDING)
    shop.model.script = script([claim], lambda candidate: tax if "Title: Tax" in candidate.text else "supported")
    report = await shop.review()
    assert statuses(report) == expected
    assert (report.findings[0].id == before.id, report.verdict) == (
        tax == "supported",
        "pass" if tax == "fixed" else "blocked",
    )


async def test_refuting_a_more_severe_claim_on_the_same_line_closes_nothing_else(shop):
    await shop.review()
    claim = finding("shop.py", 8, LINE, severity="critical", **ROUNDING)
    shop.model.script = script([claim], lambda candidate: "refuted" if "rounding" in candidate.text else "supported")
    assert statuses(await shop.review(full=True)) == ["open", "refuted"]


async def test_a_misquoted_claim_is_not_swallowed_by_its_namesake_in_another_file(shop):
    shop.model.script = lambda seen: reviewer(seen, severity="low")
    await shop.review()
    shop.repo.commit({"auth.py": "allowed = True\n"})
    shop.model.script = script([finding("auth.py", 1, "invented", severity="critical")])
    assert (await shop.review()).verdict == "incomplete"


async def test_a_finding_in_an_unchanged_file_is_reused_with_the_results_of_every_run(project):
    project.change(
        {"shop.py": SHOP, "till.py": "from shop import average\n"}, {"shop.py": SHOP.replace("average", "mean")}
    )
    cited = [{"path": "shop.py", "start": 11, "end": 11, "quote": "def mean(items):"}]
    project.model.script = script([finding("till.py", 1, "from shop import average", evidence=cited)])
    for branch in "abc":
        assert [(await project.review()).verdict for _ in range(2)] == ["blocked"] * 2
        project.repo.git("switch", "--quiet", "--create", branch)


async def test_a_finding_whose_rewritten_line_is_still_faulty_is_reused_on_another_branch(shop):
    await shop.review()
    shop.repo.commit({"shop.py": BUGGY_SHOP.replace(LINE, REWRITTEN)})
    shop.model.script = script()
    await shop.review()
    shop.repo.git("switch", "--quiet", "--create", "other")
    assert ((await shop.review()).verdict, shop.requests) == ("blocked", [])


async def test_a_refutation_ends_with_the_source_that_the_verifier_read(shop):
    def judge(seen):
        if seen.scopes:
            return reviewer(seen)
        if len(seen.turns) == 1:
            return call("retrieve", {"requests": [{"kind": "read", "path": "guard.txt"}]})
        return verdicts(seen, "refuted" if "1   on" in seen.last else "supported")

    shop.model.script = judge
    assert (await shop.review()).verdict == "pass"
    shop.repo.commit({"guard.txt": "off\n"})
    assert (await shop.review()).verdict == "blocked"


async def test_a_refutation_ends_with_the_description(shop):
    shop.model.script = in_turn(reviewer, lambda seen: verdicts(seen, "refuted"))
    assert (await shop.review(description="Subtracts tax on purpose.")).verdict == "pass"
    assert (await shop.review(description="Totals do not change.")).verdict == "blocked"


async def test_a_fix_in_another_file_is_shown_to_verify_and_ends_when_it_is_taken_back(shop):
    (found,) = (await shop.review()).findings
    shop.repo.commit({"guard.txt": "negate the rate\n"})
    shop.model.script = in_turn(lambda seen: record(seen, maybe_fixed=[found.id]), lambda seen: verdicts(seen, "fixed"))
    assert (await shop.review()).verdict == "pass"
    assert "+ negate the rate" in shop.requests[1].opening
    shop.repo.git("reset", "--quiet", "--hard", "HEAD~1")
    assert (await shop.review()).verdict == "blocked"


async def test_a_confirmed_finding_on_a_changed_line_does_not_become_pre_existing(shop):
    await shop.review()
    shop.model.script = script(introduced=False)
    assert (await shop.review(full=True)).verdict == "blocked"


async def test_a_blocking_finding_is_no_duplicate_of_one_that_does_not_block(project):
    config = "paths:\n  - match: examples/\n    block_on: never\n"
    project.change({".github/diffproof.yml": config}, {"examples/shop.py": BUGGY_SHOP, "shop.py": BUGGY_SHOP})
    project.model.script = lambda seen: (
        verdicts(seen, duplicate_of=next(iter(seen.candidates))) if seen.candidates else reviewer(seen)
    )
    assert (await project.review()).verdict == "blocked"


async def test_verify_can_merge_a_new_claim_into_an_open_finding_nearby(shop):
    (found,) = (await shop.review()).findings
    shop.repo.commit({"shop.py": BUGGY_SHOP + "\nX = 1\n"})
    shop.model.script = script([finding("shop.py", 3, "TAX = 0.2")], duplicate_of=found.id)
    assert statuses(await shop.review()) == ["open", "duplicate"]
    assert f'<saved id="{found.id}"' in shop.requests[1].opening


async def test_verify_is_shown_an_open_finding_in_another_file_that_a_new_claim_resembles(shop):
    (found,) = (await shop.review()).findings
    shop.repo.commit({"invoice.py": "RATE = -1\n"})
    shop.model.script = script([finding("invoice.py", 1, "RATE = -1")], duplicate_of=found.id)
    assert sorted(statuses(await shop.review())) == ["duplicate", "open"]
    assert f'<saved id="{found.id}"' in shop.requests[1].opening


async def test_one_fault_that_is_reported_from_two_places_is_judged_in_one_batch(project):
    paths = [f"part{number:02}.py" for number in range(14)]
    project.change({"a.py": "a\n"}, dict.fromkeys(paths, "RATE = -1\n"))
    own_words = [dict.fromkeys(("title", "trigger", "impact"), f"fault{number}") for number in range(12)]
    project.model.script = script(
        [finding(path, 1, "RATE = -1", **words) for path, words in zip(paths, [{}, *own_words, {}], strict=True)]
    )
    await project.review()
    batches = [{each.attributes["path"] for each in seen.candidates.values()} for seen in project.requests]
    assert sorted(map(len, filter(None, batches))) == [4, 10]
    assert any({paths[0], paths[-1]} <= batch for batch in batches)


async def test_a_secret_keeps_its_id_through_a_rename_and_is_not_fixed_by_hiding_it(project):
    source = f'{SHOP}KEY = "{github_token()}"\n'
    project.change({"vendor/a.py": SHOP}, {"vendor/a.py": source})
    (found,) = (await project.review()).findings
    project.repo.commit({"vendor/a.py": None, "vendor/b.py": source})
    assert [each.id for each in (await project.review()).findings] == [found.id]
    project.repo.commit({"vendor/b.py": source + "#\0\n"})
    assert (await project.review()).verdict == "blocked"


@pytest.mark.parametrize(("written", "calls"), [(json.dumps, 1), (lambda _: "see above", 2)])
async def test_findings_sent_as_a_string_add_no_unlocatable_finding(shop, written, calls):
    shop.model.script = in_turn(
        lambda seen: record(seen) + call("record_review", {"findings": written(marked_findings(seen))})
    )
    assert (statuses(await shop.review()), shop.stages.count("review")) == (["open"], calls)
