"""The scopes of a change, by id, by file and by nearness to a finding."""

from collections.abc import Iterable, Iterator
from itertools import takewhile

from bot.core.diff.name_index import NameIndex
from bot.core.diff.scope import Scope
from bot.core.diff.text import Side
from bot.core.findings.finding import Finding, Span
from bot.core.value import digest

_SCOPES_SHOWN_FOR_A_FILE = 4


class ScopeIndex:
    """The scopes that can be sent to a model, in the order of their paths. It is empty until the prepare stage."""

    def __init__(self) -> None:
        self.by_id: dict[str, Scope] = {}
        self.by_path: dict[str, list[Scope]] = {}
        # A hash of all the scopes' keys.
        self.change_hash = ""
        # Which scopes depend on each other.
        self.names = NameIndex()
        self._nearest: dict[tuple[str, Side, int, int], list[Scope]] = {}

    def __iter__(self) -> Iterator[Scope]:
        return iter(self.by_id.values())

    def __len__(self) -> int:
        return len(self.by_id)

    def add(self, scopes: Iterable[Scope]) -> None:
        for scope in scopes:
            self.by_id[scope.id] = scope
            self.by_path.setdefault(scope.path, []).append(scope)
        self._nearest.clear()
        self.change_hash = digest([scope.key for scope in self])

    @property
    def total_bytes(self) -> int:
        return sum(scope.size for scope in self)

    def has_file(self, path: str) -> bool:
        return path in self.by_path

    def of_item(self, item: str) -> list[Scope]:
        """Returns the scope with this id in a list, which is empty for an item of synthesis."""
        return [self.by_id[item]] if item in self.by_id else []

    def nearest_to(self, span: Span) -> list[Scope]:
        """Returns the scopes of the span's file, nearest first."""
        location = (span.path, span.side, span.start, span.end)
        if location not in self._nearest:
            scopes = self.by_path.get(span.path, ())
            self._nearest[location] = sorted(scopes, key=lambda scope: scope.distance(span.side, span.start, span.end))
        return self._nearest[location]

    def containing(self, finding: Finding) -> list[Scope]:
        """Returns the scopes whose changed lines a finding is on. One without known lines is in all of its file's."""
        scopes = self.nearest_to(finding)
        if finding.is_unlocatable or not finding.has_lines:
            return scopes
        return list(takewhile(lambda scope: scope.distance(finding.side, finding.start, finding.end) == 0, scopes))

    def shown_with(self, finding: Span) -> list[Scope]:
        """Returns the scopes that the verifier is shown with a finding."""
        count = 1 if finding.has_lines else _SCOPES_SHOWN_FOR_A_FILE
        return self.nearest_to(finding)[:count]
