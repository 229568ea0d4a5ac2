"""Ranks leads, and turns the best into excerpts that fit the room."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from bot.core.markup import LONGEST_CONTEXT_LINE
from bot.core.scope import Scope
from bot.core.text import Excerpt, Side
from bot.core.value import sent_size
from bot.source.symbols.index import File
from bot.source.symbols.leads import Lead

_WORTH_SHOWING = 0.2
_LINE_OVERHEAD = 8
_EXCERPT_OVERHEAD = 40
_LONGEST_WHY = 80
_USUAL_SIZE = 600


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

    @property
    def size(self) -> int:
        lines = self.file.lines[self.lines.start - 1 : self.lines.stop - 1]
        frame = len(self.file.path) + len(self.why) + _EXCERPT_OVERHEAD
        return frame + sent_size("".join(lines)) + _LINE_OVERHEAD * len(lines)


class _Page:
    """What is shown so far: a line maps to its piece, or to None where a scope shows it."""

    def __init__(self, scopes: Sequence[Scope]) -> None:
        self.pieces: list[_Piece] = []
        self._shown: dict[tuple[str, Side], dict[int, _Piece | None]] = {}
        for scope in scopes:
            self._shown.setdefault((scope.path, "new"), {}).update(dict.fromkeys(scope.shown("new")))
            self._shown.setdefault((scope.old_path, "old"), {}).update(dict.fromkeys(scope.shown("old")))

    def missing(self, lead: Lead) -> list[_Piece]:
        file, shown = lead.file, self._lines(lead.file)
        wanted = sorted({line for span in lead.spans for line in span if line <= len(file.lines)} - shown.keys())
        runs = _runs(line for line in wanted if len(file.lines[line - 1]) <= LONGEST_CONTEXT_LINE)
        return [
            _Piece(file, run, lead.why[:_LONGEST_WHY]) for run in runs if any(file.lines[n - 1].strip() for n in run)
        ]

    def add(self, lead: Lead, pieces: list[_Piece], scopes: set[str]) -> None:
        shown = self._lines(lead.file)
        self.pieces += pieces
        for piece in pieces:
            shown.update(dict.fromkeys(piece.lines, piece))
        for line in (line for span in lead.spans for line in span):
            if holder := shown.get(line):
                holder.scopes |= scopes

    def _lines(self, file: File) -> dict[int, _Piece | None]:
        return self._shown.setdefault((file.path, file.side), {})


def choose(leads: Iterable[Lead], scopes: Sequence[Scope], room: int) -> list[Context]:
    page = _Page(scopes)
    candidates = [
        (score / (_USUAL_SIZE + sum(piece.size for piece in page.missing(lead))) ** 0.5, lead, askers)
        for lead, score, askers in _pooled(leads)
        if score >= _WORTH_SHOWING
    ]
    candidates.sort(key=lambda each: (-each[0], each[1].file.path, each[1].line))
    for _, lead, askers in candidates:
        pieces = page.missing(lead)
        if (size := sum(piece.size for piece in pieces)) <= room:
            page.add(lead, pieces, askers)
            room -= size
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
        places: dict[object, list[Lead]] = {}
        for lead in found:
            places.setdefault(lead.spans, []).append(lead)
        for same in places.values():
            best = max(same, key=lambda lead: lead.score)
            span = best.spans[-1]
            support: dict[str, float] = {}
            for other in named[bisect_left(lines, span.start) : bisect_left(lines, span.stop)] if best.name else ():
                if other.name != best.name and not other.definition:
                    support[other.name] = max(support.get(other.name, 0), min(other.score, best.score))
            extra = sum(score / 2**rank for rank, score in enumerate(sorted(support.values(), reverse=True)[:4], 1))
            askers = {lead.scope for lead in same if lead.score >= min(best.score, _WORTH_SHOWING)}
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
