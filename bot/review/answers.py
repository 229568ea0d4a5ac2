"""Writes the answers of a round of retrieval: within a size, and without the lines that the conversation holds."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from bot.core.diff.change import Edit
from bot.core.diff.text import Excerpt
from bot.core.markup import escape_tags, shorten_line, tag
from bot.core.value import sent_size
from bot.review.listing import mark_of
from bot.review.shown_lines import ShownLines

# A search shows this many characters of a longer line.
_HIT_WIDTH = 240
_SEPARATOR_BYTES = sent_size("\n\n")
_MOST_PLACES_NAMED = 4
_INSTALLED = "[installed, not in the repository: cannot be cited as evidence]"
_NO_ROOM = "[the lines are left out for their size; ask for less]"


@dataclass(frozen=True, slots=True)
class Answer:
    """The answer to one request, with what matters most first."""

    excerpts: Sequence[Excerpt] = ()
    paths: Sequence[str] = ()
    notice: str = ""
    # For a search: by path and line number, the column of each hit.
    columns: Mapping[str, Mapping[int, int]] = field(default_factory=dict)
    # By path, the change's edits, so that the lines which it added are marked.
    edits: Mapping[str, Sequence[Edit]] = field(default_factory=dict)
    # The paths of those excerpts that are from installed files.
    installed: frozenset[str] = frozenset()

    @property
    def length(self) -> int:
        """The number of its lines and paths."""
        return sum(len(excerpt.lines) for excerpt in self.excerpts) + len(self.paths)


@dataclass(frozen=True, slots=True)
class WrittenAnswer:
    text: str
    # The source that the model now has of it, whether from `text` or from earlier.
    excerpts: Sequence[Excerpt]
    is_cut: bool


def write_answers(
    headings: Sequence[str], answers: Sequence[Answer], shown: ShownLines, max_bytes: int
) -> list[WrittenAnswer]:
    """Writes each answer under its heading. If they exceed `max_bytes`, the largest are cut to equal shares.

    Each answer gets its heading and one short notice, even where those do not fit.
    """
    # A line that two answers have goes to the one that is no search, so that hits leave no holes in a definition.
    order = sorted(range(len(answers)), key=lambda index: bool(answers[index].columns))
    written = _write_in_turn([headings[i] for i in order], [answers[i] for i in order], shown, max_bytes)
    return [written[order.index(index)] for index in range(len(answers))]


def _write_in_turn(
    headings: Sequence[str], answers: Sequence[Answer], shown: ShownLines, max_bytes: int
) -> list[WrittenAnswer]:
    whole, shown_if_whole = [], shown.copy()
    for heading, answer in zip(headings, answers, strict=True):
        whole.append(_write(heading, answer, answer.length, shown_if_whole))
        shown_if_whole.add(whole[-1].text)
    sizes = [_size(each) for each in whole]
    if sum(sizes) <= max_bytes:
        return whole

    written, shown, free_bytes = [], shown.copy(), max_bytes
    for index, (heading, answer) in enumerate(zip(headings, answers, strict=True)):
        written.append(_write_within(heading, answer, shown, _share(free_bytes, sizes[index + 1 :])))
        shown.add(written[-1].text)
        free_bytes -= _size(written[-1])
    return written


def _size(written: WrittenAnswer) -> int:
    return sent_size(written.text) + _SEPARATOR_BYTES


def _share(free_bytes: int, later_sizes: Sequence[int]) -> int:
    """Returns the bytes for one answer: an equal share of what the smaller ones after it leave."""
    sharing = len(later_sizes) + 1
    for size in sorted(later_sizes):
        if size > free_bytes // sharing:
            break
        free_bytes -= size
        sharing -= 1
    return free_bytes // sharing


def _write_within(heading: str, answer: Answer, shown: ShownLines, max_bytes: int) -> WrittenAnswer:
    """Writes as much of an answer's beginning as fits."""
    whole = _write(heading, answer, answer.length, shown)
    if _size(whole) <= max_bytes:
        return whole
    too_many = bisect_left(
        range(answer.length), True, key=lambda length: _size(_write(heading, answer, length, shown)) > max_bytes
    )
    if too_many:
        return _write(heading, answer, too_many - 1, shown)
    return min(whole, WrittenAnswer(f"{heading}\n{_NO_ROOM}", (), is_cut=True), key=_size)


def _write(heading: str, answer: Answer, length: int, shown: ShownLines) -> WrittenAnswer:
    """Writes the first `length` lines or paths of an answer, with one element for each file."""
    kept, rest = _split(answer.excerpts, length)
    by_file: dict[str, list[Excerpt]] = {}
    for excerpt in kept:
        by_file.setdefault(excerpt.path, []).append(excerpt)
    elements = [_show_file(excerpts, answer, shown) for excerpts in by_file.values()]

    is_cut = length < answer.length
    plain = [*answer.paths[:length], answer.notice, _ask_for(rest) if is_cut else ""]
    return WrittenAnswer("\n".join([heading, *elements, *map(escape_tags, filter(None, plain))]), kept, is_cut)


def _split(excerpts: Sequence[Excerpt], length: int) -> tuple[list[Excerpt], list[Excerpt]]:
    """Divides excerpts into their first `length` lines and the rest."""
    kept, rest = [], []
    for excerpt in excerpts:
        count = min(length, len(excerpt.lines))
        length -= count
        if count:
            kept.append(replace(excerpt, lines=excerpt.lines[:count]))
        if count < len(excerpt.lines):
            rest.append(replace(excerpt, start=excerpt.start + count, lines=excerpt.lines[count:]))
    return kept, rest


def _ask_for(rest: Sequence[Excerpt]) -> str:
    """Says what was cut from an answer, and how to get it."""
    if not rest:
        return "[more paths are left out for their size; narrow the query]"
    places = [f"{each.path} {_numbers(each.start, each.end)}" for each in rest[:_MOST_PLACES_NAMED]]
    more = f", or narrow the request for {len(rest) - len(places)} more places" if len(rest) > len(places) else ""
    return f"[lines are left out for their size; if you need them, read {', '.join(places)}{more}]"


def _show_file(excerpts: Sequence[Excerpt], answer: Answer, shown: ShownLines) -> str:
    """Writes one file's excerpts in the order of their lines."""
    rows = [_INSTALLED] if excerpts[0].path in answer.installed else []
    last = 0
    for excerpt in sorted(excerpts, key=lambda excerpt: excerpt.start):
        if excerpt.end <= last:
            continue
        if excerpt.why:
            rows.append(f"[{' '.join(excerpt.why.split())}]")
        rows += _show_lines(excerpt, max(excerpt.start, last + 1), answer, shown)
        last = excerpt.end
    # The new side is the default, and goes without the attribute.
    return tag("excerpt", "\n".join(rows), path=excerpts[0].path, side="old" if excerpts[0].side == "old" else "")


def _show_lines(excerpt: Excerpt, start: int, answer: Answer, shown: ShownLines) -> Iterator[str]:
    """Yields an excerpt's lines from `start`, with a notice in place of each run that was shown before."""
    columns = answer.columns.get(excerpt.path)
    edits = answer.edits.get(excerpt.path, ()) if excerpt.side == "new" else ()
    lines = dict(enumerate(excerpt.lines[start - excerpt.start :], start))
    texts = {
        number: shorten_line(line) if columns is None else _clip(line, columns.get(number, 0))
        for number, line in lines.items()
    }

    def was_shown(number: int) -> bool:
        return any(shown.has(excerpt.path, excerpt.side, number, text) for text in (lines[number], texts[number]))

    for is_known, run in groupby(lines, key=was_shown):
        numbers = list(run)
        if not is_known:
            yield from (f"{number} {mark_of(number, edits)} {texts[number]}" for number in numbers)
            continue
        hits = [str(number) for number in numbers if columns and number in columns]
        where = f"; hit at {', '.join(hits)}" if hits and len(hits) < len(numbers) else ""
        yield f"[{_numbers(numbers[0], numbers[-1])} already shown{where}]"


def _clip(line: str, column: int) -> str:
    """Cuts a long line down to the part around a column, and says how much is left out on each side."""
    start = max(min(column - _HIT_WIDTH // 3, len(line) - _HIT_WIDTH), 0)
    after = len(line) - start - _HIT_WIDTH
    clipped = line[start : start + _HIT_WIDTH]
    if start:
        clipped = f"[{start} characters]{clipped}"
    if after > 0:
        clipped = f"{clipped}[{after} characters]"
    return min(line, clipped, key=len)


def _numbers(start: int, end: int) -> str:
    return f"{start}-{end}" if end > start else str(start)
