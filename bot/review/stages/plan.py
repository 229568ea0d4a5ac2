"""Plan: for a change of several segments, groups files by behaviour, names risks, and freezes requirements."""

from collections.abc import Sequence

from bot.core.ledger.facts import Noted, PlanMade, Risk, RiskAnswered
from bot.core.model import Json, Model
from bot.core.value import digest, sent_size
from bot.review.briefing import described, outline
from bot.review.conversation import converse
from bot.review.earlier_findings import recall
from bot.review.prompting import prompt
from bot.review.records import Group, PlanRecord, RiskRecord, Wanted, each, tool_of
from bot.review.review_context import ReviewContext
from bot.review.stages.base import ConversationState, Stage
from bot.review.stages.requirements import Requirements

MOST_RISKS = 8
_PLAN = "plan"


async def plan(
    review: ReviewContext, model: Model, requirements: Requirements, *, several_segments: bool, has_work: bool
) -> None:
    """A change of one segment leaves all of this to its review call, if it has one to make."""
    stage = _PlanStage(review, model, requirements)
    if several_segments and not stage.has_plan:
        await review.journal.commit(*(await recall(review, PlanMade, [stage.key])).values())
    stage.needs_plan = several_segments and has_work and not stage.has_plan
    if stage.needs_plan or (requirements.to_extract and review.scopes and (several_segments or not has_work)):
        answers_before = _answers(review)
        await converse(stage, [_PLAN])
        if failure := review.state.unfinished.get(_PLAN):
            await review.journal.commit(
                Noted(topic="fallback", text=f"No plan was made, so files are grouped by name: {failure.cause}")
            )
            # Asking the same model the same again on every push would only pay twice.
            if _answers(review) > answers_before:
                await stage.record(ConversationState([_PLAN]), {}, whole=True)


async def reuse_risk_answers(review: ReviewContext) -> None:
    """For the risks that no scope of this run was asked about."""
    answered = {answer.key for answer in review.state.risk_answers}
    keys = [risk.key for risk in (review.state.plan.risks if review.state.plan else ()) if risk.key not in answered]
    await review.journal.commit(*(await recall(review, RiskAnswered, keys)).values())


def _answers(review: ReviewContext) -> int:
    return sum(settled.outcome != "error" for settled in review.state.settlements.values())


class _PlanStage(Stage):
    name = "plan"

    def __init__(self, review: ReviewContext, model: Model, requirements: Requirements) -> None:
        super().__init__(review, model)
        self._requirements = requirements
        self._extracts = requirements.to_extract
        self._paths = list(review.scopes_by_path)
        sources = [source.text for source in requirements.sources]
        self.key = digest(self._paths, sources, model.fingerprint, prompt("plan"))
        self.needs_plan = False
        without = () if self._extracts else ["new_requirements"]
        self.tool = tool_of("record_plan", "Record the plan of the review.", PlanRecord, without)

    @property
    def has_plan(self) -> bool:
        return self.review.state.plan is not None and self.review.state.plan.key == self.key

    def system(self, items: Sequence[str]) -> str:
        return prompt("plan", "extract") if self._extracts else prompt("plan")

    def is_open(self, item: str) -> bool:
        return (self.needs_plan and not self.has_plan) or self._requirements.to_extract

    async def opening(self, talk: ConversationState, room: int) -> list[str]:
        blocks = described(self.review, self._requirements.sources, room // 3)
        blocks.append(await outline(self.review, self._paths, min(room - sum(map(sent_size, blocks)) - 200, 30_000)))
        return blocks if self.needs_plan else [*blocks, "Only the requirements are needed: leave the rest empty."]

    async def record(self, talk: ConversationState, arguments: Json, whole: bool) -> list[str]:
        faults: list[str] = []
        if whole and self._extracts:
            await self._requirements.freeze(list(each(Wanted, arguments, "new_requirements", faults)), faults)
        if whole and self.needs_plan and not self.has_plan:
            await self.review.journal.commit(self._plan_of(arguments))
        return faults

    def _plan_of(self, arguments: Json) -> PlanMade:
        """A plan only advises, so what is invalid in it is dropped and not worth a call."""

        def known(group: Group) -> tuple[str, ...]:
            return tuple(path for path in dict.fromkeys(group.paths) if path in self.review.scopes_by_path)

        asked = [risk for risk in each(RiskRecord, arguments, "risks", []) if known(risk)][:MOST_RISKS]
        return PlanMade(
            key=self.key,
            groups=tuple(paths for group in each(Group, arguments, "groups", []) if (paths := known(group))),
            risks=tuple(
                Risk(id=f"k{number}", key=digest(self.key, risk.question), paths=known(risk), question=risk.question)
                for number, risk in enumerate(asked, 1)
            ),
        )
