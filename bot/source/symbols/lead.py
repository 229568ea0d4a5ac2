"""A lead: lines that may be worth showing."""

from typing import NamedTuple

from bot.source.symbols import spans
from bot.source.symbols.index import File
from bot.source.symbols.outline import Definition

WEAKEST = 0.15


class Lead(NamedTuple):
    """`score` is from 0 to 1. `name` is what led here, at `line`. `definition` is set where the lead shows that."""

    file: File
    lines: range
    why: str
    score: float
    scopes: frozenset[str]
    name: str
    line: int
    definition: Definition | None = None


def defining(file: File, definition: Definition, verb: str, score: float, scopes: frozenset[str]) -> Lead:
    shown = spans.of_definition(definition)
    return Lead(file, shown, f"{verb} {definition.title}", score, scopes, definition.name, definition.start, definition)
