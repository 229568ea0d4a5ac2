"""Decides when two findings are the same fault, so that a fault keeps one id and one thread."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from itertools import count

from bot.core.finding import Finding, reaches
from bot.core.value import digest

_SAME_PLACE_AND_ALIKE = 0.25
_WORTH_COMPARING = 0.3
_ALIKE = 0.5
_REPEATED = 0.8


def new_id(finding: Finding, taken: Collection[str]) -> str:
    """Neither line numbers nor wording play a part."""
    place = (finding.path, finding.side, finding.quote.split(), finding.before, finding.after)
    return next(name for attempt in count() if (name := digest(place, attempt)[:6]) not in taken)


def likeness(one: Finding, other: Finding) -> float:
    """The share of words that the two have in common."""
    ours, theirs = (_words(f"{each.title} {each.trigger} {each.impact}") for each in (one, other))
    return len(ours & theirs) / max(len(ours | theirs), 1)


@lru_cache(maxsize=1024)
def _words(claim: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w{3,}", claim.lower()))


def _says_the_same(one: Finding, other: Finding, least_likeness: float) -> bool:
    return one.title == other.title or likeness(one, other) >= least_likeness


def resembles(one: Finding, other: Finding) -> bool:
    """They may be one fault seen from two places, or two faults of one kind. Only the source can tell."""
    return _says_the_same(one, other, _WORTH_COMPARING)


def by_resemblance(findings: Mapping[str, Finding]) -> list[list[str]]:
    """The names in order, but each beside the first one that it resembles."""
    groups: list[list[str]] = []
    for name, finding in findings.items():
        if home := next((group for group in groups if any(resembles(finding, findings[each]) for each in group)), None):
            home.append(name)
        else:
            groups.append([name])
    return groups


def is_repeat(one: Finding, other: Finding) -> bool:
    """Within one reply, two findings on one line are two faults unless they say the same."""
    return one.overlaps(other) and _says_the_same(one, other, _REPEATED)


def same_fault(new: Finding, known: Iterable[Finding]) -> Finding | None:
    """The known finding that `new` says again in like words, or corrects."""
    matches = [old for old in known if old.origin == "model" and _restates(new, old)]
    return max(matches, key=lambda old: likeness(new, old), default=None)


def same_place(new: Finding, known: Iterable[Finding]) -> Finding | None:
    """A known finding, at least as severe, on much the same lines. `new` may be it in other words, or another fault."""
    return next((old for old in known if old.origin == "model" and _shadows(old, new)), None)


def supersedes(new: Finding, old: Finding) -> bool:
    """Whether a restatement takes the known finding's place. It never makes a located one less severe."""
    if new.unlocatable:
        return bool(old.unlocatable) and not reaches(old.severity, new.severity)
    if old.original_quote:
        return reaches(new.severity, old.severity)
    return bool(old.unlocatable) or not reaches(old.severity, new.severity)


def _restates(new: Finding, old: Finding) -> bool:
    same_quote = bool(new.quote.strip()) and new.quote.split() == old.quote.split()
    if old.unlocatable:
        return new.title == old.title or (new.path == old.path and (same_quote or likeness(new, old) >= _ALIKE))
    if new.unlocatable:
        return new.path == old.path and reaches(old.severity, new.severity) and likeness(new, old) >= _ALIKE
    is_lost = bool(old.original_quote) and not old.start
    is_there = new.path == old.path if is_lost else new.overlaps(old)
    return is_there and _says_the_same(new, old, _SAME_PLACE_AND_ALIKE)


def _shadows(old: Finding, new: Finding) -> bool:
    nested = (old.contains(new) or new.contains(old)) and abs((new.end - new.start) - (old.end - old.start)) <= 3
    return nested and not (old.unlocatable or new.unlocatable) and reaches(old.severity, new.severity)
