"""Verify: a fresh conversation judges each candidate from the source."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from bot.core.diff.packing import Capacity, pack
from bot.core.diff.scope import Scope
from bot.core.diff.text import Excerpt
from bot.core.findings.finding import RANK, Finding, Span
from bot.core.findings.identity import by_resemblance, resembles
from bot.core.findings.lifecycle import TrackedFinding
from bot.core.ledger.facts import Dependencies, Fact, FindingProposed, VerdictGiven
from bot.core.markup import blocks_that_fit, escape_tags, show_diff, show_excerpt, tag, truncate, wrap
from bot.core.model import Json, Model
from bot.core.value import digest, sent_size
from bot.review.briefing import described, rules_for, shared_out, with_rules
from bot.review.conversation import converse_all
from bot.review.dependencies import Validator, also_relying_on, dependencies_of, scopes_relied_on
from bot.review.earlier_findings import recall
from bot.review.inputs import Document
from bot.review.prompting import prompt
from bot.review.records import VerdictRecord, VerdictsRecord, each, tool_of
from bot.review.review_context import ReviewContext, fingerprints_of
from bot.review.spans import check_spans, follow_spans
from bot.review.stages.base import ConversationState, Stage
from bot.review.withdrawn import withdrawn_scopes

CANDIDATES_IN_A_BATCH = 10
_LARGEST_CANDIDATE = 16_000
_ENCLOSING_LINES = 70
_MOST_PUSHED = 20
_LINES_AROUND_EVIDENCE = 6


@dataclass(frozen=True, slots=True)
class Candidate:
    """A case as the verifier is shown it. `key` hashes the claim and the judge, and no line number."""

    case: TrackedFinding
    key: str
    body: str
    shown: Sequence[Excerpt]
    # The verdict that it had before this run, which no longer holds.
    lapsed: VerdictGiven | None = None

    @property
    def may_be_fixed(self) -> bool:
        """Whether it was confirmed on an earlier version."""
        return self.case.earlier or (self.lapsed is not None and self.lapsed.verdict == "fixed")


async def reuse_verdicts(review: ReviewContext, model: Model, skip: Collection[str]) -> None:
    """Gives candidates the verdicts of earlier runs, where nothing that those relied on has changed."""
    findings = [case.finding for case in _unjudged(review, model) if case.finding.id not in skip]
    keys = {finding.id: claim_key(review, model, finding) for finding in findings}
    known, validator = await recall(review, VerdictGiven, set(keys.values())), Validator(review)
    verdicts = []
    for finding in findings:
        verdict = known.get(keys[finding.id])
        if verdict and await _still_stands(review, validator, finding, verdict):
            moved = {"finding": finding.id, "evidence": await follow_spans(review, verdict.evidence)}
            verdicts.append(verdict.model_copy(update=moved))
    await review.journal.commit(*verdicts)


async def _still_stands(review: ReviewContext, validator: Validator, finding: Finding, verdict: VerdictGiven) -> bool:
    """Checks a verdict whose own lines are unchanged. One that lets a change pass is checked as a scope is."""
    original = review.state.tracker.cases.get(verdict.duplicate_of or "")
    if original and original.finding.title != verdict.duplicate_title:
        return False
    if verdict.verdict == "uncertain" or (verdict.verdict == "supported" and verdict.introduced):
        return True
    # It may rest on what the change set out to do, or on tests that passed.
    if verdict.description != _circumstances(review):
        return False
    return await validator.still_holds(review.shown_with(finding), verdict.basis, verdict.dependencies)


async def verify(review: ReviewContext, model: Model, capacity: Capacity) -> None:
    """Judges all that lack a verdict, the most severe first. Possible duplicates share a batch."""
    waiting = sorted(
        _unjudged(review, model),
        key=lambda case: (-RANK[case.finding.severity], case.finding.path, case.finding.start, case.finding.id),
    )
    room = min(capacity.size, _LARGEST_CANDIDATE)
    candidates = {f"c{number}": await candidate_of(review, model, case, room) for number, case in enumerate(waiting, 1)}
    stored = await recall(review, VerdictGiven, {candidate.key for candidate in candidates.values()})
    for name, candidate in candidates.items():
        former = review.past.cases.get(candidate.case.finding.id)
        candidates[name] = replace(candidate, lapsed=(former and former.verdict) or stored.get(candidate.key))
    batches = pack(
        by_resemblance({name: candidate.case.finding for name, candidate in candidates.items()}),
        lambda name: sent_size(candidates[name].body) + 200,
        Capacity(capacity.size, CANDIDATES_IN_A_BATCH),
    )
    await converse_all(_VerifyStage(review, model, candidates), batches)


def claim_key(review: ReviewContext, model: Model, finding: Finding) -> str:
    change = review.changes.get(finding.path)
    # A deleted line is the same in every version; what changes is the code that took its place.
    by_diff = finding.side == "old" or not finding.start
    scopes = review.scopes_near(finding)[: 1 if finding.start else None] if by_diff else []
    return digest(
        model.fingerprint,
        prompt("verify"),
        [rule.text for rule in rules_for(review, [finding.path])],
        finding.model_dump(include={"id", "path", "side", "quote", "severity", "title", "trigger", "impact"}),
        [span.quote for span in finding.evidence],
        bool(change and change.touches(finding.side, finding.start, finding.end)),
        [scope.key for scope in scopes],
        # Its cause may be in any changed file, so it may go when one of them does.
        [] if review.scopes_holding(finding) else sorted(review.changes),
    )


async def candidate_of(review: ReviewContext, model: Model, case: TrackedFinding, room: int) -> Candidate:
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
    claim = truncate(escape_tags("\n".join(lines)), room // 2)
    diffs = [show_diff(scope, "the change") for scope in review.shown_with(finding)]
    excerpts = {show_excerpt(excerpt): excerpt for excerpt in await _source_of(review, finding)}
    blocks = blocks_that_fit([*diffs, *excerpts], room - sent_size(claim) - 200)
    return Candidate(case, claim_key(review, model, finding), "\n".join([claim, *blocks]), list(excerpts.values()))


def _pushed(review: ReviewContext) -> list[Scope]:
    """The scopes that this run reviewed afresh, which is where a fix of an earlier finding must be."""
    done = review.state.completed
    return [scope for scope in review.scopes.values() if scope.key in done and not done[scope.key].reused][
        :_MOST_PUSHED
    ]


def _possible_fixes(review: ReviewContext, candidate: Candidate) -> list[Scope]:
    """Returns the scopes that may close a finding that was open: those that closed it before, and those just pushed."""
    lapsed = candidate.lapsed
    before = scopes_relied_on(review, lapsed.dependencies) if lapsed and lapsed.verdict in ("fixed", "refuted") else []
    pushed = _pushed(review) if candidate.may_be_fixed or before else []
    return list({scope.id: scope for scope in (*before, *pushed)}.values())[:_MOST_PUSHED]


def _parting(review: ReviewContext, case: TrackedFinding, relied_on: Dependencies) -> list[Fact]:
    """Records that a fault went with its rewritten lines, and ties the review of the new lines to the fix.

    The fix may lie in another scope. If that is undone, the new lines are reviewed again.
    """
    facts: list[Fact] = [FindingProposed(key=case.scope_key, finding=case.finding, earlier=case.earlier, gone=True)]
    for scope in review.shown_with(case.finding):
        if (done := review.state.completed.get(scope.key)) and done.dependencies:
            facts.append(done.model_copy(update={"dependencies": also_relying_on(done.dependencies, relied_on)}))
    return facts


def _new_lines(scopes: Sequence[Scope]) -> list[Excerpt]:
    hunks = ((scope, tuple(line.text for line in hunk if line.new)) for scope in scopes for hunk in scope.hunks)
    return [Excerpt(scope.path, "new", 1, lines) for scope, lines in hunks]


def _circumstances(review: ReviewContext) -> str:
    """Hashes what the verifier is told besides source: the title, the description and how each CI check ended."""
    endings = sorted((result.name, result.text.partition("\n")[0]) for result in review.brief.ci_results)
    return digest(review.brief.title.split(), review.brief.description.split(), endings)


def _unjudged(review: ReviewContext, model: Model) -> list[TrackedFinding]:
    tracker = review.state.tracker
    return [
        case
        for name, case in tracker.cases.items()
        if case.finding.needs_verdict
        and (case.confirmed_at != review.snapshot.new.commit or review.brief.full)
        and not case.finding.unlocatable
        and name not in tracker.dismissals
        and (case.verdict is None or case.verdict.key != claim_key(review, model, case.finding))
    ]


async def _source_of(review: ReviewContext, finding: Finding) -> list[Excerpt]:
    """The definition round the finding, and its evidence with a few lines on either side."""
    excerpts = []
    if finding.start and finding.side == "new":
        enclosing = await review.symbols.enclosing(finding.path, "new", finding.start, finding.end, _ENCLOSING_LINES)
        excerpts += [enclosing] if enclosing else []
    for span in finding.evidence:
        text = await review.text(span.path, span.side)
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

    def __init__(self, review: ReviewContext, model: Model, candidates: dict[str, Candidate]) -> None:
        super().__init__(review, model)
        self._candidates = candidates
        self._judged: set[str] = set()

    def system(self, items: Sequence[str]) -> str:
        text = prompt("verify", "audit") if self.review.brief.audit else prompt("verify")
        return with_rules(self.review, text, (self._candidates[item].case.finding.path for item in items))

    def is_open(self, item: str) -> bool:
        return item not in self._judged

    def ledger_name(self, item: str) -> str:
        return self._candidates[item].case.finding.id

    async def opening(self, talk: ConversationState, room: int) -> list[str]:
        blocks = []
        candidates = [self._candidates[item] for item in talk.items]
        for item, candidate in zip(talk.items, candidates, strict=True):
            earlier = "true" if candidate.may_be_fixed else ""
            path = candidate.case.finding.path
            blocks.append(wrap("candidate", candidate.body, id=item, path=path, earlier=earlier))
        share = (room - sum(sent_size(block) + 4 for block in blocks)) // 4
        cases, brief = [each.case for each in candidates], self.review.brief
        return [
            *described(self.review, [Document("the description", brief.description)], min(share, 3000)),
            *blocks,
            *blocks_that_fit(self._fixes_shown(candidates), min(share, 8000)),
            *blocks_that_fit(self._known_nearby(cases), min(share, 3000)),
            *shared_out("ci_result", brief.ci_results, min(share, 3000)),
        ]

    def _fixes_shown(self, candidates: Sequence[Candidate]) -> list[str]:
        shown = [scope.id for each in candidates for scope in self.review.scopes_near(each.case.finding)[:1]]
        fixes = {scope.id: scope for each in candidates for scope in _possible_fixes(self.review, each)}
        why = "changed since the earlier findings"
        return [show_diff(scope, why) for scope in fixes.values() if scope.id not in shown]

    def _known_nearby(self, cases: Sequence[TrackedFinding]) -> list[str]:
        """Lists the findings that a candidate may be a duplicate of, starting with those on the same lines."""
        tracker, findings = self.review.state.tracker, [case.finding for case in cases]
        judged, paths = {finding.id for finding in findings}, {finding.path for finding in findings}
        on_the_lines, elsewhere = [], []
        for case in tracker.with_status("open", "dismissed"):
            known = case.finding
            if known.id in judged or (case.verdict is not None and not case.earlier and not case.verdict.reused):
                continue
            attributes = {"id": known.id, "at": f"{known.path}:{known.start}"}
            if any(known.overlaps(finding) or known.id == finding.twin for finding in findings):
                on_the_lines.append(tag("saved", f"{known.title}\n{known.trigger[:300]}", **attributes))
            elif known.id not in tracker.dismissals and (
                known.path in paths or any(resembles(known, finding) for finding in findings)
            ):
                elsewhere.append(tag("saved", known.title, **attributes))
        return on_the_lines + elsewhere

    async def record(self, talk: ConversationState, arguments: Json, whole: bool) -> list[str]:
        faults: list[str] = []
        for record in each(VerdictRecord, arguments, "verdicts", faults) if whole else ():
            if record.id in talk.items and self.is_open(record.id):
                faults += await self._judge(self._candidates[record.id], record, talk)
        return faults if self.still_open(talk.items) else []

    async def _judge(self, candidate: Candidate, record: VerdictRecord, talk: ConversationState) -> list[str]:
        faults: list[str] = []
        subject = f"verdict on {candidate.case.finding.title!r}"
        evidence = await check_spans(self.review, record.evidence, f"{subject}: evidence", faults)
        if record.verdict == "fixed" and not candidate.may_be_fixed:
            faults.append(f"{subject}: only an earlier finding can be `fixed`")
        if faults:
            return faults
        review, case, finding = self.review, candidate.case, candidate.case.finding
        change = review.changes.get(finding.path)
        # A confirmed finding does not become someone else's while it sits on a line of this change.
        still_ours = case.earlier and change is not None and change.touches(finding.side, finding.start, finding.end)
        scopes = review.shown_with(finding)
        # A confirmed finding is not paid for again whenever the code near it changes. Any other verdict may turn on it.
        is_confirmed = record.verdict == "supported" and record.introduced
        # It may also turn on what was shown for the other candidates of the conversation.
        others = [] if is_confirmed else [self._candidates[item] for item in talk.items if item != record.id]
        around = [] if is_confirmed else [*_new_lines(scopes), *(part for other in others for part in other.shown)]
        basis = fingerprints_of([*candidate.shown, *evidence, *talk.read, *around])
        # What closes a finding that was open may be anything that this push added or took back.
        fixes, withdrawn = (
            _possible_fixes(review, candidate),
            withdrawn_scopes(review) if candidate.may_be_fixed else [],
        )
        seen = [*fixes, *(scope for other in others for scope in review.shown_with(other.case.finding))]
        relied_on = await dependencies_of(review, scopes, basis, talk.lookups, scopes_seen=seen, withdrawn=withdrawn)
        original = self._original_of(finding, record.duplicate_of)
        verdict = VerdictGiven(
            key=candidate.key,
            finding=finding.id,
            verdict=record.verdict,
            introduced=record.introduced or still_ours or review.brief.audit,
            reason=record.reason,
            evidence=evidence,
            basis=basis,
            dependencies=relied_on,
            duplicate_of=original.id if original else None,
            duplicate_title=original.title if original else "",
            distinct=record.distinct,
            head=review.snapshot.new.commit,
            description=_circumstances(review),
        )
        is_gone = finding.original_quote is not None and record.verdict in ("fixed", "refuted")
        parting = _parting(review, case, relied_on) if is_gone else []
        await review.journal.commit(*parting, verdict)
        self._judged.add(record.id)
        return []

    def _original_of(self, finding: Finding, named: str) -> Finding | None:
        """Returns the finding that the verifier names. One that blocks never yields to one that does not."""
        case = self._candidates[named].case if named in self._candidates else self.review.state.tracker.cases.get(named)
        blocks = self.review.rules.config.policy().blocks
        if case is None or case.finding.id == finding.id or (blocks(finding) and not blocks(case.finding)):
            return None
        return case.finding
