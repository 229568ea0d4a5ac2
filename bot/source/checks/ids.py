"""Gives the findings of the model-free checks ids that last, so that each keeps its thread and its dismissal."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from bot.core.findings.finding import Finding, Origin
from bot.core.value import digest


class Subject(NamedTuple):
    """What a finding is about. `identity` tells it from others of its origin in the file, and holds no line number."""

    origin: Origin
    identity: object
    path: str


def assign_ids(
    subjects: Sequence[Subject], earlier: Sequence[Finding], old_paths: Mapping[str, str], present: Collection[str]
) -> list[str]:
    """Returns a distinct id for each subject.

    An id is a hash of the subject, under the path that its file had on the old side when it was first found. Git
    knows no old path for a file that the pull request added, so a subject takes over an earlier id if hashing it
    under some former path gives that id. `old_paths` maps each changed file to its old path, and `present` holds the
    paths of the new tree.
    """
    last_seen: dict[str, Finding] = {}
    paths_seen: dict[str, set[str]] = defaultdict(set)
    for finding in earlier:
        last_seen.pop(finding.id, None)
        last_seen[finding.id] = finding
        paths_seen[finding.id].add(finding.path)
    removed_paths = {path for path in old_paths.values() if path not in present}
    ids: dict[int, str] = {}
    taken: set[str] = set()

    def old_path(subject: Subject) -> str:
        return old_paths.get(subject.path, subject.path)

    def take_over(may_continue: Callable[[Subject, Finding], bool], *, former_paths: bool) -> None:
        for index, subject in enumerate(subjects):
            if index in ids:
                continue
            # The latest come first.
            free = [
                name
                for name, finding in reversed(last_seen.items())
                if name not in taken and finding.origin == subject.origin and may_continue(subject, finding)
            ]
            if not free:
                continue
            paths = {old_path(subject)}
            if former_paths:
                paths = paths.union(removed_paths, *(paths_seen[name] for name in free))
            possible = {name: rank for path in paths for rank, name in _used_ids(subject, path, last_seen)}
            if matching := [name for name in free if name in possible]:
                ids[index] = min(matching, key=possible.__getitem__)
                taken.add(ids[index])

    def was_renamed(_: Subject, finding: Finding) -> bool:
        return finding.path not in present

    def was_moved(subject: Subject, finding: Finding) -> bool:
        return was_renamed(subject, finding) and posixpath.basename(finding.path) == posixpath.basename(subject.path)

    # From the surest match to the least sure, since one secret can be in several files.
    take_over(lambda subject, finding: finding.path == subject.path, former_paths=True)
    take_over(lambda subject, finding: True, former_paths=False)
    take_over(was_moved, former_paths=True)
    take_over(was_renamed, former_paths=True)
    for index, subject in enumerate(subjects):
        if index not in ids:
            ids[index] = next(name for name in _ids(subject, old_path(subject)) if name not in taken)
            taken.add(ids[index])
    return [ids[index] for index in range(len(subjects))]


def _ids(subject: Subject, path: str) -> Iterator[str]:
    """Yields the id of a subject under this path, and then the ids of its repeats in the same file."""
    key = digest(subject.origin, path, subject.identity)
    return (digest(key, repeat)[:6] for repeat in count())


def _used_ids(subject: Subject, path: str, used: Collection[str]) -> Iterator[tuple[int, str]]:
    for repeat, name in enumerate(_ids(subject, path)):
        if name not in used:
            return
        yield repeat, name
