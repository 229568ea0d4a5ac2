"""Asks a model which findings describe a labelled bug. Each answer is saved, so no question is paid for twice."""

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
from bot.evaluation.case_review import CaseReview, EvaluationContext
from bot.evaluation.cases import Bug, Case
from bot.model.meter import CallPurpose, Meter
from bot.review.records import Prose, Record, record_tool, valid_entries
from bot.source.redaction import redact
from bot.store.ledger import RunLedger
from bot.store.runs import Runs


# These two are the schema of the judge's tool, so a docstring on them would be sent to the model.
class Match(Record):
    id: str
    reason: Prose = ""
    same_as: list[str]


class Matches(Record):
    matches: list[Match]


def label_ids(bugs: Sequence[Bug]) -> list[str]:
    """Returns the ids by which the judge and the results name a case's bugs: b1, b2 and so on."""
    return [f"b{number}" for number in range(1, len(bugs) + 1)]


async def judge_findings(context: EvaluationContext, model: Model, case: Case, review: CaseReview) -> dict[str, Match]:
    """Returns the judge's answer for each finding, confirmed or not, by the finding's id."""
    reported = (*review.report.findings, *review.report.other_findings)
    findings = {f"f{number}": finding for number, finding in enumerate(reported, 1)}
    if not case.bugs or not findings:
        return {}
    question = _question(case.bugs, findings)
    file = review.folder / f"judged-{digest(model.fingerprint, _prompt(), question)[:16]}.json"
    if not file.exists():
        matches = await _ask_in_a_run(context, model, case, question, findings)
        draft = file.with_suffix(".draft")
        draft.write_text(matches.model_dump_json(indent=2), encoding="utf-8")
        draft.replace(file)
    return {findings[match.id].id: match for match in Matches.model_validate_json(file.read_bytes()).matches}


def _question(bugs: Sequence[Bug], findings: Mapping[str, Finding]) -> str:
    """Returns the labels and the findings as JSON. It does not say which findings were confirmed."""
    location_fields = {"path", "side", "start", "end"}
    claim_fields = location_fields | {"quote", "title", "trigger", "impact", "fix"}
    labels = [
        {"id": name, **bug.model_dump(include=location_fields), "summary": redact(bug.summary)}
        for name, bug in zip(label_ids(bugs), bugs, strict=True)
    ]
    claims = [{"id": name, **finding.model_dump(include=claim_fields)} for name, finding in findings.items()]
    return json.dumps({"labels": labels, "findings": claims}, indent=1, ensure_ascii=False)


async def _ask_in_a_run(
    context: EvaluationContext, model: Model, case: Case, question: str, findings: Collection[str]
) -> Matches:
    """Asks the judge in a run of its own, so that its calls are limited and recorded as a review's are."""
    runs = Runs(context.database)
    pull_key = PullRequestKey(repository="eval judge", pull=f"{case.id} judge")
    run = await runs.add(Run(id=uuid4().hex[:16], pull_key=pull_key, repository_name=case.repo, state="running"))
    journal = Journal(RunLedger(context.database, run), ())
    tool = record_tool("record_matches", "Record which labels each finding matches.", Matches)
    request = Request(_prompt(), (tool,), (Prompt(question),), context.limits.usual_output_tokens)
    try:
        return await _ask(Meter(journal, context.limits, redact), model, request, findings, label_ids(case.bugs))
    finally:
        await runs.apply(run, lifecycle.Finish(None, diagnostics(journal.state)))


async def _ask(
    meter: Meter, model: Model, request: Request, findings: Collection[str], labels: Collection[str]
) -> Matches:
    """Returns an answer for every finding. Raises DiffproofError if one is still missing after a second request.

    A missing answer is not taken for a "no".
    """
    answers: dict[str, Match] = {}
    for purpose in (CallPurpose("verify", "first"), CallPurpose("verify", "correction", "missing items")):
        reply = await meter.call(model, request, purpose)
        for match in _matches_in(reply):
            if match.id in findings and set(match.same_as).issubset(labels):
                answers[match.id] = match
        missing = ", ".join(name for name in findings if name not in answers)
        if not missing:
            return Matches(matches=list(answers.values()))
        again = f"No valid entry yet for: {missing}. Call `record_matches`; the labels are {', '.join(labels)}."
        results = {call.id: "Noted." for call in reply.calls if call.id}
        request = replace(request, turns=(*request.turns, reply, Prompt(again, results)))
    raise DiffproofError("it gave no usable answer, even when asked again", "Run it again, or choose another judge.")


def _matches_in(reply: Reply) -> list[Match]:
    return [match for call in reply.calls for match in valid_entries(Match, call.arguments or {}, "matches", [])]


@cache
def _prompt() -> str:
    return (files("bot.evaluation") / "judge.md").read_text(encoding="utf-8").strip()
