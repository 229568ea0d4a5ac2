"""Turns what the model claims into findings, and files them under the id of their fault."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from bot.core.diff.text import Text
from bot.core.findings.finding import RANK, Finding, reaches
from bot.core.findings.identity import (
    UNTITLED,
    is_repeat,
    new_id,
    probable_original,
    returning_fault,
    same_claim,
    same_fault,
    supersedes,
)
from bot.core.findings.lifecycle import FindingTracker
from bot.core.findings.quoting import QuoteError, placed
from bot.core.ledger.facts import FindingProposed
from bot.core.markup import unescape_tags
from bot.review.records import FindingRecord, explain
from bot.review.review_context import ReviewContext
from bot.review.spans import check_spans, find_span
from bot.source.redaction import redact

_LONGEST_QUOTE = 6000


@dataclass(frozen=True, slots=True)
class Claim:
    finding: Finding
    same_as: str = ""
    distinct_from: Collection[str] = ()
    faults: Sequence[str] = ()
    # For a reused claim: the findings that were kept apart from it when it was made.
    filed_apart_from: Collection[str] = ()


async def check_claim(review: ReviewContext, given: object) -> Claim:
    """A claim that is malformed or misquotes still counts, as an unlocatable finding: dropping it could pass a bug."""
    try:
        record = FindingRecord.model_validate(given)
    except ValidationError as error:
        return Claim(_salvaged(given, explain(error)), faults=[explain(error)])
    faults: list[str] = []
    finding = Finding(
        id="",
        path=review.current_path(record.path, record.side),
        side=record.side,
        start=0,
        end=0,
        quote="",
        evidence=await check_spans(review, record.evidence, "evidence", faults),
        **record.model_dump(include={"severity", "title", "trigger", "impact", "fix"}),
    )
    try:
        finding = await _anchored(review, finding, record)
    except QuoteError as error:
        faults.append(str(error))
        claimed = {"start": record.start, "end": record.end, "quote": redact(record.quote)[:_LONGEST_QUOTE]}
        finding = finding.model_copy(update={**claimed, "unlocatable": str(error)})
    return Claim(finding, record.same_as, record.distinct_from, faults)


def file_claims(
    claims: Sequence[Claim],
    tracker: FindingTracker,
    past: FindingTracker,
    scope_key: Callable[[Finding], str],
    reused: bool = False,
) -> tuple[list[FindingProposed], list[str]]:
    """Returns the facts that one reply's claims add, and the id that each claim goes by.

    `docket` holds this run's findings, and `past` those of earlier runs, whose ids no other claim may take.
    """
    facts: list[FindingProposed] = []
    filed: list[Finding] = []
    for claim in claims:
        new = claim.finding
        # Each known finding answers for one claim at most, so that two faults on one line stay two.
        spoken_for = {*claim.distinct_from, *(other.id for other in filed)}
        free = {name: case.finding for name, case in tracker.cases.items() if name not in spoken_for}
        known = next((other for other in filed if is_repeat(new, other)), None)
        may_be = {
            name: finding
            for name, finding in free.items()
            if name not in claim.filed_apart_from and not _goes_beyond_decision(new, name, tracker)
        }
        known = known or _named(claim, may_be) or same_fault(new, may_be.values())
        if known and not (supersedes(new, known) or _reopens(new, known, tracker, reused)):
            filed.append(known)
            continue
        if known:
            name, twin = known.id, known.twin
        else:
            original = probable_original(new, free.values())
            name, twin = _id_for(new, {*tracker.cases, *spoken_for}, past), original.id if original else None
        filed.append(new.model_copy(update={"id": name, "twin": twin}))
        earlier = name in tracker.cases and tracker.cases[name].earlier
        facts.append(FindingProposed(key=scope_key(new), finding=filed[-1], earlier=earlier, reused=reused))
    return facts, [finding.id for finding in filed]


def _named(claim: Claim, known: Mapping[str, Finding]) -> Finding | None:
    """Returns the finding that a claim names: by `same_as` if it was asked for again, or by the id of a reused one."""
    new, named = claim.finding, known.get(claim.same_as)
    if named and (named.unlocatable or (named.original_quote and supersedes(new, named))):
        return named
    return known[new.id] if new.id in known and same_claim(new, known[new.id]) else None


def _reopens(new: Finding, known: Finding, tracker: FindingTracker, reused: bool) -> bool:
    """Whether a claim that verify has rejected comes again with new evidence, or from a review of a newer tree."""
    if new.unlocatable or known.id not in tracker.cases or known.id in tracker.dismissals:
        return False
    verdict = tracker.cases[known.id].verdict
    is_newer = not reused and verdict is not None and verdict.reused
    return (is_newer or _has_new_evidence(new, known)) and tracker.status(known.id) in (
        "refuted",
        "pre_existing",
        "fixed",
    )


def _goes_beyond_decision(new: Finding, name: str, tracker: FindingTracker) -> bool:
    """Whether a claim is graver than a dismissed or withdrawn finding, or has evidence that a withdrawn one lacked."""
    if (decision := tracker.dismissals.get(name)) is None:
        return False
    known = tracker.cases[name].finding
    return not reaches(known.severity, new.severity) or (
        decision.action == "withdraw" and _has_new_evidence(new, known)
    )


def _has_new_evidence(new: Finding, known: Finding) -> bool:
    return not {span.quote for span in new.evidence} <= {span.quote for span in known.evidence}


def _id_for(new: Finding, in_use: Collection[str], past: FindingTracker) -> str:
    """Chooses the id of a finding that is new to this run. A fault that comes back gets its former one."""
    free = (name for name in past.cases if name not in in_use and not _goes_beyond_decision(new, name, past))
    former = returning_fault(new, (past.cases[name].finding for name in free))
    if former:
        return former.id
    taken = {*in_use, *past.cases, *past.dismissals}
    return new.id if new.id and new.id not in taken else new_id(new, taken)


async def _anchored(review: ReviewContext, finding: Finding, record: FindingRecord) -> Finding:
    change = review.changes.get(finding.path)
    if change and not change.edits and not record.quote.strip():
        return finding
    span, text = await find_span(review, record)
    anchored = placed(finding, text, range(span.start, span.end + 1))
    return anchored.model_copy(update={"replacement": await _exact_replacement(review, anchored, record, text)})


async def _exact_replacement(review: ReviewContext, finding: Finding, record: FindingRecord, text: Text) -> str | None:
    """A suggestion replaces whole lines as they stand, so the model must have meant exactly those."""
    if record.replacement is None or finding.side != "new" or not text.is_verbatim(finding.start, finding.end):
        return None
    replacement = unescape_tags(record.replacement).removesuffix("\n")
    meant_these_lines = (
        unescape_tags(record.quote).rstrip() == finding.quote.rstrip()
        and record.end - record.start == finding.end - finding.start
    )
    lost_its_indent = finding.quote[:1].isspace() and bool(replacement[:1].strip())
    if not meant_these_lines or lost_its_indent or replacement == finding.quote or "[REDACTED]" in replacement:
        return None
    parses = await review.symbols.still_parses(finding.path, finding.start, finding.end, replacement)
    return replacement if parses else None


def _salvaged(given: object, fault: str) -> Finding:
    fields = given if isinstance(given, dict) else {"title": given}

    def text(key: str) -> str:
        return redact(str(fields.get(key) or ""))[:2000]

    severity = text("severity").lower()
    return Finding.model_validate(
        {key: text(key) for key in ("path", "quote", "trigger", "impact", "fix")}
        | {
            "id": "",
            "start": 0,
            "end": 0,
            "title": text("title")[:300] or UNTITLED,
            # Unknown is not harmless.
            "severity": severity if severity in RANK and severity != "never" else "high",
            "unlocatable": f"the model's record was invalid: {fault}",
        }
    )
