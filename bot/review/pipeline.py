"""The whole review: prepare, plan, review, synthesize, verify, finalize."""

from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from bot.core.budget import Amount
from bot.core.errors import DiffproofError, LimitReached
from bot.core.exchange import Model
from bot.core.fact import FollowUpsPlanned, Noted, PlannedScope
from bot.core.globs import selects
from bot.core.packing import Capacity, gather, group_paths, pack
from bot.core.report import Estimate, Report, SegmentEstimate
from bot.core.scope import Scope
from bot.core.verdict import build_report
from bot.review.carry import carry_findings
from bot.review.conversation import converse_all, give_up
from bot.review.desk import Desk
from bot.review.inputs import Models
from bot.review.opening import first_request
from bot.review.plan import plan, reuse_risk_answers
from bot.review.prepare import SHARE_FOR_SCOPES, prepare
from bot.review.requirements import Requirements
from bot.review.reuse import FreshSegment, reuse_results
from bot.review.review import ReviewStage, fresh_context_room, second_looks
from bot.review.stage import Talk
from bot.review.synthesize import Seam, seams_of, synthesize
from bot.review.time_limit import time_limit
from bot.review.verify import reuse_verdicts, verify
from bot.review.withdrawn import find_withdrawals, remember_change

Segments = list[list[Scope]]
NO_MODEL = DiffproofError(
    "no model is set",
    "Set `DIFFPROOF_MODEL` (for example `anthropic:NAME` or `openai:NAME`) and `DIFFPROOF_MODEL_KEY`.",
)


async def review(desk: Desk, models: Models | None) -> Report:
    """Does whatever the ledger shows to be left, so it also resumes. The report is true however far it got."""
    if models is None:
        return await account_for(desk, None, NO_MODEL)
    async with _within_the_time_limit(desk):
        await _review(desk, models)
    return finalize(desk)


async def _review(desk: Desk, models: Models) -> None:
    layout = await _prepared(desk, models)
    reviewer = models.reviewer
    requirements = await Requirements.of(desk, reviewer)

    segments = layout.segments_left()
    _hold(desk, reviewer, segments)
    await plan(desk, reviewer, requirements, several_segments=layout.has_several_segments, has_work=bool(segments))

    segments, seams, again = layout.segments_left(), layout.seams(), second_looks(desk)
    to_summarise = [scope.id for seam in seams for scope in seam.scopes]
    withdrawals = await find_withdrawals(desk) if segments else []
    stage = ReviewStage(desk, reviewer, segments, requirements, to_summarise=to_summarise, withdrawals=withdrawals)
    await converse_all(stage, _ids(segments), _hold(desk, reviewer, segments))
    await reuse_risk_answers(desk)
    if all(scope.key in desk.state.completed for scope in desk.scopes.values()):
        await remember_change(desk)

    await _plan_follow_ups(layout, models, again, seams)
    segments = layout.segments_left([scope for scope in again if desk.scopes[scope.id].key in desk.state.completed])
    await converse_all(ReviewStage(desk, reviewer, segments, requirements, name="second_look"), _ids(segments))
    await synthesize(desk, reviewer, seams, layout.capacity)

    await verify(desk, models.verifier, layout.capacity)
    await requirements.close_the_rest(layout.capacity)


async def account_for(desk: Desk, models: Models | None, cause: DiffproofError) -> Report:
    """Does all that needs no model call, and records the rest as unfinished for this cause."""
    async with _within_the_time_limit(desk):
        await _account_for(desk, models, cause)
    return finalize(desk)


async def _account_for(desk: Desk, models: Models | None, cause: DiffproofError) -> None:
    layout = await _prepared(desk, models)
    follow_ups = await _plan_follow_ups(layout, models, second_looks(desk), layout.seams()) if models else []
    if not models:
        await desk.journal.commit(FollowUpsPlanned())
    keys = [*(scope.key for scope in desk.scopes.values()), *(item.key for item in follow_ups)]
    await give_up(desk, "review", [key for key in keys if key not in desk.state.completed], cause)
    await give_up(desk, "verify", [case.finding.id for case in desk.state.docket.with_status("unverified")], cause)


async def estimate(desk: Desk, models: Models) -> Report:
    """A dry run: builds each segment's first request, and sends none."""
    async with _within_the_time_limit(desk):
        return await _estimate(desk, models)
    return finalize(desk)


async def _estimate(desk: Desk, models: Models) -> Report:
    layout = await _prepared(desk, models)
    model, segments = models.reviewer, layout.segments_left()
    stage = ReviewStage(desk, model, segments, await Requirements.of(desk, model))
    rows = []
    for segment in segments:
        request = (await first_request(stage, Talk([scope.id for scope in segment]))).request
        paths = tuple(dict.fromkeys(scope.path for scope in segment))
        rows.append(SegmentEstimate(paths=paths, scopes=len(segment), request_bytes=model.size(request)))
    keys = [scope.key for segment in segments for scope in segment]
    await give_up(desk, "review", keys, DiffproofError("a dry run sends nothing"))
    await desk.journal.commit(FollowUpsPlanned())
    total = sum(row.request_bytes for row in rows)
    costs = [model.cost(row.request_bytes, 0) for row in rows]
    least = None if None in costs else sum(cost or 0 for cost in costs)
    outlook = Estimate(segments=tuple(rows), request_bytes=total, least_cost_usd=least)
    return finalize(desk).model_copy(update={"estimate": outlook})


def finalize(desk: Desk) -> Report:
    return build_report(desk.state, desk.brief.history)


@asynccontextmanager
async def _within_the_time_limit(desk: Desk) -> AsyncIterator[None]:
    """Ends the block at the run's time limit, and records that as an error."""
    try:
        async with time_limit(desk.limits.max_seconds, lambda: desk.meter.elapsed):
            yield
    except LimitReached as limit:
        await desk.journal.commit(Noted(topic="error", text=limit.message, remedy=limit.remedy))


@dataclass(frozen=True, slots=True)
class _Layout:
    desk: Desk
    capacity: Capacity

    @property
    def has_several_segments(self) -> bool:
        return not self.capacity.holds([scope.size for scope in self.desk.scopes.values()])

    def groups(self) -> Segments:
        made, by_path = self.desk.state.plan, self.desk.scopes_by_path
        risky = {path for risk in made.risks for path in risk.paths} if made else set()
        return gather(group_paths(by_path, made.groups if made else (), risky), by_path)

    def seams(self) -> list[Seam]:
        planned = self.desk.state.prepared.scopes if self.desk.state.prepared else ()
        return seams_of(self.groups(), self.capacity, len(planned) + 1)

    def fresh_segments(self) -> list[FreshSegment]:
        segments = pack(self.groups(), lambda scope: scope.size, self.capacity)
        room = int(self.capacity.size / SHARE_FOR_SCOPES)
        return [
            FreshSegment(segment, fresh_context_room(sum(scope.size for scope in segment), room, len(segments)))
            for segment in segments
        ]

    def segments_left(self, scopes: Sequence[Scope] | None = None) -> Segments:
        desk = self.desk
        left = {
            scope.id: scope
            for scope in (desk.scopes.values() if scopes is None else scopes)
            if scope.key not in desk.state.completed and selects(desk.brief.only, scope.path)
        }
        groups = [[left[scope.id] for scope in group if scope.id in left] for group in self.groups()]
        return pack(groups, lambda scope: scope.size, self.capacity)


async def _prepared(desk: Desk, models: Models | None) -> _Layout:
    layout = _Layout(desk, await prepare(desk, models))
    await carry_findings(desk)
    if models:
        await _reuse(layout, models, list(desk.scopes.values()))
    outside = [scope.key for scope in desk.scopes.values() if not selects(desk.brief.only, scope.path)]
    cause = DiffproofError("it is outside the paths that this run was asked to review", "Review again without paths.")
    await give_up(desk, "review", [key for key in outside if key not in desk.state.completed], cause)
    return layout


async def _plan_follow_ups(
    layout: _Layout, models: Models, again: Sequence[Scope], seams: Sequence[Seam]
) -> list[PlannedScope]:
    """Records the second looks and the syntheses that the review needs, and reuses what it can of them."""
    desk = layout.desk
    items = [PlannedScope(id=scope.id, key=scope.key, path=scope.path, content=scope.content) for scope in again]
    items += [seam.planned for seam in seams]
    await desk.journal.commit(FollowUpsPlanned(items=tuple(items)))
    await _reuse(layout, models, items, known=set(desk.state.docket.cases))
    return items


async def _reuse(
    layout: _Layout, models: Models, items: Sequence[Scope | PlannedScope], known: Collection[str] = ()
) -> None:
    """A `known` finding that lacks a verdict by now is one that this run wants judged afresh."""
    await reuse_results(layout.desk, items, layout.fresh_segments())
    await reuse_verdicts(layout.desk, models.verifier, skip=known)


def _hold(desk: Desk, model: Model, segments: Segments) -> list[Amount]:
    """Sets budget aside for every segment's first request, with the output that a review usually needs."""
    limits = desk.limits
    sizes = [
        min(sum(scope.size for scope in segment) * 5 // 4 + 8000, limits.max_request_bytes * 2 // 3)
        for segment in segments
    ]
    holds = [desk.meter.price(model, size, limits.usual_output_tokens // 4) for size in sizes]
    desk.meter.held = sum(holds, Amount())
    return holds


def _ids(segments: Segments) -> list[list[str]]:
    return [[scope.id for scope in segment] for segment in segments]
