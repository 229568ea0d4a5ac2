"""Ranks leads, and turns the best into excerpts that fit the room."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush, nlargest

from bot.core.markup import LONGEST_CONTEXT_LINE
from bot.core.scope import Scope
from bot.core.text import Excerpt, Side
from bot.core.value import sent_size
from bot.source.symbols.index import File
from bot.source.symbols.lead import Lead

_WORTH_SHOWING = 0.2
_LINE_OVERHEAD = 8
_EXCERPT_OVERHEAD = 40
_LONGEST_WHY = 80
_USUAL_LINES = 15
_LEAST_ROOM = 200
_CANDIDATES = 250
_LEAST_SHARES = 2
_REPEAT = 0.9


@dataclass(frozen=True, slots=True)
class Context:
    """`scopes` holds the ids of the scopes that asked for these lines."""

    excerpt: Excerpt
    scopes: frozenset[str]


@dataclass(slots=True)
class _Piece:
    file: File
    lines: range
    why: str
    scopes: set[str] = field(default_factory=set)


class _Page:
    """What is shown so far: a line maps to its piece, or to None where a scope shows it."""

    def __init__(self, scopes: Sequence[Scope]) -> None:
        self.pieces: list[_Piece] = []
        self._shown: dict[tuple[str, Side], dict[int, _Piece | None]] = {}
        for scope in scopes:
            self._shown.setdefault((scope.path, "new"), {}).update(dict.fromkeys(scope.shown("new")))
            self._shown.setdefault((scope.old_path, "old"), {}).update(dict.fromkeys(scope.shown("old")))

    def shows(self, file: File, line: int) -> bool:
        return line in self._lines(file)

    def missing(self, lead: Lead) -> list[range]:
        lines, shown = lead.file.lines, self._lines(lead.file)
        wanted = (line for line in lead.lines if line not in shown)
        runs = _runs(line for line in wanted if line <= len(lines) and len(lines[line - 1]) <= LONGEST_CONTEXT_LINE)
        return [run for run in runs if any(lines[line - 1].strip() for line in run)]

    def add(self, lead: Lead, scopes: set[str], room: int) -> int:
        """Shows the lead if it fits, and gives the bytes that it took."""
        shown, why = self._lines(lead.file), lead.why[:_LONGEST_WHY]
        plan = [(run, self._neighbour(lead.file, run, scopes)) for run in self.missing(lead)]
        frames = sum(not neighbour for _, neighbour in plan) * (len(lead.file.path) + len(why) + _EXCERPT_OVERHEAD)
        lines = [lead.file.lines[line - 1] for run, _ in plan for line in run]
        if (size := frames + sent_size("".join(lines)) + _LINE_OVERHEAD * len(lines)) > room:
            return 0
        for run, piece in plan:
            if piece:
                piece.lines = range(min(run.start, piece.lines.start), max(run.stop, piece.lines.stop))
            else:
                self.pieces.append(piece := _Piece(lead.file, run, why))
            shown.update(dict.fromkeys(run, piece))
        for line in lead.lines:
            if holder := shown.get(line):
                holder.scopes |= scopes
        return size

    def _neighbour(self, file: File, run: range, scopes: set[str]) -> _Piece | None:
        """A piece that these lines can extend, as it serves the same scopes."""
        touching = (self._lines(file).get(line) for line in (run.start - 1, run.stop))
        return next((piece for piece in touching if piece and piece.scopes >= scopes), None)

    def _lines(self, file: File) -> dict[int, _Piece | None]:
        return self._shown.setdefault((file.path, file.side), {})


def choose(leads: Iterable[Lead], scopes: Sequence[Scope], room: int) -> list[Context]:
    page = _Page(scopes)
    # The lines round a use that a scope shows are that scope's own surroundings.
    pooled = _pooled(lead for lead in leads if lead.definition or not (lead.name and page.shows(lead.file, lead.line)))
    candidates = nlargest(_CANDIDATES, (each for each in pooled if each[1] >= _WORTH_SHOWING), key=lambda each: each[1])
    told: Counter[tuple[str, bool]] = Counter()
    spent: Counter[str] = Counter()
    share = room / _LEAST_SHARES

    def value(lead: Lead, score: float, askers: set[str]) -> float:
        """Worth for size. It falls as more is shown of the same name, and as the askers get their share."""
        freshness = _REPEAT ** told[lead.name, bool(lead.definition)] / (
            1 + min(spent[scope] for scope in askers) / share
        )
        return score * freshness / math.sqrt(_USUAL_LINES + sum(map(len, page.missing(lead))))

    queue = sorted((-value(*each), rank) for rank, each in enumerate(candidates))
    while queue and room >= _LEAST_ROOM:
        before, rank = heappop(queue)
        lead, score, askers = candidates[rank]
        if (now := -value(lead, score, askers)) > before:
            heappush(queue, (now, rank))
        elif size := page.add(lead, askers, room):
            room -= size
            told[lead.name, bool(lead.definition)] += bool(lead.name)
            spent.update(dict.fromkeys(askers, size // len(askers)))
    changed = {path: rank for rank, path in enumerate(dict.fromkeys(scope.path for scope in scopes))}
    page.pieces.sort(
        key=lambda each: (changed.get(each.file.path, len(changed)), each.file.path, each.file.side, each.lines.start)
    )
    return [
        Context(excerpt_of(piece.file, piece.lines, piece.why), frozenset(piece.scopes))
        for piece in _joined(page.pieces)
    ]


def excerpt_of(file: File, lines: range, why: str) -> Excerpt:
    return Excerpt(file.path, file.side, lines.start, file.lines[lines.start - 1 : lines.stop - 1], why)


def _pooled(leads: Iterable[Lead]) -> Iterator[tuple[Lead, float, set[str]]]:
    """One lead for each place. Lines that several different names point to are worth more than any one says."""
    by_file: dict[File, list[Lead]] = {}
    for lead in leads:
        by_file.setdefault(lead.file, []).append(lead)
    for found in by_file.values():
        named = sorted((lead for lead in found if lead.name), key=lambda lead: lead.line)
        lines = [lead.line for lead in named]
        places: dict[range, list[Lead]] = {}
        for lead in found:
            places.setdefault(lead.lines, []).append(lead)
        for same in places.values():
            best = max(same, key=lambda lead: lead.score)
            span = best.lines
            support: dict[str, float] = {}
            for other in named[bisect_left(lines, span.start) : bisect_left(lines, span.stop)] if best.name else ():
                if other.name != best.name and not other.definition:
                    support[other.name] = max(support.get(other.name, 0), min(other.score, best.score))
            extra = sum(score / 2**rank for rank, score in enumerate(sorted(support.values(), reverse=True)[:4], 1))
            askers = {scope for lead in same if lead.score >= best.score / 2 for scope in lead.scopes}
            yield best, best.score + extra, askers


def _runs(numbers: Iterable[int]) -> list[range]:
    runs: list[range] = []
    for number in numbers:
        if runs and runs[-1].stop == number:
            runs[-1] = range(runs[-1].start, number + 1)
        else:
            runs.append(range(number, number + 1))
    return runs


def _joined(pieces: list[_Piece]) -> list[_Piece]:
    """Neighbours that serve the same scopes read better as one."""
    joined: list[_Piece] = []
    for piece in pieces:
        last = joined[-1] if joined else None
        if last and (last.file, last.lines.stop, last.scopes) == (piece.file, piece.lines.start, piece.scopes):
            last.lines = range(last.lines.start, piece.lines.stop)
            if piece.why not in last.why and len(last.why) + len(piece.why) < _LONGEST_WHY:
                last.why += f"; {piece.why}"
        else:
            joined.append(piece)
    return joined
