"""Changes of several segments: plan, synthesis, requirements, the second look and audits."""

import asyncio
import random
import re

from testkit.model import call, text
from testkit.scripts import BUGGY_SHOP, SHOP, finding, module, record, reviewer
from tests.review.project import in_turn, problems, statuses

SMALL_REQUESTS = {"max_request_bytes": 16 * 1024}
WANTED = {"type": "behaviour", "text": "Tax is added", "quote": "must include tax", "paths": ["shop.py"]}
TAX_LINE = {"path": "shop.py", "side": "new", "start": 3, "end": 3, "quote": "TAX = 0.25"}
TAXED = SHOP.replace("0.2", "0.25")


def is_synthesis(seen):
    return "reviewed in parts" in seen.system


def answering(stage, arguments):
    return lambda seen: call(f"record_{stage}", arguments) if seen.stage == stage else reviewer(seen)


async def test_a_file_larger_than_a_request_is_reviewed_in_windows_with_true_numbers(project):
    source = module("big", 60) + "last = 1  # BUG\n"
    project.change({}, {"big.py": source})
    report = await project.review(**SMALL_REQUESTS)
    scopes = [scope for seen in project.requests if not is_synthesis(seen) for scope in seen.scopes.values()]
    shown = [pair for scope in scopes for pair in re.findall(r"^(\d+) \+ (.*)$", scope.text, re.MULTILINE)]
    assert sorted((int(number), line) for number, line in shown) == list(enumerate(source.splitlines(), 1))
    assert max(len(seen.body) for seen in project.requests) <= SMALL_REQUESTS["max_request_bytes"]
    assert list(report.diagnostics.stages) == ["plan", "review", "synthesize", "verify"]
    assert (report.complete, report.findings[0].start) == (True, source.count("\n"))


async def test_synthesis_works_from_summaries_and_can_find_a_fault(project):
    project.change({}, {"big.py": module("big", 20)})

    def script(seen):
        if is_synthesis(seen):
            return record(seen, [finding("big.py", 1, "def big_0(value):")])
        summaries = [{"scope": name, "summary": f"Summary of {name}"} for name in seen.scopes]
        return record(seen, summaries=summaries) if seen.scopes else reviewer(seen)

    project.model.script = script
    report = await project.review(**SMALL_REQUESTS)
    (synthesis,) = filter(is_synthesis, project.requests)
    reviewed = [name for seen in project.requests if not is_synthesis(seen) for name in seen.scopes]
    assert len(reviewed) == len(report.files[0].scopes)
    assert all(f"Summary of {name}" in synthesis.opening for name in reviewed)
    assert report.verdict == "blocked"


async def test_unfinished_synthesis_is_no_pass_and_is_all_that_the_next_run_does(project):
    project.change({}, {"big.py": module("big", 20)})
    project.model.script = lambda seen: text("Hmm.") if is_synthesis(seen) else reviewer(seen)
    report = await project.review(**SMALL_REQUESTS)
    assert (report.verdict, report.files[0].unreviewed) == ("incomplete", 0)
    assert "across scopes unfinished" in problems(report)

    project.model.script = reviewer
    assert (await project.review(**SMALL_REQUESTS)).verdict == "pass"
    assert [is_synthesis(seen) for seen in project.requests] == [True]


async def test_the_plan_groups_files_and_its_risks_are_answered(project):
    project.change({}, {f"{name}.py": module(name, 3) for name in "abcdef"})
    plan = {"groups": [{"paths": ["a.py", "f.py", "no.py"]}], "risks": [{"paths": ["f.py"], "question": "Is f safe?"}]}

    def script(seen):
        if "Is f safe?" in seen.opening:
            return record(seen, risks=[{"id": "k1", "answer": "It is."}] if len(seen.turns) > 1 else [])
        return answering("plan", plan)(seen)

    project.model.script = script
    report = await project.review(max_request_bytes=20_000, max_concurrent_calls=1)
    assert [scope.path for scope in project.requests[1].scopes.values()][:2] == ["f.py", "a.py"]
    assert "risk k1 has no answer" in project.requests[2].last
    assert [(risk.id, risk.scopes, risk.answers) for risk in report.risks] == [("k1", ("s6",), ("It is.",))]

    again = await project.review(max_request_bytes=20_000)
    assert (project.requests, again.risks) == ([], report.risks)


async def test_a_failed_plan_leaves_the_grouping_by_code_and_is_not_paid_for_again(project):
    project.change({}, {f"{name}.py": module(name, 4) for name in "abcd"})
    project.model.script = lambda seen: text("No idea.") if seen.stage == "plan" else reviewer(seen)
    report = await project.review(**SMALL_REQUESTS)
    assert (report.verdict, len(report.diagnostics.fallbacks)) == ("pass", 1)
    project.repo.commit({"a.py": module("a", 3)})
    await project.review(**SMALL_REQUESTS)
    assert project.stages == ["review"]


async def test_segments_run_side_by_side_and_the_report_does_not_depend_on_their_order(project):
    project.change({}, {f"{name}.py": module(name, 5) + f"{name} = 1  # BUG\n" for name in "abcdef"})
    delays, in_flight, most = random.Random(1), set(), []

    async def script(seen):
        in_flight.add(id(seen))
        most.append(len(in_flight))
        await asyncio.sleep(0.1 + delays.random() / 5)
        in_flight.remove(id(seen))
        return reviewer(seen)

    project.model.script = script
    first, second = [await project.review(data_dir=project.repo.path.parent / name, **SMALL_REQUESTS) for name in "xy"]
    assert 1 < max(most) <= 4
    assert len(first.findings) == 6
    assert first.model_dump(exclude={"diagnostics"}) == second.model_dump(exclude={"diagnostics"})


async def test_a_small_change_has_its_requirements_checked_in_its_one_call(project):
    project.change({"shop.py": SHOP}, {"shop.py": TAXED})
    judged = WANTED | {"status": "met", "code": [TAX_LINE], "note": "No test covers it."}
    project.model.script = lambda seen: record(seen, new_requirements=[judged])
    report = await project.review(description="Totals must include tax.")
    (wanted,) = report.requirements
    assert (wanted.status, wanted.source, wanted.code[0].start) == ("met", "the description", 3)
    assert project.stages == ["review"]
    assert (await project.review(description="Totals must include tax.")).requirements == report.requirements
    assert project.stages == []


async def test_a_new_description_is_checked_again_without_reviewing_again(project):
    project.change({"shop.py": SHOP}, {"shop.py": TAXED})
    await project.review(description="Tidy up.")
    project.model.script = in_turn(
        answering("plan", {"new_requirements": [WANTED]}),
        answering("requirements", {"requirements": [{"id": "r1", "status": "unmet", "note": "It is not."}]}),
    )
    report = await project.review(description="Totals must include tax.")
    assert project.stages == ["plan", "requirements"]
    assert (report.verdict, report.requirements[0].status) == ("pass", "unmet")


async def test_boilerplate_and_invented_quotes_are_no_requirements(project):
    template = "## Checklist\n- [ ] Totals must include tax\n"
    project.change({"shop.py": SHOP, ".github/pull_request_template.md": template}, {"shop.py": TAXED})
    project.model.script = in_turn(lambda seen: record(seen, new_requirements=[WANTED]))
    report = await project.review(description=template.replace("[ ]", "[x]") + "<!-- It must include tax -->\nTidy.")
    assert "must include tax" not in project.requests[0].opening
    assert (report.verdict, report.requirements) == ("pass", ())


async def test_each_segment_gets_its_own_requirements_and_met_needs_code(project):
    project.change({"shop.py": SHOP}, {"shop.py": TAXED} | {f"{name}.py": module(name, 6) for name in "abc"})

    def script(seen):
        if "<requirement " in seen.opening:
            code = [TAX_LINE] if len(seen.turns) > 1 else []
            return record(seen, requirements=[{"id": "r1", "status": "met", "code": code}])
        return answering("plan", {"new_requirements": [WANTED]})(seen)

    project.model.script = script
    report = await project.review(description="Totals must include tax.", **SMALL_REQUESTS)
    asked = [seen for seen in project.requests if "<requirement " in seen.opening]
    assert [("shop.py" in {scope.path for scope in seen.scopes.values()}) for seen in asked] == [True, True]
    assert report.requirements[0].status == "met"


async def test_thorough_effort_looks_again_and_is_told_the_first_findings(project):
    project.change({"shop.py": SHOP, ".github/diffproof.yml": "effort: thorough"}, {"shop.py": BUGGY_SHOP})
    missed = finding("shop.py", 7, "    amount = sum(item.price for item in items)", title="Quantity is ignored")
    project.model.script = in_turn(reviewer, lambda seen: record(seen, [missed]))
    report = await project.review()
    assert project.stages == ["review", "review", "verdicts"]
    assert "Tax is subtracted" in project.requests[1].opening
    assert statuses(report) == ["open", "open"]
    assert (statuses(await project.review()), project.stages) == (["open", "open"], [])


async def test_an_audit_reviews_existing_code_and_a_dry_run_prices_it_first(project):
    project.repo.commit({"src/shop.py": BUGGY_SHOP, "other.py": "x = 1  # BUG\n"})
    dry = await project.review(audit=True, paths=("src",), dry_run=True)
    assert (project.requests, [file.unreviewed for file in dry.files]) == ([], [14])
    report = await project.review(audit=True, paths=("src",))
    assert [(file.path, file.reviewed) for file in report.files] == [("src/shop.py", 14)]
    assert 0 <= dry.estimate.request_bytes - len(project.requests[0].body) < 600
    assert report.verdict == "blocked"


async def test_verify_uses_a_family_that_neither_reviewed_nor_wrote_the_change(project):
    project.change({"shop.py": SHOP}, {})
    project.repo.commit({"shop.py": BUGGY_SHOP}, "Tax\n\nCo-authored-by: Claude <noreply@anthropic.com>")
    report = await project.review(model="compatible:gpt-5", other_models="compatible:claude-opus-5, compatible:qwen3")
    assert [seen.model for seen in project.requests] == ["gpt-5", "qwen3"]
    assert report.diagnostics.independent_verification
