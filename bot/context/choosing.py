"""Ranks leads, and turns the best into excerpts that fit the room."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush, nlargest

from bot.context.index import File
from bot.context.lead import Lead
from bot.core.diff.scope import Scope
from bot.core.diff.text import Excerpt, Side
from bot.core.markup import LONGEST_CONTEXT_LINE, show_excerpt
from bot.core.value import sent_size

_WORTH_SHOWING = 0.2
_BETWEEN_BLOCKS = 4
_LONGEST_WHY = 80
_USUAL_BYTES = 675
_LINE_FRAME = 9
_LEAST_ROOM = 200
_ROOM_PER_CANDIDATE = 100
_LEAST_CANDIDATES = 60
_LEAST_SHARES = 2
_REPEAT = 0.9
_SUPPORT = 0.5


@dataclass(frozen=True, slots=True)
class Context:
    """`scopes` holds the ids of the scopes that asked for these lines."""

    excerpt: Excerpt
    scopes: frozenset[str]


class _Page:
    """What is shown so far, by the scopes and by leads. An added line maps to the rank of the lead that added it."""

    def __init__(self, scopes: Sequence[Scope]) -> None:
        self._taken: defaultdict[File, list[Lead]] = defaultdict(list)
        self._added: defaultdict[File, dict[int, int]] = defaultdict(dict)
        self._shown: defaultdict[tuple[str, Side], set[int]] = defaultdict(set)
        for scope in scopes:
            self._shown[scope.path, "new"].update(scope.shown("new"))
            self._shown[scope.old_path, "old"].update(scope.shown("old"))

    def shown(self, file: File) -> set[int]:
        return self._shown[file.path, file.side]

    def missing(self, lead: Lead) -> set[int]:
        return set(lead.lines).difference(lead.definition.manual if lead.definition else ()) - self.shown(lead.file)

    def _showable(self, lead: Lead) -> Iterator[int]:
        text = lead.file.lines
        existing = (line for line in self.missing(lead) if line <= len(text))
        return (line for line in existing if len(text[line - 1]) <= LONGEST_CONTEXT_LINE)

    def cost(self, lead: Lead) -> int:
        """Roughly the bytes that it would add."""
        return sum(len(lead.file.lines[line - 1]) + _LINE_FRAME for line in self._showable(lead))

    def add(self, lead: Lead, room: int) -> int:
        """Shows the lead if it fits, and gives the bytes that it took."""
        text, added = lead.file.lines, self._added[lead.file]
        runs = [run for run in _runs(self._showable(lead)) if any(text[line - 1].strip() for line in run)]
        lines = [line for run in runs for line in run]
        heading = sent_size(f"[{lead.why[:_LONGEST_WHY]}]\n")
        size = heading * sum(added.keys().isdisjoint((run.start - 1, run.stop)) for run in runs)
        if runs and not added:
            size += sent_size(show_excerpt(excerpt_of(lead.file, range(1, 1), ""))) + _BETWEEN_BLOCKS
        size += sent_size("".join(f"{line}   {text[line - 1]}\n" for line in lines))
        if size > room:
            return 0
        added.update(dict.fromkeys(lines, len(self._taken[lead.file])))
        self._taken[lead.file].append(lead)
        self.shown(lead.file).update(lines)
        return size

    def contexts(self) -> Iterator[Context]:
        """Lines that touch are one excerpt, which is named for the lead that began it."""
        for file, lines in self._added.items():
            for run in _runs(lines):
                taken = self._taken[file]
                leads = (each for each in taken if each.lines.start < run.stop and run.start < each.lines.stop)
                excerpt = excerpt_of(file, run, taken[min(lines[line] for line in run)].why[:_LONGEST_WHY])
                yield Context(excerpt, frozenset(scope for lead in leads for scope, _ in lead.askers))


def choose(leads: Iterable[Lead], scopes: Sequence[Scope], room: int) -> list[Context]:
    page = _Page(scopes)
    # The lines round a use that a scope shows are that scope's own surroundings.
    pooled = _pooled(
        lead for lead in leads if lead.definition or not lead.name or lead.line not in page.shown(lead.file)
    )
    worthy = (lead for lead in pooled if lead.score >= _WORTH_SHOWING and page.missing(lead))
    candidates = nlargest(max(room // _ROOM_PER_CANDIDATE, _LEAST_CANDIDATES), worthy, key=lambda lead: lead.score)
    told: Counter[tuple[str, bool]] = Counter()
    spent: Counter[tuple[str, int]] = Counter()
    share = room / _LEAST_SHARES

    def value(lead: Lead) -> float:
        """Worth for size. It falls as more is shown of the same name, and as the askers get their share."""
        freshness = _REPEAT ** told[lead.name, bool(lead.definition)]
        fairness = 1 / (1 + min(spent[hunk] for hunk in lead.askers) / share)
        return lead.score * freshness * fairness / math.sqrt(_USUAL_BYTES + page.cost(lead))

    queue = sorted((-value(lead), rank) for rank, lead in enumerate(candidates))
    while queue and room >= _LEAST_ROOM:
        before, rank = heappop(queue)
        lead = candidates[rank]
        if (now := -value(lead)) > before:
            heappush(queue, (now, rank))
        elif size := page.add(lead, room):
            room -= size
            told[lead.name, bool(lead.definition)] += bool(lead.name)
            spent.update(dict.fromkeys(lead.askers, size // len(lead.askers)))
    changed = {path: rank for rank, path in enumerate(dict.fromkeys(scope.path for scope in scopes))}

    def reading_order(each: Context) -> tuple[int, str, str]:
        return changed.get(each.excerpt.path, len(changed)), each.excerpt.path, each.excerpt.side

    return sorted(page.contexts(), key=reading_order)


def excerpt_of(file: File, lines: range, why: str) -> Excerpt:
    return Excerpt(file.path, file.side, lines.start, file.lines[lines.start - 1 : lines.stop - 1], why)


def _pooled(leads: Iterable[Lead]) -> Iterator[Lead]:
    """One lead for each place. Lines that several different names point to are worth more than any one says."""
    by_file: dict[File, list[Lead]] = {}
    for lead in leads:
        by_file.setdefault(lead.file, []).append(lead)
    for found in by_file.values():
        named = sorted((lead for lead in found if lead.name and not lead.definition), key=lambda lead: lead.line)
        lines = [lead.line for lead in named]
        places: dict[range, list[Lead]] = {}
        for lead in found:
            places.setdefault(lead.lines, []).append(lead)
        for span, same in places.items():
            best = max(same, key=lambda lead: lead.score)
            support: dict[str, float] = {}
            for other in named[bisect_left(lines, span.start) : bisect_left(lines, span.stop)] if best.name else ():
                if other.name != best.name:
                    support[other.name] = max(support.get(other.name, 0), min(other.score, best.score))
            if support or len(same) > 1:
                extra = sum(score / 2**rank for rank, score in enumerate(nlargest(4, support.values()), 1))
                askers = frozenset(hunk for lead in same if lead.score >= best.score / 2 for hunk in lead.askers)
                best = best._replace(score=best.score + _SUPPORT * extra, askers=askers)
            yield best


def _runs(numbers: Iterable[int]) -> list[range]:
    runs: list[range] = []
    for number in sorted(numbers):
        if runs and runs[-1].stop == number:
            runs[-1] = range(runs[-1].start, number + 1)
        else:
            runs.append(range(number, number + 1))
    return runs
