"""Finds quotes in source. A quote decides a position; line numbers only choose between equal matches."""

import re
from collections.abc import Sequence

from bot.core.diff.line_search import normalize_spaces
from bot.core.diff.text import Text
from bot.core.findings import lifecycle
from bot.core.findings.finding import Finding

# A finding keeps this many lines on either side of its quote, each cut to this length. These are its neighbours.
_NEIGHBOUR_LINES = 3
_NEIGHBOUR_CHARACTERS = 120
# A shorter line, such as a closing bracket, is too common to search for.
_SHORTEST_DISTINCTIVE_LINE = 4
# Rewritten lines are looked for between neighbours that are less than this many lines further apart than they were.
_MOST_GROWTH_LINES = 20
# On either side of the line where a quote is expected.
_MOST_MATCHES = 200
# Of a line that is longer than the first of these, a quote has only as many characters as the second.
_LONGEST_QUOTED_LINE = 2000
_QUOTED_CHARACTERS = 400
_REMNANT_CHARACTERS = 40


class QuoteError(ValueError):
    """A quote cannot be located. The message is written for the model, and contains no source."""


def occurrences(text: Text, quote: str, near: int = 1) -> list[range]:
    """Returns the lines of each match, or of those nearest to a line. White space within a line is ignored."""
    needle = "\n".join(normalize_spaces(line) for line in quote.strip().split("\n"))
    if not needle:
        return []
    height = needle.count("\n") + 1
    return [range(first, first + height) for first in text.search.lines_with(needle, near=near, limit=_MOST_MATCHES)]


def locate(text: Text, quote: str, start: int, end: int) -> range:
    """Returns the lines of a quote that is claimed to be at `start` to `end`. Raises QuoteError."""
    found = occurrences(text, quote, near=start)
    if not found:
        raise QuoteError("the quote is not in that file" if quote.strip() else "the quote is missing")
    at_start = [lines for lines in found if lines.start == start]
    overlapping = [lines for lines in found if lines.start <= max(start, end) and start < lines.stop]
    for matches in (at_start, overlapping, found):
        if len(matches) == 1:
            if _is_repeated_in_long_line(text, matches[0], quote):
                raise QuoteError("the quote matches several places in that long line; quote more")
            return matches[0]
    raise QuoteError("the quote matches several places, and the line numbers do not say which")


def _is_repeated_in_long_line(text: Text, lines: range, quote: str) -> bool:
    """Whether a quote could mean several parts of a line that is too long to be quoted whole."""
    line = text.lines[lines.start - 1]
    return len(line) > _LONGEST_QUOTED_LINE and normalize_spaces(line).count(normalize_spaces(quote)) > 1


def quote_of(text: Text, lines: range, wanted: str) -> str:
    """Returns these lines as a quote. Of a very long one, it has only the part around what `wanted` quotes of it."""
    return "\n".join(
        line if len(line) <= _LONGEST_QUOTED_LINE else _part_around(line, wanted)
        for line in text.between(lines.start, lines.stop - 1)
    )


def _part_around(line: str, wanted: str) -> str:
    """Returns the part of a line around a quote, or its start if it lacks the quote. Such a part gives itself."""
    start = 0
    for quoted in sorted(wanted.split("\n"), key=len, reverse=True):
        quoted = quoted[:_QUOTED_CHARACTERS]
        with_any_spaces = r"\s+".join(map(re.escape, quoted.split()))
        if found := re.search(re.escape(quoted), line) or re.search(with_any_spaces, line):
            start = found.start() - max(_QUOTED_CHARACTERS - len(found[0]), 0) // 2
            break
    start = min(max(start, 0), len(line) - _QUOTED_CHARACTERS)
    return line[start : start + _QUOTED_CHARACTERS]


def anchor_at(finding: Finding, text: Text, lines: range) -> Finding:
    """Returns the finding on these lines, with its quote and neighbours taken from the source."""
    start, end = lines.start, lines.stop - 1
    location = {
        "start": start,
        "end": end,
        "quote": quote_of(text, lines, finding.quote),
        "before": tuple(map(_as_neighbour, text.between(start - _NEIGHBOUR_LINES, start - 1))),
        "after": tuple(map(_as_neighbour, text.between(end + 1, end + _NEIGHBOUR_LINES))),
    }
    return finding.model_copy(update=location)


def follow(finding: Finding, text: Text | None) -> Finding:
    """Returns the finding in a later version of its file. `text` is None if the file is gone.

    If its lines were rewritten, it is anchored to whatever is between their old neighbours, or else to the file.
    """
    if not finding.has_lines:
        return finding
    if text is None:
        return lifecycle.mark_lines_gone(finding)
    gap = _between_neighbours(finding, text)
    if lines := _find_own_lines(finding, text, gap):
        moved = anchor_at(finding, text, lines)
        if moved.quote != finding.quote:
            # The white space has changed, so the suggestion no longer fits.
            return moved.model_copy(update={"replacement": None})
        return moved
    for remnant in _remnants(finding.quote):
        found = occurrences(text, remnant, near=finding.start)
        if len(found) == 1 and not _is_repeated_in_long_line(text, found[0], remnant):
            return anchor_at(lifecycle.mark_rewritten(finding).model_copy(update={"quote": remnant}), text, found[0])
    if gap:
        return anchor_at(lifecycle.mark_rewritten(finding), text, gap)
    return lifecycle.mark_lines_gone(finding)


def _remnants(quote: str) -> list[str]:
    """Cuts the quote of a very long line into short parts, those nearest to its middle first. Other quotes give none.

    Such a line has no neighbours that would show where in it an edited quote now is.
    """
    if len(quote) != _QUOTED_CHARACTERS or "\n" in quote:
        return []
    starts = range(0, _QUOTED_CHARACTERS, _REMNANT_CHARACTERS)
    middle = (_QUOTED_CHARACTERS - _REMNANT_CHARACTERS) // 2
    return [quote[start : start + _REMNANT_CHARACTERS] for start in sorted(starts, key=lambda at: abs(at - middle))]


def _find_own_lines(finding: Finding, text: Text, gap: range | None) -> range | None:
    """Returns where the finding's quote is now. `gap` is what lies between its old neighbours."""
    matches = [
        lines
        for lines in occurrences(text, finding.quote, near=gap.start if gap else finding.start)
        if normalize_spaces(quote_of(text, lines, finding.quote)) == normalize_spaces(finding.quote)
    ]
    best = max(matches, key=lambda lines: _fit(finding, text, lines), default=None)
    if not best or not gap or best.start in gap:
        return best
    # If the old neighbours are still together, an equal line elsewhere in the file is another line.
    return best if _neighbour_score(finding, text, best) >= _neighbour_score(finding, text, gap) else None


def _between_neighbours(finding: Finding, text: Text) -> range | None:
    """Returns the lines that best fit between the finding's old neighbours, or None if no neighbour is left."""
    height = finding.end - finding.start + 1
    starts = {first + len(finding.before) for first in _possible_starts(finding.before, text, finding.start)}
    stops = _possible_starts(finding.after, text, finding.start)

    guesses = [range(start, start + height) for start in starts]
    guesses += [range(stop - height, stop) for stop in stops]
    for start in starts:
        guesses += [range(start, stop) for stop in range(start, start + height + _MOST_GROWTH_LINES) if stop in stops]
    if not guesses:
        return None
    best = max(guesses, key=lambda lines: (*_fit(finding, text, lines), -len(lines)))

    # Keep it inside the file, and at least one line long.
    start = min(max(best.start, 1), len(text.lines))
    stop = min(max(best.stop, start + 1), len(text.lines) + 1)
    return range(start, stop)


def _possible_starts(neighbours: Sequence[str], text: Text, near: int) -> set[int]:
    """Returns each line at which a block of neighbours would start, going by any one of its lines."""
    offsets = {line: offset for offset, line in enumerate(neighbours) if len(line) >= _SHORTEST_DISTINCTIVE_LINE}
    starts: set[int] = set()
    for line, offset in offsets.items():
        may_be_cut = len(line) == _NEIGHBOUR_CHARACTERS
        needle = f"\n{line}" if may_be_cut else f"\n{line}\n"
        numbers = text.search.lines_with(needle, near=near, limit=_MOST_MATCHES)
        starts.update(number - offset for number in numbers)
    return starts


def _fit(finding: Finding, text: Text, lines: range) -> tuple[int, int]:
    """Ranks a location for a finding: by its neighbours first, and then by nearness to where it was."""
    return _neighbour_score(finding, text, lines), -abs(lines.start - finding.start)


def _neighbour_score(finding: Finding, text: Text, lines: range) -> int:
    """Counts the characters of the finding's neighbours that are found around these lines."""
    above = _matching_characters(finding.before, text, lines.start - len(finding.before))
    below = _matching_characters(finding.after, text, lines.stop)
    return above + below


def _matching_characters(neighbours: Sequence[str], text: Text, first: int) -> int:
    """Sums the lengths of the neighbours that match the text, line by line from line `first`."""
    total = 0
    for number, line in enumerate(neighbours, first):
        if 0 < number <= len(text.lines) and _as_neighbour(text.lines[number - 1]) == line:
            total += len(line)
    return total


def _as_neighbour(line: str) -> str:
    return normalize_spaces(line)[:_NEIGHBOUR_CHARACTERS]
