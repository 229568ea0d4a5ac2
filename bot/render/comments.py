"""The bodies of a review and of its comments."""

from typing import get_args

from markdown_it import MarkdownIt

from bot.core.findings.finding import Severity
from bot.core.ledger.facts import ThreadAnswered
from bot.core.verdict.report import Report, ReportedFinding
from bot.render import findings, sanitize, wording
from bot.render.document import Block, Group, Line, Link, Name, Paragraph, Prose, Strong, dotted
from bot.render.fit import size, within
from bot.render.links import Links

# A comment has three parts: what is wrong, the suggestion and the evidence. They stay under 60,000 bytes together.
_PART_BYTES = 19_500


def finding_comment(finding: ReportedFinding, report: Report, links: Links, *, suggest: bool) -> str:
    footer = dotted(
        Name(finding.id),
        findings.place(finding, report, links),
        "Blocks the check" if wording.blocks_merge(finding, report) else "Does not block",
        "To dismiss, reply `/review dismiss REASON`",
    )
    parts = (
        within(Group((_heading(finding), *findings.explanation(finding))), _PART_BYTES),
        _suggestion(finding) if suggest else "",
        within(Group((*findings.evidence(finding, report, links), Paragraph(footer, "small"))), _PART_BYTES),
    )
    return "\n\n".join(filter(None, parts))


def read_open_finding(body: str) -> dict[str, str] | None:
    """Returns the severity, title and explanation that `finding_comment` wrote. None for a closed finding's comment."""
    paragraphs = [
        "".join(" " if part.type == "softbreak" else part.content for part in token.children or ()).strip()
        for token in MarkdownIt().parse(body.partition("\n<details>")[0].partition("\n<sub>")[0])
        if token.type == "inline"
    ]
    severity, _, title = (paragraphs or [""])[0].partition(" · ")
    if severity.lower() not in get_args(Severity):
        return None
    claim, field = {"severity": severity.lower(), "title": title, "trigger": "", "impact": "", "fix": ""}, "trigger"
    for paragraph in paragraphs[1:]:
        label, _, rest = paragraph.partition(":")
        if label in ("Trigger", "Impact", "Fix"):
            field, paragraph = label.lower(), rest
        claim[field] = f"{claim[field]} {paragraph.strip()}".strip()
    return claim


def closed_comment(finding: ReportedFinding, report: Report, links: Links) -> str:
    original = (_heading(finding), *findings.explanation(finding), *findings.quotes(finding, report, links))
    blocks: tuple[Block, ...] = (
        Paragraph(dotted(_outcome(finding, links), finding.title)),
        *([Prose("Reason", finding.reason)] if finding.reason else []),
        Group(original, fold="Original finding"),
        Paragraph((Name(finding.id),), "small"),
    )
    return within(Group(blocks), 3 * _PART_BYTES)


def review_body(count: int, report: Report, links: Links) -> str:
    """For a review that holds `count` comments."""
    others = len(report.findings) - count
    line = (
        Strong("Diffproof"),
        f"confirmed {wording.count(count, 'finding')} in",
        Name(wording.short(report.head), links.commit(report.head)),
    )
    rest = f"{wording.count(others, 'other open finding')} in the check" if others > 0 else None
    return within(Paragraph(dotted(line, rest, links.run_url and Link("Full report", links.run_url))), _PART_BYTES)


def answer_comment(answered: ThreadAnswered, report: Report, links: Links) -> str:
    """Empty if there is nothing to say."""
    cited = [Paragraph(findings.place(span, report, links)) for span in answered.evidence]
    blocks: list[Block] = [Prose("", answered.answer)] if answered.answer else []
    blocks += [Group(tuple(cited), fold="Evidence")] if cited and blocks else []
    if answered.withdrawal is not None:
        blocks.append(Prose("Withdrawn after a second look at the source", answered.withdrawal))
    elif answered.rechecked:
        stands = "A second look at the source did not refute the finding, so it stays open."
        blocks.append(Paragraph((stands, "A writer can close it with `/review dismiss REASON`."), "small"))
    return within(Group(tuple(blocks)), 3 * _PART_BYTES) if blocks else ""


def no_answer_comment(cause: str) -> str:
    return within(Prose("Diffproof could not answer", cause), _PART_BYTES)


def _heading(finding: ReportedFinding) -> Paragraph:
    return Paragraph(dotted(findings.severity(finding), Strong(finding.title)))


def _suggestion(finding: ReportedFinding) -> str:
    """A replacement that cannot be posted exactly is shown as plain code, which no click applies."""
    if finding.replacement is None or not finding.start:
        return ""
    block = sanitize.suggestion(finding.replacement) if len(finding.replacement) < _PART_BYTES else None
    if block and size(block) <= _PART_BYTES:
        return block
    return within(Group(findings.replacement(finding)), _PART_BYTES)


def _outcome(finding: ReportedFinding, links: Links) -> Line:
    match finding.status:
        case "fixed" if finding.fixed_in:
            return (Strong("Fixed"), "in", *findings.fixed_in(finding, links))
        case "dismissed" if finding.dismissed_by:
            return (Strong("Dismissed"), "by", Name(finding.dismissed_by))
        case "refuted":
            return (Strong("Withdrawn"), "after a second look at the source")
        case "pre_existing":
            return (Strong("Pre-existing"), "and not caused by this change")
        case "duplicate":
            return (Strong("Duplicate"), "of another finding")
        case _:
            return (Strong(wording.STATUSES[finding.status]),)
