"""Decides when two findings are the same fault, so that a fault keeps one id and one thread.

Two claims are merged only if they are on the same lines and say the same. Otherwise both are verified.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

from bot.core.findings.finding import Finding, reaches
from bot.core.value import digest

UNTITLED = "A finding without a title"
_ID_LENGTH = 6

# Thai, Lao, Myanmar, Khmer, kana and Han, which are written without spaces.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff]+")
_HIRAGANA = re.compile(r"[\u3040-\u309f]+")
# An ASCII word of three or more characters, or another of two or more.
_WORD = re.compile(r"[a-z\d_]{3,}|[^\W\x00-\x7f]\w+")
_STOP_WORDS = frozenset(
    {"the", "and", "are", "for", "can", "that", "this", "with", "when", "from", "has", "its", "any"}
)

# Thresholds for the share of words that two texts have in common.
_SIMILAR = 0.3
_VERY_SIMILAR = 0.6
_NEARLY_EQUAL = 0.9


def new_id(finding: Finding, taken: Collection[str]) -> str:
    """Makes an unused id from the finding's code. Neither line numbers nor wording play a part."""
    code = (finding.path, finding.side, finding.quote.split(), finding.before, finding.after)
    attempt = 0
    while (finding_id := digest(code, attempt)[:_ID_LENGTH]) in taken:
        attempt += 1
    return finding_id


def similarity(one: Finding, other: Finding) -> float:
    """Returns the share of their words that two claims have in common, from 0 to 1."""
    return _text_similarity(f"{one.title} {_details(one)}", f"{other.title} {_details(other)}")


def is_same_claim(one: Finding, other: Finding) -> bool:
    """Whether two findings say the same beyond doubt.

    One word can tell two faults apart, so the titles must agree.
    """
    if _title_words(one) == _title_words(other):
        return similarity(one, other) >= _SIMILAR
    return _text_similarity(one.title, other.title) >= _NEARLY_EQUAL and similarity(one, other) >= _NEARLY_EQUAL


def is_repeat(one: Finding, other: Finding) -> bool:
    """Whether two findings say the same about the same lines."""
    return _is_on_same_code(one, other) and is_same_claim(one, other)


def shares_lines(one: Finding, other: Finding) -> bool:
    """Whether two findings are on the same lines, or were until those of only one were followed through a rewrite."""
    if one.path == other.path and one.has_changed_lines != other.has_changed_lines:
        return one.first_quote in other.first_quote or other.first_quote in one.first_quote
    return _is_on_same_code(one, other)


def _is_on_same_code(one: Finding, other: Finding) -> bool:
    """Whether two findings overlap. On a very long line, each quotes only a part, and those must be the same."""
    is_located = all(each.quote and not each.is_unlocatable for each in (one, other))
    quote_different_parts = is_located and (one.start, one.end) == (other.start, other.end) and one.quote != other.quote
    return one.overlaps(other) and not quote_different_parts


def is_covered_by(finding: Finding, decided: Finding) -> bool:
    """Whether a decision about one pull request's finding applies to another's.

    An id is made from the code alone, so the title must match too.
    """
    return (finding.id, finding.title) == (decided.id, decided.title) and reaches(decided.severity, finding.severity)


def resembles(one: Finding, other: Finding) -> bool:
    """Whether two findings are worded alike.

    They may be one fault reported at two locations, or two faults of one kind. Only the source can tell.
    """
    return one.title == other.title or similarity(one, other) >= _SIMILAR


def group_by_resemblance(findings: Mapping[str, Finding]) -> list[list[str]]:
    """Groups the keys in order. Each joins the first group with a finding that it resembles or shares lines with."""
    groups: list[list[str]] = []
    for key, finding in findings.items():
        for group in groups:
            if any(resembles(finding, findings[member]) or finding.overlaps(findings[member]) for member in group):
                group.append(key)
                break
        else:
            groups.append([key])
    return groups


def find_same_fault(new: Finding, known: Iterable[Finding]) -> Finding | None:
    """Returns the known finding that `new` says again, or whose quote it corrects."""
    matches = [old for old in known if old.is_from_model and _restates(new, old)]
    return max(matches, key=lambda old: similarity(new, old), default=None)


def find_likely_original(new: Finding, known: Iterable[Finding]) -> Finding | None:
    """Returns a known finding on the same lines that `new` seems to say in other words. The verifier decides."""
    matches = [old for old in known if old.is_from_model and _is_same_location(new, old) and _is_reworded(new, old)]
    return max(matches, key=lambda old: similarity(new, old), default=None)


def find_returning_fault(new: Finding, former: Iterable[Finding]) -> Finding | None:
    """Returns the finding of an earlier run that made the same claim about the same code."""
    for old in former:
        quotes = (old.quote.split(), old.first_quote.split())
        is_same_code = (old.path, old.side) == (new.path, new.side) and new.quote.split() in quotes
        if old.is_from_model and is_same_code and is_same_claim(new, old):
            return old
    return None


def supersedes(new: Finding, old: Finding) -> bool:
    """Whether a restatement replaces the known finding. It never makes a located finding less severe."""
    is_more_severe = not reaches(old.severity, new.severity)
    if new.is_unlocatable:
        return old.is_unlocatable and is_more_severe
    if old.has_changed_lines:
        return reaches(new.severity, old.severity)
    return old.is_unlocatable or is_more_severe


def _restates(new: Finding, old: Finding) -> bool:
    if old.is_unlocatable:
        # The record that is corrected may have lacked its title.
        adds_title = old.title == UNTITLED and _text_similarity(_details(new), _details(old)) >= _VERY_SIMILAR
        return (is_same_claim(new, old) or adds_title) and (new.path == old.path or old.lacks_valid_path)
    if new.is_unlocatable:
        return new.path == old.path and reaches(old.severity, new.severity) and is_same_claim(new, old)
    if old.has_changed_lines and not reaches(new.severity, old.severity):
        # The old finding may turn out to be fixed, and the lesser fault that remains must not be closed with it.
        return False
    return _is_same_location(new, old) and is_same_claim(new, old)


def _is_same_location(new: Finding, old: Finding) -> bool:
    if new.is_unlocatable or old.is_unlocatable:
        return False
    if old.anchor == "lines_gone":
        return new.path == old.path
    return _is_on_same_code(new, old)


def _is_reworded(new: Finding, old: Finding) -> bool:
    """Whether two claims are worded alike.

    The titles are compared without the words of their code, which any two faults on those lines would share.
    """
    code = _words(new.quote) | _words(old.quote)
    title_similarity = _share_in_common(_words(new.title) - code, _words(old.title) - code)
    return new.title == old.title or (title_similarity >= _SIMILAR and similarity(new, old) >= _SIMILAR)


def _details(finding: Finding) -> str:
    return f"{finding.trigger} {finding.impact}"


def _title_words(finding: Finding) -> list[str]:
    return re.findall(r"\w+", finding.title.casefold()) or [finding.title]


def _text_similarity(one: str, other: str) -> float:
    return _share_in_common(_words(one), _words(other))


def _share_in_common(one: frozenset[str], other: frozenset[str]) -> float:
    """Returns the Dice coefficient of two sets."""
    if one == other:
        return 1
    return 2 * len(one & other) / (len(one) + len(other))


@lru_cache(maxsize=4096)
def _words(text: str) -> frozenset[str]:
    """Splits text into words, and text without spaces into pairs of characters. Words of grammar are left out."""
    words = set(_WORD.findall(_UNSPACED.sub(" ", text).casefold())) - _STOP_WORDS
    for run in _UNSPACED.findall(text):
        pairs = (run[at : at + 2] for at in range(max(len(run) - 1, 1)))
        words.update(pair for pair in pairs if not _HIRAGANA.fullmatch(pair))
    return frozenset(words)
