"""The plain words and figures that every format shares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeVar

from bot.core.findings.finding import Span
from bot.core.verdict.report import Diagnostics, FileCoverage, Report, ReportedFinding
from bot.render.document import Tone

_Amount = TypeVar("_Amount", int, float)

UNKNOWN = "unknown"
STATUSES = {
    "open": "Confirmed",
    "fixed": "Fixed",
    "refuted": "Refuted",
    "dismissed": "Dismissed",
    "uncertain": "Uncertain",
    "unverified": "Not verified",
    "pre_existing": "Pre-existing",
    "unlocatable": "Not located",
    "duplicate": "Duplicate",
}
UNDECIDED = ("uncertain", "unverified", "unlocatable")
REQUIREMENT_STATUSES = {"met": "Met", "unmet": "Not met", "not_checkable": "Not checkable", "unchecked": "Not checked"}
ACTIONS = {
    "dismiss": "dismissed",
    "withdraw": "withdrew",
    "reinstate": "reinstated",
    "accept": "accepted the incomplete review",
    "pause": "paused automatic reviews",
    "resume": "resumed automatic reviews",
    "cancel": "cancelled a review",
    "review": "asked for a review",
    "refill": "allowed more rounds",
}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def figure(number: int | None) -> str:
    return UNKNOWN if number is None else f"{number:,}"


def money(usd: float | None) -> str:
    if usd is None:
        return UNKNOWN
    if 0 < usd < 0.0001:
        return "under US$0.0001"
    return f"US${usd:.4f}" if 0 < usd < 0.01 else f"US${usd:,.2f}"


def data(size: int) -> str:
    if size < 1000:
        return count(size, "byte")
    return f"{size / 1000:.1f} kB" if size < 999_950 else f"{size / 1_000_000:,.1f} MB"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if rest else f"{minutes} min"


def moment(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M UTC")


def short(commit: str) -> str:
    return commit[:7] if len(commit) in (40, 64) else commit


def clip(text: str, longest: int) -> str:
    spare = len(text) - longest
    return f"{text[:longest]}… ({count(spare, 'more character')})" if spare > 0 else text


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {number:,}" for name, number in counts.items())


def line_suffix(span: Span) -> str:
    """Empty for a whole file."""
    if not span.start:
        return ""
    return f":{span.start}-{span.end}" if span.end > span.start else f":{span.start}"


@dataclass(frozen=True, slots=True)
class Totals:
    """Changed lines. `total` leaves out the excluded ones."""

    reviewed: int
    reused: int
    unreviewed: int
    excluded: int

    @property
    def done(self) -> int:
        return self.reviewed + self.reused

    @property
    def total(self) -> int:
        return self.done + self.unreviewed

    def __str__(self) -> str:
        excluded = f" · {self.excluded:,} excluded" if self.excluded else ""
        return f"{self.done:,} of {count(self.total, 'line')} reviewed{excluded}"


def totals(report: Report) -> Totals:
    names = ("reviewed", "reused", "unreviewed", "excluded")
    return Totals(*(sum(getattr(file, name) for file in report.files) for name in names))


def is_unreviewed(file: FileCoverage) -> bool:
    return file.state == "unreviewed" or file.unreviewed > 0


def is_unfinished(report: Report) -> bool:
    return report.verdict == "incomplete" or not report.complete


def title(report: Report) -> str:
    """Plain text, for the title of a check."""
    findings = count(len(report.findings), "finding") if report.findings else "No findings"
    parts = [findings, str(totals(report))]
    if report.accepted:
        parts.insert(0, f"Accepted by {clip(report.accepted.by, 60)}")
    elif is_unfinished(report):
        parts.insert(0, "Incomplete")
    if report.advisory:
        parts.append(f"Advisory (verdict: {report.verdict})")
    return " · ".join(parts)


def progress(report: Report) -> str:
    if not report.files:
        return "Reading the change"
    waiting = len(with_status(report, "unverified"))
    return str(totals(report)) + (f" · {count(waiting, 'candidate')} to verify" if waiting else "")


@dataclass(frozen=True, slots=True)
class Headline:
    word: str
    sentence: str
    tone: Tone


def headline(report: Report) -> Headline:
    if report.estimate:
        return Headline("Dry run", "Nothing was sent to a model.", "plain")
    if report.verdict == "blocked":
        blocking = count(sum(finding.serious for finding in report.findings), "confirmed finding")
        unfinished = " The review is also incomplete." if is_unfinished(report) else ""
        effect = "would block the merge" if report.advisory else "to fix before merging"
        return Headline("Blocked", f"{blocking} {effect}.{unfinished}", "bad")
    if report.accepted:
        return Headline("Accepted", "The review is incomplete, and was accepted as it is.", "warn")
    if is_unfinished(report):
        return Headline("Incomplete", "The review did not finish, so it is not a pass.", "warn")
    if report.findings:
        return Headline("Passed", f"Nothing blocks, with {count(len(report.findings), 'finding')} to look at.", "good")
    if not report.files:
        return Headline("Passed", "There is no change to review.", "good")
    if all(file.state == "excluded" for file in report.files):
        return Headline("Passed", "Every changed file is excluded from review.", "good")
    return Headline("Passed", "No fault was confirmed in this change.", "good")


def blocks_merge(finding: ReportedFinding, report: Report) -> bool:
    return finding.status == "open" and finding.serious and not report.advisory


def reason_label(finding: ReportedFinding) -> str:
    if finding.status == "dismissed":
        return "Reason for dismissal"
    return "Verifier" if finding.origin == "model" and finding.status != "unverified" else "Note"


def with_status(report: Report, *statuses: str) -> list[ReportedFinding]:
    return [finding for finding in report.other_findings if finding.status in statuses]


def independence(diagnostics: Diagnostics) -> str:
    if diagnostics.independent_verification:
        return "Verification is independent: it uses a model of another family."
    return "Verification is not independent: it uses a fresh conversation, but no model of another family."


@dataclass(frozen=True, slots=True)
class Budget:
    """`share` is None where the spend is unknown."""

    name: str
    spent: str
    limit: str
    share: float | None


def budget(name: str, spent: _Amount | None, limit: _Amount, show: Callable[[_Amount], str]) -> Budget:
    if spent is None:
        return Budget(name, UNKNOWN, show(limit), None)
    return Budget(name, show(spent), show(limit), min(spent / limit, 1) if limit else float(spent > 0))


def budgets(diagnostics: Diagnostics) -> list[Budget]:
    limits = diagnostics.limits
    return [
        budget("Cost", diagnostics.cost_usd, limits.max_cost_usd, money),
        budget("Model calls", diagnostics.model_calls, limits.max_calls, figure),
        budget("Sent", diagnostics.request_bytes, limits.max_run_bytes, data),
        budget("Time", diagnostics.seconds, limits.max_seconds, duration),
    ]


def spend(diagnostics: Diagnostics) -> str:
    if not diagnostics.model_calls:
        return "No model call was made."
    return " · ".join(
        f"{budget.name} {UNKNOWN}" if budget.share is None else f"{budget.name} {budget.spent} of {budget.limit}"
        for budget in budgets(diagnostics)
    )
