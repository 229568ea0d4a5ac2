"""Review: one conversation a segment."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache

from bot.core.diff.scope import Scope
from bot.core.findings.finding import Finding
from bot.core.ledger.facts import Requirement, Risk, RiskAnswered, StageName
from bot.core.markup import blocks_that_fit, show_by_file, show_diff, show_scope, tag
from bot.core.model import Json, Model, Tool
from bot.core.value import digest, sent_size
from bot.review.briefing import described, saved_findings, with_rules
from bot.review.prompting import prompt
from bot.review.records import ReviewRecord, RiskAnswer, WantedAndJudged, each, tool_of
from bot.review.review_context import ReviewContext
from bot.review.stages.base import ConversationState
from bot.review.stages.finding_stage import FindingStage
from bot.review.stages.requirements import Requirements, show_requirement
from bot.review.withdrawn import Withdrawal, show_withdrawals

OPTIONAL_FIELDS = ("summaries", "risks", "requirements", "new_requirements", "maybe_fixed")
# A follow-up is shown all of a change that is no larger than this, since code can depend on code that it does not name.
SMALL_CHANGE_BYTES = 6000
_WITHDRAWN = (
    "Taken back since the last review: `-` lines are gone, and `+` lines are back as the base has them. "
    "Check that no scope still relies on what was taken back."
)


@cache
def review_tool(without: tuple[str, ...] = ()) -> Tool:
    return tool_of("record_review", "Record findings, and the scopes that you have reviewed.", ReviewRecord, without)


def review_prompt(review: ReviewContext) -> tuple[str, ...]:
    return ("review", "audit") if review.brief.audit else ("review",)


def second_looks(review: ReviewContext) -> list[Scope]:
    """With `effort: thorough`, every scope once more under another key."""
    wanted = review.scopes.values() if review.rules.config.effort == "thorough" else ()
    return [replace(scope, key=digest(scope.key, prompt("second_look"))) for scope in wanted]


def fresh_context_room(scope_bytes: int, opening_room: int, segments: int) -> int:
    """The bytes of context for a segment of a fresh review. Too much context makes a review worse and dearer."""
    wanted = 2000 + (scope_bytes // 5 if segments > 8 else scope_bytes * 4)
    return min(opening_room // 3, wanted)


def context_room(scope_bytes: int, change_bytes: int, opening_room: int, segments: int, is_follow_up: bool) -> int:
    """The bytes of context for a segment. A follow-up gets at least the share that a fresh review would give it."""
    if segments > 8 or not is_follow_up:
        return fresh_context_room(scope_bytes, opening_room, segments)
    for_the_whole_change = fresh_context_room(change_bytes, opening_room, 1)
    if change_bytes <= SMALL_CHANGE_BYTES:
        return for_the_whole_change
    share = max(for_the_whole_change / change_bytes, 0.6)
    return min(opening_room // 3, 2000 + int(scope_bytes * share))


class ReviewStage(FindingStage):
    def __init__(
        self,
        review: ReviewContext,
        model: Model,
        segments: Sequence[Sequence[Scope]],
        requirements: Requirements,
        *,
        to_summarise: Collection[str] = (),
        withdrawals: Sequence[Withdrawal] = (),
        name: StageName = "review",
    ) -> None:
        self._scopes = {scope.id: scope for segment in segments for scope in segment}
        super().__init__(review, model, {item: scope.key for item, scope in self._scopes.items()})
        self.name = name
        self._segments = len(segments)
        self._requirements = requirements
        self._to_summarise = set(to_summarise) & set(self._scopes)
        self._extracts = name == "review" and len(segments) == 1 and requirements.to_extract
        self._judges = name == "review" and bool(requirements.open)
        self._risks = review.state.plan.risks if review.state.plan and name == "review" else ()
        self._withdrawals = withdrawals
        self._reviewed = {item for item, scope in review.scopes.items() if scope.key in review.state.completed}
        self._is_follow_up = name == "review" and bool(self._reviewed)
        self._change_bytes = sum(scope.size for scope in review.scopes.values())
        has_earlier = any(case.earlier for case in review.state.tracker.cases.values())
        used = (self._to_summarise, self._risks, self._judges, self._extracts, has_earlier)
        self.tool = review_tool(tuple(field for field, use in zip(OPTIONAL_FIELDS, used, strict=True) if not use))

    def system(self, items: Sequence[str]) -> str:
        parts = {
            "second_look": self.name == "second_look",
            "extract": self._extracts,
            "judge": self._extracts or self._judges,
        }
        text = prompt(*review_prompt(self.review), *(part for part, used in parts.items() if used))
        return with_rules(self.review, text, self._paths(items))

    def home_of(self, finding: Finding, talk: ConversationState) -> str | None:
        return next((scope.id for scope in self.review.scopes_holding(finding) if scope.id in talk.items), None)

    async def opening(self, talk: ConversationState, room: int) -> list[str]:
        scopes = [self._scopes[item] for item in talk.items]
        scope_bytes = sum(scope.size for scope in scopes)
        free = room - scope_bytes
        asks = blocks_that_fit(
            [*self._asks(talk), *saved_findings(self.review, self._paths(talk.items))], max(free // 2, 600)
        )
        free -= sum(sent_size(block) + 4 for block in asks)
        sources = self._requirements.sources
        if self._extracts:
            description = described(self.review, sources, min(free * 2 // 3, 24_000))
        else:
            description = described(self.review, sources[:1], min(free // 4, 3000))
        free -= sum(sent_size(block) + 4 for block in description)
        withdrawn = show_withdrawals(self._withdrawals, scopes, free // 3 - len(_WITHDRAWN))
        withdrawn = [_WITHDRAWN, *withdrawn] if withdrawn else []
        free -= sum(sent_size(block) + 4 for block in withdrawn)
        beside = self._beside(scopes, free // 2)
        free -= sum(scope.size for scope in beside)
        talk.scopes = [*scopes, *beside]
        wanted = min(free, context_room(scope_bytes, self._change_bytes, room, self._segments, self._is_follow_up))
        contexts = await self.review.symbols.context_for(scopes, wanted)
        for context in contexts:
            for item in context.scopes:
                talk.context.setdefault(item, []).append(context.excerpt)
        shown = blocks_that_fit(show_by_file(context.excerpt for context in contexts), free)
        shown += [show_diff(scope, "already reviewed") for scope in beside]
        heading = "The excerpts are related code. Only the scopes after them are under review." if shown else ""
        return [*description, *map(show_scope, scopes), *withdrawn, heading, *shown, *asks]

    async def record(self, talk: ConversationState, arguments: Json, whole: bool) -> list[str]:
        faults = await super().record(talk, arguments, whole)
        if not whole:
            return faults
        asked = {risk.id: risk for risk in self._risks_of(talk)}
        answers = [answer for answer in each(RiskAnswer, arguments, "risks", faults) if answer.id in asked]
        await self.review.journal.commit(*(RiskAnswered(key=asked[a.id].key, answer=a.answer) for a in answers))
        finished = not self.still_open(talk.items)
        if self._extracts:
            claims = list(each(WantedAndJudged, arguments, "new_requirements", faults))
            if claims or (finished and self._requirements.to_extract):
                await self._requirements.freeze(claims, faults)
        await self._requirements.answer(arguments, faults)
        answered = {answer.key for answer in self.review.state.risk_answers}
        return faults + [f"risk {name} has no answer" for name in asked if finished and asked[name].key not in answered]

    def _beside(self, scopes: Sequence[Scope], room: int) -> list[Scope]:
        """Chooses finished scopes that a fresh review would show with these: all of a small change, or related ones."""
        if not self._is_follow_up:
            return []
        is_small = self._change_bytes <= SMALL_CHANGE_BYTES
        room = min(room, max(SMALL_CHANGE_BYTES, sum(scope.size for scope in scopes)))
        chosen = []
        finished = [scope for scope in self.review.scopes.values() if scope.id in self._reviewed]
        for scope in finished if is_small else self.review.names.related(scopes, finished):
            if scope.size <= room:
                chosen.append(scope)
                room -= scope.size
        return chosen

    def _paths(self, items: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(self._scopes[item].path for item in items))

    def _risks_of(self, talk: ConversationState) -> list[Risk]:
        paths = set(self._paths(talk.items))
        return [risk for risk in self._risks if paths.intersection(risk.paths)]

    def _requirements_of(self, talk: ConversationState) -> list[Requirement]:
        return self._requirements.within(self._paths(talk.items), self._segments == 1) if self._judges else []

    def _asks(self, talk: ConversationState) -> list[str]:
        to_summarise = self._paths([item for item in talk.items if item in self._to_summarise])
        partial = len(talk.items) < len(self.review.scopes)
        return [
            "These scopes are part of a larger change, and the rest is reviewed separately." if partial else "",
            f"Give `summaries` of the scopes in: {', '.join(to_summarise)}." if to_summarise else "",
            *(tag("risk", risk.question, id=risk.id, answer_in="risks") for risk in self._risks_of(talk)),
            *map(show_requirement, self._requirements_of(talk)),
        ]
