"""Finds quotes in source. A quote decides a position; line numbers only choose between equal matches."""

from collections.abc import Sequence

from bot.core.diff.line_search import squeezed
from bot.core.diff.text import Text
from bot.core.findings.finding import Finding

SURROUNDING_LINES = 3
NO_SUCH_FILE = "there is no readable file of that path"
# On either side of the line where a quote is expected.
_MOST_MATCHES = 200
_BRIEF_CHARACTERS = 120


class QuoteError(ValueError):
    """Says what is wrong in words for the model, and holds no source."""


def occurrences(text: Text, quote: str, near: int = 1) -> list[range]:
    """Returns the lines of each match, or of those nearest to a line. White space within a line is ignored."""
    needle = "\n".join(squeezed(line) for line in quote.strip().split("\n"))
    if not needle:
        return []
    height = needle.count("\n") + 1
    return [range(first, first + height) for first in text.search.lines_with(needle, near=near, most=_MOST_MATCHES)]


def locate(text: Text, quote: str, start: int, end: int) -> range:
    found = occurrences(text, quote, near=start)
    if not found:
        raise QuoteError("the quote is not in that file" if quote.strip() else "the quote is missing")
    at_start = [lines for lines in found if lines.start == start]
    overlapping = [lines for lines in found if lines.start <= max(start, end) and start < lines.stop]
    for matches in (at_start, overlapping, found):
        if len(matches) == 1:
            return matches[0]
    raise QuoteError("the quote matches several places, and the line numbers do not say which")


def placed(finding: Finding, text: Text, lines: range) -> Finding:
    """The finding at these lines, with the source's own words as its quote."""
    start, end = lines.start, lines.stop - 1
    place = {
        "start": start,
        "end": end,
        "quote": "\n".join(text.between(start, end)),
        "before": tuple(map(_brief, text.between(start - SURROUNDING_LINES, start - 1))),
        "after": tuple(map(_brief, text.between(end + 1, end + SURROUNDING_LINES))),
    }
    return finding.model_copy(update=place)


def follow(finding: Finding, text: Text | None) -> Finding:
    """The finding in a later version of its file.

    If its lines were rewritten, it sits on whatever stands between their old neighbours, or else on the file,
    and `original_quote` is set.
    """
    if not finding.start:
        return finding
    if text is not None:
        gap = _between_neighbours(finding, text)
        same = [
            lines
            for lines in occurrences(text, finding.quote, near=gap.start if gap else finding.start)
            if squeezed(" ".join(text.between(lines.start, lines.stop - 1))) == squeezed(finding.quote)
        ]
        best = max(
            same, key=lambda lines: (_kinship(finding, text, lines), -abs(lines.start - finding.start)), default=None
        )
        # A twin of the line elsewhere in the file is not the line, if its old neighbours still stand together.
        if best and (not gap or _kinship(finding, text, best) >= _kinship(finding, text, gap) or best.start in gap):
            moved = placed(finding, text, best)
            return moved if moved.quote == finding.quote else moved.model_copy(update={"replacement": None})
    rewritten = finding.model_copy(
        update={"original_quote": finding.original_quote or finding.quote, "replacement": None}
    )
    if text is not None and gap:
        return placed(rewritten, text, gap)
    return rewritten.model_copy(update={"start": 0, "end": 0, "quote": ""})


def _brief(line: str) -> str:
    return squeezed(line)[:_BRIEF_CHARACTERS]


def _lines_like(text: Text, brief: str, near: int) -> list[int]:
    """Returns the numbers of the lines that have this brief form."""
    needle = f"\n{brief}" if len(brief) == _BRIEF_CHARACTERS else f"\n{brief}\n"
    return text.search.lines_with(needle, near=near, most=_MOST_MATCHES)


def _agreement(wanted: Sequence[str], text: Text, first: int) -> int:
    """How many characters of the wanted lines stand in the text from line `first`."""
    numbered = enumerate(wanted, first)
    return sum(len(line) for at, line in numbered if 0 < at <= len(text.lines) and _brief(text.lines[at - 1]) == line)


def _kinship(finding: Finding, text: Text, lines: range) -> int:
    above = _agreement(finding.before, text, lines.start - len(finding.before))
    return above + _agreement(finding.after, text, lines.stop)


def _between_neighbours(finding: Finding, text: Text) -> range | None:
    height = finding.end - finding.start + 1

    def starts_of(neighbours: Sequence[str]) -> set[int]:
        offsets = {line: offset for offset, line in enumerate(neighbours) if len(line) > 3}
        return {
            number - offset for line, offset in offsets.items() for number in _lines_like(text, line, finding.start)
        }

    starts = {start + len(finding.before) for start in starts_of(finding.before)}
    stops = starts_of(finding.after)
    guesses = [range(start, start + height) for start in starts] + [range(stop - height, stop) for stop in stops]
    guesses += [range(start, stop) for start in starts for stop in range(start, start + height + 20) if stop in stops]
    best = max(
        guesses,
        key=lambda lines: (_kinship(finding, text, lines), -abs(lines.start - finding.start), -len(lines)),
        default=None,
    )
    if best is None:
        return None
    start = min(max(best.start, 1), len(text.lines))
    return range(start, min(max(best.stop, start + 1), len(text.lines) + 1))
