"""What a check reports, and the helpers that the checks share."""

from dataclasses import dataclass

from bot.core.diff.change import FileChange
from bot.core.diff.text import Text
from bot.core.findings.finding import Origin, Span
from bot.source.git.snapshot import Snapshot
from bot.source.redaction import REDACTED

_MAX_QUOTED_CHARACTERS = 400


@dataclass(frozen=True, slots=True)
class Fault:
    """One problem that a check found. Its texts are published, so pass any source in them through `redact`."""

    # The kind of check.
    origin: Origin
    # A JSON value that tells this fault from others of its origin in the file. It is hashed into the finding's id, so
    # it must not contain a line number.
    identity: object
    span: Span
    title: str
    # When the problem shows, what harm it does, and how to correct it.
    trigger: str
    impact: str
    fix: str
    # The check cannot tell whether this is a real problem, so it counts only if the verify stage confirms it.
    doubtful: bool = False


def span_of(path: str, text: Text, start: int, end: int) -> Span:
    """Returns a span of the new side that quotes these lines. Lines 0 to 0 mean the file itself."""
    quote = "\n".join(_shorten(line) for line in text.between(start, end))
    return Span(path=path, start=start, end=end, quote=quote)


def _shorten(line: str) -> str:
    """Cuts a long line to the part around its first redacted secret, or to its start if it has none."""
    if len(line) <= _MAX_QUOTED_CHARACTERS:
        return line
    start = max(line.find(REDACTED) - _MAX_QUOTED_CHARACTERS // 2, 0)
    return line[start : start + _MAX_QUOTED_CHARACTERS]


def changes_with_new_lines(snapshot: Snapshot) -> list[FileChange]:
    """Returns the readable changes that add lines, excluded files among them."""
    return [change for change in snapshot.changes if change.added and not change.unreadable]
