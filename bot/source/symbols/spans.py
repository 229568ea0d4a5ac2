"""Which lines to show of a definition, or round a line."""

from bot.source.symbols.outline import Definition

_COMMENT_LINES = 10
_WHOLE_DEFINITION = 60
_OPENING = 25
_TYPE_OPENING = 12


def between(first: int, last: int) -> range:
    return range(first, last + 1)


def commented_start(definition: Definition) -> int:
    """The end of a long comment says little, so that is left out whole."""
    return definition.top if definition.start - definition.top <= _COMMENT_LINES else definition.start


def is_long(definition: Definition) -> bool:
    return len(definition.span) - len(definition.manual) > _WHOLE_DEFINITION


def of_definition(definition: Definition) -> range:
    """All of it, or the opening of a long one."""
    opening = definition.head_end + len(definition.manual) + (_TYPE_OPENING if definition.kind == "type" else _OPENING)
    return between(commented_start(definition), min(opening, definition.end) if is_long(definition) else definition.end)


def round_line(line: int, unit: Definition | None, reach: int) -> range:
    """The definition that holds a line if it is short, or else that many of its lines each way."""
    if unit is None:
        return between(max(line - 2, 1), line + 2)
    if len(unit.span) <= 3 * reach:
        return unit.span
    return between(max(line - reach, min(unit.start, line)), min(line + reach, unit.end))


def window(inner: range, outer: range, count: int) -> range:
    """At most `count` lines of `outer`, centred on `inner`, or from its start where that is longer."""
    spare = max(count - len(inner), 0)
    first = max(outer.start, min(inner.start - (spare + 1) // 2, outer.stop - count))
    return range(first, min(first + count, outer.stop))
