"""Derives a run's verdict and report from its facts. No model is involved."""

from collections import Counter
from collections.abc import Iterable, Sequence

from bot.core.config.policy import Policy
from bot.core.findings.finding import Span, most_severe_first
from bot.core.findings.tracker import INCONCLUSIVE, FindingTracker, TrackedFinding
from bot.core.ledger.facts import Decided, LedgerEntry, Noted
from bot.core.ledger.state import ReviewState
from bot.core.verdict.coverage import counted, coverage_problems, file_coverage, why_unfinished, with_full_stop
from bot.core.verdict.diagnostics import diagnostics
from bot.core.verdict.report import (
    Decision,
    FileCoverage,
    Problem,
    Report,
    ReportedFinding,
    ReportedRequirement,
    ReportedRisk,
    Verdict,
)

EXIT_CODES = {"pass": 0, "blocked": 1, "incomplete": 3}
_HOW_TO_DECIDE = "Read it. Then fix the code, dismiss it, or take a fresh look (`/review full`, or `--full`)."
_WHY_INCONCLUSIVE = {
    "uncertain": "could be neither confirmed nor refuted",
    "unlocatable": "could not be tied to the source",
}


def build_report(state: ReviewState, history: Sequence[LedgerEntry], policy: Policy | None = None) -> Report:
    """Derives the report of a run. `policy` is used only if the run has recorded none.

    `history` is the rest of the pull request's ledger: the findings of earlier runs, and all decisions.
    """
    prepared = state.prepared
    policy = prepared.policy if prepared else policy or Policy()
    tracker = state.tracker.with_history(FindingTracker.of(entry.fact for entry in history))
    head = prepared.head if prepared else ""
    findings = sorted(
        (reported_finding(finding_id, tracker, policy, head) for finding_id in tracker.findings), key=most_severe_first
    )
    files = file_coverage(state)
    problems = _problems(state, files, findings)
    return Report(
        verdict=_verdict(findings, problems),
        complete=not problems,
        base=prepared.base if prepared else "",
        head=head,
        advisory=policy.advisory,
        summary=state.summary.summary if state.summary else None,
        files=files,
        findings=tuple(finding for finding in findings if finding.status == "open"),
        other_findings=tuple(finding for finding in findings if _is_listed_among_others(finding)),
        problems=tuple(problems),
        warnings=tuple(_problem_of(note) for note in state.notes if note.topic == "warning"),
        requirements=_requirements(state),
        risks=_risks(state),
        limitations=tuple(sorted({limitation.text for limitation in state.limitations})),
        inputs=prepared.inputs if prepared else (),
        settings=prepared.settings if prepared else (),
        decisions=tuple(decisions(history)),
        diagnostics=diagnostics(state),
    )


def decisions(history: Sequence[LedgerEntry]) -> list[Decision]:
    """Returns the decisions among these entries, as a report shows them."""
    return [
        Decision(action=fact.action, by=fact.by, at=entry.at, reason=fact.reason, subject=fact.subject)
        for entry in history
        if isinstance(fact := entry.fact, Decided)
    ]


def reported_finding(finding_id: str, tracker: FindingTracker, policy: Policy, head: str = "") -> ReportedFinding:
    """Returns a finding as a report of this head shows it, with the further places of its fault."""
    own, status = tracker.findings[finding_id], tracker.status(finding_id)
    places = tracker.further_places(finding_id)
    first_place_fixed = status == "open" and own.own_status == "fixed"
    tracked, *others = places if first_place_fixed else [own, *places]
    verdict, dismissal = tracked.verdict, tracker.dismissal_of(finding_id)
    inherited = tracker.inherited_dismissal_of(finding_id)
    dismisser = dismissal if dismissal and dismissal.action == "dismiss" else inherited
    grounds = dismissal or inherited or verdict
    is_closed_by_people = dismissal is not None or tracker.is_set_aside(finding_id)
    tried = tracker.reproductions.get(tracked.finding.id)
    return ReportedFinding(
        **dict(tracked.judged) | {"id": finding_id, "place_of": tracker.listed_in(own)},
        status=status,
        serious=any(policy.blocks(place.judged) for place in (tracked, *others)),
        reviewer_severity=tracked.finding.severity,
        severity_in_doubt=not is_closed_by_people and _is_severity_in_doubt(own, policy),
        also_at=_distinct_spans(others),
        first_place_fixed=first_place_fixed,
        earlier=own.is_confirmed_earlier,
        reason=grounds.reason if grounds else "",
        proof=verdict.evidence if verdict else (),
        dismissed_by=dismisser.by if dismisser else None,
        dismissed_in=inherited.pull if inherited else None,
        lesson=tracker.waiver_of(finding_id) if status == "waived" else None,
        fixed_in=verdict.head if verdict and verdict.verdict == "fixed" else None,
        reproduction=tried.reproduction.as_of(head) if tried else None,
    )


def _is_severity_in_doubt(tracked: TrackedFinding, policy: Policy) -> bool:
    """Whether only an outdated verdict keeps a finding from blocking. A fresh review would not pass without one."""
    is_unjudged = tracked.own_status == "open" and not tracked.is_supported
    return is_unjudged and policy.blocks(tracked.finding) and not policy.blocks(tracked.judged)


def _distinct_spans(places: Iterable[TrackedFinding]) -> tuple[Span, ...]:
    return tuple(dict.fromkeys(Span(**place.finding.model_dump(include=set(Span.model_fields))) for place in places))


def _verdict(findings: Sequence[ReportedFinding], problems: Sequence[Problem]) -> Verdict:
    if any(finding.status == "open" and finding.serious for finding in findings):
        return "blocked"
    return "incomplete" if problems else "pass"


def _is_listed_among_others(finding: ReportedFinding) -> bool:
    """Whether a finding belongs in `other_findings`. A fix is listed only once, by the run that found it."""
    if finding.status == "fixed":
        return finding.is_confirmed_earlier
    return finding.status != "open"


def _problems(state: ReviewState, files: Sequence[FileCoverage], findings: Sequence[ReportedFinding]) -> list[Problem]:
    """Returns every reason why the review is incomplete."""
    open_follow_ups = [item.key for item in state.follow_ups or () if item.key not in state.completed]
    unverified = [finding.id for finding in findings if finding.status == "unverified"]
    problems = [
        *map(_problem_of, state.errors),
        *coverage_problems(state),
        *_problems_by_cause(open_follow_ups, "check", "across scopes unfinished", state),
        *_problems_by_cause(unverified, "candidate", "not verified", state),
        *(_inconclusive(finding) for finding in findings if finding.serious and finding.status in INCONCLUSIVE),
        *(_in_doubt(finding) for finding in findings if finding.severity_in_doubt),
    ]
    if not problems and (state.follow_ups is None or any(file.state == "unreviewed" for file in files)):
        return [Problem(text="The review did not finish.", remedy="Review again: finished work is kept.")]
    return problems


def _problem_of(note: Noted) -> Problem:
    return Problem(text=note.text, remedy=note.remedy, output=note.output)


def _problems_by_cause(items: Iterable[str], noun: str, outcome: str, state: ReviewState) -> list[Problem]:
    """Returns one problem for each cause that left some of these items unfinished."""
    causes = Counter(why_unfinished(item, state) for item in items)
    return [
        Problem(text=f"{counted(number, noun)} {outcome}: {with_full_stop(cause.text)}", remedy=cause.remedy)
        for cause, number in causes.items()
    ]


def _inconclusive(finding: ReportedFinding) -> Problem:
    return Problem(
        text=f"Candidate `{finding.id}` ({finding.severity}) {_WHY_INCONCLUSIVE[finding.status]}.",
        remedy=_HOW_TO_DECIDE,
    )


def _in_doubt(finding: ReportedFinding) -> Problem:
    return Problem(
        text=f"Finding `{finding.id}` was reported as {finding.reviewer_severity}, and judged {finding.severity} in an "
        "earlier review. This review could not confirm that.",
        remedy=_HOW_TO_DECIDE,
    )


def _requirements(state: ReviewState) -> tuple[ReportedRequirement, ...]:
    if state.requirements is None:
        return ()
    rows = []
    for requirement in state.requirements.requirements:
        if answer := state.closed_requirements.get(requirement.id):
            row = ReportedRequirement(
                **dict(requirement), status=answer.status, note=answer.note, code=answer.code, tests=answer.tests
            )
        else:
            cause = why_unfinished(requirement.id, state)
            row = ReportedRequirement(**dict(requirement), status="unchecked", note=cause.text)
        rows.append(row)
    return tuple(rows)


def _risks(state: ReviewState) -> tuple[ReportedRisk, ...]:
    if state.prepared is None:
        return ()
    return tuple(
        ReportedRisk(
            id=risk.id,
            question=risk.question,
            paths=risk.paths,
            scopes=tuple(scope.id for scope in state.prepared.scopes if scope.path in risk.paths),
            answers=tuple(sorted({answer.answer for answer in state.risk_answers if answer.key == risk.key})),
        )
        for risk in state.risks
    )
