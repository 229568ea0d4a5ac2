"""Formats source and other outside text for the model, so that they cannot be mistaken for our own tags."""

import re
from collections.abc import Iterable, Sequence
from html import escape
from itertools import groupby

from bot.core.diff.scope import Line, Scope
from bot.core.diff.text import Excerpt
from bot.core.value import sent_size

LONGEST_CONTEXT_LINE = 600
_TAGS = "scope|candidate|excerpt|description|guide|requirement|risk|saved|ci_result|comment"
_OUR_TAG = re.compile(rf"<(?=/(?:{_TAGS})\s*>|(?:{_TAGS})(?:\s+\w+=|>))", re.IGNORECASE)
_ESCAPED_TAG = re.compile(rf"<\\(?=/?(?:{_TAGS})\b)", re.IGNORECASE)
# A number of up to five digits, the mark, two spaces and the escaped line end.
_LINE_OVERHEAD = 10
# Blocks are separated by a blank line, and hunks by a line of three dots.
_BLOCK_SEPARATOR_BYTES = sent_size("\n\n")
# The dots and one line end. The other line end is counted with the line before.
_HUNK_SEPARATOR_BYTES = sent_size("...\n")


def escape_tags(text: str) -> str:
    """Puts a backslash after the `<` of anything that looks like one of our tags."""
    return _OUR_TAG.sub(r"<\\", text)


def unescape_tags(text: str) -> str:
    """Undoes `escape_tags` in text that the model copied from a request."""
    return _ESCAPED_TAG.sub("<", text)


def tag(element: str, body: str, **attributes: str) -> str:
    """Returns an element with an escaped body. Empty attributes are left out."""
    return wrap(element, escape_tags(body), **attributes)


def wrap(element: str, markup: str, **attributes: str) -> str:
    """Returns an element as `tag` does, for a body that is already escaped."""
    formatted = "".join(f' {key}="{_escape_attribute(value)}"' for key, value in attributes.items() if value)
    return f"<{element}{formatted}>\n{markup}\n</{element}>"


def _escape_attribute(value: str) -> str:
    return escape(value, quote=False).replace('"', "&quot;").replace("\n", "&#10;")


def line_size(text: str) -> int:
    """Returns the bytes to allow for a line in a request.

    This does not depend on the line's number, so that moving code does not change the packing.
    """
    return sent_size(escape_tags(text) if "<" in text else text) + _LINE_OVERHEAD


def shorten_line(line: str) -> str:
    """Cuts a very long line, and says how much is left out. Use it only for lines that are context."""
    excess = len(line) - LONGEST_CONTEXT_LINE
    return f"{line[:LONGEST_CONTEXT_LINE]}[{excess} more characters not shown]" if excess > 0 else line


def _format_hunk(hunk: Sequence[Line]) -> str:
    return "\n".join(f"{line.new or line.old} {line.mark} {line.text}" for line in hunk)


def _format_diff(scope: Scope) -> str:
    return "\n...\n".join(map(_format_hunk, scope.hunks))


def _format_in_place(scope: Scope, enclosing: Sequence[Excerpt]) -> str:
    """Writes a scope's hunks among other lines of the head, with dots wherever lines are left out."""
    # The first and the last line of each piece in the head, and its text.
    pieces: list[tuple[int, int, str]] = []
    for hunk in scope.hunks:
        # A hunk that only deletes stays after the hunk before it.
        numbers = [line.new for line in hunk if line.new] or [pieces[-1][1] if pieces else 0]
        pieces.append((numbers[0], numbers[-1], _format_hunk(hunk)))
    pieces += [(excerpt.start, excerpt.end, "\n".join(_numbered_lines(excerpt))) for excerpt in enclosing]

    written: list[str] = []
    previous_end = 0
    for start, end, text in sorted(pieces, key=lambda piece: piece[0]):
        if written and start != previous_end + 1:
            written.append("...")
        written.append(text)
        previous_end = end
    return "\n".join(written)


def _numbered_lines(excerpt: Excerpt) -> list[str]:
    return [f"{number}   {shorten_line(line)}" for number, line in enumerate(excerpt.lines, excerpt.start)]


def show_scope(scope: Scope, enclosing: Sequence[Excerpt] = ()) -> str:
    """Formats a scope as a `<scope>` element, which the model is asked to review.

    `enclosing` are more lines of its file in the head, which are written around the hunks.
    """
    body = _format_in_place(scope, enclosing) if enclosing else _format_diff(scope)
    return tag("scope", body, id=scope.id, path=scope.path, note=scope.note)


def show_diff(scope: Scope, why: str) -> str:
    """Formats a scope as an `<excerpt>` element: context, which the model is not asked to review."""
    return tag("excerpt", _format_diff(scope), path=scope.path, why=why, note=scope.note)


def frame_size(path: str, note: str, hunks: int) -> int:
    """Returns the bytes that a scope takes in a request besides its lines."""
    return (
        sent_size(tag("scope", "", id="s000000", path=path, note=note))
        + _BLOCK_SEPARATOR_BYTES
        + _HUNK_SEPARATOR_BYTES * hunks
    )


def show_excerpt(*excerpts: Excerpt) -> str:
    """Formats excerpts of one file as one `<excerpt>` element.

    Naming the file once leaves a quarter more bytes for source than an element for each excerpt would.
    """
    lines: list[str] = []
    for excerpt in excerpts:
        if excerpt.why:
            lines.append(f"[{' '.join(excerpt.why.split())}]")
        elif lines:
            lines.append("...")
        lines += _numbered_lines(excerpt)
    # The new side is the default, and goes without the attribute.
    side = "old" if excerpts[0].side == "old" else ""
    return tag("excerpt", "\n".join(lines), path=excerpts[0].path, side=side)


def show_by_file(excerpts: Iterable[Excerpt]) -> list[str]:
    """Formats excerpts, with one element for each run of excerpts from the same file and side."""
    return [show_excerpt(*same) for _, same in groupby(excerpts, key=lambda excerpt: (excerpt.path, excerpt.side))]


def blocks_that_fit(blocks: list[str], max_bytes: int) -> list[str]:
    """Returns the blocks that fit in `max_bytes`, in order. One that is too large is skipped, and later ones tried."""
    kept = []
    free_bytes = max_bytes
    for block in blocks:
        size = sent_size(block) + _BLOCK_SEPARATOR_BYTES
        if block and size <= free_bytes:
            kept.append(block)
            free_bytes -= size
    return kept


def truncate(text: str, max_bytes: int) -> str:
    """Cuts a text to at most `max_bytes` as sent, including a label that says that it was cut."""
    if sent_size(text) <= max_bytes:
        return text
    label = "\n[the rest is not shown]"
    text = text[:max_bytes]
    while text and (size := sent_size(text + label)) > max_bytes:
        # Shorten it in proportion to the excess, and by at least one character.
        text = text[: min(len(text) - 1, len(text) * max_bytes // size)]
    return text + label if text else ""
