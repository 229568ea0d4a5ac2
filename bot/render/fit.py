"""Fits a document to GitHub's byte limits.

Written Markdown is never cut. Whole sections move, then whole rows are left out, and a single row that is too
large is written again from shorter texts. So no character, fence, table or fold is ever left open.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.render.document import Block, Section
from bot.render.wording import count
from bot.render.writing import Writer, framed, with_leads

FIELD_BYTES = 64_000
_HEAD_BYTES = 6_000
_ROW_BYTES = 40_000
# The least room for the first rows of a section that fits nowhere whole.
_EXCERPT_BYTES = 2_500
# Kept free for the notes that say what went where.
_NOTE_BYTES = 800


def size(text: str) -> int:
    return len(text.encode())


def within(block: Block, room: int) -> str:
    """The block in at most `room` bytes, with its longest texts shortened if need be. Empty if nothing helps."""
    longest = room
    while longest >= 16:
        writer = Writer(longest)
        if writer.weight(block) <= room and size(written := writer.block(block)) <= room:
            return written
        longest //= 3
    return ""


@dataclass(frozen=True, slots=True, eq=False)
class _Draft:
    """A section with its rows, written only until it is clear that they overflow a field."""

    section: Section
    rows: list[str]
    size: int


def fit(head: Block, sections: Sequence[Section], full_report: str | None) -> tuple[str, str]:
    """The summary and the text of a check. `head` always opens the summary."""
    opening = within(head, _HEAD_BYTES)
    drafts = [_draft(section) for section in sections]
    summary_room = FIELD_BYTES - size(opening) - _NOTE_BYTES
    summary, text, cut = list(drafts), list[_Draft](), list[_Draft]()

    def spare(whole: list[_Draft], room: int) -> int:
        excerpts = sum(draft.section.urgent == (whole is summary) for draft in cut)
        return room - sum(draft.size for draft in whole) - excerpts * _EXCERPT_BYTES

    while True:
        if summary and spare(summary, summary_room) < 0:
            _move_largest(summary, text)
        elif text and spare(text, FIELD_BYTES) < 0:
            _move_largest(text, cut)
        else:
            break

    above = [draft for draft in drafts if draft in summary or (draft in cut and draft.section.urgent)]
    below = [draft for draft in drafts if draft not in above]
    moved = [f"Continued below: {'; '.join(draft.section.title for draft in below)}."] if below else []
    return (
        "\n\n".join([opening, *_write(above, cut, spare(summary, summary_room), full_report), *moved]),
        "\n\n".join(_write(below, cut, spare(text, FIELD_BYTES), full_report)),
    )


def _draft(section: Section) -> _Draft:
    rows, total = [], size(framed(section, "")) + 2
    for lead, block in with_leads(section.blocks):
        rows.append(lead + within(block, _ROW_BYTES))
        total += size(rows[-1])
        if total > FIELD_BYTES:
            break
    return _Draft(section, rows, total)


def _move_largest(source: list[_Draft], target: list[_Draft]) -> None:
    largest = max(source, key=lambda draft: draft.size)
    source.remove(largest)
    target.append(largest)


def _write(drafts: list[_Draft], cut: list[_Draft], spare: int, full_report: str | None) -> list[str]:
    """The spare room goes to the earliest of the sections that are cut."""
    written = []
    for draft in drafts:
        if draft in cut:
            written.append(_excerpt(draft, spare + _EXCERPT_BYTES - 2, full_report))
            spare += _EXCERPT_BYTES - 2 - size(written[-1])
        else:
            written.append(framed(draft.section, "".join(draft.rows)))
    return written


def _excerpt(draft: _Draft, room: int, full_report: str | None) -> str:
    section = draft.section
    room -= size(framed(section, _left_out(len(section.blocks), full_report))) + 4
    kept: list[str] = []
    for row in draft.rows:
        if size(row) > room:
            break
        kept.append(row)
        room -= size(row)
    if not kept:
        lead, first = next(with_leads(section.blocks))
        kept = [lead + shorter] if (shorter := within(first, room - size(lead))) else []
    return framed(section, "".join(kept) + _left_out(len(section.blocks) - len(kept), full_report))


def _left_out(rows: int, full_report: str | None) -> str:
    where = f" See the [full report]({full_report})." if full_report else ""
    return f"\n\n{count(rows, 'more row')} left out for lack of room.{where}" if rows else ""
