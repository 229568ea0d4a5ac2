"""Checks the further places that the reviewer gives for one fault."""

from collections.abc import Sequence

from bot.core.findings.finding import Finding
from bot.core.findings.lifecycle import mark_unlocatable
from bot.core.findings.quoting import QuoteError, anchor_at
from bot.review.change_source import ChangeSource
from bot.review.records import SpanRecord
from bot.review.spans import find_span
from bot.source.redaction import redact

_MOST_PLACES = 20
_LONGEST_QUOTE = 6000


async def check_places(
    source: ChangeSource, finding: Finding, claimed: Sequence[SpanRecord], errors: list[str]
) -> list[Finding]:
    """Returns a copy of the finding at each place, to be verified by itself.

    A place that is misquoted adds to `errors`. It still counts, as an unlocatable finding, since it may block.
    """
    if len(claimed) > _MOST_PLACES:
        errors.append(f"also_at: only the first {_MOST_PLACES} places were read; report the rest as another finding")
    places = []
    for index, record in enumerate(claimed[:_MOST_PLACES]):
        path = source.current_path(record.path, record.side)
        place = finding.model_copy(update={"path": path, "side": record.side, "replacement": None, "unlocatable": None})
        try:
            span, text = await find_span(source, record)
            quoted = place.model_copy(update={"quote": span.quote})
            places.append(anchor_at(quoted, text, range(span.start, span.end + 1)))
        except QuoteError as error:
            errors.append(f"also_at[{index}]: {error}")
            as_given = {"start": record.start, "end": record.end, "quote": redact(record.quote)[:_LONGEST_QUOTE]}
            places.append(mark_unlocatable(place.model_copy(update=as_given), str(error)))
    return places
