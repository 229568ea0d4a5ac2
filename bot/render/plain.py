"""Describes a finding in plain text, for where there is no markup: an annotation, or the block for an agent."""

from bot.core.findings.finding import Span
from bot.core.verdict.report import Problem, ReportedFinding
from bot.render import reproduction
from bot.render.findings import ALSO_AT, explanation
from bot.render.formatting import line_suffix, truncate
from bot.render.sanitize import escape_invisible, escape_to_one_line
from bot.render.sections import path_list

_MAX_FURTHER_PLACES = 20


def one_line(text: str, max_chars: int) -> str:
    return escape_to_one_line(truncate(" ".join(text.split()), max_chars))


def problem_text(problem: Problem) -> str:
    """Returns what happened, and to which files."""
    paths = [part if isinstance(part, str) else escape_to_one_line(part.text) for part in path_list(problem.paths)]
    return f"{problem.text} ({', '.join(paths)})" if paths else problem.text


def place(span: Span, max_chars: int) -> str:
    """Returns the span's path and lines, and says so if those are not lines of the head."""
    name = escape_to_one_line(truncate(span.path, max_chars)) + line_suffix(span)
    if not span.has_lines:
        return f"{name} (the whole file)"
    return f"{name} (as numbered before the change)" if span.side == "old" else name


def description(finding: ReportedFinding, max_chars: int) -> list[str]:
    """Returns the finding's places, trigger, impact, fix and reproduction, each with its label and cut to `max_chars`.

    A text's further lines are indented, so that none can pass for a label.
    """
    fields = [f"Place: {place(finding, max_chars)}"]
    fields += [f"{ALSO_AT}: {place(span, max_chars)}" for span in finding.also_at[:_MAX_FURTHER_PLACES]]
    if unlisted := len(finding.also_at[_MAX_FURTHER_PLACES:]):
        fields.append(f"{ALSO_AT}: {unlisted:,} more")
    for prose in explanation(finding):
        text = escape_invisible(truncate(prose.text.strip(), max_chars))
        fields.append(f"{prose.label}: " + text.replace("\n", "\n    "))
    if outcome := reproduction_outcome(finding):
        fields.append(one_line(outcome, max_chars))
    return fields


def reproduction_outcome(finding: ReportedFinding) -> str:
    """Returns whether the finding is reproduced, and what that means. Returns "" if there is nothing to show."""
    tried = reproduction.shown(finding)
    if tried is None:
        return ""
    return " ".join(filter(None, (f"{reproduction.LABELS[tried.status].text}:", *reproduction.outcome(finding, tried))))


def script_fields(finding: ReportedFinding) -> list[str]:
    """Returns the command and the indented script of a finding that is reproduced."""
    script = reproduction.proving_script(finding)
    if script is None:
        return []
    return [
        f"Command: {escape_to_one_line(script.command_line)}",
        f"Script, saved as {escape_to_one_line(script.path)}:",
        *(f"    {line}" for line in escape_invisible(script.text).rstrip().split("\n")),
    ]
