"""How source and other outside text are laid out for the model, so that they cannot pass for our own tags."""

import re
from collections.abc import Iterable
from html import escape
from itertools import groupby

from bot.core.diff.scope import Scope
from bot.core.diff.text import Excerpt
from bot.core.value import sent_size

LONGEST_CONTEXT_LINE = 600
_TAGS = "scope|candidate|excerpt|description|guide|requirement|risk|saved|ci_result|comment"
_LOOKS_LIKE_OURS = re.compile(rf"<(?=/(?:{_TAGS})\s*>|(?:{_TAGS})(?:\s+\w+=|>))", re.IGNORECASE)
_DEFUSED = re.compile(rf"<\\(?=/?(?:{_TAGS})\b)", re.IGNORECASE)
# A number of up to five digits, the mark, two spaces and the escaped line end.
_LINE_OVERHEAD = 10


def escape_tags(text: str) -> str:
    return _LOOKS_LIKE_OURS.sub(r"<\\", text)


def unescape_tags(text: str) -> str:
    """Undoes `defuse` in text that the model copied from a request."""
    return _DEFUSED.sub("<", text)


def tag(element: str, body: str, **attributes: str) -> str:
    """Empty attributes are left out."""
    return wrap(element, escape_tags(body), **attributes)


def wrap(element: str, markup: str, **attributes: str) -> str:
    """Like `tag`, for a body that is already safe."""
    written = "".join(f' {key}="{_attribute(value)}"' for key, value in attributes.items() if value)
    return f"<{element}{written}>\n{markup}\n</{element}>"


def _attribute(value: str) -> str:
    return escape(value, quote=False).replace('"', "&quot;").replace("\n", "&#10;")


def line_size(text: str) -> int:
    """The same wherever the line stands, so that moving code changes no packing."""
    return sent_size(escape_tags(text) if "<" in text else text) + _LINE_OVERHEAD


def shorten_line(line: str) -> str:
    """For lines that are only context."""
    spare = len(line) - LONGEST_CONTEXT_LINE
    return f"{line[:LONGEST_CONTEXT_LINE]}[{spare} more characters not shown]" if spare > 0 else line


def diff_lines(scope: Scope) -> str:
    hunks = ("\n".join(f"{line.new or line.old} {line.mark} {line.text}" for line in hunk) for hunk in scope.hunks)
    return "\n...\n".join(hunks)


def show_scope(scope: Scope) -> str:
    return tag("scope", diff_lines(scope), id=scope.id, path=scope.path, note=scope.note)


def show_diff(scope: Scope, why: str) -> str:
    """Writes a scope as context, which the model is not asked to complete."""
    return tag("excerpt", diff_lines(scope), path=scope.path, why=why, note=scope.note)


def frame_size(path: str, note: str, hunks: int) -> int:
    """What a scope takes besides its lines."""
    return sent_size(tag("scope", "", id="s000000", path=path, note=note)) + 4 + 5 * hunks


def show_excerpt(*excerpts: Excerpt) -> str:
    """Of one file. Naming it once leaves a quarter more room for source than a tag for each would."""
    lines: list[str] = []
    for excerpt in excerpts:
        lines += [f"[{' '.join(excerpt.why.split())}]"] if excerpt.why else ["..."] * bool(lines)
        lines += (f"{number}   {shorten_line(line)}" for number, line in enumerate(excerpt.lines, excerpt.start))
    return tag("excerpt", "\n".join(lines), path=excerpts[0].path, side="old" * (excerpts[0].side == "old"))


def show_by_file(excerpts: Iterable[Excerpt]) -> list[str]:
    return [show_excerpt(*same) for _, same in groupby(excerpts, key=lambda excerpt: (excerpt.path, excerpt.side))]


def blocks_that_fit(blocks: list[str], room: int) -> list[str]:
    """The blocks that fit, in order; one that is too large does not keep out those after it."""
    kept = []
    for block in blocks:
        if block and (size := sent_size(block) + 4) <= room:
            kept.append(block)
            room -= size
    return kept


def truncate(text: str, room: int) -> str:
    """At most `room` bytes as sent, with the omission labelled."""
    if sent_size(text) <= room:
        return text
    label = "\n[the rest is not shown]"
    text = text[:room]
    while text and (size := sent_size(text + label)) > room:
        text = text[: min(len(text) - 1, len(text) * room // size)]
    return text + label if text else ""
