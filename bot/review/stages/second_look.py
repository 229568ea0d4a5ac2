"""Second look: with `effort: thorough`, reviews every scope once more, in fresh conversations."""

from collections.abc import Sequence
from dataclasses import replace

from bot.core.config.schema import Config
from bot.core.diff.scope import Scope
from bot.core.model import Model
from bot.core.value import digest
from bot.review.conversation import converse_all
from bot.review.prompting import prompt
from bot.review.review_context import ReviewContext
from bot.review.scope_index import ScopeIndex
from bot.review.segments import scope_ids
from bot.review.stages.requirements import Requirements
from bot.review.stages.review import ReviewStage


async def second_look(review: ReviewContext, model: Model, requirements: Requirements, scopes: Sequence[Scope]) -> None:
    """Reviews those of the `second_look_scopes` whose first review is completed."""
    ready = [scope for scope in scopes if review.scopes.by_id[scope.id].key in review.state.completed]
    segments = review.segments.remaining(among=ready)
    await converse_all(ReviewStage(review, model, segments, requirements, name="second_look"), scope_ids(segments))


def second_look_scopes(scopes: ScopeIndex, config: Config) -> list[Scope]:
    """Returns the scopes that need a second look, each under a key of its own for that result."""
    if config.effort != "thorough":
        return []
    return [replace(scope, key=digest(scope.key, prompt("second_look"))) for scope in scopes]
