"""Reads the source on both sides of a change, as far as the repository's rules allow."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from bot.context import Symbols
from bot.core.diff.change import FileChange
from bot.core.diff.text import Side, Text
from bot.core.findings.finding import Span
from bot.core.ledger.fingerprint import SourceFingerprint
from bot.source.git.snapshot import Snapshot
from bot.source.rules import Rules


class ChangeSource:
    """The files of the base and the head. `has_scopes` tells whether a path is under review."""

    def __init__(self, snapshot: Snapshot, rules: Rules, has_scopes: Callable[[str], bool]) -> None:
        self.snapshot = snapshot
        self.rules = rules
        self.symbols = Symbols(snapshot, self.is_excluded)
        self.changes = {change.path: change for change in snapshot.changes}
        self._has_scopes = has_scopes
        self._new_paths = {change.old_path: change.path for change in snapshot.changes if change.status == "renamed"}
        self._lines_by_fingerprint: dict[SourceFingerprint, Sequence[str] | None] = {}

    @property
    def base(self) -> str:
        """The commit of the merge base."""
        return self.snapshot.old.commit

    @property
    def head(self) -> str:
        return self.snapshot.new.commit

    def is_excluded(self, path: str) -> bool:
        """Whether a file at this path is left out of reviews, changed or not."""
        change = self.changes.get(path) or FileChange(path, path, "modified", None, None, None, None)
        return self.rules.exclusion_reason(replace(change, old_path=path)) is not None

    def touches(self, span: Span) -> bool:
        """Whether the change adds or removes any of the span's lines."""
        change = self.changes.get(span.path)
        return change is not None and change.touches(span.side, span.start, span.end)

    def current_path(self, path: str, side: Side) -> str:
        """Returns the path that a file goes by in this review. A renamed file has its new path on both sides."""
        path = path.removeprefix("./")
        if path in self.changes or (side == "new" and path in self.snapshot.new.entries):
            return path
        return self._new_paths.get(path, path)

    async def text(self, path: str, side: Side) -> Text | None:
        """Returns a file's redacted text, or None if it cannot be read.

        It is None also for what the config ignores, which no quote or retrieval may bring to the model.
        """
        change = self.changes.get(path)
        path_in_tree = change.old_path if change and side == "old" else path
        # A file that moves into an ignored path is reviewed one last time, so its edits can be quoted.
        is_reviewed = side == "new" and self._has_scopes(path)
        if self.rules.is_ignored(path_in_tree) and not is_reviewed:
            return None
        return await self.snapshot.tree(side).text(path_in_tree)

    async def still_contains(self, basis: Iterable[SourceFingerprint]) -> bool:
        """Whether all the lines that a result relied on are still there."""
        return await self.lines_of(basis) is not None

    async def lines_of(self, basis: Iterable[SourceFingerprint]) -> list[str] | None:
        """Returns the lines that a result relied on, or None if any of them has changed."""
        found: list[str] = []
        for fingerprint in basis:
            if fingerprint not in self._lines_by_fingerprint:
                text = await self.text(fingerprint.path, fingerprint.side)
                self._lines_by_fingerprint[fingerprint] = None if text is None else fingerprint.find_in(text)
            lines = self._lines_by_fingerprint[fingerprint]
            if lines is None:
                return None
            found += lines
        return found
