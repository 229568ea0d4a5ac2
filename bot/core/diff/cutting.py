"""Cuts a changed file into scopes whose borders depend on content, so that an edit disturbs only its own."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from zlib import crc32

from bot.core.diff.change import SUBMODULE_MODE, SYMLINK_MODE, Edit, FileChange
from bot.core.diff.scope import Line, Scope
from bot.core.diff.text import Text
from bot.core.markup import frame_size, line_size, shorten_line
from bot.core.value import digest

CONTEXT_LINES = 3
SCOPE_BYTES = 5000
_ESCAPES_NOTE = (
    r"on {sides}, \xNN and \uNNNN are our escapes for bytes that are not UTF-8, invisible characters and odd line"
    r" endings (\x5c is a real backslash)"
)


def cut_file(change: FileChange, old: Text, new: Text, room: int = SCOPE_BYTES, salt: str = "") -> list[Scope]:
    """Every changed line lands in exactly one scope, which passes `room` only if it is a single line.

    `salt` stands for whatever else decides a scope's result. Ids are left for the caller to give.
    """
    numbered = [(index, line) for index, edits in enumerate(_near(change.edits)) for line in _hunk(edits, old, new)]
    offsets = [0, *accumulate(line_size(line.text) for _, line in numbered)]
    spans = [span for span in _windows(numbered, offsets, room) if any(numbered[at][1].mark != " " for at in span)]
    note = describe(change, old, new)
    seen: Counter[str] = Counter()
    scopes = []
    for span in spans or [range(0)]:
        window = numbered[span.start : span.stop]
        hunks = tuple(tuple(line for _, line in hunk) for _, hunk in groupby(window, key=lambda pair: pair[0]))
        content = digest([[line.mark + line.text for line in hunk] for hunk in hunks])
        seen[content] += 1
        key = digest(salt, change.path, note, content, seen[content])
        size = offsets[span.stop] - offsets[span.start] + frame_size(change.path, note, len(hunks))
        scopes.append(Scope("", key, change.path, change.old_path, hunks, note, size))
    return scopes


def describe(change: FileChange, old: Text, new: Text) -> str:
    """What changed that the lines do not show."""
    notes = {"added": ["new file"], "deleted": ["deleted file"], "renamed": [f"renamed from {change.old_path}"]}.get(
        change.status, []
    )
    kinds = {SYMLINK_MODE: "symbolic link", SUBMODULE_MODE: "submodule", "100755": "executable"}
    if change.old_mode and change.new_mode and change.old_mode != change.new_mode:
        before, after = (f"{mode} ({kinds.get(mode, 'plain file')})" for mode in (change.old_mode, change.new_mode))
        notes.append(f"mode {before} became {after}")
    elif kind := kinds.get(change.new_mode or change.old_mode or ""):
        notes.append(kind)
    if change.new_mode == SYMLINK_MODE and new.lines and not change.edits:
        notes.append(f"it links to {shorten_line(new.lines[0])}")
    if change.was_binary:
        notes.append("its old content is binary and is not shown")
    if change.shown_as_new:
        notes.append("no review has seen its old content, so all lines are shown as added")
    return "; ".join([*notes, *_describe_form(old, new), *_describe_display(old, new)])


def _describe_form(old: Text, new: Text) -> Iterator[str]:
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
    if "lfs" in (old.pointer, new.pointer):
        yield "Git LFS pointer, whose content is not shown"
    if old.escaped or new.escaped:
        sides = "both sides" if old.escaped and new.escaped else "the old side" if old.escaped else "the new side"
        yield _ESCAPES_NOTE.format(sides=sides)


def _near(edits: Sequence[Edit]) -> list[list[Edit]]:
    """Edits whose context lines would touch share a hunk."""
    hunks: list[list[Edit]] = []
    for edit in edits:
        if hunks and edit.new.start - hunks[-1][-1].new.stop <= 2 * CONTEXT_LINES:
            hunks[-1].append(edit)
        else:
            hunks.append([edit])
    return hunks


def _hunk(edits: Sequence[Edit], old: Text, new: Text) -> Iterator[Line]:
    def unchanged(start: int, stop: int, shift: int) -> Iterator[Line]:
        for number in range(max(start, 1), min(stop, len(new.lines) + 1)):
            yield Line(" ", number + shift, number, shorten_line(new.lines[number - 1]))

    position = edits[0].new.start - CONTEXT_LINES
    for edit in edits:
        yield from unchanged(position, edit.new.start, edit.old.start - edit.new.start)
        yield from (Line("-", number, None, old.lines[number - 1]) for number in edit.old)
        yield from (Line("+", None, number, new.lines[number - 1]) for number in edit.new)
        position = edit.new.stop
    yield from unchanged(position, position + CONTEXT_LINES, edits[-1].old.stop - position)


def _windows(numbered: Sequence[tuple[int, Line]], offsets: Sequence[int], room: int) -> Iterator[range]:
    if offsets[-1] <= room:
        yield range(len(numbered))
        return
    ranks = [(0, 0), *(_rank_of_cut(numbered[at - 1], numbered[at]) for at in range(1, len(numbered)))]
    pending = [range(len(numbered))]
    while pending:
        span = pending.pop()
        first, last = offsets[span.start], offsets[span.stop]
        if last - first <= room or len(span) == 1:
            yield span
            continue
        # The margin avoids slivers, and grows with the span so that the depth stays logarithmic.
        margin = max(room // 4, (last - first) // 16)
        cuts = [at for at in span[1:] if first + margin <= offsets[at] <= last - margin] or span[1:]
        middle = (span.start + span.stop) // 2
        cut = min(cuts, key=lambda at: (ranks[at], abs(at - middle)))
        pending += [range(cut, span.stop), range(span.start, cut)]


def _rank_of_cut(above: tuple[int, Line], below: tuple[int, Line]) -> tuple[int, int]:
    """Lower is better: between hunks, then before a paragraph by its depth. A hash of the text breaks ties."""
    text = below[1].text
    if above[0] != below[0]:
        quality = 0
    elif text.strip() and not above[1].text.strip():
        quality = 1 + min(len(text) - len(text.lstrip()), 16)
    else:
        quality = 20
    return quality, crc32(f"{above[1].text[:200]}\n{text[:200]}".encode())
