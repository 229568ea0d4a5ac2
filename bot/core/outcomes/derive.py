"""Derives the rows of a pull request's outcomes from its runs and facts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from bot.core.findings.learned import Learned
from bot.core.findings.tracker import FindingTracker
from bot.core.ledger.facts import Decided, Fact, LedgerEntry
from bot.core.ledger.state import ReviewState
from bot.core.outcomes.rows import AcceptanceRow, FindingOutcome, FindingRow, PullOutcomes, PullState, RunOutcome
from bot.core.runs.run import Run
from bot.core.value import digest
from bot.core.verdict.assessment import assess_run
from bot.core.verdict.build import reported_finding
from bot.core.verdict.present import present_verdict, reached_verdict
from bot.core.verdict.report import ReportedFinding

STILL_OPEN: dict[PullState, FindingOutcome] = {
    "open": "open",
    "merged": "open_at_merge",
    "closed": "closed_unmerged",
    "unknown": "unknown",
}
_NOW = float("inf")


@dataclass(frozen=True, slots=True)
class RunRecord:
    """A run, its own facts, and the history before it, without what the repository has learned."""

    run: Run
    facts: Sequence[Fact]
    history: Sequence[LedgerEntry]


@dataclass(frozen=True, slots=True)
class PullRecord:
    """What is stored of a pull request."""

    state: PullState
    # When it was merged or closed.
    ended: float | None
    # The runs whose rows are to be made, oldest first: all that are stored, or all from the first that has changed.
    runs: Sequence[RunRecord]
    # With the forgotten lessons. `forgotten` has the time for each of those, by its id.
    learned: Learned = field(default_factory=Learned)
    forgotten: Mapping[str, float] = field(default_factory=dict)


def derive_outcomes(record: PullRecord, known: Sequence[FindingRow] = ()) -> PullOutcomes:
    """Returns all findings' rows, and the rows of these runs and the acceptances. Doing this again changes nothing.

    `known` are the rows that its findings have so far. They tell what pruned or unchanged runs had found.
    """
    findings = {row.id: row for row in known}
    runs = []
    for each in record.runs:
        state = ReviewState.of(each.facts)
        runs.append(_run_row(each.run, state, _history_at(_NOW, each, record)))
        if each.run.request.kind == "review" and each.run.created <= (record.ended or _NOW):
            findings = _finding_rows(each, state, record, findings)
    acceptances = _acceptance_rows(record.runs[-1].history) if record.runs else ()
    return PullOutcomes(tuple(runs), tuple(findings.values()), acceptances)


def _history_at(time: float, run: RunRecord, record: PullRecord) -> list[LedgerEntry]:
    """Returns a run's history with only the decisions, lessons and dismissals that held at some time."""
    lessons = [each for each in record.learned.lessons if each.at <= time]
    learned = Learned(
        lessons=tuple(each for each in lessons if each.id not in record.forgotten or time < record.forgotten[each.id]),
        dismissals=tuple(each for each in record.learned.dismissals if each.at <= time),
    )
    entries = [entry for entry in run.history if entry.at <= time or not isinstance(entry.fact, Decided)]
    return [LedgerEntry("", 0, learned), *entries]


def _run_row(run: Run, state: ReviewState, history: Sequence[LedgerEntry]) -> RunOutcome:
    report = assess_run(run, state, history).report
    calls = report.diagnostics.calls
    is_timed = reached_verdict(run) and not run.without_model
    return RunOutcome(
        id=run.id,
        kind=run.request.kind,
        started=run.created,
        head=run.head,
        author=run.author,
        asked_by=run.request.by,
        verdict=present_verdict(run, report) if run.request.kind == "review" else None,
        seconds_to_verdict=round(max(run.finished - run.created, 0), 1) if is_timed and run.finished else None,
        spend_usd=sum(call.cost_usd or 0 for call in calls if not call.cost_is_upper_bound),
        reserved_usd=sum(call.cost_usd or 0 for call in calls if call.cost_is_upper_bound),
        calls=len(calls),
        unpriced_calls=sum(call.cost_usd is None for call in calls),
        reviewed_lines=sum(file.reviewed for file in report.files),
        reused_lines=sum(file.reused for file in report.files),
    )


def _finding_rows(
    review: RunRecord, state: ReviewState, record: PullRecord, known: Mapping[str, FindingRow]
) -> dict[str, FindingRow]:
    """Returns `known` with what a review has confirmed or closed. Nothing after a merge or close counts."""
    run, end = review.run, record.ended or _NOW
    at_end, at_verdict = (
        state.tracker.with_history(FindingTracker.of(entry.fact for entry in _history_at(time, review, record)))
        for time in (end, min(run.finished or end, end))
    )
    # Without any decision, a finding is open if it is confirmed and repeats no other.
    undecided = FindingTracker(at_end.findings)
    policy = state.prepared.policy if state.prepared else run.policy
    rows = dict(known)
    for name, tracked in at_end.findings.items():
        finding, row = reported_finding(name, at_end, policy), known.get(name)
        is_confirmed = finding.status == "open" or undecided.is_open(name)
        # A review that was stopped has shown nobody a new finding. What it closed stays closed, though.
        if is_confirmed and (run.reviewed or row):
            was_open = finding.status == "open" or at_verdict.is_open(name)
            row = FindingRow(
                id=name,
                found=row.found if row else run.created,
                severity=finding.severity,
                outcome=STILL_OPEN[record.state],
                was_block=(run.reviewed and finding.serious and was_open) or bool(row and row.was_block),
                is_reproduced=_is_reproduced(finding, row),
            )
            rows[name] = _closed(row, finding)
        elif row and row.outcome in STILL_OPEN.values() and tracked.own_status == "open":
            # It is a further place of another finding, and counted only while it alone was open.
            del rows[name]
        elif row and finding.earlier:
            rows[name] = _closed(row, finding)
    return rows


def _is_reproduced(finding: ReportedFinding, row: FindingRow | None) -> bool | None:
    """Whether a script has ever shown the finding, or None if none was tried to the end."""
    before = row.is_reproduced if row else None
    if finding.reproduction is None or finding.reproduction.status == "unavailable":
        return before
    return before or finding.reproduction.status == "reproduced"


def _closed(row: FindingRow, finding: ReportedFinding) -> FindingRow:
    """Returns a row with the outcome that has closed its finding, or as it is if nothing has."""
    outcome: FindingOutcome
    match finding.status:
        case "dismissed":
            return replace(row, outcome="dismissed", reason=finding.reason)
        case "fixed" | "waived":
            outcome = finding.status
        case "refuted" | "pre_existing":
            outcome = "withdrawn"
        case _:
            return row
    return replace(row, outcome=outcome, reason="")


def _acceptance_rows(history: Sequence[LedgerEntry]) -> tuple[AcceptanceRow, ...]:
    """Returns one row for each command that accepted. A command whose job was repeated may have several facts."""
    rows: dict[str, AcceptanceRow] = {}
    for entry in history:
        if isinstance(fact := entry.fact, Decided) and fact.action == "accept":
            name = digest(fact.origin, fact.by, fact.subject)
            rows.setdefault(name, AcceptanceRow(name, entry.at, fact.by, fact.reason))
    return tuple(rows.values())
