"""Presents a finding: in full, or as a table row that links to its thread."""

from bot.core.findings.finding import Span
from bot.core.verdict.report import Report, ReportedFinding
from bot.render import reproduction
from bot.render.document import (
    Block,
    CodeBlock,
    Group,
    Line,
    Link,
    Name,
    Paragraph,
    Prose,
    Row,
    Strong,
    Tone,
    join_with_dots,
)
from bot.render.formatting import line_suffix, short_sha
from bot.render.links import Links
from bot.render.wording import STATUS_LABELS, UNDECIDED, blocks_merge, dismissal_place, reason_label

ALSO_AT = "Also at"
_SEVERITY_TONES: dict[str, Tone] = {"critical": "bad", "high": "bad", "medium": "warn", "low": "plain"}


def location(span: Span, report: Report, links: Links | None) -> Line:
    """Returns the span's path and line numbers, linked to the source if there are `links`."""
    name = Name(span.path, links.source(span, report) if links else None, line_suffix(span))
    return (name, "(before the change)") if span.side == "old" else (name,)


def source_links(finding: ReportedFinding, links: Links | None) -> Links | None:
    """Returns the links to use for the finding's code, or None if its lines may not exist at this head."""
    return None if finding.status in ("fixed", "dismissed", "unlocatable") else links


def faulty_span(finding: ReportedFinding) -> Span:
    """Returns the code that was at fault.

    A finding's own span moves with its lines, so after a fix it quotes the corrected code.
    """
    if finding.status != "fixed" or not finding.has_changed_lines:
        return finding
    return Span(path=finding.path, side=finding.side, start=0, end=0, quote=finding.first_quote)


def severity_label(finding: ReportedFinding) -> Strong:
    if finding.status in UNDECIDED:
        return Strong(f"Possibly {finding.severity}")
    return Strong(finding.severity.capitalize(), _SEVERITY_TONES[finding.severity])


def explanation(finding: ReportedFinding) -> tuple[Prose, ...]:
    """Returns the finding's trigger, impact and fix, leaving out any that is empty."""
    fields = (("Trigger", finding.trigger), ("Impact", finding.impact), ("Fix", finding.fix))
    return tuple(Prose(label, text) for label, text in fields if text)


def further_places(finding: ReportedFinding, report: Report, links: Links | None) -> tuple[Block, ...]:
    """Returns a line for each further place of the fault."""
    return tuple(Paragraph((Strong(f"{ALSO_AT}:"), *location(span, report, links))) for span in finding.also_at)


def cited_spans(finding: ReportedFinding) -> list[Span]:
    """Returns the reviewer's evidence and the verifier's, without any span that lies within another."""
    by_location = {(span.path, span.side, span.start, span.end): span for span in (*finding.evidence, *finding.proof)}
    spans = by_location.values()
    return [span for span in spans if not any(other is not span and other.contains(span) for other in spans)]


def quotes(finding: ReportedFinding, report: Report, links: Links | None) -> tuple[Block, ...]:
    """Returns the location and the code of each span that the finding cites."""
    links = source_links(finding, links)
    return tuple(Group((Paragraph(location(span, report, links)), *_quote(span))) for span in cited_spans(finding))


def evidence(finding: ReportedFinding, report: Report, links: Links | None) -> tuple[Block, ...]:
    """Returns the finding's reason and quotes as one collapsed group, or nothing if it has neither."""
    blocks = quotes(finding, report, links)
    if finding.reason:
        blocks = (Prose(reason_label(finding), finding.reason), *blocks)
    return (Group(blocks, collapsed_title="Evidence"),) if blocks else ()


def replacement(finding: ReportedFinding) -> tuple[Block, ...]:
    """Returns an open finding's suggested change as plain code, or nothing if it has none."""
    if finding.replacement is None or finding.status != "open":
        return ()
    if not finding.replacement:
        return (Paragraph((Strong("Suggested change:"), "delete these lines.")),)
    return Paragraph((Strong("Suggested change:"),)), CodeBlock(finding.replacement, finding.path)


def full_description(finding: ReportedFinding, report: Report, links: Links | None) -> Group:
    thread_url = links.thread(finding.id) if links else None
    details = join_with_dots(
        None if finding.status == "open" else Strong(STATUS_LABELS[finding.status]),
        location(finding, report, source_links(finding, links)),
        Name(finding.id),
        "blocks" if blocks_merge(finding, report) else None,
        Link("thread", thread_url) if thread_url else None,
    )
    blocks: list[Block] = [
        Paragraph(join_with_dots(severity_label(finding), finding.title), "heading"),
        Paragraph(details),
    ]
    if finding.unlocatable:
        blocks.append(Prose("Why it was not located", finding.unlocatable))
    blocks += _quote(finding)
    blocks += explanation(finding)
    blocks += further_places(finding, report, links)
    blocks += replacement(finding)
    blocks += reproduction.blocks(finding, links)
    blocks += evidence(finding, report, links)
    return Group(tuple(blocks))


def open_row(finding: ReportedFinding, report: Report, links: Links) -> Row:
    """Returns the table row of an open finding that has a thread."""
    return Row(
        ("Severity", "Finding", "Where", "Id"),
        (
            (severity_label(finding), "(blocks)" if blocks_merge(finding, report) else ""),
            join_with_dots(Link(finding.title, links.thread(finding.id)), reproduction.brief(finding)),
            tuple(part for span in (finding, *finding.also_at) for part in location(span, report, links)),
            (Name(finding.id),),
        ),
    )


def closed_row(finding: ReportedFinding, links: Links | None) -> Row:
    """Returns the table row of a fixed, a dismissed or a waived finding."""
    cells: dict[str, Line] = {
        "Finding": (Link(finding.title, links.thread(finding.id) if links else None),),
        "File": (Name(finding.path),),
        "Id": (Name(finding.id),),
    }
    if finding.status == "fixed":
        cells["Fixed in"] = join_with_dots(fixing_commit(finding, links), reproduction.latest_result(finding))
    elif finding.lesson:
        cells["Severity"] = (severity_label(finding),)
        cells["Taught by"] = (Name(finding.lesson.by),)
        cells["Lesson"] = (Name(finding.lesson.id), finding.lesson.text)
    else:
        cells["By"] = (Name(finding.dismissed_by or ""), dismissal_place(finding))
        cells["Reason"] = (finding.reason,)
    return Row(tuple(cells), tuple(cells.values()))


def fixing_commit(finding: ReportedFinding, links: Links | None) -> Line:
    """Returns the commit that fixed the finding, or an empty line if there is none."""
    commit = finding.fixed_in
    if not commit:
        return ()
    return (Name(short_sha(commit), links.commit(commit) if links else None),)


def _quote(span: Span) -> tuple[Block, ...]:
    return (CodeBlock(span.quote, span.path, span.start),) if span.quote else ()
