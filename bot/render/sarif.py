"""The report as SARIF 2.1.0, for code scanning and editors."""

from typing import Any
from urllib.parse import quote

from bot.core.findings.finding import Origin, Span
from bot.core.value import digest
from bot.core.verdict.report import Problem, Report, ReportedFinding
from bot.render import wording
from bot.render.findings import cited
from bot.render.sanitize import visible

_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}
# Each rule's id, what it reports, and what to do about it.
_RULES: dict[Origin, tuple[str, str, str]] = {
    "model": (
        "defect",
        "A fault that a model found and a second conversation confirmed.",
        "The message gives the trigger, the impact and a fix. Check them against the quoted lines.",
    ),
    "secret": ("secret", "The change adds a secret.", "Revoke the secret, and take it out of the change's history."),
    "conflict": (
        "conflict-marker",
        "The change leaves a merge conflict marker.",
        "Finish resolving the conflict, and remove the markers.",
    ),
    "config": (
        "broken-config",
        "The change breaks Diffproof's configuration.",
        "Correct the file. `diffproof doctor` checks it.",
    ),
    "dependency": (
        "new-package-source",
        "A lock file takes packages from a new address.",
        "Make sure that the address is meant and trusted, or lock the packages from the usual registry.",
    ),
}


def report_sarif(report: Report) -> dict[str, Any]:
    """Results are the confirmed, open findings. What is undecided or unreviewed is told in the invocation."""
    rules = [_rule(*rule) for rule in _RULES.values()]
    old_paths = {file.path: file.old_path for file in report.files}
    run = {
        "tool": {"driver": {"name": "Diffproof", "version": report.diagnostics.version, "rules": rules}},
        "columnKind": "utf16CodeUnits",
        "invocations": [_invocation(report)],
        "results": [_result(finding, old_paths) for finding in report.findings],
        "properties": {"verdict": report.verdict, "base": report.base, "head": report.head},
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _rule(name: str, text: str, advice: str) -> dict[str, Any]:
    return {
        "id": name,
        "shortDescription": {"text": text},
        "fullDescription": {"text": f"{text} {advice}"},
        "help": {"text": advice},
    }


def _result(finding: ReportedFinding, old_paths: dict[str, str]) -> dict[str, Any]:
    fields = (("Trigger", finding.trigger), ("Impact", finding.impact), ("Fix", finding.fix))
    removed = [f"On removed code: {_old_place(finding, old_paths)}"] if finding.side == "old" else []
    text = "\n\n".join([finding.title, *removed, *(f"{label}: {text}" for label, text in fields if text)])
    result: dict[str, Any] = {
        "ruleId": _RULES[finding.origin][0],
        "level": _LEVELS[finding.severity],
        "message": _message(text),
        "locations": [_location(finding)],
        # A finding keeps its id when its code moves or its wording changes. Code scanning reads only the line hash.
        "partialFingerprints": {
            "primaryLocationLineHash": f"{digest(finding.id)[:16]}:1",
            "diffproofFinding/v1": finding.id,
        },
        "properties": {"severity": finding.severity, "blocking": finding.serious},
    }
    if related := cited(finding):
        result["relatedLocations"] = [
            {
                "id": number,
                **_location(span),
                "message": _message("Evidence" if span.side == "new" else f"Evidence: {_old_place(span, old_paths)}"),
            }
            for number, span in enumerate(related, 1)
        ]
    return result


def _invocation(report: Report) -> dict[str, Any]:
    unfinished = wording.is_unfinished(report)
    notifications = [
        *([_notification("error", f"The review is incomplete: {wording.totals(report)}.")] if unfinished else []),
        *(_notification("error", _told(problem)) for problem in report.problems),
        *(_notification("warning", _told(problem)) for problem in report.warnings),
        *(
            _notification("warning", f"{wording.STATUSES[finding.status]}: {finding.title}", finding.path)
            for finding in wording.with_status(report, *wording.UNDECIDED)
        ),
        *(
            _notification("warning", f"Not reviewed: {file.reason}" if file.reason else "Not reviewed.", file.path)
            for file in report.files
            if wording.is_unreviewed(file)
        ),
    ]
    return {"executionSuccessful": not unfinished, "toolExecutionNotifications": notifications}


def _notification(level: str, text: str, path: str = "") -> dict[str, Any]:
    where = {"locations": [{"physicalLocation": _file(path)}]} if path else {}
    return {"level": level, "message": _message(text), **where}


def _told(problem: Problem) -> str:
    return f"{problem.text} {problem.remedy}".strip()


def _old_place(span: Span, old_paths: dict[str, str]) -> str:
    return f"{old_paths.get(span.path, span.path)}{wording.line_suffix(span)} before the change"


def _location(span: Span) -> dict[str, Any]:
    return {"physicalLocation": _file(span.path) | {"region": _region(span)}}


def _region(span: Span) -> dict[str, Any]:
    """Returns the span's lines in the head. One that has none gets the file's start, as a region is required."""
    if not span.start or span.side == "old":
        return {"startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 1}
    last_line = span.quote.removesuffix("\n").rpartition("\n")[2]
    width = len(last_line.encode("utf-16-le", errors="replace")) // 2
    lines = {"startLine": span.start, "startColumn": 1, "endLine": span.end, "endColumn": width + 1}
    return {**lines, "snippet": {"text": span.quote}}


def _file(path: str) -> dict[str, Any]:
    return {"artifactLocation": {"uri": quote(path, errors="replace"), "uriBaseId": "%SRCROOT%"}}


def _message(text: str) -> dict[str, str]:
    # Even SARIF's plain text has `[text](target)` links.
    return {"text": visible(text).replace("](", "] (")}
