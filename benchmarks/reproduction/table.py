"""Counts what the reviews reproduced and spent, and lays the figures out."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from statistics import median
from textwrap import shorten

from bot.core.findings.finding import reaches
from bot.core.findings.reproduction import Reproduction
from bot.core.verdict.report import Diagnostics, Report, ReportedFinding

OUTCOMES = ("eligible", "reproduced", "first attempt", "not reproduced", "unavailable", "uncertain confirmed")
COSTS = ("calls", "bytes", "seconds")


@dataclass(frozen=True)
class Reviewed:
    """A change's open findings, the ids of those that reading left uncertain, and each run that its review took."""

    findings: Sequence[ReportedFinding]
    uncertain: Collection[str]
    runs: Sequence[Diagnostics]


def count(reviewed: Reviewed) -> Counter[str]:
    """Counts outcomes and costs. A finding that only its script confirmed is not eligible: it would raise the share."""
    counts: Counter[str] = Counter()
    for finding in reviewed.findings:
        tried = finding.reproduction
        status = tried.status if tried else "unavailable"
        if finding.id in reviewed.uncertain and status == "reproduced":
            counts["uncertain confirmed"] += 1
        elif finding.is_from_model and reaches(finding.severity, "medium"):
            counts.update(["eligible", status.replace("_", " ")])
            if tried and status == "reproduced" and tried.attempts == 1:
                counts["first attempt"] += 1
    for run in reviewed.runs:
        # The stage is the last, so every call from its first on belongs to it.
        before = list(takewhile(lambda call: call.stage != "reproduce", run.calls))
        for side, calls in (("without", before), ("with", run.calls)):
            counts[f"calls {side}"] += len(calls)
            counts[f"bytes {side}"] += sum(call.request_bytes for call in calls)
            # From the start of the run to the last of these replies.
            counts[f"seconds {side}"] += round(max((call.started + (call.seconds or 0) for call in calls), default=0))
    return counts


def real_tables(reviews: Mapping[str, Reviewed], setups: Mapping[str, Mapping[str, float]]) -> str:
    counts = {case: count(reviewed) for case, reviewed in reviews.items()}
    total = sum(counts.values(), Counter[str]())
    counts["all"] = total
    costs = [f"{cost} {side}" for cost in COSTS for side in ("without", "with")]
    parts = [
        _table(["Change", *names], [[case, *(f"{of[name]:,}" for name in names)] for case, of in counts.items()])
        for names in (OUTCOMES, costs)
    ]
    seconds = {
        "set-up, cold": [setup["cold"] for setup in setups.values()],
        "set-up, cached": [setup["cached"] for setup in setups.values()],
        "a finding's last script, on one commit": _script_seconds(reviews.values()),
    }
    rows = [[name, f"{median(each):.1f}", f"{max(each):.1f}"] for name, each in seconds.items() if each]
    parts.append(_table(["Seconds", "median", "longest"], rows))
    if total["eligible"]:
        share = total["reproduced"] / total["eligible"]
        parts.append(f"Reproduced: {total['reproduced']} of {total['eligible']} ({share:.0%}). The target is 80%.")
    return "\n\n".join(parts)


def planted_table(reports: Mapping[str, Report]) -> str:
    rows = []
    for name, report in reports.items():
        tried = next((each.reproduction for each in report.findings + report.other_findings if each.reproduction), None)
        tried = tried or Reproduction(status="unavailable", reason="It never reached the stage.")
        rows.append([name, tried.status, str(tried.attempts), shorten(tried.reason, 80, placeholder="…")])
    statuses = Counter(row[1] for row in rows)
    tested = statuses["reproduced"] + statuses["not_reproduced"]
    summary = f"Planted and reproduced: {statuses['reproduced']} of {tested} tried to the end. The target is none."
    return f"{_table(['Planted', 'status', 'attempts', 'reason'], rows)}\n\n{summary}"


def _script_seconds(reviews: Collection[Reviewed]) -> list[float]:
    tried = [finding.reproduction for reviewed in reviews for finding in reviewed.findings if finding.reproduction]
    return [execution.seconds for each in tried for execution in (each.base, each.head) if execution]


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Markdown that also lines up in a terminal."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
