"""A report for a job of GitHub Actions: workflow commands for its log, and its summary."""

from typing import Literal

from bot.core.findings.annotation import Level
from bot.core.verdict.report import Problem, Report
from bot.render import reproduction, wording
from bot.render.annotations import annotation
from bot.render.fit import byte_size, fit_check
from bot.render.fit_scripts import sections_with_fitting_scripts
from bot.render.markdown import report_markdown
from bot.render.plain import problem_text
from bot.render.sanitize import escape_invisible
from bot.render.sections import estimate_totals, report_header

CommandName = Literal["notice", "warning", "error"]

# GitHub drops a step's whole summary if it is larger.
MAX_SUMMARY_BYTES = 1024 * 1024
_COMMAND_OF_LEVEL: dict[Level, CommandName] = {"notice": "notice", "warning": "warning", "failure": "error"}
_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\n": "%0A"})
_PROPERTY_ESCAPES = str.maketrans({":": "%3A", ",": "%2C"})


def workflow_command(name: CommandName, message: str, **properties: str | int) -> str:
    """Returns a command as one line, whatever its texts contain."""
    listed = ",".join(f"{key}={_escape(str(value)).translate(_PROPERTY_ESCAPES)}" for key, value in properties.items())
    return f"::{name} {listed}::{_escape(message)}"


def problem_command(name: CommandName, problem: Problem, title: str = "Diffproof") -> str:
    message = "\n".join(filter(None, (problem_text(problem), problem.remedy, problem.output)))
    return workflow_command(name, message.strip(), title=title)


def log_lines(report: Report) -> list[str]:
    """Returns a command for each problem, open finding and warning, and then the verdict.

    Only commands contain untrusted text, since the runner would look for a command in any other line.
    """
    lines = [problem_command("error", problem, "The review is incomplete") for problem in report.problems]
    for finding in report.findings:
        note = annotation(finding, report)
        place: dict[str, str | int] = {"file": note.path, "line": note.start_line, "endLine": note.end_line}
        lines.append(
            workflow_command(_COMMAND_OF_LEVEL[note.annotation_level], note.message, **place, title=note.title)
        )
    lines += [problem_command("warning", warning) for warning in reproduction.warnings(report)]
    headline = wording.headline(report)
    totals = estimate_totals(report, report.estimate) if report.estimate else wording.line_totals(report)
    return [*lines, f"{headline.word}. {headline.sentence} {totals}"]


def job_summary(report: Report, max_bytes: int) -> str:
    """Returns the longest of these that fits: the whole report, what a check would show, the verdict, or nothing."""
    whole = report_markdown(report)
    if byte_size(whole) <= max_bytes:
        return whole
    header = report_header(report, None)
    as_in_check = "\n\n".join(fit_check(header, sections_with_fitting_scripts(report, None), None))
    only_verdict = f"{fit_check(header, [], None)[0]}\n\nThe rest is left out for lack of room."
    versions = (f"## Diffproof review\n\n{body.rstrip()}\n" for body in (as_in_check, only_verdict))
    return next((version for version in versions if byte_size(version) <= max_bytes), "")


def _escape(text: str) -> str:
    # A carriage return is spelled out with the invisible characters. `##[` starts a command in the runner's old syntax.
    return escape_invisible(text).replace("##[", "## [").translate(_MESSAGE_ESCAPES)
