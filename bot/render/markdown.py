"""The whole report as one Markdown file."""

from bot.core.verdict.report import Report
from bot.render.sections import head, sections
from bot.render.writing import Writer, framed, with_leads


def report_markdown(report: Report) -> str:
    writer = Writer()
    body = (
        framed(section, "".join(lead + writer.block(block) for lead, block in with_leads(section.blocks)))
        for section in sections(report, None)
    )
    return "\n\n".join(("## Diffproof review", writer.block(head(report, None)), *body)) + "\n"
