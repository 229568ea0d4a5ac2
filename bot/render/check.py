"""The title, summary and text of a check run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.core.findings.annotation import Annotation
from bot.core.verdict.report import Problem, Report
from bot.render import wording
from bot.render.agent_block import agent_block
from bot.render.annotations import annotation
from bot.render.document import Block, Group, Link, Paragraph, Prose, Section, Strong
from bot.render.fit import fit_check
from bot.render.fit_scripts import sections_with_fitting_scripts
from bot.render.formatting import truncate
from bot.render.links import Links
from bot.render.sanitize import escape_to_one_line
from bot.render.sections import path_list, problem_blocks, report_header
from bot.render.summary_posts import insert_summary

_MAX_TITLE_CHARS = 200


@dataclass(frozen=True, slots=True)
class CheckText:
    """What a check run says. `title` is plain text. `text` has what overflows from the summary."""

    title: str
    summary: str
    text: str = ""
    annotations: tuple[Annotation, ...] = ()


def report_check(report: Report, links: Links) -> CheckText:
    """Returns the check of a review that has ended. It annotates each open finding that has no comment."""
    title = wording.check_title(report)
    closing = agent_block(report, links)
    sections = sections_with_fitting_scripts(report, links, closing)
    fitted = _check_text(title, report_header(report, links), sections, links.run_url, closing)
    annotations = tuple(annotation(each, report) for each in report.findings if each.id not in links.comments)
    check = CheckText(fitted.title, fitted.summary, fitted.text, annotations)
    return replace(check, summary=insert_summary(check.summary, report.summary))


def progress_check(report: Report, links: Links) -> CheckText:
    """Returns the check of a review that is still running."""
    progress = wording.progress_text(report)
    blocks = [Paragraph((Strong("Reviewing."), f"{progress}."))]
    if report.diagnostics.model_calls:
        blocks.append(Paragraph((wording.spend_text(report.diagnostics),)))
    blocks.append(Paragraph(("Comment `/review cancel` to stop. Finished work is kept.",)))
    if links.run_url:
        blocks.append(Paragraph((Link("Follow this run", links.run_url),)))
    return _check_text(f"Reviewing · {progress}", Group(tuple(blocks)), [], links.run_url)


def notice_check(title: str, problems: Sequence[Problem], links: Links | None) -> CheckText:
    """Returns the check of a run that has no report: queued, draft, paused, skipped, cancelled, parked or failed."""
    run_url = links.run_url if links else None
    first, *others = problems or [Problem(text=title)]
    blocks: list[Block] = [Prose("", first.text)]
    if first.paths:
        blocks.append(Paragraph(path_list(first.paths)))
    if first.remedy:
        blocks.append(Prose("What to do", first.remedy))
    if run_url:
        blocks.append(Paragraph((Link("Open this run", run_url),)))
    sections = [Section("Also", problem_blocks(others), urgent=True)] if others else []
    return _check_text(title, Group(tuple(blocks)), sections, run_url)


def _check_text(
    title: str, header: Block, sections: Sequence[Section], run_url: str | None, closing: str = ""
) -> CheckText:
    summary, text = fit_check(header, sections, run_url, closing)
    return CheckText(truncate(escape_to_one_line(title), _MAX_TITLE_CHARS), summary, text)
