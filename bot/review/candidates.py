"""Turns what the model claims into findings, and files them under the id of their fault."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from bot.core.cases import Docket
from bot.core.fact import FindingProposed
from bot.core.finding import RANK, Finding
from bot.core.identity import is_repeat, new_id, same_fault, same_place, supersedes
from bot.core.markup import restore
from bot.core.quoting import QuoteError, placed
from bot.core.text import Text
from bot.review.desk import Desk
from bot.review.records import FindingRecord, explain
from bot.review.spans import check_spans, find_span
from bot.source.redaction import redact

_LONGEST_QUOTE = 6000
_STANDING = ("open", "dismissed", "unverified", "uncertain")


@dataclass(frozen=True, slots=True)
class Claim:
    finding: Finding
    same_as: str = ""
    distinct_from: Collection[str] = ()
    faults: Sequence[str] = ()


async def check_claim(desk: Desk, given: object) -> Claim:
    """A claim that is malformed or misquotes still counts, as an unlocatable finding: dropping it could pass a bug."""
    try:
        record = FindingRecord.model_validate(given)
    except ValidationError as error:
        return Claim(_salvaged(given, explain(error)), faults=[explain(error)])
    faults: list[str] = []
    finding = Finding(
        id="",
        path=desk.current_path(record.path, record.side),
        side=record.side,
        start=0,
        end=0,
        quote="",
        evidence=await check_spans(desk, record.evidence, "evidence", faults),
        **record.model_dump(include={"severity", "title", "trigger", "impact", "fix"}),
    )
    try:
        finding = await _anchored(desk, finding, record)
    except QuoteError as error:
        faults.append(str(error))
        claimed = {"start": record.start, "end": record.end, "quote": redact(record.quote)[:_LONGEST_QUOTE]}
        finding = finding.model_copy(update={**claimed, "unlocatable": str(error)})
    return Claim(finding, record.same_as, record.distinct_from, faults)


def file_claims(
    claims: Sequence[Claim], docket: Docket, scope_key: Callable[[Finding], str], reused: bool = False
) -> tuple[list[FindingProposed], list[str]]:
    """The facts that one reply's claims add, and the id that each claim goes by."""
    facts: list[FindingProposed] = []
    filed: list[Finding] = []
    for claim in claims:
        new, known = claim.finding, next((other for other in filed if is_repeat(claim.finding, other)), None)
        # Each known finding answers for one claim at most, so that two faults on one line stay two.
        spoken_for = {*claim.distinct_from, *(other.id for other in filed)}
        free = {name: case.finding for name, case in docket.cases.items() if name not in spoken_for}
        known = known or _named(claim, free) or same_fault(new, free.values())
        standing = (other for other in free.values() if docket.status(other.id) in _STANDING)
        if known is None and (neighbour := same_place(new, standing)):
            # Only verify can tell whether a rewritten finding still stands, so until then both are kept.
            new, known = (
                (new.model_copy(update={"twin": neighbour.id}), None) if neighbour.original_quote else (new, neighbour)
            )
        if known is not None and not supersedes(new, known):
            filed.append(new.model_copy(update={"id": known.id}))
            continue
        taken = {*docket.cases, *(other.id for other in filed)}
        name = known.id if known else new.id if new.id and new.id not in taken else new_id(new, taken)
        filed.append(new.model_copy(update={"id": name}))
        earlier = name in docket.cases and docket.cases[name].earlier
        facts.append(FindingProposed(key=scope_key(new), finding=filed[-1], earlier=earlier, reused=reused))
    return facts, [finding.id for finding in filed]


def _named(claim: Claim, known: Mapping[str, Finding]) -> Finding | None:
    """A reused finding keeps its id. The model's word counts only for one that it was asked to send again."""
    named = known.get(claim.same_as)
    return named if named and (named.unlocatable or named.original_quote) else known.get(claim.finding.id)


async def _anchored(desk: Desk, finding: Finding, record: FindingRecord) -> Finding:
    change = desk.changes.get(finding.path)
    if change and not change.edits and not record.quote.strip():
        return finding
    span, text = await find_span(desk, record)
    anchored = placed(finding, text, range(span.start, span.end + 1))
    return anchored.model_copy(update={"replacement": await _exact_replacement(desk, anchored, record, text)})


async def _exact_replacement(desk: Desk, finding: Finding, record: FindingRecord, text: Text) -> str | None:
    """A suggestion replaces whole lines as they stand, so the model must have meant exactly those."""
    if record.replacement is None or finding.side != "new" or not text.is_verbatim(finding.start, finding.end):
        return None
    replacement = restore(record.replacement).removesuffix("\n")
    meant_these_lines = (
        restore(record.quote).rstrip() == finding.quote.rstrip()
        and record.end - record.start == finding.end - finding.start
    )
    lost_its_indent = finding.quote[:1].isspace() and bool(replacement[:1].strip())
    if not meant_these_lines or lost_its_indent or replacement == finding.quote or "[REDACTED]" in replacement:
        return None
    parses = await desk.symbols.still_parses(finding.path, finding.start, finding.end, replacement)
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
            "title": text("title")[:300] or "A finding without a title",
            # Unknown is not harmless.
            "severity": severity if severity in RANK and severity != "never" else "high",
            "unlocatable": f"the model's record was invalid: {fault}",
        }
    )
