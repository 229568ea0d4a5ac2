"""The report as SARIF 2.1.0, for code scanning and editors."""

from typing import Any, NamedTuple
from urllib.parse import quote

from bot.core.findings.finding import Origin, Span
from bot.core.value import digest
from bot.core.verdict.report import Problem, Report, ReportedFinding
from bot.render import reproduction, wording
from bot.render.findings import ALSO_AT, cited_spans, explanation
from bot.render.formatting import line_suffix
from bot.render.plain import problem_text, reproduction_outcome
from bot.render.sanitize import escape_invisible

_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}


class _Rule(NamedTuple):
    id: str
    description: str
    advice: str


_RULES: dict[Origin, _Rule] = {
    "model": _Rule(
        "defect",
        "A fault that a model found and a second conversation confirmed.",
        "The message gives the trigger, the impact and a fix. Check them against the quoted lines.",
    ),
    "secret": _Rule(
        "secret", "The change adds a secret.", "Revoke the secret, and take it out of the change's history."
    ),
    "conflict": _Rule(
        "conflict-marker",
        "The change leaves a merge conflict marker.",
        "Finish resolving the conflict, and remove the markers.",
    ),
    "config": _Rule(
        "broken-config",
        "The change breaks Diffproof's configuration.",
        "Correct the file. `diffproof doctor` checks it.",
    ),
    "dependency": _Rule(
        "new-package-source",
        "A lock file takes packages from a new address.",
        "Make sure that the address is meant and trusted, or lock the packages from the usual registry.",
    ),
}


def report_sarif(report: Report) -> dict[str, Any]:
    """Returns the report as a SARIF log.

    Its results are the confirmed, open findings. What is undecided, waived or unreviewed becomes a notification,
    since code scanning would raise an alert even for a result that is marked as suppressed.
    """
    rules = [_rule_descriptor(rule) for rule in _RULES.values()]
    old_paths = {file.path: file.old_path for file in report.files}
    run = {
        "tool": {"driver": {"name": "Diffproof", "version": report.diagnostics.version, "rules": rules}},
        "columnKind": "utf16CodeUnits",
        "invocations": [_invocation(report)],
        "results": [_result(finding, old_paths) for finding in report.findings],
        "properties": {"verdict": report.verdict, "base": report.base, "head": report.head},
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _rule_descriptor(rule: _Rule) -> dict[str, Any]:
    return {
        "id": rule.id,
        "shortDescription": {"text": rule.description},
        "fullDescription": {"text": f"{rule.description} {rule.advice}"},
        "help": {"text": rule.advice},
    }


def _result(finding: ReportedFinding, old_paths: dict[str, str]) -> dict[str, Any]:
    paragraphs = [finding.title]
    if finding.side == "old":
        paragraphs.append(f"On removed code: {_old_location_text(finding, old_paths)}")
    paragraphs += [f"{field.label}: {field.text}" for field in explanation(finding)]
    for span in finding.also_at:
        place = f"{span.path}{line_suffix(span)}" if span.side == "new" else _old_location_text(span, old_paths)
        paragraphs.append(f"{ALSO_AT}: {place}")
    if outcome := reproduction_outcome(finding):
        paragraphs.append(outcome)
    result: dict[str, Any] = {
        "ruleId": _RULES[finding.origin].id,
        "level": _LEVELS[finding.severity],
        "message": _message("\n\n".join(paragraphs)),
        "locations": [_location(finding)],
        # A finding keeps its id when its code moves or its wording changes. Code scanning reads only the line hash.
        "partialFingerprints": {
            "primaryLocationLineHash": f"{digest(finding.id)[:16]}:1",
            "diffproofFinding/v1": finding.id,
        },
        "properties": {"severity": finding.severity, "blocking": finding.serious},
    }
    if tried := reproduction.shown(finding):
        result["properties"]["reproduction"] = tried.model_dump(mode="json")
    related = []
    labelled = [(ALSO_AT, span) for span in finding.also_at] + [("Evidence", span) for span in cited_spans(finding)]
    for number, (label, span) in enumerate(labelled, 1):
        text = label if span.side == "new" else f"{label}: {_old_location_text(span, old_paths)}"
        related.append({"id": number, **_location(span), "message": _message(text)})
    if related:
        result["relatedLocations"] = related
    return result


def _invocation(report: Report) -> dict[str, Any]:
    unfinished = wording.is_unfinished(report)
    notifications = []
    if unfinished:
        notifications.append(_notification("error", f"The review is incomplete: {wording.line_totals(report)}."))
    for problem in report.problems:
        notifications.append(_notification("error", _with_remedy(problem)))
    for problem in reproduction.warnings(report):
        notifications.append(_notification("warning", _with_remedy(problem)))
    for finding in wording.findings_with_status(report, *wording.UNDECIDED):
        text = f"{wording.STATUS_LABELS[finding.status]}: {finding.title}"
        notifications.append(_notification("warning", text, finding.path))
    for finding in report.other_findings:
        if lesson := finding.lesson:
            text = f"Waived: {finding.title}\n\nLesson {lesson.id} from {lesson.by}: {lesson.text}"
            notifications.append(_notification("note", text, finding.path))
    for file in filter(wording.is_unreviewed, report.files):
        text = f"Not reviewed: {file.reason}" if file.reason else "Not reviewed."
        notifications.append(_notification("warning", text, file.path))
    return {"executionSuccessful": not unfinished, "toolExecutionNotifications": notifications}


def _notification(level: str, text: str, path: str = "") -> dict[str, Any]:
    notification: dict[str, Any] = {"level": level, "message": _message(text)}
    if path:
        notification["locations"] = [{"physicalLocation": _artifact_location(path)}]
    return notification


def _with_remedy(problem: Problem) -> str:
    return f"{problem_text(problem)} {problem.remedy}\n\n{problem.output}".strip()


def _old_location_text(span: Span, old_paths: dict[str, str]) -> str:
    return f"{old_paths.get(span.path, span.path)}{line_suffix(span)} before the change"


def _location(span: Span) -> dict[str, Any]:
    return {"physicalLocation": _artifact_location(span.path) | {"region": _region(span)}}


def _region(span: Span) -> dict[str, Any]:
    """Returns the span's lines in the head. A span with none gets the file's start, as a region is required."""
    if not span.has_lines or span.side == "old":
        return {"startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 1}
    last_line = span.quote.removesuffix("\n").rpartition("\n")[2]
    # The log declares that its columns count UTF-16 code units.
    width = len(last_line.encode("utf-16-le", errors="replace")) // 2
    lines = {"startLine": span.start, "startColumn": 1, "endLine": span.end, "endColumn": width + 1}
    return {**lines, "snippet": {"text": span.quote}}


def _artifact_location(path: str) -> dict[str, Any]:
    return {"artifactLocation": {"uri": quote(path, errors="replace"), "uriBaseId": "%SRCROOT%"}}


def _message(text: str) -> dict[str, str]:
    # Even SARIF's plain text has `[text](target)` links, so they are broken up.
    return {"text": escape_invisible(text).replace("](", "] (")}
