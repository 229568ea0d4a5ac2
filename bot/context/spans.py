"""Which lines to show of a definition, or round a line."""

from bot.context.outline import Definition

_COMMENT_LINES = 10
_WHOLE_DEFINITION = 60
_OPENING = 25
_TYPE_OPENING = 12
_GUARDS = 10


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


def opening_of(definition: Definition) -> range | None:
    """The first lines of a function, which hold its guards, if they are much less than `of_definition` shows."""
    last = definition.head_end + len(definition.manual) + _GUARDS
    saves = definition.kind == "function" and of_definition(definition)[-1] - last > _GUARDS * 2 // 3
    return between(definition.start, last) if saves else None


def round_lines(lines: range, unit: Definition | None, before: int, after: int) -> range:
    """The definition that holds these lines if it is short, or else that many of its lines each way."""
    if unit is None:
        return between(max(lines[0] - 2, 1), lines[-1] + 2)
    if len(unit.span) <= (before + after + 1) * 4 // 3:
        return unit.span
    return between(max(lines[0] - before, min(unit.start, lines[0])), min(lines[-1] + after, unit.end))


def window(inner: range, outer: range, count: int) -> range:
    """At most `count` lines of `outer`, centred on `inner`, or from its start where that is longer."""
    spare = max(count - len(inner), 0)
    first = max(outer.start, min(inner.start - (spare + 1) // 2, outer.stop - count))
    return range(first, min(first + count, outer.stop))
