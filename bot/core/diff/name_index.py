"""Which parts of a change depend on each other, judged by the names that they share.

The same rules tie a function to its callers, a schema to its queries, and a variable to the script that reads it. A
scope depends on:

- the changed lines that define a name which it mentions;
- the changed lines that mention a name which it defines;
- the changed lines that share a rare outward name with it, and the files that gain or lose an uncommon one.

`names.py` says what an outward name is.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from cachetools import LRUCache

from bot.core.diff.names import FileNames, LineHashes, ScopeNames, hash_of, names_of_scope, names_referred_to
from bot.core.diff.scope import Scope
from bot.core.value import digest

# A name is rare, or uncommon, if the changed lines of at most this many scopes use it. Others are general vocabulary.
_RARE_MAX_SCOPES = 4
_UNCOMMON_MAX_SCOPES = 16
# The names of this many scopes are cached. Those of the others are found again when they are needed.
_SCOPES_KEPT = 500


class _Dependencies(NamedTuple):
    """The names to look up in each table of the index, to find what some scopes depend on."""

    defining: set[str]
    mentioning: set[str]
    sharing: set[str]
    gaining_or_losing: set[str]


class NameIndex:
    """An index of the names in one change.

    The time of a look-up depends on the scopes asked about, and not on the size of the rest of the change.
    """

    def __init__(self, scopes: Sequence[Scope] = (), files: Mapping[str, FileNames] = {}) -> None:
        self._files = files
        self._cache: LRUCache[str, ScopeNames] = LRUCache(_SCOPES_KEPT)
        # These four are `LineHashes` for the whole change.
        self._defining: Counter[str] = Counter()
        self._mentioning: Counter[str] = Counter()
        self._sharing: Counter[str] = Counter()
        self._gaining_or_losing: Counter[str] = Counter()
        # For each outward name, the number of scopes that use it in a changed line.
        self._scope_counts: Counter[str] = Counter()
        for path, scopes_of_file in groupby(scopes, key=lambda scope: scope.path):
            self._add_file(path, scopes_of_file)

    def fingerprint(self, scopes: Sequence[Scope], other_lines: Iterable[str] = ()) -> str:
        """Hashes the blocks around these scopes, and the changes that they or the code in `other_lines` depend on."""
        own = [self._names_of(scope) for scope in scopes]
        wanted = self._dependencies_of(own)
        return digest(
            _sums_of_other_scopes(
                self._defining, wanted.defining | names_referred_to(other_lines), [each.defining for each in own]
            ),
            _sums_of_other_scopes(self._mentioning, wanted.mentioning, [each.mentioning for each in own]),
            _sums_of_other_scopes(self._sharing, wanted.sharing, [each.sharing for each in own]),
            _sums_of_other_scopes(self._gaining_or_losing, wanted.gaining_or_losing, []),
            [self._files[scope.path].enclosing[scope.id] for scope in scopes],
        )

    def related(self, scopes: Sequence[Scope], among: Iterable[Scope]) -> list[Scope]:
        """Returns those of `among` that these scopes depend on, sorted by the number of shared names, most first."""
        wanted = self._dependencies_of([self._names_of(scope) for scope in scopes])

        def count_shared_names(other: ScopeNames) -> int:
            return (
                len(wanted.defining.intersection(other.defining))
                + len(wanted.mentioning.intersection(other.mentioning))
                + len(wanted.sharing.intersection(other.sharing))
                + len(wanted.gaining_or_losing & (other.gained | other.lost))
            )

        counted = [(count_shared_names(self._names_of(scope)), scope) for scope in among]
        return [scope for count, scope in sorted(counted, key=lambda pair: -pair[0]) if count]

    def _add_file(self, path: str, scopes: Iterable[Scope]) -> None:
        gained: set[str] = set()
        lost: set[str] = set()
        for names in map(self._names_of, scopes):
            self._defining.update(names.defining)
            self._mentioning.update(names.mentioning)
            self._sharing.update(names.sharing)
            self._scope_counts.update(names.sharing.keys())
            gained |= names.gained
            lost |= names.lost
        self._gaining_or_losing.update(dict.fromkeys(gained, hash_of(f"{path}+")))
        self._gaining_or_losing.update(dict.fromkeys(lost, hash_of(f"{path}-")))

    def _names_of(self, scope: Scope) -> ScopeNames:
        if scope.id not in self._cache:
            self._cache[scope.id] = names_of_scope(scope, self._files[scope.path])
        return self._cache[scope.id]

    def _dependencies_of(self, own: Sequence[ScopeNames]) -> _Dependencies:
        defined = {name for each in own for name in each.defining}
        outward = {name for each in own for name in each.outward}
        return _Dependencies(
            defining=defined.union(*(each.mentioned for each in own)),
            mentioning=defined,
            sharing={name for name in outward if self._scope_counts[name] <= _RARE_MAX_SCOPES},
            gaining_or_losing={name for name in outward if self._scope_counts[name] <= _UNCOMMON_MAX_SCOPES},
        )


def _sums_of_other_scopes(totals: LineHashes, names: set[str], own: Sequence[LineHashes]) -> dict[str, str]:
    """Returns each name's total without the share of the `own` scopes, leaving out names that only they use."""
    sums = {name: totals[name] - sum(each.get(name, 0) for each in own) for name in names if name in totals}
    return {name: hex(total) for name, total in sums.items() if total}
