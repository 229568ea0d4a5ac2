"""Checks what the model quotes against the git objects."""

from collections.abc import Iterable

from bot.core.diff.escapes import escape_invisible
from bot.core.diff.text import Text
from bot.core.findings.finding import Span
from bot.core.findings.quoting import NO_SUCH_FILE, QuoteError, locate, occurrences
from bot.core.markup import unescape_tags
from bot.review.records import SpanRecord
from bot.review.review_context import ReviewContext

MOST_SPANS = 8


async def find_span(review: ReviewContext, claimed: SpanRecord) -> tuple[Span, Text]:
    """Raises QuoteError."""
    path = review.current_path(claimed.path, claimed.side)
    text = await review.text(path, claimed.side)
    if text is None:
        raise QuoteError(f"{NO_SUCH_FILE} on the {claimed.side} side")
    # A model's JSON can turn an escape that it copied back into the character.
    quote = claimed.quote if occurrences(text, claimed.quote) else escape_invisible(unescape_tags(claimed.quote))
    lines = locate(text, quote, claimed.start, claimed.end)
    return _span(path, claimed, text, lines), text


async def check_spans(
    review: ReviewContext, claims: Iterable[SpanRecord], where: str, faults: list[str]
) -> tuple[Span, ...]:
    """The spans that are true. Each of the others adds a fault."""
    spans = []
    for index, claimed in enumerate(list(claims)[:MOST_SPANS]):
        try:
            spans.append((await find_span(review, claimed))[0])
        except QuoteError as error:
            faults.append(f"{where}[{index}]: {error}")
    return tuple(dict.fromkeys(spans))


async def follow_spans(review: ReviewContext, spans: Iterable[Span]) -> tuple[Span, ...]:
    """Spans of an earlier run where they stand now, without those that are gone."""
    followed = []
    for span in spans:
        path = review.current_path(span.path, span.side)
        text = await review.text(path, span.side)
        if text is not None and (found := occurrences(text, span.quote, near=span.start)):
            followed.append(_span(path, span, text, min(found, key=lambda lines: abs(lines.start - span.start))))
    return tuple(followed)


def _span(path: str, like: Span | SpanRecord, text: Text, lines: range) -> Span:
    quote = "\n".join(text.between(lines[0], lines[-1]))
    return Span(path=path, side=like.side, start=lines[0], end=lines[-1], quote=quote)
