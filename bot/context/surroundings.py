"""Leads within the definitions that a change lies in."""

import re
from collections.abc import Iterator

from bot.context import spans
from bot.context.focus import Focus, Interest
from bot.context.index import File
from bot.context.lead import Lead
from bot.context.outline import Definition
from bot.context.spans import between

# Lines each way, and their score.
_WINDOWS = ((8, 0.5), (20, 0.35), (45, 0.25))
_ENCLOSING = 0.75
_LOOK_BACK = 300
_ASSIGNMENTS = 3
_BARE = re.compile(r"(?<!\w\.)\b[^\W\d]\w*")
_MUTATED = re.compile(r"\s*(\w+)(?:\.|->|\[)[^=(]*=(?![=>])")


def surroundings(focus: Focus) -> Iterator[Lead]:
    if (file := focus.new) is None:
        return
    for hunk in focus.places:
        first, last = hunk.subject[0], hunk.subject[-1]
        for unit in dict.fromkeys(filter(None, map(file.outline.unit_at, hunk.subject))):
            if unit.start <= first or unit.end >= last:
                yield from _enclosing(file, unit, max(first, unit.start), min(last, unit.end), hunk)
        if not file.language.grammar and not file.outline.around(first):
            reach, score = _WINDOWS[0]
            near = between(max(first - reach, 1), last + reach)
            yield Lead(file, near, "near the change", score * hunk.weight, hunk.askers, "", near.start)
        yield from _assignments(file, hunk)


def _enclosing(file: File, unit: Definition, first: int, last: int, hunk: Interest[list[int]]) -> Iterator[Lead]:
    def lead(definition: Definition, lines: range, score: float) -> Lead:
        return Lead(
            file, lines, f"in {definition.title}", _ENCLOSING * score * hunk.weight, hunk.askers, "", lines.start
        )

    for outer in file.outline.around(first):
        if outer is unit or outer.kind == "function":
            yield lead(outer, between(outer.start, outer.head_end), 0.7 if outer.kind == "function" else 0.4)
    top = spans.commented_start(unit)
    worth = 0.5 if unit.kind == "type" else 1
    if not spans.is_long(unit):
        yield lead(unit, between(top, unit.end), worth)
    for reach, score in _WINDOWS:
        yield lead(unit, between(max(top, first - reach), min(unit.end, last + reach)), score * worth)


def _assignments(file: File, hunk: Interest[list[int]]) -> Iterator[Lead]:
    """Where the variables of the changed lines got their values, earlier in a long function."""
    outline, first = file.outline, hunk.subject[0]
    start = min((each.head_end for each in outline.around(first) if each.kind == "function"), default=first)
    earlier = range(max(start + 1, first - _LOOK_BACK), first)
    if len(earlier) <= _WINDOWS[0][0]:
        return
    read = {name for line in hunk.subject for name in _BARE.findall(outline.line(line))}
    read -= {name for _, name in outline.assignments(between(first, hunk.subject[-1]))}
    found: dict[str, list[int]] = {}
    for line, name in outline.assignments(earlier):
        if name in read:
            found.setdefault(name, []).append(line)
    # Whose object it is matters most where the change writes into it.
    mutated = {match[1] for line in hunk.subject if (match := _MUTATED.match(outline.line(line)))}
    for name, lines in found.items():
        score = (0.9 if name in mutated else 0.55) * hunk.weight
        # Of a variable that is used again and again, only the last value counts.
        for line in lines if len(lines) <= _ASSIGNMENTS else lines[-1:]:
            shown = between(max(line - 2, start), line + 2)
            yield Lead(file, shown, f"sets {name}", score, hunk.askers, name, line)
