"""Groups related files, and packs their scopes into segments, riskiest first."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import TypeVar

from bot.core.diff.paths import is_test
from bot.core.diff.scope import Scope

Item = TypeVar("Item")

_TEST_AFFIX = re.compile(r"^(test|spec)[_-]|[_.-](test|spec)s?$|Tests?$")
_DOCUMENTATION = re.compile(r"\.(md|rst|txt|adoc)$|(^|/)(docs?|examples?)/", re.IGNORECASE)
_DATA = re.compile(r"\.(csv|tsv|jsonl|snap|svg|po)$", re.IGNORECASE)
_SENSITIVE = re.compile(
    r"auth|secur|crypt|passw|token|session|permission|payment|billing|migrat|\.sql$|^\.github/|Dockerfile",
    re.IGNORECASE,
)

# The values of `priority`.
_SENSITIVE_CODE = 0
_OTHER_CODE = 1
_TESTS = 2
_DOCUMENTS_AND_DATA = 3
# How many of the latest segments are tried for a whole group. A few fill gaps without moving late work far forward.
_SEGMENTS_TRIED = 3


@dataclass(frozen=True, slots=True)
class Capacity:
    """The limits of one segment: `size` in bytes, and `count` in items."""

    size: int
    count: int

    def fits(self, sizes: Sequence[int]) -> bool:
        """Whether items of these sizes fit in one segment. A single item always does."""
        return len(sizes) <= 1 or (len(sizes) <= self.count and sum(sizes) <= self.size)


def priority(path: str) -> int:
    """Returns a file's rank in the order of review. Lower comes first, so a budget cuts the least important work."""
    if _DOCUMENTATION.search(path):
        return _DOCUMENTS_AND_DATA
    if is_test(path):
        return _TESTS
    if _DATA.search(path):
        return _DOCUMENTS_AND_DATA
    return _SENSITIVE_CODE if _SENSITIVE.search(path) else _OTHER_CODE


def group_paths(
    paths: Collection[str], planned: Iterable[Iterable[str]] = (), risky: Collection[str] = ()
) -> list[list[str]]:
    """Puts every path in exactly one group, and sorts both the groups and their paths, riskiest first.

    A path goes in the first `planned` group that lists it. Otherwise it goes with the files that share its name, such
    as its header and its tests.
    """
    ungrouped = set(paths)
    groups = []
    for wanted in planned:
        if members := ungrouped.intersection(wanted):
            groups.append(list(members))
            ungrouped -= members
    groups += _group_by_name(sorted(ungrouped))

    def sort_key(path: str) -> tuple[int, int, str]:
        is_risky_code = path in risky and priority(path) <= _OTHER_CODE
        return not is_risky_code, priority(path), path

    return sorted((sorted(group, key=sort_key) for group in groups), key=lambda group: sort_key(group[0]))


def _group_by_name(paths: Sequence[str]) -> list[list[str]]:
    """Groups the files of a folder that differ only in their extension or a test affix.

    A test joins a source file in another folder if no other source file has that name.
    """
    groups: dict[PurePosixPath, list[str]] = defaultdict(list)
    source_names: dict[str, set[PurePosixPath]] = defaultdict(set)
    for path in sorted(paths, key=is_test):
        file = PurePosixPath(path)
        name = file.parent / _TEST_AFFIX.sub("", file.stem)
        if not is_test(path):
            source_names[name.name].add(name)
        elif len(source_names[name.name]) == 1:
            (name,) = source_names[name.name]
        groups[name].append(path)
    return list(groups.values())


def pack(groups: Iterable[Sequence[Item]], size_of: Callable[[Item], int], capacity: Capacity) -> list[list[Item]]:
    """Packs groups of items into segments, keeping roughly their order.

    A group that fits one segment is never divided. An item that is too large by itself gets a segment of its own.
    """
    segments: list[list[Item]] = []
    segment_sizes: list[list[int]] = []

    def add(items: Sequence[Item], sizes: list[int], segments_tried: int) -> None:
        for index in range(max(len(segments) - segments_tried, 0), len(segments)):
            if capacity.fits(segment_sizes[index] + sizes):
                segments[index] += items
                segment_sizes[index] += sizes
                return
        segments.append(list(items))
        segment_sizes.append(sizes)

    for group in groups:
        sizes = [size_of(item) for item in group]
        if group and capacity.fits(sizes):
            add(group, sizes, _SEGMENTS_TRIED)
        else:
            for item, size in zip(group, sizes, strict=True):
                add([item], [size], segments_tried=1)
    return segments


def items_by_group(groups: Iterable[Iterable[str]], by_path: Mapping[str, Sequence[Scope]]) -> list[list[Scope]]:
    """Replaces each group of paths with the scopes of those paths, and drops the groups that have none.

    A file that goes last leaves its group, and is one of its own at the end.
    """
    first, last = [], []
    for group in groups:
        files = [by_path[path] for path in group if by_path.get(path)]
        first.append([scope for scopes in files if not scopes[0].goes_last for scope in scopes])
        last += [list(scopes) for scopes in files if scopes[0].goes_last]
    return [group for group in first if group] + last
