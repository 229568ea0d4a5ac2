"""Which lines to show of a definition, or round a line."""

from bot.source.symbols.index import File
from bot.source.symbols.outline import Definition

Spans = tuple[range, ...]
_COMMENT_LINES = 12
_WHOLE_DEFINITION = 45
_OPENING = 25
_TYPE_OPENING = 12
_WHOLE_USER = 30
_ROUND_A_USE = 6


def between(first: int, last: int) -> range:
    return range(first, last + 1)


def signature(definition: Definition) -> range:
    return between(definition.start, definition.head_end)


def commented_start(definition: Definition) -> int:
    return max(definition.top, definition.start - _COMMENT_LINES)


def of_definition(definition: Definition) -> Spans:
    """All of it, or the opening of a long one."""
    last = definition.end
    if len(definition.span) > _WHOLE_DEFINITION:
        last = definition.head_end + (_TYPE_OPENING if definition.kind == "type" else _OPENING)
    return (between(commented_start(definition), min(last, definition.end)),)


def round_line(file: File, line: int) -> Spans:
    """The function that holds a line, or a few lines of it under its signature."""
    unit = file.outline.unit_at(line)
    if unit is None:
        return (between(max(line - 2, 1), min(line + 2, len(file.lines))),)
    if len(unit.span) <= _WHOLE_USER:
        return (unit.span,)
    return signature(unit), between(max(line - _ROUND_A_USE, unit.start), min(line + _ROUND_A_USE, unit.end))


def window(inner: range, outer: range, count: int) -> range:
    """At most `count` lines of `outer`, centred on `inner`, or from its start where that is longer."""
    spare = max(count - len(inner), 0)
    first = max(outer.start, min(inner.start - (spare + 1) // 2, outer.stop - count))
    return range(first, min(first + count, outer.stop))
