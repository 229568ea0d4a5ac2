"""Cuts a changed file into scopes.

The cuts depend on content and not on line numbers, so that an edit changes only the scope that it is in.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from math import inf
from typing import NamedTuple
from zlib import crc32

from bot.core.diff.change import EXECUTABLE_MODE, SUBMODULE_MODE, SYMLINK_MODE, Edit, FileChange
from bot.core.diff.pieces import pieces_of
from bot.core.diff.scope import Line, Scope
from bot.core.diff.text import Text
from bot.core.markup import frame_size, line_size, shorten_line
from bot.core.value import digest

CONTEXT_LINES = 3
# A notebook gets no other context, so more of a changed cell is shown.
_NOTEBOOK_CONTEXT_LINES = 15
SCOPE_BYTES = 5000
_ESCAPES_NOTE = (
    r"on {sides}, \xNN and \uNNNN are our escapes for bytes that are not UTF-8, invisible characters and odd line"
    r" endings (\x5c is a real backslash)"
)
_NOTEBOOK_NOTE = "Jupyter notebook: the source of cells is decoded from its JSON, and outputs are left out"
_PIECE_NOTE = "characters {first} to {last} of one long line, whose pieces overlap; quote only a short part"
_KINDS_BY_MODE = {SYMLINK_MODE: "symbolic link", SUBMODULE_MODE: "submodule", EXECUTABLE_MODE: "executable"}

# The penalties of the possible cuts. That of a paragraph grows with its indentation, up to the maximum.
_BETWEEN_HUNKS = 0
_BEFORE_PARAGRAPH = 1
_MAX_INDENT_PENALTY = 16
_INSIDE_PARAGRAPH = 20
# How much of the two lines at a cut is hashed to break ties.
_HASHED_CHARACTERS = 200


class _Row(NamedTuple):
    """A line of the file's diff, with the index of its hunk."""

    hunk: int
    line: Line


class _Part(NamedTuple):
    """The lines of one scope and their size. A piece of a long line has its number, and a note that places it."""

    hunks: tuple[tuple[Line, ...], ...] = ()
    size: int = 0
    piece: int = 0
    note: str = ""


def cut_file(
    change: FileChange,
    old: Text,
    new: Text,
    max_bytes: int = SCOPE_BYTES,
    salt: str = "",
    max_line_bytes: float = inf,
) -> list[Scope]:
    """Cuts a file's diff into scopes, so that every changed line is in exactly one, but for a notebook's outputs.

    A scope's lines exceed `max_bytes` only if there is just one. If that exceeds `max_line_bytes` too, it is cut into
    pieces, with a scope for each. `salt` goes into the scopes' keys, and stands for whatever else decides their result.
    The caller assigns the ids.
    """
    is_notebook = old.is_notebook or new.is_notebook
    rows = _rows_of_notebook(change, old, new) if is_notebook else _rows_of_file(change, old, new)
    # A change without lines, such as a rename, gets one scope that has only the note.
    parts = list(_parts(rows, max_bytes, max_line_bytes)) or [_Part()]

    file_note = _describe_change(change, old, new)
    occurrences: Counter[str] = Counter()
    scopes = []
    for part in parts:
        note = "; ".join(filter(None, [file_note, part.note]))
        content = digest([[line.mark + line.text for line in hunk] for hunk in part.hunks])
        # Two scopes with the same lines must still have different keys.
        occurrences[content] += 1
        scope = Scope(
            id="",
            key=digest(salt, change.path, note, content, occurrences[content]),
            path=change.path,
            old_path=change.old_path,
            hunks=part.hunks,
            note=note,
            size=part.size + frame_size(change.path, note, len(part.hunks)),
            wants_context=not is_notebook and not part.piece,
            piece=part.piece,
        )
        scopes.append(scope)
    return scopes


def _rows_of_file(change: FileChange, old: Text, new: Text) -> list[_Row]:
    rows: list[_Row] = []
    for index, edits in enumerate(_group_into_hunks(change.edits)):
        rows += [_Row(index, line) for line in _lines_of_hunk(edits, old, new, CONTEXT_LINES)]
    return rows


def _rows_of_notebook(change: FileChange, old: Text, new: Text) -> list[_Row]:
    """Returns the rows that the diff would have without outputs, so that running a notebook changes no scope."""
    if not change.edits:
        return []
    whole_file = _lines_of_hunk(change.edits, old, new, context=len(new.lines))
    lines = [line for line in whole_file if not (line.new in new.outputs if line.new else line.old in old.outputs)]

    def within_cell(outwards: range) -> Iterator[int]:
        """Yields the context on one side of a changed line. It ends a few lines of JSON past the cell's source."""
        json_lines = 0
        for at in outwards[:_NOTEBOOK_CONTEXT_LINES]:
            yield at
            json_lines += lines[at].new not in new.decoded
            if json_lines == CONTEXT_LINES:
                return

    shown: set[int] = set()
    for at, line in enumerate(lines):
        if line.mark != " ":
            shown.update([at], within_cell(range(at - 1, -1, -1)), within_cell(range(at + 1, len(lines))))
    # The number of lines skipped so far is the same throughout a hunk, and so serves as its index.
    return [_Row(at - count, lines[at]) for count, at in enumerate(sorted(shown))]


def _parts(rows: Sequence[_Row], max_bytes: int, max_line_bytes: float) -> Iterator[_Part]:
    """Divides the rows among scopes, and drops the stretches that have no changed line."""
    # The bytes before each row, and last the total.
    offsets = [0, *accumulate(line_size(row.line.text) for row in rows)]
    for span in _split(rows, offsets, max_bytes):
        if all(rows[at].line.mark == " " for at in span):
            continue
        size = offsets[span.stop] - offsets[span.start]
        if len(span) == 1 and size > max_line_bytes:
            yield from _pieces(rows[span.start].line, max_bytes)
        else:
            rows_by_hunk = groupby(rows[span.start : span.stop], key=lambda row: row.hunk)
            yield _Part(tuple(tuple(row.line for row in group) for _, group in rows_by_hunk), size)


def _pieces(line: Line, max_bytes: int) -> Iterator[_Part]:
    for number, characters in enumerate(pieces_of(line.text, max_bytes), 1):
        text = line.text[characters.start : characters.stop]
        last = "the end" if characters.stop == len(line.text) else characters.stop
        note = _PIECE_NOTE.format(first=characters.start + 1, last=last)
        yield _Part(((line._replace(text=text),),), line_size(text), number, note)


def _describe_change(change: FileChange, old: Text, new: Text) -> str:
    """Returns the scopes' note: what changed that the lines do not show."""
    notes = []
    if change.status == "added":
        notes.append("new file")
    elif change.status == "deleted":
        notes.append("deleted file")
    elif change.status == "renamed":
        notes.append(f"renamed from {change.old_path}")
    if change.old_mode and change.new_mode and change.old_mode != change.new_mode:
        before, after = (
            f"{mode} ({_KINDS_BY_MODE.get(mode, 'plain file')})" for mode in (change.old_mode, change.new_mode)
        )
        notes.append(f"mode {before} became {after}")
    elif kind := _KINDS_BY_MODE.get(change.new_mode or change.old_mode or ""):
        notes.append(kind)
    if change.new_mode == SYMLINK_MODE and new.lines and not change.edits:
        notes.append(f"it links to {shorten_line(new.lines[0])}")
    if change.was_binary:
        notes.append("its old content is binary and is not shown")
    if change.shown_as_new:
        notes.append("no review has seen its old content, so all lines are shown as added")
    return "; ".join([*notes, *_describe_encoding_and_endings(old, new), *_describe_display(old, new)])


def _describe_encoding_and_endings(old: Text, new: Text) -> Iterator[str]:
    """Yields what changed in the encoding and the line endings, or what is unusual about those of a new file."""
    if old.encoding != new.encoding and old.lines and new.lines:
        yield f"encoding {old.encoding} became {new.encoding}"
    elif new.is_utf16 or (new.encoding != "UTF-8" and not old.lines):
        yield f"encoded as {new.encoding}"
    if old.lines and new.lines:
        if old.crlf != new.crlf:
            yield f"line endings became {'CRLF' if new.crlf else 'LF'}"
        if old.final_newline != new.final_newline:
            yield f"final newline {'added' if new.final_newline else 'removed'}"
    elif new.crlf:
        yield "CRLF line endings"


def _describe_display(old: Text, new: Text) -> Iterator[str]:
    """Yields the ways in which the lines that are shown differ from the file's content."""
    if old.is_notebook or new.is_notebook:
        yield _NOTEBOOK_NOTE
    if "lfs" in (old.pointer, new.pointer):
        yield "Git LFS pointer, whose content is not shown"
    if old.escaped or new.escaped:
        if not new.escaped:
            sides = "the old side"
        elif not old.escaped:
            sides = "the new side"
        else:
            sides = "both sides"
        yield _ESCAPES_NOTE.format(sides=sides)


def _group_into_hunks(edits: Sequence[Edit]) -> list[list[Edit]]:
    """Groups the edits whose context lines would touch."""
    hunks: list[list[Edit]] = []
    for edit in edits:
        if hunks and edit.new.start - hunks[-1][-1].new.stop <= 2 * CONTEXT_LINES:
            hunks[-1].append(edit)
        else:
            hunks.append([edit])
    return hunks


def _lines_of_hunk(edits: Sequence[Edit], old: Text, new: Text, context: int) -> Iterator[Line]:
    """Yields the deleted and added lines of a hunk's edits, with the unchanged lines around them."""

    def context_lines(start: int, stop: int, old_minus_new: int) -> Iterator[Line]:
        for number in range(max(start, 1), min(stop, len(new.lines) + 1)):
            yield Line(" ", number + old_minus_new, number, shorten_line(new.lines[number - 1]))

    position = edits[0].new.start - context
    for edit in edits:
        yield from context_lines(position, edit.new.start, edit.old.start - edit.new.start)
        yield from (Line("-", number, None, old.lines[number - 1]) for number in edit.old)
        yield from (Line("+", None, number, new.lines[number - 1]) for number in edit.new)
        position = edit.new.stop
    yield from context_lines(position, position + context, edits[-1].old.stop - position)


def _split(rows: Sequence[_Row], offsets: Sequence[int], max_bytes: int) -> Iterator[range]:
    """Yields ranges of rows, in order. A range that is too large is divided at its best cut, until all fit."""
    if offsets[-1] <= max_bytes:
        yield range(len(rows))
        return
    # The rank of a cut above each row. There is no cut above the first, so its entry is never read.
    ranks = [(0, 0), *(_rank_of_cut(rows[at - 1], rows[at]) for at in range(1, len(rows)))]
    pending = [range(len(rows))]
    while pending:
        span = pending.pop()
        first, last = offsets[span.start], offsets[span.stop]
        if last - first <= max_bytes or len(span) == 1:
            yield span
            continue
        # The margin avoids tiny scopes, and grows with the span so that the depth stays logarithmic.
        margin = max(max_bytes // 4, (last - first) // 16)
        cuts = [at for at in span[1:] if first + margin <= offsets[at] <= last - margin] or span[1:]
        middle = (span.start + span.stop) // 2
        cut = min(cuts, key=lambda at: (ranks[at], abs(at - middle)))
        pending += [range(cut, span.stop), range(span.start, cut)]


def _rank_of_cut(above: _Row, below: _Row) -> tuple[int, int]:
    """Ranks a cut between two rows; lower is better.

    A hash of the two lines breaks ties, so that the choice does not depend on where they are in the file.
    """
    before, after = above.line.text, below.line.text
    if above.hunk != below.hunk:
        penalty = _BETWEEN_HUNKS
    elif after.strip() and not before.strip():
        indent = len(after) - len(after.lstrip())
        penalty = _BEFORE_PARAGRAPH + min(indent, _MAX_INDENT_PENALTY)
    else:
        penalty = _INSIDE_PARAGRAPH
    return penalty, crc32(f"{before[:_HASHED_CHARACTERS]}\n{after[:_HASHED_CHARACTERS]}".encode())
