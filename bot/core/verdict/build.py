"""Finalize: derives the verdict and the report from the facts. No model has a say here."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from bot.core.config.policy import Policy
from bot.core.findings.finding import RANK
from bot.core.findings.lifecycle import FindingTracker
from bot.core.ledger.facts import Decided, LedgerEntry
from bot.core.ledger.state import ReviewState
from bot.core.verdict.coverage import cause_of, counted, coverage, gaps, sentence
from bot.core.verdict.diagnostics import diagnostics
from bot.core.verdict.report import Decision, Problem, Report, ReportedFinding, ReportedRequirement, ReportedRisk

EXIT_CODES = {"pass": 0, "blocked": 1, "incomplete": 3}
_UNDECIDED = {
    "uncertain": "could be neither confirmed nor refuted",
    "unlocatable": "could not be tied to the source",
}


def build_report(state: ReviewState, history: Sequence[LedgerEntry], policy: Policy | None = None) -> Report:
    """Derives the report of a run. `policy` serves if the run has recorded none.

    `history` is the rest of the pull request's ledger: the findings of earlier runs, and all decisions.
    """
    prepared = state.prepared
    policy = prepared.policy if prepared else policy or Policy()
    tracker = _with_history(state.tracker, FindingTracker.of(entry.fact for entry in history))
    findings = sorted(
        (reported(name, tracker, policy) for name in tracker.cases),
        key=lambda finding: (-RANK[finding.severity], finding.path, finding.start, finding.id),
    )
    files = coverage(state)
    problems = [*_errors(state), *gaps(state), *_unfinished_follow_ups(state), *_undecided(findings, state)]
    if not problems and (state.follow_ups is None or any(file.state == "unreviewed" for file in files)):
        problems = [Problem(text="The review did not finish.", remedy="Review again: finished work is kept.")]
    blocked = any(finding.status == "open" and finding.serious for finding in findings)
    return Report(
        verdict="blocked" if blocked else "incomplete" if problems else "pass",
        complete=not problems,
        base=prepared.base if prepared else "",
        head=prepared.head if prepared else "",
        advisory=policy.advisory,
        files=files,
        findings=tuple(finding for finding in findings if finding.status == "open"),
        other_findings=tuple(finding for finding in findings if _is_news(finding)),
        problems=tuple(problems),
        warnings=tuple(Problem(text=note.text, remedy=note.remedy) for note in state.notes if note.topic == "warning"),
        requirements=_requirements(state),
        risks=_risks(state),
        limitations=tuple(sorted({limitation.text for limitation in state.limitations})),
        inputs=prepared.inputs if prepared else (),
        decisions=tuple(decisions(history)),
        diagnostics=diagnostics(state),
    )


def decisions(history: Sequence[LedgerEntry]) -> list[Decision]:
    return [
        Decision(action=fact.action, by=fact.by, at=entry.at, reason=fact.reason, subject=fact.subject)
        for entry in history
        if isinstance(fact := entry.fact, Decided)
    ]


def reported(finding_id: str, tracker: FindingTracker, policy: Policy) -> ReportedFinding:
    case, dismissal = tracker.cases[finding_id], tracker.dismissals.get(finding_id)
    verdict = case.verdict
    return ReportedFinding(
        **dict(case.finding),
        status=tracker.status(finding_id),
        serious=policy.blocks(case.finding),
        earlier=case.earlier,
        reason=dismissal.reason if dismissal else verdict.reason if verdict else "",
        proof=verdict.evidence if verdict else (),
        dismissed_by=dismissal.by if dismissal and dismissal.action == "dismiss" else None,
        fixed_in=verdict.head if verdict and verdict.verdict == "fixed" else None,
    )


def _with_history(own: FindingTracker, past: FindingTracker) -> FindingTracker:
    """A finding stays open even through a run that never got as far as looking at it."""
    still_open = {case.finding.id: replace(case, earlier=True) for case in past.with_status("open")}
    # What was read back from a comment is confirmed, even if this run's record stops short of that.
    recovered = {
        name: case
        for name, case in still_open.items()
        if case.confirmed_at and name in own.cases and not own.cases[name].earlier
    }
    return FindingTracker(still_open | own.cases | recovered, past.dismissals | own.dismissals)


def _is_news(finding: ReportedFinding) -> bool:
    """A fix is reported once, by the run that saw it."""
    return finding.status != "open" and (finding.status != "fixed" or finding.earlier)


def _errors(state: ReviewState) -> list[Problem]:
    return [Problem(text=note.text, remedy=note.remedy) for note in state.notes if note.topic == "error"]


def _unfinished_follow_ups(state: ReviewState) -> list[Problem]:
    causes = Counter(cause_of(item.key, state) for item in state.follow_ups or () if item.key not in state.completed)
    return [
        Problem(
            text=f"{counted(number, 'check')} across scopes unfinished: {sentence(cause.text)}", remedy=cause.remedy
        )
        for cause, number in causes.items()
    ]


def _undecided(findings: Sequence[ReportedFinding], state: ReviewState) -> list[Problem]:
    unverified = Counter(cause_of(finding.id, state) for finding in findings if finding.status == "unverified")
    problems = [
        Problem(text=f"{counted(number, 'candidate')} not verified: {sentence(cause.text)}", remedy=cause.remedy)
        for cause, number in unverified.items()
    ]
    return problems + [
        Problem(
            text=f"Candidate `{finding.id}` ({finding.severity}) {_UNDECIDED[finding.status]}.",
            remedy="Read it. Then fix the code, dismiss it, or take a fresh look (`/review full`, or `--full`).",
        )
        for finding in findings
        if finding.serious and finding.status in _UNDECIDED
    ]


def _requirements(state: ReviewState) -> tuple[ReportedRequirement, ...]:
    return tuple(
        ReportedRequirement(**dict(wanted), status=done.status, note=done.note, code=done.code, tests=done.tests)
        if (done := state.closed.get(wanted.id))
        else ReportedRequirement(**dict(wanted), status="unchecked", note=cause_of(wanted.id, state).text)
        for wanted in (state.frozen.requirements if state.frozen else ())
    )


def _risks(state: ReviewState) -> tuple[ReportedRisk, ...]:
    if state.plan is None or state.prepared is None:
        return ()
    return tuple(
        ReportedRisk(
            id=risk.id,
            question=risk.question,
            paths=risk.paths,
            scopes=tuple(scope.id for scope in state.prepared.scopes if scope.path in risk.paths),
            answers=tuple(sorted({answer.answer for answer in state.risk_answers if answer.key == risk.key})),
        )
        for risk in state.plan.risks
    )
