"""Decides when two findings are the same fault, so that a fault keeps one id and one thread.

Two claims are merged only if they stand in the same place and say the same. In any other case both are verified.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from itertools import count

from bot.core.findings.finding import Finding, reaches
from bot.core.findings.quoting import NO_SUCH_FILE
from bot.core.value import digest

# Thai, Lao, Myanmar, Khmer, kana and Han, which are written without spaces.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff]+")
_HIRAGANA = re.compile(r"[\u3040-\u309f]+")
_FILLER = frozenset({"the", "and", "are", "for", "can", "that", "this", "with", "when", "from", "has", "its", "any"})
UNTITLED = "A finding without a title"
_ALIKE = 0.3
_MUCH_ALIKE = 0.6
_NEARLY_EQUAL = 0.9


def new_id(finding: Finding, taken: Collection[str]) -> str:
    """Makes an id from the finding's code. Neither line numbers nor wording play a part."""
    place = (finding.path, finding.side, finding.quote.split(), finding.before, finding.after)
    return next(name for attempt in count() if (name := digest(place, attempt)[:6]) not in taken)


def likeness(one: Finding, other: Finding) -> float:
    """The share of their words that two claims have in common, from 0 to 1."""
    return _shared(_words(_claim(one)), _words(_claim(other)))


def same_claim(one: Finding, other: Finding) -> bool:
    """Whether two findings say the same beyond doubt. One word can tell two faults apart, so the titles must agree."""
    if _title_words(one) == _title_words(other):
        return likeness(one, other) >= _ALIKE
    return _shared(_words(one.title), _words(other.title)) >= _NEARLY_EQUAL and likeness(one, other) >= _NEARLY_EQUAL


def is_covered_by(finding: Finding, decided: Finding) -> bool:
    """Whether a decision about one pull request's finding holds for another's. An id alone names only a place."""
    return (finding.id, finding.title) == (decided.id, decided.title) and reaches(decided.severity, finding.severity)


def resembles(one: Finding, other: Finding) -> bool:
    """Whether they may be one fault seen from two places, or two faults of one kind. Only the source can tell."""
    return one.title == other.title or likeness(one, other) >= _ALIKE


def by_resemblance(findings: Mapping[str, Finding]) -> list[list[str]]:
    """Groups the names in order, each with the first one that it resembles or shares lines with."""
    groups: list[list[str]] = []
    for name, finding in findings.items():
        for group in groups:
            if any(resembles(finding, findings[each]) or finding.overlaps(findings[each]) for each in group):
                group.append(name)
                break
        else:
            groups.append([name])
    return groups


def is_repeat(one: Finding, other: Finding) -> bool:
    return one.overlaps(other) and same_claim(one, other)


def same_fault(new: Finding, known: Iterable[Finding]) -> Finding | None:
    """Returns the known finding that `new` says again, or whose quote it corrects."""
    matches = [old for old in known if old.origin == "model" and _restates(new, old)]
    return max(matches, key=lambda old: likeness(new, old), default=None)


def probable_original(new: Finding, known: Iterable[Finding]) -> Finding | None:
    """Returns a known finding in the same place that `new` seems to say in other words. Verify has the last word."""
    matches = [old for old in known if old.origin == "model" and _same_place(new, old) and _reworded(new, old)]
    return max(matches, key=lambda old: likeness(new, old), default=None)


def returning_fault(new: Finding, former: Iterable[Finding]) -> Finding | None:
    """Returns the finding of an earlier run that made the same claim about the same code."""
    for old in former:
        quotes = (old.quote.split(), (old.original_quote or old.quote).split())
        same_code = (old.path, old.side) == (new.path, new.side) and new.quote.split() in quotes
        if old.origin == "model" and same_code and same_claim(new, old):
            return old
    return None


def supersedes(new: Finding, old: Finding) -> bool:
    """Whether a restatement takes the known finding's place. It never makes a located one less severe."""
    if new.unlocatable:
        return bool(old.unlocatable) and not reaches(old.severity, new.severity)
    if old.original_quote:
        return reaches(new.severity, old.severity)
    return bool(old.unlocatable) or not reaches(old.severity, new.severity)


def _restates(new: Finding, old: Finding) -> bool:
    if old.unlocatable:
        # The record that is corrected may have lacked its title.
        is_alike = _shared(_words(_details(new)), _words(_details(old))) >= _MUCH_ALIKE
        says_the_same = same_claim(new, old) or (is_alike and old.title == UNTITLED)
        return says_the_same and (new.path == old.path or old.unlocatable.startswith(NO_SUCH_FILE) or not old.path)
    if new.unlocatable:
        return new.path == old.path and reaches(old.severity, new.severity) and same_claim(new, old)
    if old.original_quote and not reaches(new.severity, old.severity):
        # The old one may be fixed, and what is left of it must not close with it.
        return False
    return _same_place(new, old) and same_claim(new, old)


def _same_place(new: Finding, old: Finding) -> bool:
    if new.unlocatable or old.unlocatable:
        return False
    lines_are_gone = bool(old.original_quote) and not old.start
    return new.path == old.path if lines_are_gone else new.overlaps(old)


def _reworded(new: Finding, old: Finding) -> bool:
    """Compares the claims without the words of their code, which any two faults on those lines would share."""
    code = _words(new.quote) | _words(old.quote)
    titles = _shared(_words(new.title) - code, _words(old.title) - code)
    return new.title == old.title or (titles >= _ALIKE and likeness(new, old) >= _ALIKE)


def _claim(finding: Finding) -> str:
    return f"{finding.title} {_details(finding)}"


def _details(finding: Finding) -> str:
    return f"{finding.trigger} {finding.impact}"


def _title_words(finding: Finding) -> list[str]:
    return re.findall(r"\w+", finding.title.casefold()) or [finding.title]


def _shared(ours: frozenset[str], theirs: frozenset[str]) -> float:
    return 1 if ours == theirs else 2 * len(ours & theirs) / (len(ours) + len(theirs))


@lru_cache(maxsize=4096)
def _words(text: str) -> frozenset[str]:
    """Splits text into words, and text without spaces into pairs of characters. Words of grammar are left out."""
    pairs = {run[at : at + 2] for run in _UNSPACED.findall(text) for at in range(max(len(run) - 1, 1))}
    words = set(re.findall(r"[a-z\d_]{3,}|[^\W\x00-\x7f]\w+", _UNSPACED.sub(" ", text).casefold()))
    return frozenset((words - _FILLER) | {pair for pair in pairs if not _HIRAGANA.fullmatch(pair)})
