"""Verify: a fresh conversation judges each candidate from the source."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bot.core.cases import Case
from bot.core.exchange import Json, Model
from bot.core.fact import VerdictGiven
from bot.core.finding import RANK, Finding, Span
from bot.core.markup import clipped, defuse, diff_lines, show_excerpt, tag, within, wrap
from bot.core.packing import Capacity, pack
from bot.core.text import Excerpt
from bot.core.value import digest, sent_size
from bot.review.briefing import described, rules_for, shared_out, with_rules
from bot.review.carry import recall
from bot.review.conversation import Stage, Talk, converse_all
from bot.review.desk import Desk, pins
from bot.review.inputs import Document
from bot.review.prompting import prompt
from bot.review.records import VerdictRecord, VerdictsRecord, each, tool_of
from bot.review.spans import check_spans, follow_spans

CANDIDATES_IN_A_BATCH = 10
_LARGEST_CANDIDATE = 16_000
_ENCLOSING_LINES = 70
_LINES_AROUND_EVIDENCE = 6


@dataclass(frozen=True, slots=True)
class Candidate:
    """A case as the verifier is shown it. `key` hashes the claim and the judge, and no line number."""

    case: Case
    key: str
    body: str
    shown: Sequence[Excerpt]


async def reuse_verdicts(desk: Desk, model: Model, skip: Collection[str]) -> None:
    findings = [case.finding for case in _unjudged(desk, model) if case.finding.id not in skip]
    keys = {finding.id: claim_key(desk, model, finding) for finding in findings}
    known = await recall(desk, VerdictGiven, set(keys.values()))
    await desk.journal.commit(
        *[
            verdict.model_copy(update={"finding": name, "evidence": await follow_spans(desk, verdict.evidence)})
            for name, key in keys.items()
            if (verdict := known.get(key))
        ]
    )


async def verify(desk: Desk, model: Model, capacity: Capacity) -> None:
    """Judges all that lack a verdict, the most severe first."""
    waiting = sorted(
        _unjudged(desk, model),
        key=lambda case: (-RANK[case.finding.severity], case.finding.path, case.finding.start, case.finding.id),
    )
    room = min(capacity.size, _LARGEST_CANDIDATE)
    candidates = {f"c{number}": await candidate_of(desk, model, case, room) for number, case in enumerate(waiting, 1)}
    batches = pack(
        [[name] for name in candidates],
        lambda name: sent_size(candidates[name].body) + 200,
        Capacity(capacity.size, CANDIDATES_IN_A_BATCH),
    )
    await converse_all(_VerifyStage(desk, model, candidates), batches)


def claim_key(desk: Desk, model: Model, finding: Finding) -> str:
    change = desk.changes.get(finding.path)
    # A deleted line is the same in every version; what changes is the code that took its place.
    by_diff = finding.side == "old" or not finding.start
    scopes = desk.scopes_near(finding)[: 1 if finding.start else None] if by_diff else []
    return digest(
        model.fingerprint,
        prompt("verify"),
        [rule.text for rule in rules_for(desk, [finding.path])],
        finding.model_dump(include={"id", "path", "side", "quote", "severity", "title", "trigger", "impact"}),
        [span.quote for span in finding.evidence],
        bool(change and change.touches(finding.side, finding.start, finding.end)),
        [scope.key for scope in scopes],
    )


async def candidate_of(desk: Desk, model: Model, case: Case, room: int) -> Candidate:
    finding = case.finding
    lines = [
        f"Severity: {finding.severity}",
        f"Title: {finding.title}",
        f"Trigger: {finding.trigger}",
        f"Impact: {finding.impact}",
        f"Proposed fix: {finding.fix}",
        f"At {finding.side} lines {finding.start}-{finding.end}:\n{finding.quote}" if finding.start else "At the file.",
    ]
    if finding.original_quote:
        lines.append(f"Those lines have been rewritten or removed. They were:\n{finding.original_quote}")
    claim = clipped(defuse("\n".join(lines)), room // 2)
    scopes = desk.scopes_near(finding)[: 1 if finding.start else 4]
    diffs = [tag("excerpt", diff_lines(scope), path=scope.path, why="the change", note=scope.note) for scope in scopes]
    excerpts = {show_excerpt(excerpt): excerpt for excerpt in await _source_of(desk, finding)}
    blocks = within([*diffs, *excerpts], room - sent_size(claim) - 200)
    return Candidate(case, claim_key(desk, model, finding), "\n".join([claim, *blocks]), list(excerpts.values()))


def _unjudged(desk: Desk, model: Model) -> list[Case]:
    docket = desk.state.docket
    return [
        case
        for name, case in docket.cases.items()
        if case.finding.origin == "model"
        and not case.finding.unlocatable
        and name not in docket.dismissals
        and (case.verdict is None or case.verdict.key != claim_key(desk, model, case.finding))
    ]


async def _source_of(desk: Desk, finding: Finding) -> list[Excerpt]:
    """The definition round the finding, and its evidence with a few lines on either side."""
    excerpts = []
    if finding.start and finding.side == "new":
        enclosing = await desk.symbols.enclosing(finding.path, "new", finding.start, finding.end, _ENCLOSING_LINES)
        excerpts += [enclosing] if enclosing else []
    for span in finding.evidence:
        text = await desk.text(span.path, span.side)
        if text and not any(_covers(excerpt, span) for excerpt in excerpts):
            start = max(span.start - _LINES_AROUND_EVIDENCE, 1)
            lines = text.between(start, span.end + _LINES_AROUND_EVIDENCE)
            excerpts.append(Excerpt(span.path, span.side, start, lines, f"cited: lines {span.start}-{span.end}"))
    return excerpts


def _covers(excerpt: Excerpt, span: Span) -> bool:
    same_file = (excerpt.path, excerpt.side) == (span.path, span.side)
    return same_file and excerpt.start <= span.start and span.end <= excerpt.end


class _VerifyStage(Stage):
    name = "verify"
    tool = tool_of("record_verdicts", "Record a verdict on each candidate.", VerdictsRecord)

    def __init__(self, desk: Desk, model: Model, candidates: dict[str, Candidate]) -> None:
        super().__init__(desk, model)
        self._candidates = candidates
        self._judged: set[str] = set()

    def system(self, items: Sequence[str]) -> str:
        text = prompt("verify", "audit") if self.desk.brief.audit else prompt("verify")
        return with_rules(self.desk, text, (self._candidates[item].case.finding.path for item in items))

    def is_open(self, item: str) -> bool:
        return item not in self._judged

    def ledger_name(self, item: str) -> str:
        return self._candidates[item].case.finding.id

    async def opening(self, talk: Talk, room: int) -> list[str]:
        blocks = []
        for item in talk.items:
            case, body = self._candidates[item].case, self._candidates[item].body
            blocks.append(wrap("candidate", body, id=item, path=case.finding.path, earlier="true" * case.earlier))
        share = min((room - sum(sent_size(block) + 4 for block in blocks)) // 2, 3000)
        description = described(self.desk, [Document("the description", self.desk.brief.description)], share)
        return [*description, *blocks, *shared_out("ci_result", self.desk.brief.ci_results, share)]

    async def record(self, talk: Talk, arguments: Json, whole: bool) -> list[str]:
        faults: list[str] = []
        for record in each(VerdictRecord, arguments, "verdicts", faults) if whole else ():
            if record.id in talk.items and self.is_open(record.id):
                faults += await self._judge(self._candidates[record.id], record)
        return faults if self.still_open(talk.items) else []

    async def _judge(self, candidate: Candidate, record: VerdictRecord) -> list[str]:
        faults: list[str] = []
        evidence = await check_spans(self.desk, record.evidence, f"{record.id}: evidence", faults)
        if record.verdict == "fixed" and not candidate.case.earlier:
            faults.append(f"{record.id}: only an earlier finding can be `fixed`")
        if faults:
            return faults
        original = self._candidates.get(record.duplicate_of) if record.duplicate_of != record.id else None
        verdict = VerdictGiven(
            key=candidate.key,
            finding=candidate.case.finding.id,
            verdict=record.verdict,
            introduced=record.introduced or self.desk.brief.audit,
            reason=record.reason,
            evidence=evidence,
            basis=pins([*candidate.shown, *evidence]),
            duplicate_of=original.case.finding.id if original else None,
            head=self.desk.snapshot.new.commit,
        )
        await self.desk.journal.commit(verdict)
        self._judged.add(record.id)
        return []
