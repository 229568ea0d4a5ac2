"""How a finding is told: in full, or as a row that leads to its thread."""

from bot.core.findings.finding import Span
from bot.core.verdict.report import Report, ReportedFinding
from bot.render.document import Block, Group, Line, Link, Name, Paragraph, Prose, Row, Source, Strong, Tone, dotted
from bot.render.links import Links
from bot.render.wording import STATUSES, UNDECIDED, blocks_merge, line_suffix, reason_label, short

_TONES: dict[str, Tone] = {"critical": "bad", "high": "bad", "medium": "warn", "low": "plain"}


def place(span: Span, report: Report, links: Links | None) -> Line:
    name = Name(span.path, links.source(span, report) if links else None, line_suffix(span))
    return (name, "(before the change)") if span.side == "old" else (name,)


def source_links(finding: ReportedFinding, links: Links | None) -> Links | None:
    """None for a finding whose lines need not exist at this head."""
    return None if finding.status in ("fixed", "dismissed", "unlocatable") else links


def as_found(finding: ReportedFinding) -> Span:
    """A fixed finding has followed its lines, which now hold the fix. This has the faulty ones."""
    if finding.status != "fixed" or finding.original_quote is None:
        return finding
    return Span(path=finding.path, side=finding.side, start=0, end=0, quote=finding.original_quote)


def severity(finding: ReportedFinding) -> Strong:
    if finding.status in UNDECIDED:
        return Strong(f"Possibly {finding.severity}")
    return Strong(finding.severity.capitalize(), _TONES[finding.severity])


def explanation(finding: ReportedFinding) -> tuple[Block, ...]:
    fields = (("Trigger", finding.trigger), ("Impact", finding.impact), ("Fix", finding.fix))
    return tuple(Prose(label, text) for label, text in fields if text)


def cited(finding: ReportedFinding) -> list[Span]:
    """The reviewer's evidence and the verifier's, without any that lies within another."""
    spans = {
        (span.path, span.side, span.start, span.end): span for span in (*finding.evidence, *finding.proof)
    }.values()
    return [span for span in spans if not any(other is not span and other.contains(span) for other in spans)]


def quotes(finding: ReportedFinding, report: Report, links: Links | None) -> tuple[Block, ...]:
    return tuple(
        Group((Paragraph(place(span, report, source_links(finding, links))), *_quote(span))) for span in cited(finding)
    )


def evidence(finding: ReportedFinding, report: Report, links: Links | None) -> tuple[Block, ...]:
    blocks = (*_reason(finding), *quotes(finding, report, links))
    return (Group(blocks, fold="Evidence"),) if blocks else ()


def replacement(finding: ReportedFinding) -> tuple[Block, ...]:
    if finding.replacement is None or finding.status != "open":
        return ()
    if not finding.replacement:
        return (Paragraph((Strong("Suggested change:"), "delete these lines.")),)
    return Paragraph((Strong("Suggested change:"),)), Source(finding.replacement, finding.path)


def in_full(finding: ReportedFinding, report: Report, links: Links | None) -> Group:
    confirmed = finding.status == "open"
    thread = links.thread(finding.id) if links else None
    facts = dotted(
        None if confirmed else Strong(STATUSES[finding.status]),
        place(finding, report, source_links(finding, links)),
        Name(finding.id),
        "blocks" if blocks_merge(finding, report) else None,
        Link("thread", thread) if thread else None,
    )
    return Group(
        (
            Paragraph(dotted(severity(finding), finding.title), "heading"),
            Paragraph(facts),
            *([Prose("Why it was not located", finding.unlocatable)] if finding.unlocatable else []),
            *_quote(finding),
            *explanation(finding),
            *replacement(finding),
            *evidence(finding, report, links),
        )
    )


def open_row(finding: ReportedFinding, report: Report, links: Links) -> Row:
    return Row(
        ("Severity", "Finding", "Where", "Id"),
        (
            (severity(finding), "(blocks)" if blocks_merge(finding, report) else ""),
            (Link(finding.title, links.thread(finding.id)),),
            place(finding, report, links),
            (Name(finding.id),),
        ),
    )


def closed_row(finding: ReportedFinding, links: Links | None) -> Row:
    """For a fixed or a dismissed finding."""
    cells: dict[str, Line] = {
        "Finding": (Link(finding.title, links.thread(finding.id) if links else None),),
        "File": (Name(finding.path),),
        "Id": (Name(finding.id),),
    }
    if finding.status == "fixed":
        cells["Fixed in"] = fixed_in(finding, links)
    else:
        cells |= {"By": (Name(finding.dismissed_by or ""),), "Reason": (finding.reason,)}
    return Row(tuple(cells), tuple(cells.values()))


def fixed_in(finding: ReportedFinding, links: Links | None) -> Line:
    commit = finding.fixed_in
    return (Name(short(commit), links.commit(commit) if links else None),) if commit else ()


def _reason(finding: ReportedFinding) -> tuple[Block, ...]:
    return (Prose(reason_label(finding), finding.reason),) if finding.reason else ()


def _quote(span: Span) -> tuple[Block, ...]:
    return (Source(span.quote, span.path, span.start),) if span.quote else ()
