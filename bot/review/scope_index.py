"""The scopes of a change, by id, by file and by nearness to a finding."""

from collections.abc import Iterable, Iterator
from itertools import takewhile

from bot.core.diff.name_index import NameIndex
from bot.core.diff.scope import Scope
from bot.core.diff.text import Side
from bot.core.findings.finding import Finding, Span
from bot.core.value import digest

_SCOPES_SHOWN_FOR_A_FILE = 4
# So much of the middle of a quote is looked for in the pieces of a long line. It is less than their overlap.
_MIDDLE_CHARACTERS = 100


class ScopeIndex:
    """The scopes that can be sent to a model, in the order of their paths. It is empty until the prepare stage."""

    def __init__(self) -> None:
        self.by_id: dict[str, Scope] = {}
        # A list of renames is under its own path only.
        self.by_path: dict[str, list[Scope]] = {}
        # A hash of all the scopes' keys.
        self.change_hash = ""
        # Which scopes depend on each other.
        self.names = NameIndex()
        self._nearest: dict[tuple[str, Side, int, int], list[Scope]] = {}
        # The lists of renames, by each of their files, and by each file that uses an old path, with the line's number.
        self._lists_by_file: dict[str, list[Scope]] = {}
        self._lists_by_reference: dict[str, list[tuple[int, Scope]]] = {}

    def __iter__(self) -> Iterator[Scope]:
        return iter(self.by_id.values())

    def __len__(self) -> int:
        return len(self.by_id)

    def add(self, scopes: Iterable[Scope]) -> None:
        for scope in scopes:
            self.by_id[scope.id] = scope
            self.by_path.setdefault(scope.path, []).append(scope)
            self._lists_by_file.update({member.path: [scope] for member in scope.members})
            for path, number in scope.references:
                self._lists_by_reference.setdefault(path, []).append((number, scope))
        self._nearest.clear()
        self.change_hash = digest([scope.key for scope in self])

    @property
    def total_bytes(self) -> int:
        return sum(scope.size for scope in self)

    def has_file(self, path: str) -> bool:
        return path in self.by_path or path in self._lists_by_file

    def with_members(self) -> list[Scope]:
        """Returns the scopes, each list of renames with the scopes that it stands for, in the order of their paths."""
        return sorted((each for scope in self for each in (*scope.members, scope)), key=lambda scope: scope.path)

    def of_item(self, item: str) -> list[Scope]:
        """Returns the scope with this id in a list, which is empty for an item of synthesis."""
        return [self.by_id[item]] if item in self.by_id else []

    def nearest_to(self, span: Span) -> list[Scope]:
        """Returns the scopes of the span's file, nearest first. Of a line's pieces, the quoted one is nearest."""
        location = (span.path, span.side, span.start, span.end)
        if location not in self._nearest:
            scopes = self._lists_by_file.get(span.path) or self.by_path.get(span.path, [])
            self._nearest[location] = sorted(scopes, key=lambda scope: scope.distance(span.side, span.start, span.end))
        nearest = self._nearest[location]
        if nearest and nearest[0].piece:
            middle = span.quote[max(len(span.quote) - _MIDDLE_CHARACTERS, 0) // 2 :][:_MIDDLE_CHARACTERS]
            pieces = list(takewhile(lambda scope: scope.piece and not scope.distance(*location[1:]), nearest))
            quoted_first = sorted(pieces, key=lambda scope: middle not in scope.hunks[0][0].text)
            return quoted_first + nearest[len(pieces) :]
        return nearest

    def containing(self, finding: Finding) -> list[Scope]:
        """Returns the scopes whose changed lines a finding is on. One without known lines is in all of its file's."""
        scopes = self.nearest_to(finding)
        if finding.is_unlocatable or not finding.has_lines:
            return scopes
        return list(takewhile(lambda scope: scope.distance(finding.side, finding.start, finding.end) == 0, scopes))

    def shown_with(self, finding: Span) -> list[Scope]:
        """Returns the scopes that the verifier is shown with a finding, and the renames that its lines still miss."""
        count = 1 if finding.has_lines else _SCOPES_SHOWN_FOR_A_FILE
        scopes = self.nearest_to(finding)[:count]
        for number, renames in self._lists_by_reference.get(finding.path, ()):
            if finding.side == "new" and finding.start <= number <= finding.end and renames not in scopes:
                return [*scopes, renames]
        return scopes
