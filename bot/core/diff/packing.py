"""Groups related files, and packs their scopes into segments, riskiest first."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import TypeVar

Item = TypeVar("Item")

_TEST = re.compile(r"(^|/)(tests?|specs?|__tests__|testdata|fixtures)/|(^|[/_.-])(test|spec)s?[_.-]|Tests?\.\w+$")
_TEST_AFFIX = re.compile(r"^(test|spec)[_-]|[_.-](test|spec)s?$|Tests?$")
_PROSE_OR_DATA = re.compile(r"\.(md|rst|txt|adoc|csv|tsv|jsonl|snap|svg|po)$|(^|/)(docs?|examples?)/", re.IGNORECASE)
_SENSITIVE = re.compile(
    r"auth|secur|crypt|passw|token|session|permission|payment|billing|migrat|\.sql$|^\.github/|Dockerfile",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Capacity:
    size: int
    count: int

    def holds(self, sizes: Sequence[int]) -> bool:
        return len(sizes) <= 1 or (len(sizes) <= self.count and sum(sizes) <= self.size)


def priority(path: str) -> int:
    """Lower comes first, so that a budget cuts the least important work."""
    if _TEST.search(path):
        return 2
    if _PROSE_OR_DATA.search(path):
        return 3
    return 0 if _SENSITIVE.search(path) else 1


def group_paths(
    paths: Collection[str], planned: Iterable[Iterable[str]] = (), risky: Collection[str] = ()
) -> list[list[str]]:
    """Every path in one group: the plan's, or else with the files that share its name, such as its header and tests."""
    left = set(paths)
    groups = []
    for wanted in planned:
        if members := left.intersection(wanted):
            groups.append(list(members))
            left -= members
    groups += _namesakes(sorted(left))

    def order(path: str) -> tuple[int, int, str]:
        return priority(path) > 1 or path not in risky, priority(path), path

    return sorted((sorted(group, key=order) for group in groups), key=lambda group: order(group[0]))


def _namesakes(paths: Sequence[str]) -> list[list[str]]:
    groups: dict[PurePosixPath, list[str]] = defaultdict(list)
    sources: dict[str, set[PurePosixPath]] = defaultdict(set)
    for path in sorted(paths, key=lambda path: bool(_TEST.search(path))):
        file = PurePosixPath(path)
        home = file.parent / _TEST_AFFIX.sub("", file.stem)
        if not _TEST.search(path):
            sources[home.name].add(home)
        elif len(sources[home.name]) == 1:
            (home,) = sources[home.name]
        groups[home].append(path)
    return list(groups.values())


def pack(groups: Iterable[Sequence[Item]], size_of: Callable[[Item], int], capacity: Capacity) -> list[list[Item]]:
    """A group that fits one segment is never divided. An item that is too large by itself travels alone."""
    segments: list[list[Item]] = []
    sizes: list[list[int]] = []
    for group in groups:
        sized = [(item, size_of(item)) for item in group]
        whole = capacity.holds([size for _, size in sized])
        for piece in [sized] if whole and sized else [[pair] for pair in sized]:
            needed = [size for _, size in piece]
            # Looking back a few segments fills gaps without promoting late work far.
            recent = range(max(len(segments) - (3 if whole else 1), 0), len(segments))
            at = next((index for index in recent if capacity.holds(sizes[index] + needed)), len(segments))
            if at == len(segments):
                segments.append([])
                sizes.append([])
            segments[at] += [item for item, _ in piece]
            sizes[at] += needed
    return segments


def gather(groups: Iterable[Iterable[str]], by_path: Mapping[str, Sequence[Item]]) -> list[list[Item]]:
    """Groups of paths as groups of their items."""
    return [items for group in groups if (items := [item for path in group for item in by_path.get(path, ())])]
