"""How likely a hunk is to hold a fault that only other code can prove."""

from collections import Counter

from bot.context.index import File
from bot.context.logic import decisions

MINOR = 0.3
PLAIN = 0.5
_LARGE = 8


def gravity(code: list[tuple[File, int]]) -> float:
    """Highest where a function that was already there takes other paths, and lowest for a new declaration."""
    before, after = (
        sum(decisions(file.outline.line(line)) for file, line in code if file.side == side) for side in ("old", "new")
    )
    if _alters_a_function(code):
        kind = 1 if before != after else 0.85 if after else 0.6
    else:
        kind = 0.7 if before or after else PLAIN
    return kind * (0.85 + 0.15 * min(len(code) / _LARGE, 1))


def originality(novel: set[str], repeated: Counter[str]) -> float:
    """A hunk that only repeats what many others do, as in a rename, needs less of its own."""
    return min(1, 0.6 + 0.25 * sum(1 / repeated[word] for word in sorted(novel))) if novel else 0.8


def _alters_a_function(code: list[tuple[File, int]]) -> bool:
    """As opposed to adding or removing one whole."""
    written = set(code)
    replaces = len({file.side for file, _ in code}) > 1
    functions = ((file, file.outline.function_at(line)) for file, line in code)
    return any(unit and (replaces or (file, unit.start) not in written) for file, unit in functions)
