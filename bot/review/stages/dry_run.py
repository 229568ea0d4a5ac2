"""Dry run: measures the first request of each segment, in place of the stages that call a model."""

from bot.core.errors import DiffproofError
from bot.core.ledger.facts import FollowUpsPlanned
from bot.core.model import Model
from bot.core.verdict.report import Estimate, SegmentEstimate
from bot.review.conversation import record_unfinished
from bot.review.first_request import build_first_request
from bot.review.review_context import ReviewContext
from bot.review.stages.base import ConversationState
from bot.review.stages.requirements import Requirements
from bot.review.stages.review import ReviewStage


async def estimate_first_requests(review: ReviewContext, model: Model, requirements: Requirements) -> Estimate:
    """Builds the first requests without sending them, and records their scopes as unreviewed."""
    segments = review.segments.remaining()
    stage = ReviewStage(review, model, segments, requirements)
    rows = []
    for segment in segments:
        first = await build_first_request(stage, ConversationState([scope.id for scope in segment]))
        paths = tuple(dict.fromkeys(path for scope in segment for path in scope.paths))
        rows.append(SegmentEstimate(paths=paths, scopes=len(segment), request_bytes=model.size(first.request)))

    keys = [scope.key for segment in segments for scope in segment]
    await record_unfinished(review.journal, "review", keys, DiffproofError("a dry run sends nothing"))
    await review.journal.commit(FollowUpsPlanned())

    costs = [model.cost(row.request_bytes, 0) for row in rows]
    return Estimate(
        segments=tuple(rows),
        request_bytes=sum(row.request_bytes for row in rows),
        least_cost_usd=None if None in costs else sum(cost or 0 for cost in costs),
    )
