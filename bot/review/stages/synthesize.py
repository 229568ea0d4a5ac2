"""Synthesize: looks for faults between the scopes of a file or group that no one conversation saw whole."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.core.diff.packing import Capacity, pack
from bot.core.diff.scope import Scope
from bot.core.errors import DiffproofError
from bot.core.findings.finding import Finding
from bot.core.ledger.facts import PlannedScope
from bot.core.markup import blocks_that_fit, tag
from bot.core.model import Model
from bot.core.value import digest, sent_size
from bot.review.briefing import saved_findings
from bot.review.conversation import converse_all, give_up
from bot.review.prompting import prompt
from bot.review.review_context import ReviewContext
from bot.review.stages.base import ConversationState
from bot.review.stages.finding_stage import FindingStage
from bot.review.stages.review import OPTIONAL_FIELDS, review_tool

# Summaries of parts that an earlier synthesis has already seen together.
_ROOM_FOR_UNCHANGED = 1500
_BYTES_A_PART = 250


@dataclass(frozen=True, slots=True)
class CrossSegmentGroup:
    """Related scopes that were reviewed apart."""

    id: str
    key: str
    scopes: Sequence[Scope]

    @property
    def planned(self) -> PlannedScope:
        content = digest("synthesis", [scope.content for scope in self.scopes])
        return PlannedScope(id=self.id, key=self.key, path=self.scopes[0].path, content=content)


def seams_of(groups: Sequence[Sequence[Scope]], capacity: Capacity, first_number: int) -> list[CrossSegmentGroup]:
    """A group spans segments exactly if it does not fit one, so this does not depend on what a run reuses."""
    spanning = [group for group in groups if not capacity.holds([scope.size for scope in group])]
    return [
        CrossSegmentGroup(f"s{number}", digest([scope.key for scope in group], prompt("synthesize")), group)
        for number, group in enumerate(spanning, first_number)
    ]


async def synthesize(
    review: ReviewContext, model: Model, seams: Sequence[CrossSegmentGroup], capacity: Capacity
) -> None:
    stage = _SynthesisStage(review, model, seams, capacity)
    waiting = [seam for seam in seams if stage.is_open(seam.id)]
    ready = [seam for seam in waiting if all(scope.key in review.state.completed for scope in seam.scopes)]
    cause = DiffproofError("some of the scopes that it joins are unreviewed")
    await give_up(review, stage.name, [seam.key for seam in waiting if seam not in ready], cause)
    batches = pack([[seam] for seam in ready], stage.room_for, Capacity(capacity.size, 10))
    await converse_all(stage, [[seam.id for seam in batch] for batch in batches])


class _SynthesisStage(FindingStage):
    name = "synthesize"
    tool = review_tool(OPTIONAL_FIELDS)

    def __init__(
        self, review: ReviewContext, model: Model, seams: Sequence[CrossSegmentGroup], capacity: Capacity
    ) -> None:
        super().__init__(review, model, {seam.id: seam.key for seam in seams})
        self._seams = {seam.id: seam for seam in seams}
        self._capacity = capacity

    def room_for(self, seam: CrossSegmentGroup) -> int:
        return min(self._capacity.size, 300 + _BYTES_A_PART * len(seam.scopes))

    def system(self, items: Sequence[str]) -> str:
        return prompt("synthesize")

    def home_of(self, finding: Finding, talk: ConversationState) -> str | None:
        holders = (item for item in talk.items if any(scope.path == finding.path for scope in self._seams[item].scopes))
        return next(holders, None)

    async def opening(self, talk: ConversationState, room: int) -> list[str]:
        seams = [self._seams[item] for item in talk.items]
        blocks = [await self._show(seam) for seam in seams]
        saved = saved_findings(self.review, (scope.path for seam in seams for scope in seam.scopes))
        return [*blocks, *blocks_that_fit(saved, room - sum(sent_size(block) + 4 for block in blocks))]

    async def _show(self, seam: CrossSegmentGroup) -> str:
        completed = self.review.state.completed
        fresh = [scope for scope in seam.scopes if not completed[scope.key].reused] or list(seam.scopes)
        changed = {scope.id for scope in fresh}
        paths = {scope.path for scope in fresh}
        rest = sorted((s for s in seam.scopes if s.id not in changed), key=lambda scope: scope.path not in paths)
        room = self.room_for(seam) - 200 - sent_size(seam.scopes[0].path)
        lines = blocks_that_fit([await self._part(scope) for scope in fresh], room)
        room -= sum(sent_size(line) + 4 for line in lines)
        unchanged = blocks_that_fit([await self._part(scope) for scope in rest[:40]], min(room, _ROOM_FOR_UNCHANGED))
        if hidden := len(seam.scopes) - len(lines) - len(unchanged):
            unchanged.append(f"[{hidden} more parts are not listed]")
        heading = ["Unchanged since they were last considered together:"] if rest else []
        return tag("scope", "\n".join([*lines, *heading, *unchanged]), id=seam.id, path=seam.scopes[0].path)

    async def _part(self, scope: Scope) -> str:
        lines = scope.shown("new") or [0]
        summary = self.review.state.completed[scope.key].summary
        summary = summary or f"changes {', '.join((await self.review.symbols.names_in(scope))[:6]) or 'these lines'}"
        return f"- {scope.path}:{lines[0]}-{lines[-1]} {' '.join(summary.split())}"
