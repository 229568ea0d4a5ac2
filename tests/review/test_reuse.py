"""Nothing is paid for twice, and a finding keeps its identity."""

import shutil

import pytest

from bot.review import prompting
from testkit import model as fake
from testkit.model import call
from testkit.scripts import BUGGY_SHOP, SHOP, marked_findings, module, record, reviewer, verdicts
from tests.review.project import in_turn, statuses

pytestmark = pytest.mark.slow

PADDING = "".join(f"NOTE_{number} = {number}\n" for number in range(30))


@pytest.fixture
async def blocked(project):
    """A project whose first review has confirmed one finding, `project.found`."""
    project.change({"shop.py": PADDING + SHOP}, {"shop.py": PADDING + BUGGY_SHOP})
    (project.found,) = (await project.review()).findings
    return project


def silent(seen):
    """Reports no finding, and verifies as usual."""
    return record(seen) if seen.scopes else reviewer(seen)


async def test_a_rebase_that_moves_every_line_costs_nothing(blocked):
    blocked.rebase_onto({"shop.py": "import os\n" * 100 + PADDING + SHOP, "other.py": "x = 1\n"})
    report = await blocked.review()
    (found,) = report.findings
    assert blocked.requests == []
    assert (found.id, found.start, found.earlier) == (blocked.found.id, blocked.found.start + 100, True)
    assert [(file.path, file.reused) for file in report.files] == [("shop.py", 2)]


async def test_another_branch_with_the_same_change_gets_the_finding_at_no_cost(blocked):
    blocked.repo.git("switch", "--quiet", "--create", "other")
    report = await blocked.review()
    assert (blocked.requests, [(f.id, f.earlier) for f in report.findings]) == ([], [(blocked.found.id, False)])


async def test_a_one_line_push_sends_one_scope(project):
    source = module("big", 80)
    project.change({}, {"big.py": source})
    await project.review()
    project.repo.commit({"big.py": source.replace("return value + 40\n", "value += 1\n    return value + 40\n")})
    report = await project.review()
    assert [len(seen.scopes) for seen in project.requests] == [1]
    assert report.files[0].reviewed < 120 < report.files[0].reused


async def test_a_change_to_the_context_that_a_scope_was_given_has_it_reviewed_again(project):
    rates = "def discount_rate(kind):\n    return RATES[kind] / 100\n"
    project.change(
        {"rates.py": rates}, {"a.py": "from rates import discount_rate\nx = discount_rate(1)\n", "b.py": "y\n"}
    )
    await project.review()
    project.rebase_onto({"rates.py": rates.replace(" / 100", "")})
    assert [file.state for file in (await project.review()).files] == ["reviewed", "reused"]


async def test_a_change_to_what_the_model_read_has_the_scope_reviewed_again(project):
    project.change({"notes.txt": "one\n"}, {"a.py": "a\n"})
    project.model.script = in_turn(lambda seen: call("retrieve", {"requests": [{"kind": "read", "path": "notes.txt"}]}))
    await project.review()
    project.rebase_onto({"notes.txt": "two\n"})
    assert (await project.review()).files[0].state == "reviewed"


@pytest.mark.parametrize("change", [{"model": "compatible:other"}, {"reasoning_effort": "high"}, {"full": True}, {}])
async def test_another_model_or_other_rules_reuse_nothing(blocked, change):
    if not change:
        blocked.rebase_onto({"REVIEW.md": "Be strict."})
    report = await blocked.review(**change)
    assert blocked.stages == ["review", "verdicts"]
    assert [found.id for found in report.findings] == [blocked.found.id]


@pytest.mark.parametrize(("edited", "redone"), [("review", ["review"]), ("verify", ["verdicts"]), ("reply", [])])
async def test_another_version_of_a_prompt_redoes_the_stage_that_uses_it(
    blocked, tmp_path, monkeypatch, edited, redone
):
    prompts = shutil.copytree(prompting.files("bot.review") / "prompts", tmp_path / "later" / "prompts")
    (prompts / f"{edited}.md").write_text("Other words.")
    monkeypatch.setattr(prompting, "files", lambda package: prompts.parent)
    prompting.prompt.cache_clear()
    try:
        report = await blocked.review()
    finally:
        prompting.prompt.cache_clear()
    assert blocked.stages == redone
    assert [found.id for found in report.findings] == [blocked.found.id]


async def test_a_candidate_without_a_verdict_is_still_verified(project):
    project.change({"shop.py": SHOP}, {"shop.py": BUGGY_SHOP})
    project.model.script = in_turn(reviewer, lambda seen: fake.no_credit())
    assert statuses(await project.review()) == ["unverified"]
    assert (statuses(await project.review()), project.stages) == (["open"], ["verdicts"])


async def test_other_words_are_the_same_finding_if_verify_says_so(blocked):
    words = {"title": "Wrong sign", "trigger": "Always.", "impact": "Revenue drops."}
    blocked.model.script = lambda seen: (
        verdicts(seen, duplicate_of=blocked.found.id) if seen.candidates else reviewer(seen, **words)
    )
    blocked.repo.commit({"shop.py": PADDING + BUGGY_SHOP.replace("item.price", "item.cost")})
    report = await blocked.review()
    assert ([found.id for found in report.findings], statuses(report)) == ([blocked.found.id], ["open", "duplicate"])


async def test_the_model_can_say_that_a_fault_on_the_same_line_is_another(blocked):
    other = {"title": "Floats lose cents", "distinct_from": [blocked.found.id]}
    blocked.model.script = lambda seen: reviewer(seen, **other)
    assert len((await blocked.review(full=True)).findings) == 2


@pytest.mark.parametrize("script", [reviewer, silent])
async def test_a_finding_survives_the_rewriting_of_its_line(blocked, script):
    blocked.model.script = script
    blocked.repo.commit({"shop.py": PADDING + BUGGY_SHOP.replace("amount * (1 - TAX)", "(1 - TAX) * amount")})
    (found,) = (await blocked.review()).findings
    assert (found.id, found.start, "(1 - TAX) * amount" in found.quote) == (blocked.found.id, blocked.found.start, True)


async def test_a_finding_follows_its_code_into_another_file(blocked):
    blocked.repo.commit({"shop.py": None, "prices.py": BUGGY_SHOP})
    assert [(f.id, f.path, f.start) for f in (await blocked.review()).findings] == [(blocked.found.id, "prices.py", 8)]


@pytest.mark.parametrize("ruling", [lambda seen: verdicts(seen, "uncertain"), lambda seen: fake.no_credit()])
async def test_a_finding_stays_open_until_verify_closes_it(blocked, ruling):
    blocked.model.script = lambda seen: ruling(seen) if seen.candidates else record(seen)
    blocked.repo.commit({"shop.py": PADDING + SHOP.replace("(1 + TAX)", "(TAX + 1)")})
    assert (await blocked.review()).verdict == "blocked"


async def test_a_fix_is_reported_once_and_its_revert_reopens_the_same_finding(blocked):
    fix = blocked.repo.commit({"shop.py": PADDING + SHOP.replace("(1 + TAX)", "(TAX + 1)")})
    report = await blocked.review()
    assert (report.verdict, [(f.status, f.fixed_in) for f in report.other_findings]) == ("pass", [("fixed", fix)])
    assert (statuses(await blocked.review()), blocked.requests) == ([], [])
    blocked.repo.commit({"shop.py": PADDING + BUGGY_SHOP})
    assert ([found.id for found in (await blocked.review()).findings], blocked.requests) == ([blocked.found.id], [])


async def test_a_fix_in_another_file_is_verified_when_the_reviewer_suspects_it(blocked):
    blocked.repo.commit({"till.py": "TAX_IS_A_REBATE = True\n"})
    blocked.model.script = in_turn(
        lambda seen: record(seen, marked_findings(seen), maybe_fixed=[blocked.found.id]),
        lambda seen: verdicts(seen, "fixed"),
    )
    assert statuses(await blocked.review()) == ["fixed"]
    assert ((await blocked.review()).verdict, blocked.requests) == ("pass", [])


async def test_a_model_free_finding_closes_when_its_check_stops_firing(project):
    project.change({"a.py": "a\n"}, {"a.py": f"{'<' * 7} ours\nb\n{'=' * 7}\nc\n{'>' * 7} theirs\n"})
    report = await project.review()
    assert ([(f.origin, f.severity) for f in report.findings], project.stages) == ([("conflict", "high")], ["review"])
    project.repo.commit({"a.py": "b\n"})
    assert (statuses(await project.review()), project.stages) == (["fixed"], ["review"])
