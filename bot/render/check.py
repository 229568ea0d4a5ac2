"""What a check run says."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.core.verdict.report import Problem, Report
from bot.render import wording
from bot.render.document import Block, Group, Link, Paragraph, Prose, Section, Strong
from bot.render.fit import fit
from bot.render.links import Links
from bot.render.sanitize import visible_line
from bot.render.sections import head, problem_blocks, sections

_LONGEST_TITLE = 200


@dataclass(frozen=True, slots=True)
class CheckText:
    """`title` is plain text. `text` is empty unless the summary overflowed."""

    title: str
    summary: str
    text: str = ""


def report_check(report: Report, links: Links) -> CheckText:
    return _check(wording.title(report), head(report, links), sections(report, links), links)


def progress_check(report: Report, links: Links) -> CheckText:
    progress = wording.progress(report)
    blocks = (
        Paragraph((Strong("Reviewing."), f"{progress}.")),
        *([Paragraph((wording.spend(report.diagnostics),))] if report.diagnostics.model_calls else []),
        Paragraph(("Comment `/review cancel` to stop. Finished work is kept.",)),
        *_run_link("Follow this run", links),
    )
    return _check(f"Reviewing · {progress}", Group(blocks), [], links)


def notice_check(title: str, problems: Sequence[Problem], links: Links | None) -> CheckText:
    """For a run that has no report: queued, draft, paused, skipped, cancelled, parked or failed."""
    first = problems[0] if problems else Problem(text=title)
    blocks = (
        Prose("", first.text),
        *([Prose("What to do", first.remedy)] if first.remedy else []),
        *_run_link("Open this run", links),
    )
    more = [Section("Also", problem_blocks(problems[1:]), urgent=True)] if problems[1:] else []
    return _check(title, Group(blocks), more, links)


def _run_link(text: str, links: Links | None) -> tuple[Block, ...]:
    return (Paragraph((Link(text, links.run_url),)),) if links and links.run_url else ()


def _check(title: str, opening: Block, body: Sequence[Section], links: Links | None) -> CheckText:
    shown = wording.clip(visible_line(title), _LONGEST_TITLE)
    return CheckText(shown, *fit(opening, body, links.run_url if links else None))
