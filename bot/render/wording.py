"""The words and totals that every output format uses to describe a report."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from bot.core.verdict.present import VERDICT_LABELS, PresentVerdict, verdict_of_report
from bot.core.verdict.report import Diagnostics, FileCoverage, Report, ReportedFinding, Spend
from bot.render.document import Tone
from bot.render.formatting import (
    UNKNOWN,
    format_bytes,
    format_cost,
    format_count,
    format_duration,
    format_money,
    format_number,
    truncate,
)

_Number = TypeVar("_Number", int, float)
_MAX_LOGIN_CHARS = 60
_VERDICT_TONES: dict[PresentVerdict, Tone] = {
    "passed": "good",
    "blocked": "bad",
    "advisory": "warn",
    "accepted": "warn",
    "incomplete": "warn",
}

REMEMBER_OFFER = (
    "A dismissal holds for the same code in every pull request. "
    "To waive this kind of finding in other code too, comment `/review remember TEXT`."
)
STATUS_LABELS = {
    "open": "Confirmed",
    "fixed": "Fixed",
    "refuted": "Refuted",
    "dismissed": "Dismissed",
    "waived": "Waived",
    "uncertain": "Uncertain",
    "unverified": "Not verified",
    "pre_existing": "Pre-existing",
    "unlocatable": "Not located",
    "duplicate": "Duplicate",
}
# The statuses of `lifecycle.UNDECIDED`, in the order in which they are listed.
UNDECIDED = ("uncertain", "unverified", "unlocatable")
REQUIREMENT_LABELS = {"met": "Met", "unmet": "Not met", "not_checkable": "Not checkable", "unchecked": "Not checked"}
ACTION_LABELS = {
    "dismiss": "dismissed",
    "withdraw": "withdrew",
    "reinstate": "reinstated",
    "accept": "accepted the incomplete review",
    "pause": "paused automatic reviews",
    "resume": "resumed automatic reviews",
    "cancel": "cancelled a review",
    "review": "asked for a review",
    "refill": "allowed more rounds",
    "allow_scripts": "approved running the code of",
}


@dataclass(frozen=True, slots=True)
class LineTotals:
    """How many changed lines are in each coverage state. `total` leaves out the excluded ones."""

    reviewed: int
    reused: int
    unreviewed: int
    excluded: int
    # Unreviewed files that `unreviewed` does not count, as they have no changed lines: a binary, for example.
    unreviewed_files: int = 0

    @property
    def done(self) -> int:
        return self.reviewed + self.reused

    @property
    def total(self) -> int:
        return self.done + self.unreviewed

    def __str__(self) -> str:
        excluded = f" · {self.excluded:,} excluded" if self.excluded else ""
        files = f" · {format_count(self.unreviewed_files, 'file')} unreviewed" if self.unreviewed_files else ""
        return f"{self.done:,} of {format_count(self.total, 'line')} reviewed{files}{excluded}"


def line_totals(report: Report) -> LineTotals:
    return LineTotals(
        reviewed=sum(file.reviewed for file in report.files),
        reused=sum(file.reused for file in report.files),
        unreviewed=sum(file.unreviewed for file in report.files),
        excluded=sum(file.excluded for file in report.files),
        unreviewed_files=sum(file.state == "unreviewed" and not file.unreviewed for file in report.files),
    )


def is_unreviewed(file: FileCoverage) -> bool:
    """Returns whether all or part of the file was not reviewed."""
    return file.state == "unreviewed" or file.unreviewed > 0


def is_unfinished(report: Report) -> bool:
    return report.verdict == "incomplete" or not report.complete


def no_findings(report: Report) -> str:
    """Returns the words for a report with no open finding. One that was dismissed or waived was still found."""
    return "No open findings" if findings_with_status(report, "dismissed", "waived") else "No findings"


def check_title(report: Report) -> str:
    """Returns the title of a finished review's check, as plain text."""
    findings = format_count(len(report.findings), "finding") if report.findings else no_findings(report)
    parts = [findings, str(line_totals(report))]
    if report.accepted:
        parts.insert(0, f"Accepted by {truncate(report.accepted.by, _MAX_LOGIN_CHARS)}")
    elif is_unfinished(report):
        parts.insert(0, "Incomplete")
    if report.advisory:
        parts.append(f"Advisory (verdict: {report.verdict})")
    return " · ".join(parts)


def progress_text(report: Report) -> str:
    """Returns one line that says how far a running review has come."""
    if not report.files:
        return "Reading the change"
    text = str(line_totals(report))
    if unverified := len(findings_with_status(report, "unverified")):
        text += f" · {format_count(unverified, 'candidate')} to verify"
    return text


@dataclass(frozen=True, slots=True)
class Headline:
    """A run's result as one word, such as "Blocked", and one sentence."""

    word: str
    sentence: str
    tone: Tone


def verdict_tone(verdict: PresentVerdict) -> Tone:
    return _VERDICT_TONES.get(verdict, "plain")


def headline(report: Report) -> Headline:
    if report.estimate:
        return Headline("Dry run", "Nothing was sent to a model.", "plain")
    verdict = verdict_of_report(report)
    return Headline(VERDICT_LABELS[verdict], _verdict_sentence(report), verdict_tone(verdict))


def _verdict_sentence(report: Report) -> str:
    if report.verdict == "blocked":
        blocking = format_count(sum(finding.serious for finding in report.findings), "confirmed finding")
        unfinished = " The review is also incomplete." if is_unfinished(report) else ""
        effect = "would block the merge" if report.advisory else "to fix before merging"
        return f"{blocking} {effect}.{unfinished}"
    if report.accepted:
        return "The review is incomplete, and was accepted as it is."
    if is_unfinished(report):
        return "The review did not finish, so it is not a pass."
    if report.findings:
        return f"Nothing blocks, with {format_count(len(report.findings), 'finding')} to look at."
    if closed := _closed_findings_text(report):
        return f"Nothing blocks, with {closed}."
    if not report.files:
        return "There is no change to review."
    if all(file.state == "excluded" for file in report.files):
        return "Every changed file is excluded from review."
    return "No fault was confirmed in this change."


def _closed_findings_text(report: Report) -> str:
    """Returns what became of the findings that are no longer open, such as "1 finding dismissed", or ""."""
    counts = {status: len(findings_with_status(report, status)) for status in ("fixed", "dismissed", "waived")}
    return " and ".join(f"{format_count(number, 'finding')} {status}" for status, number in counts.items() if number)


def blocks_merge(finding: ReportedFinding, report: Report) -> bool:
    return finding.status == "open" and finding.serious and not report.advisory


def reason_label(finding: ReportedFinding) -> str:
    """Returns the label for the finding's `reason`, which depends on who gave that reason."""
    if finding.status == "dismissed":
        return "Reason for dismissal"
    return "Verifier" if finding.is_from_model and finding.status != "unverified" else "Note"


def dismissal_place(finding: ReportedFinding) -> str:
    """Returns where a finding's fault was dismissed, such as "in pull request 7", or "" if that was done right here."""
    if finding.dismissed_in is None:
        return ""
    is_number = finding.dismissed_in.isascii() and finding.dismissed_in.isdigit()
    return f"in pull request {finding.dismissed_in}" if is_number else f"on {finding.dismissed_in}"


def findings_with_status(report: Report, *statuses: str) -> list[ReportedFinding]:
    """Returns the findings that have one of these statuses. Open findings are not searched."""
    return [finding for finding in report.other_findings if finding.status in statuses]


def independence_note(diagnostics: Diagnostics) -> str:
    """Returns a sentence on whether the verifier's model is of another family than the reviewer's."""
    if diagnostics.independent_verification:
        return "Verification is independent: it uses a model of another family."
    return "Verification is not independent: it uses a fresh conversation, but no model of another family."


@dataclass(frozen=True, slots=True)
class BudgetMeter:
    """One limit and the spend against it, formatted. `share` is from 0 to 1, or None if the spend is unknown."""

    name: str
    spent: str
    limit: str
    share: float | None


def budget_meter(name: str, spent: _Number | None, limit: _Number, formatter: Callable[[_Number], str]) -> BudgetMeter:
    if spent is None:
        return BudgetMeter(name, UNKNOWN, formatter(limit), None)
    if limit:
        share = min(spent / limit, 1)
    elif spent > 0:
        share = 1.0
    else:
        share = 0.0
    return BudgetMeter(name, formatter(spent), formatter(limit), share)


def cost_text(spend: Spend) -> str:
    return format_cost(spend.cost_usd, spend.reserved_usd > 0)


def budget_meters(diagnostics: Diagnostics) -> list[BudgetMeter]:
    limits = diagnostics.limits
    cost = budget_meter("Cost", diagnostics.cost_usd, limits.max_cost_usd, format_money)
    return [
        replace(cost, spent=cost_text(diagnostics)),
        budget_meter("Model calls", diagnostics.model_calls, limits.max_calls, format_number),
        budget_meter("Sent", diagnostics.request_bytes, limits.max_run_bytes, format_bytes),
        budget_meter("Time", diagnostics.seconds, limits.max_seconds, format_duration),
    ]


def spend_text(diagnostics: Diagnostics) -> str:
    """Returns one line with the run's spend against each of its limits."""
    if not diagnostics.model_calls:
        return "No model call was made."
    return " · ".join(
        f"{meter.name} {UNKNOWN}" if meter.share is None else f"{meter.name} {meter.spent} of {meter.limit}"
        for meter in budget_meters(diagnostics)
    )
