"""Chooses the lines to attach a comment to, from those that GitHub's own patch shows. No I/O."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from bot.core.diff.text import Side
from bot.github.bodies import with_marker
from bot.github.values import FindingComment

# All other lines of a patch start with a space, `+`, `-` or `\`, so no content can be mistaken for a header.
_HUNK_HEADER = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class AnchoredComment:
    """A finding's comment with a position that GitHub accepts. `fields` is the JSON to send."""

    finding_id: str
    fields: dict[str, str | int]

    @property
    def on_file(self) -> bool:
        """Whether the comment is on a whole file rather than on lines."""
        return "subject_type" in self.fields


@dataclass(frozen=True, slots=True)
class _Hunk:
    # Line numbers, on one side of the diff.
    shown: range
    changed: frozenset[int]


def _parse_hunks(patch: str, side: Side) -> list[_Hunk]:
    own_mark, other_mark = ("+", "-") if side == "new" else ("-", "+")
    headers = list(_HUNK_HEADER.finditer(patch))
    hunks = []
    for header, following in zip(headers, [*headers[1:], None], strict=False):
        first, count = header.group(3, 4) if side == "new" else header.group(1, 2)
        shown = range(int(first), int(first) + int(count or 1))
        rows = patch[header.end() : following.start() if following else None].split("\n")[1:]
        marks = [row[:1] for row in rows if row[:1] not in (other_mark, "\\")]
        changed = frozenset(line for line, mark in zip(shown, marks, strict=False) if mark == own_mark)
        hunks.append(_Hunk(shown, changed))
    return hunks


def anchor_lines(patch: str, side: Side, start: int, end: int) -> range | None:
    """Returns the part of lines `start` to `end` that lies in one hunk, or None if no hunk shows any of them.

    The hunk with the most of those lines changed wins, then the one with the most shown, then the first.
    """
    best, best_rank = None, (0, 0)
    for hunk in _parse_hunks(patch, side):
        part = range(max(start, hunk.shown.start), min(end + 1, hunk.shown.stop))
        rank = (len(hunk.changed.intersection(part)), len(part))
        if rank > best_rank:
            best, best_rank = part, rank
    return best


def anchor_comment(comment: FindingComment, patches: Mapping[str, str]) -> AnchoredComment | None:
    """Returns the comment with its position, or None if GitHub's diff does not show its file or lines.

    `patches` maps each file of the change to its patch, which is empty where GitHub shows no lines.
    """
    if comment.path not in patches:
        return None
    position: dict[str, str | int]
    if comment.start == 0:
        position, is_exact = {"subject_type": "file"}, False
    elif lines := anchor_lines(patches[comment.path], comment.side, comment.start, comment.end):
        side = "RIGHT" if comment.side == "new" else "LEFT"
        position = {"line": lines[-1], "side": side}
        if len(lines) > 1:
            position |= {"start_line": lines[0], "start_side": side}
        is_exact = comment.side == "new" and (lines[0], lines[-1]) == (comment.start, comment.end)
    else:
        return None
    # A suggestion replaces exactly the anchored lines. It would break the file if they differ or it is truncated.
    body = with_marker(comment.body, "finding", comment.finding_id)
    is_truncated = not body.startswith(comment.body)
    if is_truncated or not is_exact:
        body = with_marker(comment.body_without_suggestion, "finding", comment.finding_id)
    return AnchoredComment(comment.finding_id, {"path": comment.path, "body": body, **position})
