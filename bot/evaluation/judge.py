"""Asks a model which findings describe a labelled bug, once for each question."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from uuid import uuid4

from bot.core.errors import DiffproofError
from bot.core.findings.finding import Finding
from bot.core.ledger.state import Journal
from bot.core.model import Model, Prompt, Reply, Request
from bot.core.runs import lifecycle
from bot.core.runs.run import PullRequestKey, Run
from bot.core.value import digest
from bot.core.verdict.diagnostics import diagnostics
from bot.evaluation.cases import Bug, Case
from bot.evaluation.trial import Bench, Trial
from bot.model.meter import CallPurpose, Meter
from bot.review.records import Prose, Record, each, tool_of
from bot.source.redaction import redact
from bot.store.ledger import RunLedger
from bot.store.runs import Runs


class Match(Record):
    id: str
    reason: Prose = ""
    same_as: list[str]


class Matches(Record):
    matches: list[Match]


def label_ids(bugs: Sequence[Bug]) -> list[str]:
    return [f"b{number}" for number in range(1, len(bugs) + 1)]


async def judge_trial(bench: Bench, model: Model, case: Case, trial: Trial) -> dict[str, Match]:
    """For each finding's id, confirmed or not, the labels that it matches."""
    findings = {f"f{n}": found for n, found in enumerate((*trial.report.findings, *trial.report.other_findings), 1)}
    if not case.bugs or not findings:
        return {}
    question = _question(case.bugs, findings)
    file = trial.folder / f"judged-{digest(model.fingerprint, _prompt(), question)[:16]}.json"
    if not file.exists():
        matches = await _ask_in_a_run(bench, model, case, question, findings)
        draft = file.with_suffix(".draft")
        draft.write_text(matches.model_dump_json(indent=2), encoding="utf-8")
        draft.replace(file)
    return {findings[match.id].id: match for match in Matches.model_validate_json(file.read_bytes()).matches}


def _question(bugs: Sequence[Bug], findings: Mapping[str, Finding]) -> str:
    """It does not say which findings were confirmed."""
    place = {"path", "side", "start", "end"}
    claim = place | {"quote", "title", "trigger", "impact", "fix"}
    labels = [
        {"id": name, **bug.model_dump(include=place), "summary": redact(bug.summary)}
        for name, bug in zip(label_ids(bugs), bugs, strict=True)
    ]
    claims = [{"id": name, **finding.model_dump(include=claim)} for name, finding in findings.items()]
    return json.dumps({"labels": labels, "findings": claims}, indent=1, ensure_ascii=False)


async def _ask_in_a_run(bench: Bench, model: Model, case: Case, question: str, findings: Collection[str]) -> Matches:
    runs, place = Runs(bench.database), PullRequestKey(repository="eval judge", pull=f"{case.id} judge")
    run = await runs.add(Run(id=uuid4().hex[:16], pull_key=place, repository_name=case.repo, state="running"))
    journal = Journal(RunLedger(bench.database, run), ())
    tool = tool_of("record_matches", "Record which labels each finding matches.", Matches)
    request = Request(_prompt(), (tool,), (Prompt(question),), bench.limits.usual_output_tokens)
    try:
        return await _ask(Meter(journal, bench.limits, redact), model, request, findings, label_ids(case.bugs))
    finally:
        await runs.apply(run, lifecycle.Finish(None, diagnostics(journal.state)))


async def _ask(
    meter: Meter, model: Model, request: Request, findings: Collection[str], labels: Collection[str]
) -> Matches:
    """Silence about a finding is not a "no", so the judge is asked once more for what is missing."""
    answers: dict[str, Match] = {}
    for why in (CallPurpose("verify", "first"), CallPurpose("verify", "correction", "missing items")):
        reply = await meter.call(model, request, why)
        answers |= {m.id: m for m in _matches_in(reply) if m.id in findings and set(m.same_as).issubset(labels)}
        if not (missing := ", ".join(name for name in findings if name not in answers)):
            return Matches(matches=list(answers.values()))
        again = f"No valid entry yet for: {missing}. Call `record_matches`; the labels are {', '.join(labels)}."
        results = {call.id: "Noted." for call in reply.calls if call.id}
        request = replace(request, turns=(*request.turns, reply, Prompt(again, results)))
    raise DiffproofError("it gave no usable answer, even when asked again", "Run it again, or choose another judge.")


def _matches_in(reply: Reply) -> list[Match]:
    return [match for call in reply.calls for match in each(Match, call.arguments or {}, "matches", [])]


@cache
def _prompt() -> str:
    return (files("bot.evaluation") / "judge.md").read_text(encoding="utf-8").strip()
