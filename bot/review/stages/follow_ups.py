"""Follow-ups: lists the second looks and syntheses that a review must complete after its scopes."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.core.diff.scope import Scope
from bot.core.ledger.facts import FollowUpsPlanned, PlannedScope
from bot.core.value import digest
from bot.review.inputs import Models
from bot.review.review_context import ReviewContext
from bot.review.segments import CrossSegmentGroup
from bot.review.stages.reuse import reuse_results
from bot.review.stages.second_look import second_look_scopes


@dataclass(frozen=True, slots=True)
class FollowUps:
    second_looks: Sequence[Scope]
    groups: Sequence[CrossSegmentGroup]


async def plan_follow_ups(review: ReviewContext, models: Models) -> FollowUps:
    """Records the follow-ups, so that the review cannot pass without them, and reuses what it can of them."""
    second_looks = second_look_scopes(review.scopes, review.source.rules.config)
    groups = review.segments.cross_segment_groups()
    items = [PlannedScope(id=scope.id, key=scope.key, path=scope.path, content=scope.content) for scope in second_looks]
    for group in groups:
        content = digest("synthesis", [scope.content for scope in group.scopes])
        items.append(PlannedScope(id=group.id, key=group.key, path=group.scopes[0].path, content=content))
    await review.journal.commit(FollowUpsPlanned(items=tuple(items)))
    # A finding that the run already has, and that lacks a verdict by now, is one that this run wants verified afresh.
    await reuse_results(review, models.verifier, items, verify_afresh=set(review.state.tracker.findings))
    return FollowUps(second_looks, groups)
