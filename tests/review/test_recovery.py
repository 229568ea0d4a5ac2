"""The loop's ways out of a bad reply, and the budget that bounds them."""

import json
import random
import re

import pytest

from testkit import model as fake
from testkit.model import call
from testkit.scripts import finding, marked_findings, module, record, reviewer, verdicts
from tests.review.project import in_turn, problems, statuses

pytestmark = pytest.mark.slow

FOUR_FILES = {f"{name}.py": f"{name} = 1\n" for name in "abcd"}
SMALL_REQUESTS = {"max_request_bytes": 16 * 1024}


def states(report):
    return {file.path: file.state for file in report.files}


def paths(seen):
    return [scope.path for scope in seen.scopes.values()]


@pytest.mark.parametrize(
    ("answer", "cause", "calls"),
    [
        (fake.text("Looks good to me!"), "no record in the reply", 2),
        (fake.empty(), "empty reply", 2),
        (call("record_review", '{"findings": [], "completed": ["s1"'), "invalid record", 2),
        (call("approve", {}), "invalid record", 2),
        (call("record_review", {"findings": [], "completed": ["s1"]}), "missing items", 2),
        (fake.refusal(), "refused", 1),
        (fake.cut(fake.text("I think that")), "cut off", 2),
        (fake.bad_key(), "key", 1),
        (fake.no_credit(), "credit", 1),
        (fake.error(500), "500", 4),
        (fake.stall(), "", 4),
    ],
)
async def test_a_failing_model_gives_incomplete_with_the_cause(project, answer, cause, calls):
    project.change({}, {"a.py": "a = 1\n"})
    project.model.script = lambda seen: answer
    report = await project.review(max_call_seconds=0.5 if answer.fault == "stall" else 60)
    assert (report.verdict, report.files[0].unreviewed, report.diagnostics.model_calls) == ("incomplete", 1, calls)
    assert cause in problems(report)
    assert cause in report.files[0].reason


async def test_a_cut_prompt_completes_no_scope(project):
    project.change({}, {"a.py": module("a", 8)})
    project.model.script = lambda seen: fake.cut_prompt(record(seen))
    assert states(await project.review()) == {"a.py": "unreviewed"}


async def test_a_missing_scope_is_sent_again_and_so_is_the_one_before_it(project):
    project.change({}, FOUR_FILES)
    project.model.script = lambda seen: record(seen, completed=[s.id for s in seen.scopes.values() if s.path != "c.py"])
    report = await project.review()
    assert [paths(seen) for seen in project.requests[1:]] == [["b.py"], ["c.py"], ["c.py"]]
    assert states(report) == {"a.py": "reviewed", "b.py": "reviewed", "c.py": "unreviewed", "d.py": "reviewed"}


async def test_overflow_halves_the_work_down_to_the_one_scope_that_fails(project):
    project.change({}, FOUR_FILES)
    project.model.script = lambda seen: fake.overflow() if "c.py" in paths(seen) else record(seen)
    report = await project.review()
    assert [paths(seen) for seen in project.requests] == [
        ["a.py", "b.py", "c.py", "d.py"],
        ["a.py", "b.py"],
        ["c.py", "d.py"],
        ["c.py"],
        ["d.py"],
    ]
    assert [path for path, state in states(report).items() if state == "unreviewed"] == ["c.py"]
    assert report.diagnostics.purposes == {"first": 1, "split: overflow": 4}


async def test_a_finding_before_a_cut_counts_and_the_fresh_conversation_is_told(project):
    project.change({}, {"a.py": "a = 1  # BUG\n", "b.py": "b = 1\n"})
    project.model.script = in_turn(lambda seen: fake.cut([record(seen, marked_findings(seen)), record(seen)]), record)
    report = await project.review()
    assert paths(project.requests[1]) == ["a.py", "b.py"]
    assert "Tax is subtracted" in project.requests[1].opening
    assert (report.verdict, report.complete) == ("blocked", True)


async def test_a_failed_call_is_retried_and_counts_against_the_budget(project):
    project.change({}, {"a.py": "a = 1\n"})
    project.model.script = in_turn(lambda seen: fake.error(503, retry_after=0))
    report = await project.review()
    assert (report.verdict, report.diagnostics.purposes) == ("pass", {"first": 1, "retry": 1})


async def test_a_small_budget_goes_to_the_riskiest_files_and_keeps_a_fifth_for_verify(project):
    files = {f"{folder}/{name}.py": module(name, 6) for folder in ("docs", "tests") for name in ("p", "q", "r")}
    project.change({}, files | {"src/auth.py": module("login", 6) + "check = None  # BUG\n"})
    report = await project.review(max_calls=5, **SMALL_REQUESTS)
    assert project.stages == ["review"] * 4 + ["verdicts"]
    assert (report.verdict, report.complete, report.diagnostics.limits_hit) == ("blocked", False, ("max_calls",))
    assert states(report)["docs/r.py"] == "unreviewed"

    report = await project.review(**SMALL_REQUESTS)
    assert report.complete
    assert (states(report)["src/auth.py"], states(report)["docs/r.py"]) == ("reused", "reviewed")


@pytest.mark.parametrize("project", ["anthropic"], indirect=True)
async def test_no_call_is_made_that_could_cost_more_than_is_left(project):
    project.change({}, {"a.py": "a = 1\n"})
    report = await project.review(max_cost_usd=0.05)
    assert (project.requests, report.verdict, report.diagnostics.limits_hit) == ([], "incomplete", ("max_cost_usd",))


async def test_a_repository_can_lower_a_limit_and_not_raise_it(project):
    project.change({".github/diffproof.yml": "limits: {max_calls: 900, max_run_bytes: 10}"}, {"a.py": "a = 1\n"})
    report = await project.review()
    assert (report.diagnostics.limits.max_calls, report.diagnostics.limits_hit) == (200, ("max_run_bytes",))


async def test_running_time_is_bounded(project):
    project.change({}, {"a.py": "a = 1\n"})
    project.model.script = lambda seen: fake.stall()
    report = await project.review(max_seconds=1)
    assert (report.verdict, report.diagnostics.limits_hit) == ("incomplete", ("max_seconds",))


def first_lines(scopes):
    """Identifies scopes as the report does, since the model sees other ids."""
    return {(scope.path, int(line[1])) for scope in scopes if (line := re.search(r"^(\d+) \+", scope.text, re.M))}


class Hostile:
    """Misbehaves at random, and remembers what it has honestly completed and judged."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.hostility = self.random.choice([0.1, 0.3, 0.6])
        self.completed = set()
        self.claimed_a_bug = False

    def __call__(self, seen):
        if self.random.random() > self.hostility:
            self.completed |= first_lines(seen.scopes.values())
            self.claimed_a_bug |= bool(marked_findings(seen))
            return reviewer(seen)
        some = [name for name in seen.scopes if self.random.random() < 0.5 and "BUG" not in seen.scopes[name].text]
        self.completed |= first_lines(seen.scopes[name] for name in some)
        junk = self.random.choice([None, 7, "s1", [[]], {"a": 1}, [None, 3, {"path": 1}]])
        read = {"kind": self.random.choice(["read", "search", "find", "symbol", "run"]), "path": "m0.py", "query": "e"}
        return self.random.choice(
            [
                record(seen, completed=[*some, "s999", "c1"]),
                record(seen, [finding("m0.py", 1, "invented", severity="low")], completed=some),
                call(f"record_{seen.stage}", dict.fromkeys(("findings", "verdicts", "groups", "risks"), junk)),
                verdicts(seen, evidence=[{"path": "m0.py", "start": 1, "end": 1, "quote": "invented"}]),
                call("retrieve", {"requests": [read] * self.random.randrange(12)}),
                call("retrieve", {"requests": junk}),
                fake.text(json.dumps({"findings": [], "completed": list(seen.scopes)})[:-1]),
                fake.cut(record(seen)),
                fake.interrupted(record(seen), share=self.random.uniform(0, 0.7)),
                fake.text("x" * 30_000),
                *(fake.overflow(), fake.empty(), fake.refusal(), fake.error(503), fake.error(400), fake.hang_up()),
            ]
        )


@pytest.mark.parametrize("seed", range(40))
async def test_a_hostile_model_never_breaks_the_budget_or_earns_a_false_pass(project, seed):
    project.model.script = hostile = Hostile(seed)
    pick = hostile.random
    files = {f"m{n}.py": module(f"m{n}", pick.randrange(1, 9)) for n in range(pick.randrange(1, 5))}
    has_bug = pick.random() < 0.5
    project.change({}, files | ({"bug.py": "x = 1  # BUG\n"} if has_bug else {}))
    limits = {"max_calls": pick.choice([2, 8, 40]), "max_run_bytes": pick.choice([40_000, 10**6]), **SMALL_REQUESTS}

    report = await project.review(description="It must add up.", **limits)

    sizes = [len(seen.body) for seen in project.requests]
    assert len(sizes) == report.diagnostics.model_calls <= limits["max_calls"]
    assert sum(sizes) == report.diagnostics.request_bytes <= limits["max_run_bytes"]
    assert max(sizes) <= limits["max_request_bytes"]
    done = {(file.path, scope.start) for file in report.files for scope in file.scopes if scope.state == "reviewed"}
    assert done <= hostile.completed
    if hostile.claimed_a_bug:
        assert {"open", "unverified"} & set(statuses(report))
    if report.verdict == "pass":
        assert not has_bug
        assert set(states(report).values()) == {"reviewed"}
    assert report.complete or problems(report)
