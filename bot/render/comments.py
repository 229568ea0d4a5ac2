"""The bodies of a review and of its comments."""

import re
from typing import get_args

from markdown_it import MarkdownIt

from bot.core.findings.finding import Severity
from bot.core.ledger.facts import ThreadAnswered
from bot.core.verdict.report import Report, ReportedFinding
from bot.render import findings, reproduction, sanitize, wording
from bot.render.document import Block, Group, Line, Link, Name, Paragraph, Prose, Strong, join_with_dots
from bot.render.fit import byte_size, fit_block
from bot.render.formatting import format_count, short_sha
from bot.render.links import Links

# A comment has three parts: what is wrong, the suggestion and the evidence. They stay under 60,000 bytes together.
# A reproduction is a fourth, and the three give up as many bytes as it takes.
_MAX_PART_BYTES = 19_500
_MAX_COMMENT_BYTES = 3 * _MAX_PART_BYTES
_STILL_AT = "Fixed here, but still at"
_PLACE = re.compile(rf"(?:{findings.ALSO_AT}|{_STILL_AT}): (?P<path>.+?)(?::\d+(?:-\d+)?)?(?: \(before the change\))?")

_LABELS = "|".join(label.text for label in reproduction.LABELS.values())
_AFTER_EXPLANATION = re.compile(rf"\n(?:<details>|<sub>|\*\*(?:{_LABELS}):\*\*)")


def finding_comment(finding: ReportedFinding, report: Report, links: Links, *, suggest: bool) -> str:
    """Returns the comment for an open finding. With `suggest`, it offers the finding's replacement."""
    footer = join_with_dots(
        Name(finding.id),
        findings.location(finding, report, links),
        "Blocks the check" if wording.blocks_merge(finding, report) else "Does not block",
        "To dismiss, reply `/review dismiss REASON`",
    )
    explanation = Group((_heading(finding), *findings.explanation(finding), *_places(finding, report, links)))
    evidence = Group((*findings.evidence(finding, report, links), Paragraph(footer, "small")))
    proof = fit_block(Group(reproduction.blocks(finding, links)), _MAX_PART_BYTES)
    max_bytes = (_MAX_COMMENT_BYTES - byte_size(proof)) // 3
    parts = (
        fit_block(explanation, max_bytes),
        _suggestion(finding, max_bytes) if suggest else "",
        proof,
        fit_block(evidence, max_bytes),
    )
    return "\n\n".join(filter(None, parts))


def read_open_finding(body: str) -> dict[str, str] | None:
    """Returns the severity, title and explanation that `finding_comment` wrote. None for a closed finding's comment."""
    heading, *paragraphs = _explanation_in(body) or [""]
    severity, _, title = heading.partition(" · ")
    if severity.lower() not in get_args(Severity):
        return None
    fields = {"severity": severity.lower(), "title": title, "trigger": "", "impact": "", "fix": ""}
    # A paragraph without a label continues the field before it.
    field = "trigger"
    for paragraph in paragraphs:
        if _PLACE.fullmatch(paragraph):
            continue
        label, _, rest = paragraph.partition(":")
        if label in ("Trigger", "Impact", "Fix"):
            field, paragraph = label.lower(), rest
        fields[field] = f"{fields[field]} {paragraph.strip()}".strip()
    return fields


def read_further_paths(body: str) -> list[str]:
    """Returns the files of the further places that `finding_comment` listed."""
    places = map(_PLACE.fullmatch, _explanation_in(body))
    return list(dict.fromkeys(place["path"] for place in places if place))


def closed_comment(finding: ReportedFinding, report: Report, links: Links) -> str:
    """Returns what replaces a finding's comment once it is closed: the outcome, above the collapsed original."""
    original = (_heading(finding), *findings.explanation(finding), *findings.quotes(finding, report, links))
    blocks: list[Block] = [Paragraph(join_with_dots(_outcome(finding, links), finding.title))]
    if finding.lesson:
        blocks.append(Prose("Lesson", finding.lesson.text))
    elif finding.reason:
        blocks.append(Prose("Reason", finding.reason))
    if finding.status == "dismissed":
        blocks.append(Paragraph((wording.REMEMBER_OFFER,)))
    if finding.status == "fixed" and reproduction.is_reproduced(finding):
        # Its script is now a regression test.
        blocks += reproduction.blocks(finding, links)
    blocks.append(Group(original, collapsed_title="Original finding"))
    blocks.append(Paragraph((Name(finding.id),), "small"))
    return fit_block(Group(tuple(blocks)), _MAX_COMMENT_BYTES)


def review_body(count: int, report: Report, links: Links) -> str:
    """Returns the body of a review that contains `count` comments."""
    others = len(report.findings) - count
    line = join_with_dots(
        (
            Strong("Diffproof"),
            f"confirmed {format_count(count, 'finding')} in",
            Name(short_sha(report.head), links.commit(report.head)),
        ),
        f"{format_count(others, 'other open finding')} in the check" if others > 0 else None,
        Link("Full report", links.run_url) if links.run_url else None,
    )
    return fit_block(Paragraph(line), _MAX_PART_BYTES)


def answer_comment(answered: ThreadAnswered, report: Report, links: Links) -> str:
    """Returns the reply to a person in a finding's thread, or "" if there is nothing to say."""
    blocks: list[Block] = []
    if answered.answer:
        blocks.append(Prose("", answered.answer))
        if answered.evidence:
            locations = tuple(Paragraph(findings.location(span, report, links)) for span in answered.evidence)
            blocks.append(Group(locations, collapsed_title="Evidence"))
    if answered.withdrawal is not None:
        blocks.append(Prose("Withdrawn after a second look at the source", answered.withdrawal))
    elif answered.rechecked:
        stays_open = "A second look at the source did not refute the finding, so it stays open."
        blocks.append(Paragraph((stays_open, "A writer can close it with `/review dismiss REASON`."), "small"))
    return fit_block(Group(tuple(blocks)), _MAX_COMMENT_BYTES) if blocks else ""


def no_answer_comment(cause: str) -> str:
    """Returns the reply that says why a question in a thread could not be answered."""
    return fit_block(Prose("Diffproof could not answer", cause), _MAX_PART_BYTES)


def _heading(finding: ReportedFinding) -> Paragraph:
    return Paragraph(join_with_dots(findings.severity_label(finding), Strong(finding.title)))


def _places(finding: ReportedFinding, report: Report, links: Links) -> tuple[Block, ...]:
    """Lists where the fault is, besides the lines that its comment is on."""
    further = findings.further_places(finding, report, links)
    if finding.first_place_fixed:
        return Paragraph((Strong(f"{_STILL_AT}:"), *findings.location(finding, report, links))), *further
    return further


def _suggestion(finding: ReportedFinding, max_bytes: int) -> str:
    """Returns the finding's replacement as a GitHub suggestion, or "" if it has none.

    A replacement that cannot be posted exactly is shown as plain code, which cannot be applied with a click.
    """
    if finding.replacement is None or not finding.has_lines:
        return ""
    if len(finding.replacement) < max_bytes:
        suggestion = sanitize.suggestion(finding.replacement)
        if suggestion and byte_size(suggestion) <= max_bytes:
            return suggestion
    return fit_block(Group(findings.replacement(finding)), max_bytes)


def _outcome(finding: ReportedFinding, links: Links) -> Line:
    match finding.status:
        case "fixed" if finding.fixed_in:
            return (Strong("Fixed"), "in", *findings.fixing_commit(finding, links))
        case "dismissed" if finding.dismissed_by:
            return (Strong("Dismissed"), "by", Name(finding.dismissed_by), wording.dismissal_place(finding))
        case "waived" if finding.lesson:
            return (Strong("Waived"), "by lesson", Name(finding.lesson.id), "from", Name(finding.lesson.by))
        case "refuted":
            return (Strong("Withdrawn"), "after a second look at the source")
        case "pre_existing":
            return (Strong("Pre-existing"), "and not caused by this change")
        case "duplicate":
            return (Strong("Duplicate"), "of another finding")
        case _:
            return (Strong(wording.STATUS_LABELS[finding.status]),)


def _explanation_in(body: str) -> list[str]:
    return _plain_paragraphs(_AFTER_EXPLANATION.split(body, maxsplit=1)[0])


def _plain_paragraphs(markdown: str) -> list[str]:
    """Returns the text of each paragraph on one line, without markup."""
    paragraphs = []
    for token in MarkdownIt().parse(markdown):
        if token.type == "inline":
            texts = [" " if child.type == "softbreak" else child.content for child in token.children or ()]
            paragraphs.append("".join(texts).strip())
    return paragraphs
