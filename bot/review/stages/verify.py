"""Verify: a fresh conversation judges each candidate from the source."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from bot.core.diff.packing import Capacity, pack
from bot.core.diff.scope import Scope
from bot.core.diff.text import Excerpt
from bot.core.findings import lifecycle
from bot.core.findings.finding import Finding, Span, most_severe_first, reaches
from bot.core.findings.identity import group_by_resemblance, resembles
from bot.core.findings.learned import Lesson
from bot.core.findings.tracker import FindingTracker, TrackedFinding
from bot.core.ledger.facts import Dependencies, Fact, VerdictGiven
from bot.core.ledger.fingerprint import SourceFingerprint, fingerprints_of
from bot.core.markup import blocks_that_fit, show_diff, tag, wrap
from bot.core.model import Json, Model
from bot.core.value import digest, sent_size
from bot.review.candidates import (
    CANDIDATE_FRAME_BYTES,
    MAX_CANDIDATE_BYTES,
    AwaitedSource,
    Batch,
    Candidate,
    build_candidate,
    diff_rows,
    show_together,
    verdict_key,
)
from bot.review.conversation import converse_all
from bot.review.dependencies import DependencyChecker, add_scope_dependencies, dependencies_of, scopes_relied_on
from bot.review.inputs import Document, ReviewInput
from bot.review.lessons import ABOUT_DISMISSALS, FOR_THE_VERIFIER, LearnedVerdictRecord, show_dismissals, show_lessons
from bot.review.listing import show_rows
from bot.review.prompt_blocks import rules_for, show_description, show_documents, size_of_blocks, summary_of, with_rules
from bot.review.prompting import prompt
from bot.review.records import VerdictRecord, valid_entries
from bot.review.review_context import ReviewContext
from bot.review.script_blocks import show_rerun
from bot.review.spans import check_spans, follow_spans
from bot.review.stages.base import ConversationState, Stage
from bot.review.withdrawn import withdrawn_scopes

_CANDIDATES_IN_A_BATCH = 10
_MOST_POSSIBLE_FIXES = 20
_MOST_FIX_BYTES = 8000
# For each of the description, the known findings and the CI results.
_MOST_BACKGROUND_BYTES = 3000


async def verify(review: ReviewContext, model: Model) -> None:
    """Judges the findings that lack a verdict, the most severe first. Possible duplicates share a batch."""
    batch_bytes = review.segments.capacity.size
    candidate_bytes = min(batch_bytes, MAX_CANDIDATE_BYTES)
    waiting = sorted(awaiting_verdict(review, model), key=lambda tracked: _order(tracked.finding))
    candidates = {
        f"c{number}": await _build_candidate(review, model, tracked, candidate_bytes)
        for number, tracked in enumerate(waiting, 1)
    }
    cached = await review.cache.load_latest(VerdictGiven, {candidate.key for candidate in candidates.values()})
    for item, candidate in candidates.items():
        former = review.past.findings.get(candidate.finding.id)
        previous = former.verdict if former and former.verdict else cached.get(candidate.key)
        candidates[item] = replace(candidate, previous_verdict=previous)
    batches = pack(
        group_by_resemblance({item: candidate.finding for item, candidate in candidates.items()}),
        lambda item: sent_size(candidates[item].body) + CANDIDATE_FRAME_BYTES,
        Capacity(batch_bytes, _CANDIDATES_IN_A_BATCH),
    )
    await converse_all(_VerifyStage(review, model, candidates), batches)


async def reuse_verdicts(review: ReviewContext, model: Model, skip: Collection[str]) -> None:
    """Gives findings the verdicts of earlier runs, where nothing that those relied on has changed."""
    findings = [tracked.finding for tracked in awaiting_verdict(review, model) if tracked.finding.id not in skip]
    keys = {finding.id: key_for(review, model, finding) for finding in findings}
    cached = await review.cache.load_latest(VerdictGiven, set(keys.values()))
    checker = review.dependency_checker()
    verdicts = []
    for finding in findings:
        verdict = cached.get(keys[finding.id])
        if verdict and await _is_still_valid(review, checker, finding, verdict):
            moved = {"finding": finding.id, "evidence": await follow_spans(review.source, verdict.evidence)}
            verdicts.append(verdict.model_copy(update=moved))
    await review.journal.commit(*verdicts)


async def _build_candidate(review: ReviewContext, model: Model, tracked: TrackedFinding, max_bytes: int) -> Candidate:
    """Builds a candidate with as many of the dismissals that resemble it as fit, and its script's result."""
    dismissals = review.briefing.dismissals_like(tracked.finding)
    while dismissals and sent_size(show_dismissals(dismissals)) > max_bytes // 2:
        dismissals.pop()
    shown = show_dismissals(dismissals)
    if script_result := review.script_result(tracked.finding.id):
        shown = f"{shown}\n{show_rerun(*script_result, max_bytes // 4)}".strip()
    candidate = await build_candidate(review.source, review.scopes, model, tracked, max_bytes - sent_size(shown))
    claim = f"{candidate.claim}\n{shown}" if shown else candidate.claim
    return replace(candidate, claim=claim, key=key_for(review, model, tracked.finding))


def key_for(review: ReviewContext, model: Model, finding: Finding) -> str:
    """Returns the key of a finding's verdict. A script that has begun to pass calls for a new one."""
    key = review.briefing.verdict_key(verdict_key(review.source, review.scopes, model, finding), finding)
    has_passed = review.script_result(finding.id) and not review.still_fails(finding.id)
    return digest(key, "its script passes") if has_passed else key


def rules_hash(review: ReviewContext, finding: Finding) -> str:
    guides = [rule.text for rule in rules_for(review.source.rules, [finding.path])]
    return review.briefing.verdict_key(digest(guides), finding)


def _order(finding: Finding) -> tuple[int, bool, str, int, str]:
    """A sort key: the most severe first, and an original before its further places."""
    rank, path, start, finding_id = most_severe_first(finding)
    return rank, finding.place_of is not None, path, start, finding_id


def awaiting_verdict(review: ReviewContext, model: Model) -> list[TrackedFinding]:
    """Returns the findings that have no verdict, or only one on another version of their claim."""
    tracker = review.state.tracker
    waiting = []
    for tracked in tracker.findings.values():
        finding, verdict = tracked.finding, tracked.verdict
        if not finding.needs_verdict or finding.is_unlocatable or finding.id in tracker.dismissals:
            continue
        if tracked.recovered_head == review.source.head and not review.input.full:
            # Our comment shows that it was confirmed at this very head.
            continue
        if verdict is None or verdict.key != key_for(review, model, finding):
            waiting.append(tracked)
    return waiting


async def _is_still_valid(
    review: ReviewContext, checker: DependencyChecker, finding: Finding, verdict: VerdictGiven
) -> bool:
    """Checks a verdict whose own lines are unchanged. One that lets a change pass is checked as a scope's result is."""
    original = review.state.tracker.findings.get(verdict.duplicate_of or "")
    if original and original.finding.title != verdict.duplicate_title:
        return False
    is_undecided = verdict.verdict == "uncertain" and not (verdict.waived_by or verdict.dismissed_as)
    if is_undecided or _blocks(review, finding, verdict):
        return True
    # It may rely on what the change set out to do, or on tests that passed.
    if verdict.description != _background_hash(review.input):
        return False
    return await checker.is_valid(review.scopes.shown_with(finding), verdict.basis, verdict.dependencies)


def _blocks(review: ReviewContext, finding: Finding, verdict: VerdictGiven | LearnedVerdictRecord) -> bool:
    """Whether a verdict makes a finding block, without lowering its severity. Any other can let a change pass."""
    if verdict.waived_by or verdict.dismissed_as:
        return False
    severity = verdict.severity or finding.severity
    is_confirmed = verdict.verdict == "supported" and verdict.introduced and reaches(severity, finding.severity)
    return is_confirmed and review.source.rules.config.policy().blocks(
        finding.model_copy(update={"severity": severity})
    )


def _background_hash(given: ReviewInput) -> str:
    """Hashes what the verifier is told besides source: the title, the description and how each CI check ended."""
    outcomes = sorted((result.name, result.text.partition("\n")[0]) for result in given.ci_results)
    return digest(given.title.split(), given.description.split(), outcomes)


class _VerifyStage(Stage):
    name = "verify"

    def __init__(self, review: ReviewContext, model: Model, candidates: dict[str, Candidate]) -> None:
        super().__init__(review, model)
        self.tool = review.briefing.verdict_tool([candidate.finding for candidate in candidates.values()])
        self._candidates = candidates
        self._judged: set[str] = set()
        self._awaited = AwaitedSource()

    def system_prompt(self, items: Sequence[str]) -> str:
        text = prompt("verify", "audit") if self.review.input.audit else prompt("verify")
        paths = [self._candidates[item].finding.path for item in items]
        return with_rules(text, self.review.source.rules, paths, self.review.limits)

    def lesson_blocks(self, items: Sequence[str]) -> list[str]:
        blocks = show_lessons(FOR_THE_VERIFIER, self._lessons_for(items))
        if any(self.review.briefing.dismissals_like(self._candidates[item].finding) for item in items):
            blocks.append(ABOUT_DISMISSALS)
        return blocks

    def _lessons_for(self, items: Sequence[str]) -> list[Lesson]:
        return self.review.briefing.lessons_for(self._candidates[item].finding.path for item in items)

    def is_open(self, item: str) -> bool:
        return item not in self._judged

    def ledger_name(self, item: str) -> str:
        return self._candidates[item].finding.id

    async def first_message(self, conversation: ConversationState, max_bytes: int) -> list[str]:
        given = self.review.input
        candidates = [self._candidates[item] for item in conversation.items]
        batch = show_together(dict(zip(conversation.items, candidates, strict=True)))
        blocks = []
        for item, candidate in zip(conversation.items, candidates, strict=True):
            earlier = "true" if candidate.may_be_fixed else ""
            blocks.append(wrap("candidate", batch.bodies[item], id=item, path=candidate.finding.path, earlier=earlier))
            fixes = [row for scope in self._possible_fixes(candidate) for row in diff_rows(self.review.source, scope)]
            self._awaited.expect(item, batch, [*candidate.rows, *fixes])
        # The four other parts get equal shares of what is left.
        share = (max_bytes - size_of_blocks(blocks)) // 4
        background_bytes = min(share, _MOST_BACKGROUND_BYTES)
        known = _show_possible_originals(self.review.state.tracker, [candidate.finding for candidate in candidates])
        return [
            *show_description(given.title, [Document("the description", given.description)], background_bytes),
            *blocks,
            *blocks_that_fit(self._show_possible_fixes(candidates, batch), min(share, _MOST_FIX_BYTES)),
            *blocks_that_fit(known, background_bytes),
            *show_documents("ci_result", given.ci_results, background_bytes),
        ]

    async def record(self, conversation: ConversationState, arguments: Json, may_close: bool) -> list[str]:
        if not may_close:
            return []
        complete = self._awaited.complete_items(conversation.items, arguments)
        errors: list[str] = []
        for record in valid_entries(LearnedVerdictRecord, arguments, "verdicts", errors):
            if record.id in complete and self.is_open(record.id):
                errors += await self._record_verdict(record, conversation)
        return errors if self.still_open(conversation.items) else []

    async def _record_verdict(self, record: LearnedVerdictRecord, conversation: ConversationState) -> list[str]:
        """Commits one verdict if it is valid. Otherwise returns its errors."""
        review, candidate = self.review, self._candidates[record.id]
        finding = candidate.finding
        errors: list[str] = []
        label = f"verdict on {finding.title!r}"
        evidence = await check_spans(review.source, record.evidence, f"{label}: evidence", errors)
        if record.verdict == "fixed" and not candidate.may_be_fixed:
            errors.append(f"{label}: only an earlier finding can be `fixed`")
        elif record.verdict == "fixed" and review.still_fails(finding.id):
            errors.append(f"{label}: its script still fails, so it is not `fixed`")
        if errors:
            return errors

        basis, dependencies = await self._relied_on(record, evidence, conversation)
        # A confirmed finding does not become pre-existing while it is on a line of this change.
        is_still_in_change = candidate.tracked.is_confirmed_earlier and review.source.touches(finding)
        original = self._find_original(finding, record)
        verdict = VerdictGiven(
            key=candidate.key,
            finding=finding.id,
            verdict=record.verdict,
            severity=record.severity,
            introduced=record.introduced or is_still_in_change or review.input.audit,
            reason=record.reason,
            evidence=evidence,
            basis=basis,
            dependencies=dependencies,
            duplicate_of=original.id if original else None,
            duplicate_title=original.title if original else "",
            distinct=record.distinct,
            head=review.source.head,
            description=_background_hash(review.input),
            rules=rules_hash(review, finding),
        )
        verdict = review.briefing.apply_to(verdict, record, finding)
        facts = self._retire(candidate.tracked, dependencies) if lifecycle.should_retire(finding, verdict) else []
        await review.journal.commit(*facts, verdict)
        self._judged.add(record.id)
        return []

    async def _relied_on(
        self, record: LearnedVerdictRecord, evidence: Sequence[Span], conversation: ConversationState
    ) -> tuple[tuple[SourceFingerprint, ...], Dependencies]:
        """Returns the basis and the dependencies of a verdict."""
        review, candidate = self.review, self._candidates[record.id]
        scopes = review.scopes.shown_with(candidate.finding)
        sources: list[Excerpt | Span] = [*candidate.excerpts, *conversation.read]
        for span in evidence:
            # The quote of a very long line is only a part of it, and a fingerprint needs whole lines.
            if text := await review.source.text(span.path, span.side):
                sources.append(Excerpt(span.path, span.side, span.start, text.between(span.start, span.end)))
        # A finding that was open may have been closed by anything that this push added or took back.
        scopes_seen = self._possible_fixes(candidate)
        withdrawn = withdrawn_scopes(review.scopes, review.input.last_reviewed) if candidate.may_be_fixed else []

        # A blocking finding is not paid for again whenever the code near it changes. Any other verdict may depend on
        # that code, and on what was shown for the other candidates of the conversation.
        if not _blocks(review, candidate.finding, record):
            sources += _new_side_lines([scope for scope in scopes if scope.wants_context])
            scopes_seen += [scope for scope in scopes if not scope.wants_context]
            for other in (self._candidates[item] for item in conversation.items if item != record.id):
                sources += other.excerpts
                scopes_seen += review.scopes.shown_with(other.finding)

        basis = fingerprints_of(sources)
        dependencies = await dependencies_of(
            review.source,
            review.scopes,
            scopes,
            basis,
            conversation.lookups,
            scopes_seen=scopes_seen,
            withdrawn=withdrawn,
            lessons=self._lessons_for(conversation.items),
        )
        return basis, dependencies

    def _retire(self, tracked: TrackedFinding, dependencies: Dependencies) -> list[Fact]:
        """Retires a finding whose fault went away with its lines, and ties the review of the new lines to the fix.

        The fix may be in another scope. If that is undone, the new lines are reviewed again.
        """
        facts: list[Fact] = [lifecycle.retire(tracked)]
        for scope in self.review.scopes.shown_with(tracked.finding):
            result = self.review.state.completed.get(scope.key)
            if result and result.dependencies:
                combined = add_scope_dependencies(result.dependencies, dependencies)
                facts.append(result.model_copy(update={"dependencies": combined}))
        return facts

    def _find_original(self, finding: Finding, record: VerdictRecord) -> Finding | None:
        """Returns the candidate or known finding that the verifier, or else the reviewer, names as the original.

        A finding is never a duplicate of one whose path would keep it from blocking. Their severities are compared
        later, by `FindingTracker`, since the original may not have been judged yet.
        """
        name = record.duplicate_of or (None if record.distinct else finding.place_of) or ""
        named = self._candidates.get(name) or self.review.state.tracker.findings.get(name)
        if named is None or named.finding.id == finding.id:
            return None
        policy = self.review.source.rules.config.policy()
        judged = finding.model_copy(update={"severity": record.severity or finding.severity})
        if policy.blocks(judged) and not policy.blocks(judged.model_copy(update={"path": named.finding.path})):
            return None
        return named.finding

    def _possible_fixes(self, candidate: Candidate) -> list[Scope]:
        """Returns the scopes that may close a finding: those that closed it before, and those just reviewed."""
        previous = candidate.previous_verdict
        scopes = []
        if previous and previous.finds_no_fault:
            scopes = scopes_relied_on(self.review.scopes, previous.dependencies)
        if scopes or candidate.may_be_fixed:
            results = self.review.state.completed
            scopes += [scope for scope in self.review.scopes if scope.key in results and not results[scope.key].reused]
        return _distinct(scopes)[:_MOST_POSSIBLE_FIXES]

    def _show_possible_fixes(self, candidates: Sequence[Candidate], batch: Batch) -> list[str]:
        """Writes the scopes that may close a candidate, without the lines that the candidates show."""
        label = "changed since the earlier findings"
        nearest = {scope.id for each in candidates for scope in self.review.scopes.nearest_to(each.finding)[:1]}
        blocks = []
        for scope in _distinct(scope for candidate in candidates for scope in self._possible_fixes(candidate)):
            rows = diff_rows(self.review.source, scope)
            left = [row for row in rows if row not in batch.shown_in]
            if len(left) < len(rows):
                blocks += show_rows(left, label)
            elif scope.id not in nearest:
                blocks.append(show_diff(scope, label))
        return blocks


def _show_possible_originals(tracker: FindingTracker, candidates: Sequence[Finding]) -> list[str]:
    """Lists the findings that a candidate may be a duplicate of, starting with those on the same lines."""
    ids, paths = {candidate.id for candidate in candidates}, {candidate.path for candidate in candidates}
    on_the_lines, elsewhere = [], []
    for tracked in tracker.with_status("open", "dismissed"):
        known, verdict = tracked.finding, tracked.verdict
        is_new_in_this_run = verdict is not None and not verdict.reused and not tracked.is_confirmed_earlier
        if known.id in ids or is_new_in_this_run:
            continue
        attributes = {"id": known.id, "at": f"{known.path}:{known.start}"}
        if any(known.overlaps(candidate) or known.id == candidate.likely_duplicate_of for candidate in candidates):
            on_the_lines.append(tag("saved", summary_of(known), **attributes))
        elif tracker.status(known.id) == "dismissed":
            continue
        elif known.path in paths or any(resembles(known, candidate) for candidate in candidates):
            elsewhere.append(tag("saved", known.title, **attributes))
    return on_the_lines + elsewhere


def _distinct(scopes: Iterable[Scope]) -> list[Scope]:
    return list({scope.id: scope for scope in scopes}.values())


def _new_side_lines(scopes: Sequence[Scope]) -> list[Excerpt]:
    """Returns each hunk's lines on the new side, to be fingerprinted. Their line numbers are not kept."""
    excerpts = []
    for scope in scopes:
        for hunk in scope.hunks:
            excerpts.append(Excerpt(scope.path, "new", 1, tuple(line.text for line in hunk if line.new)))
    return excerpts
