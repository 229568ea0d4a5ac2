"""Locates quotes in the change's source: those that the model gives, and those of earlier runs."""

import asyncio
from collections.abc import Iterable

from bot.core.diff.escapes import escape_invisible
from bot.core.diff.text import Side, Text
from bot.core.findings.finding import NO_SUCH_FILE, Finding, Span
from bot.core.findings.quoting import QuoteError, follow, locate, occurrences, quote_of
from bot.core.markup import unescape_tags
from bot.review.change_source import ChangeSource
from bot.review.records import SpanRecord

_MOST_SPANS = 8


async def find_span(source: ChangeSource, claimed: SpanRecord) -> tuple[Span, Text]:
    """Returns the lines that the model quotes, and the text of their file. Raises QuoteError."""
    path = source.current_path(claimed.path, claimed.side)
    text = await source.text(path, claimed.side)
    if text is None:
        raise QuoteError(f"{NO_SUCH_FILE} on the {claimed.side} side")
    # A model's JSON can turn an escape that it copied back into the character.
    quote = claimed.quote if occurrences(text, claimed.quote) else escape_invisible(unescape_tags(claimed.quote))
    lines = locate(text, quote, claimed.start, claimed.end)
    return _span(path, claimed.side, text, lines, quote), text


async def check_spans(
    source: ChangeSource, claims: Iterable[SpanRecord], label: str, errors: list[str]
) -> tuple[Span, ...]:
    """Returns the spans whose quotes are found. Each of the others adds to `errors`, under this label."""
    spans = []
    for index, claimed in enumerate(list(claims)[:_MOST_SPANS]):
        try:
            span, _ = await find_span(source, claimed)
            spans.append(span)
        except QuoteError as error:
            errors.append(f"{label}[{index}]: {error}")
    return tuple(dict.fromkeys(spans))


async def follow_spans(source: ChangeSource, spans: Iterable[Span]) -> tuple[Span, ...]:
    """Returns the spans of an earlier run where they are now, without those that are gone."""
    moved = []
    for span in spans:
        path = source.current_path(span.path, span.side)
        text = await source.text(path, span.side)
        if text is not None and (found := occurrences(text, span.quote, near=span.start)):
            nearest = min(found, key=lambda lines: abs(lines.start - span.start))
            moved.append(_span(path, span.side, text, nearest, span.quote))
    return tuple(moved)


async def follow_finding(source: ChangeSource, finding: Finding) -> Finding:
    """Returns a finding of an earlier run, and its evidence, where the code is now."""
    if finding.is_unlocatable:
        return finding
    moved = await _follow_in_file(source, finding, source.current_path(finding.path, finding.side))
    if moved.anchor == "lines_gone":
        moved = await _find_in_another_file(source, finding) or moved
    return moved.model_copy(update={"evidence": await follow_spans(source, finding.evidence)})


async def _follow_in_file(source: ChangeSource, finding: Finding, path: str) -> Finding:
    """Looks for a finding in one file. A thread does it, since many findings in a long file would block the server."""
    text = await source.text(path, finding.side)
    return await asyncio.to_thread(follow, finding.model_copy(update={"path": path}), text)


async def _find_in_another_file(source: ChangeSource, finding: Finding) -> Finding | None:
    """Looks for a finding's exact lines among the changed lines of the other files."""
    longest_line = max(finding.quote.split("\n"), key=len).strip()
    if not longest_line:
        return None
    for path in await source.snapshot.tree(finding.side).files_containing([longest_line]):
        if path in source.changes:
            moved = await _follow_in_file(source, finding, path)
            if moved.quote == finding.quote and source.touches(moved):
                return moved
    return None


def _span(path: str, side: Side, text: Text, lines: range, wanted: str) -> Span:
    quote = quote_of(text, lines, wanted)
    return Span(path=path, side=side, start=lines[0], end=lines[-1], quote=quote)
