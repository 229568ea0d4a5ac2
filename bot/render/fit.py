"""Fits a document to GitHub's byte limits.

A check has two fields, the summary and the text below it. Whole sections move from the summary to the text first.
Then whole rows are left out, where a row is one of a section's blocks. A single row that is too large is written
again from shorter texts. Written Markdown is never cut, so no character, fence, table or `<details>` is left open.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bot.render.document import Block, Section
from bot.render.formatting import format_count
from bot.render.markdown import MarkdownWriter, with_prefixes, wrap_section

MAX_FIELD_BYTES = 64_000
_MAX_HEADER_BYTES = 6_000
_MAX_ROW_BYTES = 40_000
# Reserved for the first rows of each section that fits in neither field whole.
_MIN_EXCERPT_BYTES = 2_500
# Reserved for the note that says which sections moved to the text.
_NOTE_BYTES = 800
# A block's texts are never shortened to less than this.
_MIN_TEXT_CHARS = 16
_GAP = "\n\n"


def byte_size(text: str) -> int:
    return len(text.encode())


def fit_block(block: Block, max_bytes: int) -> str:
    """Writes the block in at most `max_bytes`, shortening its longest texts if need be. Returns "" if it cannot fit."""
    max_chars = max_bytes
    while max_chars >= _MIN_TEXT_CHARS:
        writer = MarkdownWriter(max_chars)
        if writer.text_length(block) <= max_bytes:
            written = writer.write(block)
            if byte_size(written) <= max_bytes:
                return written
        max_chars //= 3
    return ""


@dataclass(frozen=True, slots=True, eq=False)
class _Draft:
    """A section with its written rows and their size in bytes. Writing stops once the rows overflow a field."""

    section: Section
    rows: list[str]
    size: int


@dataclass(slots=True)
class _Layout:
    """Which sections go whole into the summary, which into the text, and which are cut to an excerpt.

    An urgent section's excerpt goes into the summary, and any other's into the text.
    """

    max_summary_bytes: int
    max_text_bytes: int
    summary: list[_Draft]
    text: list[_Draft] = field(default_factory=list)
    excerpts: list[_Draft] = field(default_factory=list)

    def free_summary_bytes(self) -> int:
        reserved = sum(_MIN_EXCERPT_BYTES for draft in self.excerpts if draft.section.urgent)
        return self.max_summary_bytes - sum(draft.size for draft in self.summary) - reserved

    def free_text_bytes(self) -> int:
        reserved = sum(_MIN_EXCERPT_BYTES for draft in self.excerpts if not draft.section.urgent)
        return self.max_text_bytes - sum(draft.size for draft in self.text) - reserved

    def is_in_summary(self, draft: _Draft) -> bool:
        return draft in self.summary or (draft in self.excerpts and draft.section.urgent)


def fit_check(header: Block, sections: Sequence[Section], report_url: str | None, closing: str = "") -> tuple[str, str]:
    """Returns the summary and the text of a check.

    `header` always opens the summary. `closing` is written Markdown, which ends the text as it is.
    """
    opening = fit_block(header, _MAX_HEADER_BYTES)
    drafts = [_draft_section(section) for section in sections]
    layout = _lay_out(drafts, opening, closing)
    in_summary = [draft for draft in drafts if layout.is_in_summary(draft)]
    in_text = [draft for draft in drafts if not layout.is_in_summary(draft)]

    summary = [opening, *_write_sections(in_summary, layout.excerpts, layout.free_summary_bytes(), report_url)]
    if in_text:
        summary.append(f"Continued below: {'; '.join(draft.section.title for draft in in_text)}.")
    text = _write_sections(in_text, layout.excerpts, layout.free_text_bytes(), report_url)
    return _GAP.join(summary), _GAP.join(filter(None, (*text, closing)))


def cut_sections(header: Block, sections: Sequence[Section], closing: str) -> list[Section]:
    """Returns the sections of which `fit_check` would show only an excerpt."""
    drafts = [_draft_section(section) for section in sections]
    return [draft.section for draft in _lay_out(drafts, fit_block(header, _MAX_HEADER_BYTES), closing).excerpts]


def _draft_section(section: Section) -> _Draft:
    rows = []
    size = byte_size(wrap_section(section, "")) + len(_GAP)
    for prefix, block in with_prefixes(section.blocks):
        row = prefix + fit_block(block, _MAX_ROW_BYTES)
        rows.append(row)
        size += byte_size(row)
        if size > MAX_FIELD_BYTES:
            break
    return _Draft(section, rows, size)


def _lay_out(drafts: list[_Draft], opening: str, closing: str) -> _Layout:
    """Starts with every section in the summary, and moves the largest ones on until both fields fit."""
    max_summary_bytes = MAX_FIELD_BYTES - byte_size(opening) - _NOTE_BYTES
    layout = _Layout(max_summary_bytes, MAX_FIELD_BYTES - byte_size(closing), summary=list(drafts))
    while True:
        if layout.summary and layout.free_summary_bytes() < 0:
            _move_largest(layout.summary, layout.text)
        elif layout.text and layout.free_text_bytes() < 0:
            _move_largest(layout.text, layout.excerpts)
        else:
            return layout


def _move_largest(source: list[_Draft], target: list[_Draft]) -> None:
    largest = max(source, key=lambda draft: draft.size)
    source.remove(largest)
    target.append(largest)


def _write_sections(drafts: list[_Draft], excerpts: list[_Draft], free_bytes: int, report_url: str | None) -> list[str]:
    """Writes the sections of one field. The field's free bytes go to its earliest excerpts."""
    written = []
    for draft in drafts:
        if draft in excerpts:
            free_bytes += _MIN_EXCERPT_BYTES - len(_GAP)
            excerpt = _write_excerpt(draft, free_bytes, report_url)
            free_bytes -= byte_size(excerpt)
            written.append(excerpt)
        else:
            written.append(wrap_section(draft.section, "".join(draft.rows)))
    return written


def _write_excerpt(draft: _Draft, max_bytes: int, report_url: str | None) -> str:
    """Writes as many of the section's first rows as fit. If none does, it shortens the first."""
    section = draft.section
    without_rows = wrap_section(section, _left_out_note(len(section.blocks), report_url))
    # Without rows, `wrap_section` strips the gap before the note, so some bytes are set aside for that.
    free_bytes = max_bytes - byte_size(without_rows) - 2 * len(_GAP)
    kept: list[str] = []
    for row in draft.rows:
        if byte_size(row) > free_bytes:
            break
        kept.append(row)
        free_bytes -= byte_size(row)
    if not kept:
        prefix, first = next(with_prefixes(section.blocks))
        if shortened := fit_block(first, free_bytes - byte_size(prefix)):
            kept.append(prefix + shortened)
    return wrap_section(section, "".join(kept) + _left_out_note(len(section.blocks) - len(kept), report_url))


def _left_out_note(rows: int, report_url: str | None) -> str:
    if not rows:
        return ""
    link = f" See the [full report]({report_url})." if report_url else ""
    return f"{_GAP}{format_count(rows, 'more row')} left out for lack of room.{link}"
