"""What a check reports, and the helpers that the checks share."""

from dataclasses import dataclass

from bot.core.diff.change import FileChange
from bot.core.diff.text import Text
from bot.core.findings.finding import Origin, Span
from bot.source.git.snapshot import Snapshot
from bot.source.redaction import REDACTED

LONGEST_QUOTED_LINE = 400


@dataclass(frozen=True, slots=True)
class Fault:
    """`identity` tells it from others of its kind in the file, and holds no line number."""

    origin: Origin
    identity: object
    span: Span
    title: str
    trigger: str
    impact: str
    fix: str
    doubtful: bool = False


def span_of(path: str, text: Text, start: int, end: int) -> Span:
    def excerpt(line: str) -> str:
        middle = line.find(REDACTED) if len(line) > LONGEST_QUOTED_LINE else 0
        return line[max(middle - LONGEST_QUOTED_LINE // 2, 0) :][:LONGEST_QUOTED_LINE]

    return Span(path=path, start=start, end=end, quote="\n".join(map(excerpt, text.between(start, end))))


def added_lines(change: FileChange) -> set[int]:
    return {number for edit in change.edits for number in edit.new}


def changes_with_new_lines(snapshot: Snapshot) -> list[FileChange]:
    return [change for change in snapshot.changes if change.added and not change.unreadable]
