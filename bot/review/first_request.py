"""Builds a conversation's first request, within the limit on requests and what is known of the model's window."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from bot.core.errors import DiffproofError
from bot.core.model import Prompt, Request, Tool
from bot.core.value import sent_size
from bot.review import receipts, retrieval
from bot.review.receipts import SentItem
from bot.review.review_context import ReviewContext
from bot.review.stages.base import ConversationState, Stage

ENVELOPE_BYTES = 700
# Every server keeps this much of the end of a prompt, so a request that adds no more to the fixed prefix is safe.
ALWAYS_KEPT_BYTES = 2000
LEAST_RETRIEVAL_BYTES = 3000
_SENT_AGAIN = "This is sent again, because an earlier request for it did not get an answer that could be accepted."
ANSWER_NOW = "No retrieval is left. Answer now, and say what you could not check."


class PromptCut(DiffproofError):
    def __init__(self) -> None:
        super().__init__(
            "the model may have read only part of the prompt",
            "Give the model a larger context window (num_ctx in Ollama), or lower DIFFPROOF_MAX_REQUEST_BYTES.",
        )


def opening_room(max_request_bytes: int, system: str, tool: Tool) -> int:
    """Half of what the fixed prefix leaves. The other half is for retrieval and corrections."""
    return (max_request_bytes - prefix_size(system, tool)) // 2


def prefix_size(system: str, tool: Tool) -> int:
    tools = [(each.description, each.schema) for each in (retrieval.TOOL, tool)]
    return sent_size(system) + len(json.dumps(tools, separators=(",", ":"))) + ENVELOPE_BYTES


@dataclass(frozen=True, slots=True)
class Opening:
    """A conversation's first request, with what the later turns need to know of it."""

    request: Request
    items: Sequence[SentItem]
    retrieval_rounds: int
    # The size that the conversation should stay within.
    max_bytes: int
    # Its one item was sent twice, so the item's id proves receipt at any size of request.
    has_copy: bool


async def first_request(stage: Stage, talk: ConversationState, retry_after: DiffproofError | None = None) -> Opening:
    """Builds the first request. `retry_after` is why an earlier conversation about the same single item failed."""
    review, system = stage.review, stage.system(talk.items)
    window = review.meter.window(stage.model)
    prefix = prefix_size(system, stage.tool)
    # After a cut prompt, the last attempt gets the least room.
    safe_bytes = 0 if isinstance(retry_after, PromptCut) else window.safe_bytes
    max_bytes = review.limits.max_request_bytes
    known_limits = [limit for limit in (safe_bytes, window.accepted_bytes) if limit is not None]
    if known_limits:
        max_bytes = min(max_bytes, max(min(known_limits), prefix + ALWAYS_KEPT_BYTES))
    blocks = await stage.opening(talk, opening_room(max_bytes, system, stage.tool) - 100)
    supporting, items = receipts.separate_items(blocks)
    size = prefix + sum(sent_size(block) + 4 for block in blocks if block)

    may_be_cut = size > max_bytes or retry_after is not None
    has_copy = len(items) == 1 and may_be_cut and safe_bytes is not None and not window.counts_tokens
    if has_copy:
        supporting.append(receipts.copy_of(items[0]))
        size += sent_size(supporting[-1])
        max_bytes = min(review.limits.max_request_bytes, max(max_bytes, size + 2 * LEAST_RETRIEVAL_BYTES))

    can_retrieve = not known_limits or max_bytes - size > LEAST_RETRIEVAL_BYTES
    rounds = affordable_rounds(stage, size, review.limits.max_retrieval_rounds) if can_retrieve else 0
    preface = [_SENT_AGAIN] if retry_after else []
    turn = Prompt("\n\n".join([*preface, *supporting, *(item.block for item in items), rounds_notice(review, rounds)]))
    request = Request(system, (retrieval.TOOL, stage.tool), (turn,), review.limits.usual_output_tokens)
    return Opening(request, items, rounds, max_bytes, has_copy)


def affordable_rounds(stage: Stage, size: int, most: int) -> int:
    """A round is promised only if the budget holds the call that it takes, besides the one about to be made."""
    meter = stage.review.meter
    call = meter.price(stage.model, size)
    return next((rounds for rounds in range(most, 0, -1) if meter.affords(call * (rounds + 1), stage.name)), 0)


def rounds_notice(review: ReviewContext, rounds: int) -> str:
    if not rounds:
        return ANSWER_NOW
    return f"Retrieval rounds left: {rounds}, of {review.limits.max_retrieval_requests} requests each."
