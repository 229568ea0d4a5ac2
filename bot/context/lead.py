"""A lead: lines that may be worth showing."""

import re
from typing import NamedTuple

from bot.context import spans
from bot.context.index import File
from bot.context.outline import Definition

WEAKEST = 0.15
_THIN = 4
_WRITTEN = re.compile(r"\S.*")
# The hunks that want something, each as its scope's id and its place in that scope.
Askers = frozenset[tuple[str, int]]


class Lead(NamedTuple):
    """`score` is near 1 for the best. `name` is what led here, at `line`.

    `definition` is set where the lead shows that, and then `pull` is how much the change depends on what it does.
    """

    file: File
    lines: range
    why: str
    score: float
    askers: Askers
    name: str
    line: int
    definition: Definition | None = None
    pull: float = 0


def defining(file: File, definition: Definition, verb: str, score: float, askers: Askers) -> Lead:
    shown = spans.of_definition(definition)
    return Lead(
        file, shown, f"{verb} {definition.title}", score, askers, definition.name, definition.start, definition, score
    )


def thinness(file: File, lines: range) -> float:
    """1 for code that only hands work on, and less the more it does itself."""
    written = len(_WRITTEN.findall(file.outline.text(lines)))
    return float(min(1, _THIN / max(written, 1)) ** 0.35)
