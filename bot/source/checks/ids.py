"""Gives the findings of the model-free checks stable ids, so that each keeps its thread and its dismissal.

An id is a hash of the fault's origin and identity, and of the path that its file had on the old side when the fault was
first found. Git knows no old path for a file that the pull request added. So a fault also reuses an earlier id if
hashing it under some former path gives that id.
"""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import count

from bot.core.findings.finding import Finding
from bot.core.value import digest
from bot.source.checks.fault import Fault

_ID_LENGTH = 6

# Whether a fault may be the same as an earlier finding, going by their paths.
_PathRule = Callable[[Fault, Finding], bool]


def assign_ids(
    faults: Sequence[Fault], earlier: Sequence[Finding], old_paths: Mapping[str, str], new_paths: Collection[str]
) -> list[str]:
    """Returns a distinct id for each fault.

    `old_paths` maps each changed file to its old path, and `new_paths` is all the paths of the new tree.
    """

    def in_same_file(fault: Fault, finding: Finding) -> bool:
        return finding.path == fault.span.path

    def in_any_file(_fault: Fault, _finding: Finding) -> bool:
        return True

    def was_renamed(_fault: Fault, finding: Finding) -> bool:
        return finding.path not in new_paths

    def was_moved(fault: Fault, finding: Finding) -> bool:
        return was_renamed(fault, finding) and posixpath.basename(finding.path) == posixpath.basename(fault.span.path)

    # From the surest match to the least sure, since one secret can be in several files.
    passes: list[tuple[_PathRule, bool]] = [
        (in_same_file, True),
        (in_any_file, False),
        (was_moved, True),
        (was_renamed, True),
    ]
    pool = _IdPool(earlier, old_paths, new_paths)
    ids: dict[int, str] = {}
    for path_rule, try_former_paths in passes:
        for index, fault in enumerate(faults):
            if index not in ids and (reused := pool.take_earlier_id(fault, path_rule, try_former_paths)):
                ids[index] = reused
    for index, fault in enumerate(faults):
        if index not in ids:
            ids[index] = pool.take_new_id(fault)
    return [ids[index] for index in range(len(faults))]


class _IdPool:
    """Hands out ids, each at most once."""

    def __init__(self, earlier: Sequence[Finding], old_paths: Mapping[str, str], new_paths: Collection[str]) -> None:
        self._old_paths = old_paths
        self._removed_paths = {path for path in old_paths.values() if path not in new_paths}
        self._taken: set[str] = set()
        # The latest finding with each id, in the order in which they were last reported.
        self._latest: dict[str, Finding] = {}
        self._paths_by_id: dict[str, set[str]] = defaultdict(set)
        for finding in earlier:
            self._latest.pop(finding.id, None)
            self._latest[finding.id] = finding
            self._paths_by_id[finding.id].add(finding.path)

    def take_earlier_id(self, fault: Fault, path_rule: _PathRule, try_former_paths: bool) -> str | None:
        """Takes the id of an earlier finding that passes the rule and has this fault's hash, if there is one."""
        # The latest come first, and so win a tie.
        candidates = [
            finding.id
            for finding in reversed(self._latest.values())
            if finding.id not in self._taken and finding.origin == fault.origin and path_rule(fault, finding)
        ]
        if not candidates:
            return None
        paths = {self._old_path(fault)}
        if try_former_paths:
            paths |= self._removed_paths
            for candidate in candidates:
                paths |= self._paths_by_id[candidate]
        repeats = self._earlier_ids(fault, paths)
        matching = [candidate for candidate in candidates if candidate in repeats]
        if not matching:
            return None
        finding_id = min(matching, key=lambda candidate: repeats[candidate])
        self._taken.add(finding_id)
        return finding_id

    def take_new_id(self, fault: Fault) -> str:
        """Takes the fault's first id that is still free."""
        finding_id = next(each for each in _possible_ids(fault, self._old_path(fault)) if each not in self._taken)
        self._taken.add(finding_id)
        return finding_id

    def _earlier_ids(self, fault: Fault, paths: Collection[str]) -> dict[str, int]:
        """Returns the earlier ids that the fault hashes to under these paths, each with the number of its repeat."""
        repeats = {}
        for path in paths:
            for repeat, finding_id in enumerate(_possible_ids(fault, path)):
                if finding_id not in self._latest:
                    break
                repeats[finding_id] = repeat
        return repeats

    def _old_path(self, fault: Fault) -> str:
        return self._old_paths.get(fault.span.path, fault.span.path)


def _possible_ids(fault: Fault, path: str) -> Iterator[str]:
    """Yields the id of a fault under this path, and then the ids of its repeats in the same file, without end."""
    key = digest(fault.origin, path, fault.identity)
    return (digest(key, repeat)[:_ID_LENGTH] for repeat in count())
