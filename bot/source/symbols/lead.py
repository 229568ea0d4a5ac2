"""A lead: lines that may be worth showing."""

from typing import NamedTuple

from bot.source.symbols import spans
from bot.source.symbols.index import File
from bot.source.symbols.outline import Definition

WEAKEST = 0.15


class Lead(NamedTuple):
    """`score` is near 1 for the best. `name` is what led here, at `line`.

    `definition` is set where the lead shows that, and then `pull` is how much the change depends on what it does.
    """

    file: File
    lines: range
    why: str
    score: float
    scopes: frozenset[str]
    name: str
    line: int
    definition: Definition | None = None
    pull: float = 0


def defining(file: File, definition: Definition, verb: str, score: float, scopes: frozenset[str]) -> Lead:
    shown = spans.of_definition(definition)
    return Lead(
        file, shown, f"{verb} {definition.title}", score, scopes, definition.name, definition.start, definition, score
    )
