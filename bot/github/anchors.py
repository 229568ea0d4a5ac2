"""Where GitHub lets a comment sit, judged by its own patch. No I/O."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from bot.core.diff.text import Side
from bot.github.bodies import marked
from bot.github.values import FindingComment

# Every other line of a patch starts with a mark, so no content can pass for a header.
_HEADER = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Placed:
    """`fields` are the comment as GitHub takes it."""

    finding_id: str
    fields: dict[str, str | int]

    @property
    def on_file(self) -> bool:
        return "subject_type" in self.fields


@dataclass(frozen=True, slots=True)
class _Hunk:
    shown: range
    changed: frozenset[int]


def _hunks(patch: str, side: Side) -> list[_Hunk]:
    own, other = "+-" if side == "new" else "-+"
    headers = list(_HEADER.finditer(patch))
    hunks = []
    for header, following in zip(headers, [*headers[1:], None], strict=False):
        first, count = header.group(3, 4) if side == "new" else header.group(1, 2)
        shown = range(int(first), int(first) + int(count or 1))
        rows = patch[header.end() : following.start() if following else None].split("\n")[1:]
        marks = [row[:1] for row in rows if row[:1] not in (other, "\\")]
        hunks.append(_Hunk(shown, frozenset(line for line, mark in zip(shown, marks, strict=False) if mark == own)))
    return hunks


def anchor(patch: str, side: Side, start: int, end: int) -> range | None:
    """The part of the lines that lies in one hunk: that with the most of them changed, then shown, then the first."""
    best, best_rank = None, (0, 0)
    for hunk in _hunks(patch, side):
        part = range(max(start, hunk.shown.start), min(end + 1, hunk.shown.stop))
        if (rank := (len(hunk.changed.intersection(part)), len(part))) > best_rank:
            best, best_rank = part, rank
    return best


def place(comment: FindingComment, patches: Mapping[str, str]) -> Placed | None:
    """`patches` has every file of the change, with "" where GitHub shows no lines."""
    if comment.path not in patches:
        return None
    where: dict[str, str | int]
    if comment.start == 0:
        where, exact = {"subject_type": "file"}, False
    elif lines := anchor(patches[comment.path], comment.side, comment.start, comment.end):
        side = "RIGHT" if comment.side == "new" else "LEFT"
        where = {"line": lines[-1], "side": side}
        if len(lines) > 1:
            where |= {"start_line": lines[0], "start_side": side}
        exact = comment.side == "new" and (lines[0], lines[-1]) == (comment.start, comment.end)
    else:
        return None
    # A suggestion replaces exactly the anchored lines: on other lines, or cut short, it would break the file.
    body = marked(comment.body, "finding", comment.finding_id)
    if not (exact and body.startswith(comment.body)):
        body = marked(comment.body_without_suggestion, "finding", comment.finding_id)
    return Placed(comment.finding_id, {"path": comment.path, "body": body, **where})
