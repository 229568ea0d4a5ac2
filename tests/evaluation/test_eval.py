import json
from pathlib import Path

import pytest

from bot.app.settings import Settings
from bot.core.errors import UsageError
from bot.evaluation.command import Options, evaluate_and_print
from testkit.github import FakeGitHub
from testkit.harness import diffproof
from testkit.model import FakeModel, call, error, text
from testkit.repo import GitRepo
from testkit.scripts import BUGGY_SHOP, SHOP, module, reviewer, verdicts

pytestmark = pytest.mark.slow

CALLER = "from shop import total\n\n\ndef invoice(items):\n    return round(total(items), 2)\n"
BUG = {
    "path": "shop.py",
    "start": 8,
    "end": 8,
    "summary": "Tax is subtracted",
    "cross_file": True,
    "evidence": [{"path": "shop.py", "start": 6, "end": 7}, {"path": "notes.txt", "start": 1, "end": 1}],
}


def judge(seen):
    """Matches a finding whose title is the label's summary."""
    if seen.stage != "matches":
        return reviewer(seen)
    asked = json.loads(seen.opening)
    matches = [
        {"id": each["id"], "same_as": [label["id"] for label in asked["labels"] if label["summary"] == each["title"]]}
        for each in asked["findings"]
    ]
    return call("record_matches", {"matches": matches})


class Evaluator:
    """Runs `diffproof eval` in this process, on a repository with a buggy commit and its fix."""

    def __init__(self, folder, model, capsys):
        self.folder, self.model, self.capsys = folder, model, capsys
        self.repo = GitRepo(folder / "clones" / "acme" / "shop")
        self.base = self.repo.commit({"shop.py": SHOP, "bill.py": CALLER, "notes.txt": "Tax is added.\n"})
        self.buggy = self.repo.commit({"shop.py": BUGGY_SHOP}, "Rework the tax\n\nIt is simpler so.")
        self.fixed = self.repo.commit({"shop.py": SHOP + "# Mended since.\n"}, "Mend the tax")
        self.cases = [self.case("tax")]

    def case(self, name, **fields):
        return {"id": name, "repo": "acme/shop", "base": self.base, "head": self.buggy, "bugs": [BUG]} | fields

    def file(self):
        (self.folder / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in self.cases))
        return self.folder / "cases.jsonl"

    async def run(self, format="json", settings=None, **options):
        self.model.requests.clear()
        model_settings = {"model": self.model.name, "model_url": self.model.url, "model_key": self.model.key}
        defaults = {"only": (), "clones": self.folder / "clones", "judge": self.model.name, "jobs": 3, "dry_run": False}
        options = Options(self.file(), **{**defaults, "out": None, "config": None, "effort": None, **options})
        all_settings = Settings(data_dir=self.folder / "data", **model_settings | (settings or {}))
        self.code = await evaluate_and_print(all_settings, options, format)
        out = self.capsys.readouterr().out
        return json.loads(out) if format == "json" else out

    @property
    def stages(self):
        return sorted(seen.stage for seen in self.model.requests)


@pytest.fixture
async def evaluator(tmp_path, capsys):
    async with FakeModel(script=judge) as model:
        yield Evaluator(tmp_path, model, capsys)


def counts(evaluation, name):
    """Returns a share as the pair (count, out of)."""
    return evaluation["figures"][name]["count"], evaluation["figures"][name]["of"]


async def test_a_match_needs_the_same_fault_and_a_failed_case_is_a_miss(evaluator):
    evaluator.cases += [
        evaluator.case("same-place", bugs=[BUG | {"summary": "Rounding is lost"}]),
        evaluator.case("alarm", bugs=[]),
        evaluator.case("clean", base=evaluator.buggy, head=evaluator.fixed, bugs=[]),
        evaluator.case("no-commit", head="0" * 40),
        evaluator.case("no-clone", repo="acme/other", bugs=[]),
    ]
    evaluation = await evaluator.run()
    assert [case["state"] for case in evaluation["cases"]] == ["complete"] * 4 + ["failed"] * 2
    assert evaluator.code == 3
    assert counts(evaluation, "bugs_found") == (1, 3)
    assert counts(evaluation, "findings_matching_no_label") == (2, 3)
    assert counts(evaluation, "inline_findings_matching_no_label") == (2, 3)
    assert counts(evaluation, "clean_changes_with_findings") == (1, 2)
    assert counts(evaluation, "evidence_in_first_request") == (2, 6)
    paid = [seen for seen in evaluator.model.requests if seen.stage != "matches"]
    assert evaluation["figures"]["model_calls"]["total"] == len(paid) == 7
    assert evaluation["figures"]["request_bytes"]["total"] == sum(len(seen.body) for seen in paid)
    page = Path(evaluation["cases"][1]["page"]).read_text()
    assert all(words in page for words in ("MISSED", "Rounding is lost", "no label", "Tax is subtracted"))


async def test_the_reviewer_sees_the_message_but_neither_the_label_nor_the_fix(evaluator):
    evaluator.cases = [evaluator.case("tax", bugs=[BUG | {"summary": "A telltale label"}])]
    await evaluator.run()
    shown = "\n".join(seen.text for seen in evaluator.model.requests if seen.stage != "matches")
    assert "Rework the tax" in shown and "It is simpler so." in shown
    assert "Mend" not in shown and "telltale" not in shown


async def test_a_result_is_kept_until_the_setup_changes(evaluator, monkeypatch):
    first = await evaluator.run()
    assert evaluator.code == 0
    assert await evaluator.run(settings={"max_calls": 50}) == first
    assert evaluator.stages == []
    (evaluator.folder / "rules.yml").write_text("instructions: Mind the pennies.\ninline_from: critical\n")
    configured = await evaluator.run(config=evaluator.folder / "rules.yml")
    assert "Mind the pennies." in evaluator.model.requests[0].text
    assert not configured["cases"][0]["findings"][0]["inline"]
    await evaluator.run(settings={"model": "anthropic:another"})
    assert evaluator.stages == ["matches", "review", "verdicts"]
    monkeypatch.setattr("bot.evaluation.case_review._prompts", lambda: ["edited"])
    await evaluator.run()
    assert evaluator.stages == ["matches", "review", "verdicts"]


async def test_an_incomplete_case_resumes_and_costs_all_its_runs(evaluator):
    evaluator.model.script = lambda seen: error(400) if seen.stage == "verdicts" else judge(seen)
    stopped = await evaluator.run()
    assert (evaluator.code, stopped["cases"][0]["bugs"][0]["proposed"]) == (3, ["unverified"])
    evaluator.model.script = judge
    resumed = await evaluator.run()
    assert evaluator.stages == ["verdicts"]
    assert counts(resumed, "bugs_found") == (1, 1)
    assert counts(resumed, "evidence_in_first_request") == (1, 2)
    assert resumed["cases"][0]["cost"]["calls"] == 3


async def test_the_second_pass_reuses_the_first_and_includes_its_cost(evaluator):
    standard = await evaluator.run()
    thorough = await evaluator.run(effort="thorough")
    assert evaluator.stages == ["review"]
    assert counts(thorough, "bugs_found") == (1, 1)
    assert (standard["cases"][0]["cost"]["calls"], thorough["cases"][0]["cost"]["calls"]) == (2, 3)
    assert await evaluator.run() == standard
    fresh = await evaluator.run(effort="thorough", out=evaluator.folder / "fresh")
    assert fresh["figures"] == thorough["figures"]


async def test_a_refuted_bug_is_missed_and_says_so(evaluator):
    evaluator.model.script = lambda seen: verdicts(seen, "refuted") if seen.stage == "verdicts" else judge(seen)
    printed = await evaluator.run("text")
    assert "MISSED (proposed, then refuted)" in printed
    assert "0 of 1, 0% [0% to 79%]" in printed


async def test_without_a_judge_nothing_is_matched(evaluator):
    assert (await evaluator.run(judge=None))["figures"]["bugs_found"] is None
    printed = await evaluator.run("text", judge=None)
    assert "Nothing is matched yet" in printed
    assert "b1 label, shop.py:8-8" in printed and "finding (confirmed, high, inline), shop.py:8-8" in printed


async def test_a_silent_judge_is_asked_again_and_not_kept(evaluator):
    evaluator.model.script = lambda seen: text("They look alike.") if seen.stage == "matches" else reviewer(seen)
    evaluation = await evaluator.run()
    assert (evaluator.code, evaluator.stages.count("matches")) == (3, 2)
    assert "The judge failed" in evaluation["cases"][0]["problems"][0]
    evaluator.model.script = judge
    assert counts(await evaluator.run(), "bugs_found") == (1, 1)
    assert evaluator.stages == ["matches"]


async def test_evidence_in_another_conversation_does_not_count(evaluator):
    head = evaluator.repo.commit({"a/one.py": module("one", 6), "b/two.py": module("two", 6)})
    spans = [{"path": path, "start": 2, "end": 3} for path in ("a/one.py", "b/two.py")]
    bug = BUG | {"path": "b/two.py", "start": 2, "end": 2, "evidence": spans}
    evaluator.cases = [evaluator.case("wide", base=evaluator.fixed, head=head, bugs=[bug])]
    for dry_run in (True, False):
        evaluation = await evaluator.run(dry_run=dry_run, settings={"max_request_bytes": 20_000})
        assert evaluation["cases"][0]["bugs"][0]["held"] == [False, True]


async def test_a_dry_run_needs_no_model(evaluator):
    (evaluator.folder / "named").mkdir()
    (evaluator.folder / "named" / "acme+shop").symlink_to(evaluator.repo.path / ".git")
    evaluator.cases.append(evaluator.case("left-out"))
    arguments = ("--clones", evaluator.folder / "named", "--case", "tax", "--format", "json")
    ran = await diffproof("eval", evaluator.file(), "--dry-run", *arguments, data_dir=evaluator.folder / "data")
    assert ran.code == 0
    assert counts(ran.json, "evidence_in_first_request") == (1, 2)
    assert [name for name, figure in ran.json["figures"].items() if figure][1:] == ["request_bytes"]


async def test_repositories_are_fetched_from_the_web_root(evaluator):
    async with FakeGitHub(evaluator.folder / "github") as github:
        repo = github.create_repo("acme/shop", {"shop.py": SHOP}, private=False)
        base, squashed = repo.branches["main"], await repo.open_pull({"shop.py": BUGGY_SHOP}, fork=True, deliver=False)
        evaluator.cases = [
            evaluator.case("tax", base=base[:10], head=squashed.head),
            evaluator.case("gone", repo="acme/gone"),
        ]
        evaluation = await evaluator.run(clones=None, settings={"github_url": github.url})
        assert counts(evaluation, "bugs_found") == (1, 2)
        assert "acme/gone cannot be fetched" in evaluation["cases"][1]["problems"][0]
        github.git_requests.clear()
        await evaluator.run(clones=None, settings={"github_url": github.url}, only=("tax",))
        assert github.git_requests == []


async def test_mistakes_are_named_before_anything_runs(evaluator):
    (evaluator.folder / "rules.yml").write_text("\nefort: thorough\n")
    for options, words in (
        ({"config": evaluator.folder / "rules.yml"}, "rules.yml, line 2"),
        ({"only": ("taxes",)}, "no case 'taxes'"),
        ({"clones": evaluator.folder / "absent"}, "not a folder"),
        ({"out": evaluator.folder / "rules.yml"}, "cannot be made a folder"),
        ({"settings": {"model": ""}}, "No model is set"),
        ({"judge": "nowhere:model"}, "nowhere"),
    ):
        with pytest.raises(UsageError, match=words):
            await evaluator.run(**options)
        assert evaluator.stages == []
