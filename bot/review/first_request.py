"""Builds a conversation's first request, within the limit on requests and what is known of the model's window."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from bot.core.errors import DiffproofError
from bot.core.model import Prompt, Request, Tool
from bot.core.value import sent_size
from bot.review import receipts, retrieval
from bot.review.prompt_blocks import size_of_blocks
from bot.review.prompting import in_language
from bot.review.receipts import SentItem
from bot.review.stages.base import ConversationState, Stage

# What a provider's JSON adds to a request.
ENVELOPE_BYTES = 700
# Every server keeps this much of the end of a prompt, so a request that adds no more to the fixed prefix is safe.
ALWAYS_KEPT_BYTES = 2000
# With less space than this, no round of retrieval is offered.
LEAST_RETRIEVAL_BYTES = 3000
_ROUNDS_NOTICE_BYTES = 100
_SENT_AGAIN = "This is sent again, because an earlier request for it did not get an answer that could be accepted."
ANSWER_NOW = "No retrieval is left. Answer now, and say what you could not check."


class PromptCut(DiffproofError):
    """The server may have dropped part of the prompt to fit its context window."""

    def __init__(self) -> None:
        super().__init__(
            "the model may have read only part of the prompt",
            "Give the model a larger context window (num_ctx in Ollama), or lower DIFFPROOF_MAX_REQUEST_BYTES.",
        )


@dataclass(frozen=True, slots=True)
class FirstRequest:
    """A conversation's first request, with what the later turns need to know of it."""

    request: Request
    # The text of its one turn.
    message: str
    items: Sequence[SentItem]
    retrieval_rounds: int
    # The size that the conversation should stay within.
    max_bytes: int
    # Its one item was sent twice, so the item's id proves receipt at any size of request.
    has_copy: bool


async def build_first_request(
    stage: Stage, conversation: ConversationState, previous_error: DiffproofError | None = None
) -> FirstRequest:
    """Asks the stage for its first message, and puts the items last.

    `previous_error` is why an earlier conversation about the same single item failed.
    """
    limits = stage.review.limits
    window = stage.review.meter.window(stage.model)
    system = "\n\n".join(
        [
            in_language(stage.system_prompt(conversation.items), stage.review.source.rules.config),
            *stage.lesson_blocks(conversation.items),
        ]
    )
    prefix = prefix_size(system, stage.tool)

    # After a cut prompt, the last attempt is made as small as it can be.
    safe_bytes = 0 if isinstance(previous_error, PromptCut) else window.safe_bytes
    known_limits = [limit for limit in (safe_bytes, window.accepted_bytes) if limit is not None]
    max_bytes = limits.max_request_bytes
    if known_limits:
        max_bytes = min(max_bytes, max(min(known_limits), prefix + ALWAYS_KEPT_BYTES))

    message_bytes = first_message_bytes(max_bytes, system, stage.tool) - _ROUNDS_NOTICE_BYTES
    blocks = [block for block in await stage.first_message(conversation, message_bytes) if block]
    supporting, items = receipts.separate_items(blocks)
    size = prefix + size_of_blocks(blocks)

    may_be_cut = size > max_bytes or previous_error is not None
    has_copy = len(items) == 1 and may_be_cut and safe_bytes is not None and not window.counts_tokens
    if has_copy:
        copy = receipts.copy_of(items[0])
        supporting.append(copy)
        size += sent_size(copy)
        max_bytes = min(limits.max_request_bytes, max(max_bytes, size + 2 * LEAST_RETRIEVAL_BYTES))

    can_retrieve = not known_limits or max_bytes - size > LEAST_RETRIEVAL_BYTES
    rounds = affordable_rounds(stage, size, limits.max_retrieval_rounds) if can_retrieve else 0
    preface = [_SENT_AGAIN] if previous_error else []
    turn = Prompt("\n\n".join([*preface, *supporting, *(item.block for item in items), rounds_notice(rounds)]))
    request = Request(system, (stage.review.retriever.tool, stage.tool), (turn,), limits.usual_output_tokens)
    return FirstRequest(request, turn.text, items, rounds, max_bytes, has_copy)


def first_message_bytes(max_request_bytes: int, system: str, tool: Tool) -> int:
    """Returns half of what the fixed prefix leaves. The other half is for retrieval and corrections."""
    return (max_request_bytes - prefix_size(system, tool)) // 2


def prefix_size(system: str, tool: Tool) -> int:
    """Returns the bytes that every request of a conversation starts with: the system prompt and the tools."""
    tools = [(each.description, each.schema) for each in (retrieval.TOOL, tool)]
    return sent_size(system) + len(json.dumps(tools, separators=(",", ":"))) + ENVELOPE_BYTES


def affordable_rounds(stage: Stage, request_bytes: int, at_most: int) -> int:
    """Returns how many rounds of retrieval the budget can pay for, besides the call that is about to be made."""
    meter = stage.review.meter
    one_call = meter.estimate_usage(stage.model, request_bytes)
    for rounds in range(at_most, 0, -1):
        if meter.can_afford(one_call * (rounds + 1), stage.name):
            return rounds
    return 0


def rounds_notice(rounds: int) -> str:
    """Tells the model how much retrieval it has left."""
    if not rounds:
        return ANSWER_NOW
    return f"Retrieval rounds left: {rounds}. Answer if you have enough; if not, ask for all that you need at once."
