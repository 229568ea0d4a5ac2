"""What review, the second look and synthesis share: they record findings and complete scopes by id."""

import asyncio
from abc import abstractmethod
from collections.abc import Mapping, Sequence

from bot.core.findings.finding import Finding
from bot.core.ledger.facts import Fact, FindingProposed, LimitationNoted, ScopeCompleted
from bot.core.model import Json, Model
from bot.review.candidates import check_claim, file_claims
from bot.review.dependencies import dependencies_of
from bot.review.records import ReviewRecord, Summary, each, listed, strings
from bot.review.review_context import ReviewContext, fingerprints_of
from bot.review.stages.base import ConversationState, Stage

MOST_FINDINGS_IN_A_REPLY = 100
_MOST_LIMITATIONS = 5


class FindingStage(Stage):
    def __init__(self, review: ReviewContext, model: Model, keys: Mapping[str, str]) -> None:
        super().__init__(review, model)
        self._keys = keys
        self._filing = asyncio.Lock()

    @abstractmethod
    def home_of(self, finding: Finding, talk: ConversationState) -> str | None:
        """The item that a finding travels with when results are reused. None if it lies in none of them."""

    def _key_for(self, finding: Finding, talk: ConversationState) -> str:
        item = self.home_of(finding, talk)
        return self._keys[item] if item else self.review.outside_key

    def ledger_name(self, item: str) -> str:
        return self._keys[item]

    def is_open(self, item: str) -> bool:
        return self._keys[item] not in self.review.state.completed

    async def record(self, talk: ConversationState, arguments: Json, whole: bool) -> list[str]:
        given = listed(arguments, "findings")
        if any(isinstance(entry, str) for entry in given) and not isinstance(arguments["findings"], list):
            return ["`findings` must be a list."]
        claims = [await check_claim(self.review, entry) for entry in given[:MOST_FINDINGS_IN_A_REPLY]]
        lost = _possibly_lost(arguments, len(given) - len(claims))
        # Findings and completions go in together, so that no crash leaves a scope complete without its findings.
        async with self._filing:
            tracker = self.review.state.tracker
            proposals, names = file_claims(
                claims, tracker, self.review.past, lambda finding: self._key_for(finding, talk)
            )
            closing = await self._completions(talk, arguments, proposals) if whole and not lost else []
            await self.review.journal.commit(*self._reopened(arguments), *proposals, *closing)
        return lost + [
            f"finding {claim.finding.title!r} (same_as {name}): {fault}"
            for claim, name in zip(claims, names, strict=True)
            for fault in claim.faults
        ]

    async def _completions(
        self, talk: ConversationState, arguments: Json, proposals: Sequence[FindingProposed]
    ) -> list[Fact]:
        summaries = {summary.scope: summary.summary for summary in each(Summary, arguments, "summaries", [])}
        completed = set(strings(arguments, "completed"))
        home = self._keys[talk.items[0]]
        facts: list[Fact] = [
            LimitationNoted(key=home, text=text[:500]) for text in strings(arguments, "limitations")[:_MOST_LIMITATIONS]
        ]
        outside = {"outside": self.review.outside_key, "outside_count": self._count_outside(proposals)}
        # Any of an outsider's text may have swayed the model, and any scope may hold a fault that has no sure place.
        stand_together = self.review.brief.by_outsider or self._has_unlocatable(talk, proposals)
        for item in self.still_open(talk.items):
            if item in completed:
                basis = fingerprints_of([*talk.context.get(item, ()), *talk.read])
                relied_on = await dependencies_of(
                    self.review,
                    self.review.scopes_with_id(item),
                    basis,
                    talk.lookups,
                    paths_seen={scope.path for scope in talk.scopes},
                    scopes_seen=talk.scopes if stand_together else (),
                )
                relied_on = relied_on.model_copy(update=outside)
                summary = summaries.get(item, "")
                facts.append(ScopeCompleted(key=self._keys[item], summary=summary, basis=basis, dependencies=relied_on))
        return facts

    def _has_unlocatable(self, talk: ConversationState, proposals: Sequence[FindingProposed]) -> bool:
        """Whether a claim of this conversation, in this reply or an earlier one, could not be tied to the source."""
        keys = {self.review.outside_key, *(self._keys[item] for item in talk.items)}
        recorded = (case.finding for case in self.review.state.tracker.cases.values() if case.scope_key in keys)
        return any(finding.unlocatable for finding in (*recorded, *(each.finding for each in proposals)))

    def _count_outside(self, proposals: Sequence[FindingProposed]) -> int:
        """Counts the run's findings that lie in none of its scopes, with those that are about to be recorded."""
        keys = {name: case.scope_key for name, case in self.review.state.tracker.cases.items()}
        keys |= {proposal.finding.id: proposal.key for proposal in proposals}
        return list(keys.values()).count(self.review.outside_key)

    def _reopened(self, arguments: Json) -> list[Fact]:
        """Proposing an earlier finding again clears its verdict: it stays open, and verify looks at it."""
        cases = (self.review.state.tracker.cases.get(name) for name in strings(arguments, "maybe_fixed"))
        return [
            FindingProposed(key=case.scope_key, finding=case.finding, earlier=True)
            for case in cases
            if case and case.earlier and case.finding.needs_verdict
        ]


def _possibly_lost(arguments: Json, surplus: int) -> list[str]:
    """Faults that may hide a finding, and so keep the record from completing anything."""
    if surplus:
        return [f"Only the first {MOST_FINDINGS_IN_A_REPLY} findings were read."]
    strangers = any(key not in ReviewRecord.model_fields and value for key, value in arguments.items())
    return ["`findings` is missing."] if strangers and "findings" not in arguments else []
