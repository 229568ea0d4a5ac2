"""Checks what the model quotes against the git objects."""

from collections.abc import Iterable

from bot.core.escapes import escape_invisible
from bot.core.finding import Span
from bot.core.markup import restore
from bot.core.quoting import NO_SUCH_FILE, QuoteError, locate, occurrences
from bot.core.text import Text
from bot.review.desk import Desk
from bot.review.records import SpanRecord

MOST_SPANS = 8


async def find_span(desk: Desk, claimed: SpanRecord) -> tuple[Span, Text]:
    """Raises QuoteError."""
    path = desk.current_path(claimed.path, claimed.side)
    text = await desk.text(path, claimed.side)
    if text is None:
        raise QuoteError(f"{NO_SUCH_FILE} on the {claimed.side} side")
    # A model's JSON can turn an escape that it copied back into the character.
    quote = claimed.quote if occurrences(text, claimed.quote) else escape_invisible(restore(claimed.quote))
    lines = locate(text, quote, claimed.start, claimed.end)
    return _span(path, claimed, text, lines), text


async def check_spans(desk: Desk, claims: Iterable[SpanRecord], where: str, faults: list[str]) -> tuple[Span, ...]:
    """The spans that are true. Each of the others adds a fault."""
    spans = []
    for index, claimed in enumerate(list(claims)[:MOST_SPANS]):
        try:
            spans.append((await find_span(desk, claimed))[0])
        except QuoteError as error:
            faults.append(f"{where}[{index}]: {error}")
    return tuple(dict.fromkeys(spans))


async def follow_spans(desk: Desk, spans: Iterable[Span]) -> tuple[Span, ...]:
    """Spans of an earlier run where they stand now, without those that are gone."""
    followed = []
    for span in spans:
        path = desk.current_path(span.path, span.side)
        text = await desk.text(path, span.side)
        if text is not None and (found := occurrences(text, span.quote, near=span.start)):
            followed.append(_span(path, span, text, min(found, key=lambda lines: abs(lines.start - span.start))))
    return tuple(followed)


def _span(path: str, like: Span | SpanRecord, text: Text, lines: range) -> Span:
    quote = "\n".join(text.between(lines[0], lines[-1]))
    return Span(path=path, side=like.side, start=lines[0], end=lines[-1], quote=quote)
