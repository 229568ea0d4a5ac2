"""The whole review: prepare, plan, review, synthesize, verify, finalize."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bot.core.config.globs import selects
from bot.core.diff.packing import Capacity, gather, group_paths, pack
from bot.core.diff.scope import Scope
from bot.core.errors import DiffproofError
from bot.core.ledger.budget import BudgetUsage
from bot.core.ledger.facts import FollowUpsPlanned, PlannedScope
from bot.core.model import Model
from bot.core.verdict.build import build_report
from bot.core.verdict.report import Estimate, Report, SegmentEstimate
from bot.review.conversation import converse_all, give_up
from bot.review.earlier_findings import carry_findings
from bot.review.first_request import first_request
from bot.review.inputs import Models
from bot.review.reuse import FreshSegment, reuse_results
from bot.review.review_context import ReviewContext
from bot.review.stages.base import ConversationState
from bot.review.stages.plan import plan, reuse_risk_answers
from bot.review.stages.prepare import SHARE_FOR_SCOPES, prepare
from bot.review.stages.requirements import Requirements
from bot.review.stages.review import ReviewStage, fresh_context_room, second_looks
from bot.review.stages.synthesize import CrossSegmentGroup, seams_of, synthesize
from bot.review.stages.verify import reuse_verdicts, verify
from bot.review.withdrawn import find_withdrawals, remember_change

Segments = list[list[Scope]]


async def run_stages(review: ReviewContext, models: Models) -> None:
    """Does whatever the ledger shows to be left, so it also resumes."""
    layout = await _prepared(review, models)
    reviewer = models.reviewer
    requirements = await Requirements.of(review, reviewer)

    segments = layout.segments_left()
    _hold(review, reviewer, segments)
    await plan(review, reviewer, requirements, several_segments=layout.has_several_segments, has_work=bool(segments))

    segments, seams, again = layout.segments_left(), layout.seams(), second_looks(review)
    to_summarise = [scope.id for seam in seams for scope in seam.scopes]
    withdrawals = await find_withdrawals(review) if segments else []
    stage = ReviewStage(review, reviewer, segments, requirements, to_summarise=to_summarise, withdrawals=withdrawals)
    await converse_all(stage, _ids(segments), _hold(review, reviewer, segments))
    await reuse_risk_answers(review)
    if all(scope.key in review.state.completed for scope in review.scopes.values()):
        await remember_change(review)

    await _plan_follow_ups(layout, models, again, seams)
    segments = layout.segments_left([scope for scope in again if review.scopes[scope.id].key in review.state.completed])
    await converse_all(ReviewStage(review, reviewer, segments, requirements, name="second_look"), _ids(segments))
    await synthesize(review, reviewer, seams, layout.capacity)

    await verify(review, models.verifier, layout.capacity)
    await requirements.close_the_rest(layout.capacity)


async def run_without_model(review: ReviewContext, models: Models | None, cause: DiffproofError) -> None:
    """Does all that needs no model call, and records the rest as unfinished for this cause."""
    layout = await _prepared(review, models)
    follow_ups = await _plan_follow_ups(layout, models, second_looks(review), layout.seams()) if models else []
    if not models:
        await review.journal.commit(FollowUpsPlanned())
    keys = [*(scope.key for scope in review.scopes.values()), *(item.key for item in follow_ups)]
    await give_up(review, "review", [key for key in keys if key not in review.state.completed], cause)
    await give_up(review, "verify", [case.finding.id for case in review.state.tracker.with_status("unverified")], cause)


async def estimate(review: ReviewContext, models: Models) -> Estimate:
    """A dry run: builds each segment's first request, and sends none."""
    layout = await _prepared(review, models)
    model, segments = models.reviewer, layout.segments_left()
    stage = ReviewStage(review, model, segments, await Requirements.of(review, model))
    rows = []
    for segment in segments:
        request = (await first_request(stage, ConversationState([scope.id for scope in segment]))).request
        paths = tuple(dict.fromkeys(scope.path for scope in segment))
        rows.append(SegmentEstimate(paths=paths, scopes=len(segment), request_bytes=model.size(request)))
    keys = [scope.key for segment in segments for scope in segment]
    await give_up(review, "review", keys, DiffproofError("a dry run sends nothing"))
    await review.journal.commit(FollowUpsPlanned())
    total = sum(row.request_bytes for row in rows)
    costs = [model.cost(row.request_bytes, 0) for row in rows]
    least = None if None in costs else sum(cost or 0 for cost in costs)
    return Estimate(segments=tuple(rows), request_bytes=total, least_cost_usd=least)


def report_so_far(review: ReviewContext) -> Report:
    return build_report(review.state, review.brief.history)


@dataclass(frozen=True, slots=True)
class _Layout:
    review: ReviewContext
    capacity: Capacity

    @property
    def has_several_segments(self) -> bool:
        return not self.capacity.holds([scope.size for scope in self.review.scopes.values()])

    def groups(self) -> Segments:
        made, by_path = self.review.state.plan, self.review.scopes_by_path
        risky = {path for risk in made.risks for path in risk.paths} if made else set()
        return gather(group_paths(by_path, made.groups if made else (), risky), by_path)

    def seams(self) -> list[CrossSegmentGroup]:
        planned = self.review.state.prepared.scopes if self.review.state.prepared else ()
        return seams_of(self.groups(), self.capacity, len(planned) + 1)

    def fresh_segments(self) -> list[FreshSegment]:
        segments = pack(self.groups(), lambda scope: scope.size, self.capacity)
        room = int(self.capacity.size / SHARE_FOR_SCOPES)
        return [
            FreshSegment(segment, fresh_context_room(sum(scope.size for scope in segment), room, len(segments)))
            for segment in segments
        ]

    def segments_left(self, scopes: Sequence[Scope] | None = None) -> Segments:
        review = self.review
        left = {
            scope.id: scope
            for scope in (review.scopes.values() if scopes is None else scopes)
            if scope.key not in review.state.completed and selects(review.brief.only, scope.path)
        }
        groups = [[left[scope.id] for scope in group if scope.id in left] for group in self.groups()]
        return pack(groups, lambda scope: scope.size, self.capacity)


async def _prepared(review: ReviewContext, models: Models | None) -> _Layout:
    layout = _Layout(review, await prepare(review, models))
    await carry_findings(review)
    if models:
        await _reuse(layout, models, list(review.scopes.values()))
    outside = [scope.key for scope in review.scopes.values() if not selects(review.brief.only, scope.path)]
    cause = DiffproofError("it is outside the paths that this run was asked to review", "Review again without paths.")
    await give_up(review, "review", [key for key in outside if key not in review.state.completed], cause)
    return layout


async def _plan_follow_ups(
    layout: _Layout, models: Models, again: Sequence[Scope], seams: Sequence[CrossSegmentGroup]
) -> list[PlannedScope]:
    """Records the second looks and the syntheses that the review needs, and reuses what it can of them."""
    review = layout.review
    items = [PlannedScope(id=scope.id, key=scope.key, path=scope.path, content=scope.content) for scope in again]
    items += [seam.planned for seam in seams]
    await review.journal.commit(FollowUpsPlanned(items=tuple(items)))
    await _reuse(layout, models, items, known=set(review.state.tracker.cases))
    return items


async def _reuse(
    layout: _Layout, models: Models, items: Sequence[Scope | PlannedScope], known: Collection[str] = ()
) -> None:
    """A `known` finding that lacks a verdict by now is one that this run wants judged afresh."""
    await reuse_results(layout.review, items, layout.fresh_segments())
    await reuse_verdicts(layout.review, models.verifier, skip=known)


def _hold(review: ReviewContext, model: Model, segments: Segments) -> list[BudgetUsage]:
    """Sets budget aside for every segment's first request, with the output that a review usually needs."""
    limits = review.limits
    sizes = [
        min(sum(scope.size for scope in segment) * 5 // 4 + 8000, limits.max_request_bytes * 2 // 3)
        for segment in segments
    ]
    holds = [review.meter.price(model, size, limits.usual_output_tokens // 4) for size in sizes]
    review.meter.held = sum(holds, BudgetUsage())
    return holds


def _ids(segments: Segments) -> list[list[str]]:
    return [[scope.id for scope in segment] for segment in segments]
