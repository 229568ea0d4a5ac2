"""The folds over facts, on random ledgers."""

import random

import pytest
from pydantic import TypeAdapter

from bot.core.config.limits import Limits
from bot.core.config.policy import Policy
from bot.core.findings.finding import Finding
from bot.core.ledger import facts
from bot.core.ledger.budget import BudgetUsage, exceeded_limit, spent
from bot.core.ledger.state import ReviewState
from bot.core.verdict.build import build_report

WORDS = {"path": "f0", "start": 1, "end": 1, "quote": "q", "title": "t", "trigger": "t", "impact": "i", "fix": "f"}


def random_ledger(pick):
    scopes = [facts.PlannedScope(id=f"s{n}", key=f"k{n}", path=f"f{n % 2}", changed_lines=n) for n in range(4)]
    files = [
        facts.PlannedFile(path=path, old_path=path, status="modified", changed_lines=lines, excluded=excluded)
        for path, lines, excluded in (("f0", 2, None), ("f1", 4, None), ("lock", 9, "lock file"))
    ]
    rest = [facts.ScopeCompleted(key=scope.key, reused=pick.random() < 0.5) for scope in scopes]
    rest += [facts.ScopeCompleted(key="synthesis"), facts.ScopeCompleted(key="of another attempt")]
    rest.append(facts.FollowUpsPlanned(items=(facts.PlannedScope(id="s9", key="synthesis", path="f0"),)))
    rest = [fact for fact in rest if pick.random() < 0.93]
    pick.shuffle(rest)
    for name in "ab"[: pick.randrange(3)]:
        finding = Finding(id=name, severity=pick.choice(["high", "low"]), **WORDS)
        rest.append(facts.FindingProposed(key="k0", finding=finding, earlier=pick.random() < 0.3))
        verdict = pick.choice(["supported", "supported", "refuted", "uncertain", None])
        original = pick.choice([None, "a", "b"])
        if verdict:
            rest.append(facts.VerdictGiven(key="", finding=name, verdict=verdict, duplicate_of=original))
    prepared = {"base": "b", "head": "h", "policy": Policy(), "limits": Limits(), "version": "0"}
    return [facts.ChangePrepared(files=tuple(files), scopes=tuple(scopes), **prepared), *rest]


@pytest.mark.parametrize("seed", range(150))
def test_counts_sum_and_nothing_passes_with_an_item_open_wherever_the_ledger_stops(seed):
    ledger = random_ledger(random.Random(seed))
    reader = TypeAdapter(facts.Fact)
    assert [reader.validate_json(fact.model_dump_json()) for fact in ledger] == ledger
    for length in range(len(ledger) + 1):
        known = ledger[:length]
        report = build_report(ReviewState.of(known), [])
        assert all(f.reviewed + f.reused + f.excluded + f.unreviewed == f.changed_lines for f in report.files)
        done = {fact.key for fact in known if fact.kind == "scope_completed"}
        covered = done >= {"k0", "k1", "k2", "k3", "synthesis"} and any(f.kind == "follow_ups_planned" for f in known)
        verdicts = {fact.finding: fact.verdict for fact in known if fact.kind == "verdict_given"}
        proposed = [(fact, verdicts.get(fact.finding.id)) for fact in known if fact.kind == "finding_proposed"]
        high = [(fact, verdict) for fact, verdict in proposed if fact.finding.severity == "high"]
        blocked = any(verdict == "supported" or (fact.earlier and verdict != "refuted") for fact, verdict in high)
        undecided = any(verdict == "uncertain" for _, verdict in high)
        unjudged = any(verdict is None and not fact.earlier for fact, verdict in proposed)
        if blocked:
            assert report.verdict == "blocked"
        elif covered and not undecided and not unjudged:
            assert report.verdict == "pass"
        else:
            assert report.verdict == "incomplete"


def test_a_call_that_a_crash_cut_off_stays_charged_in_full_and_unknown_figures_are_null():
    charge = {"stage": "review", "purpose": "first", "model": "m", "request_bytes": 100, "cost_usd": 0.5}
    settled = facts.CallSettled(call="a", outcome="tool_call", request_bytes=90, cost_usd=0.25)
    state = ReviewState.of([facts.CallCharged(call="a", **charge), settled, facts.CallCharged(call="b", **charge)])
    assert spent(state) == BudgetUsage(2, 190, 0.75)
    assert build_report(state, []).diagnostics.input_tokens is None


@pytest.mark.parametrize(
    ("total", "in_review", "in_verify"),
    [
        (BudgetUsage(160, 9_600_000, 8), None, None),
        (BudgetUsage(calls=161), "max_calls", None),
        (BudgetUsage(usd=8.01), "max_cost_usd", None),
        (BudgetUsage(sent=12_000_001), "max_run_bytes", "max_run_bytes"),
    ],
)
def test_a_fifth_of_the_budget_is_kept_for_verify(total, in_review, in_verify):
    refusals = [exceeded_limit(total, stage, Limits()) for stage in ("review", "verify")]
    assert [each and each.limit for each in refusals] == [in_review, in_verify]
