"""Decides when two findings are the same fault, so that a fault keeps one id and one thread."""

import re
from collections.abc import Collection, Iterable
from itertools import count

from bot.core.finding import RANK, Finding
from bot.core.value import digest

_SAME_PLACE_AND_ALIKE = 0.25
_ALIKE = 0.5
_REPEATED = 0.8


def new_id(finding: Finding, taken: Collection[str]) -> str:
    """Neither line numbers nor wording play a part."""
    place = (finding.path, finding.side, finding.quote.split(), finding.before, finding.after)
    return next(name for attempt in count() if (name := digest(place, attempt)[:6]) not in taken)


def likeness(one: Finding, other: Finding) -> float:
    """The share of words that the two have in common."""
    ours, theirs = (set(re.findall(r"\w{3,}", f"{f.title} {f.trigger} {f.impact}".lower())) for f in (one, other))
    return len(ours & theirs) / max(len(ours | theirs), 1)


def is_repeat(one: Finding, other: Finding) -> bool:
    """Within one reply, two findings on one line are two faults unless they say the same."""
    return one.overlaps(other) and (one.title == other.title or likeness(one, other) >= _REPEATED)


def same_fault(new: Finding, known: Iterable[Finding]) -> Finding | None:
    """The known finding that `new` restates or corrects, if any."""
    matches = [old for old in known if old.origin == "model" and _restates(new, old)]
    return max(matches, key=lambda old: (old.id == new.id, likeness(new, old)), default=None)


def _restates(new: Finding, old: Finding) -> bool:
    if old.unlocatable or new.unlocatable:
        same_quote = new.path == old.path and bool(new.quote.strip()) and new.quote.split() == old.quote.split()
        return same_quote or new.title == old.title or (new.path == old.path and likeness(new, old) >= _ALIKE)
    if old.original_quote and not old.start:
        return new.path == old.path and likeness(new, old) >= _SAME_PLACE_AND_ALIKE
    if not new.overlaps(old):
        return False
    nested = (new.start - old.start) * (new.end - old.end) <= 0 and abs(_height(new) - _height(old)) <= 3
    as_severe = abs(RANK[new.severity] - RANK[old.severity]) <= 1
    return (nested and as_severe) or likeness(new, old) >= _SAME_PLACE_AND_ALIKE


def _height(finding: Finding) -> int:
    return finding.end - finding.start


def supersedes(new: Finding, old: Finding) -> bool:
    """Whether a restatement is worth verifying afresh. Otherwise the known wording and its verdict stand."""
    if new.unlocatable:
        return bool(old.unlocatable) and RANK[new.severity] > RANK[old.severity]
    return bool(old.unlocatable or old.original_quote) or RANK[new.severity] > RANK[old.severity]
