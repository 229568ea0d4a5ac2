"""The one conversation loop: retrieval, correction, and sending again what is missing."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from bot.core.errors import DiffproofError, LimitReached
from bot.core.ledger.budget import BudgetUsage
from bot.core.ledger.facts import Fact, ItemUnfinished, LimitationNoted, Noted, Purpose, SourceRetrieved, StageName
from bot.core.markup import truncate
from bot.core.model import Json, ModelError, Prompt, Reply, Request
from bot.core.value import sent_size
from bot.model.faults import OVERFLOW
from bot.model.meter import CallPurpose
from bot.model.window import ran_out_of_window
from bot.review import receipts, retrieval
from bot.review.first_request import (
    ALWAYS_KEPT_BYTES,
    ANSWER_NOW,
    ENVELOPE_BYTES,
    LEAST_RETRIEVAL_BYTES,
    Opening,
    PromptCut,
    affordable_rounds,
    first_request,
    prefix_size,
    rounds_notice,
)
from bot.review.records import listed
from bot.review.review_context import ReviewContext
from bot.review.stages.base import ConversationState, Stage
from bot.source.redaction import redact

_ASK_AGAIN = "Review again. If it happens again, choose a more capable model."


async def converse_all(stage: Stage, batches: Sequence[Sequence[str]], holds: Sequence[BudgetUsage] = ()) -> None:
    """One conversation a batch, started in order. `holds` is what the meter holds for each first request."""
    waiting = iter(enumerate(batches))

    async def work() -> None:
        for index, batch in waiting:
            await converse(stage, batch, hold=holds[index] if holds else None)

    workers = [asyncio.create_task(work()) for _ in batches[: stage.review.limits.max_concurrent_calls]]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
        await asyncio.gather(*workers, return_exceptions=True)


async def converse(
    stage: Stage,
    items: Sequence[str],
    hold: BudgetUsage | None = None,
    why: CallPurpose | None = None,
    retry_after: DiffproofError | None = None,
    more_room: bool = False,
) -> None:
    """Ends with every item closed, or recorded as unfinished with its cause.

    What a conversation leaves open is sent again in fresh ones: after a cut reply with `more_room` for output, and
    otherwise in parts. A single item gets another attempt where that can differ.
    """
    review = stage.review
    conversation = _Conversation(stage, ConversationState(stage.still_open(items)), hold, retry_after, more_room)
    try:
        await conversation.run(why or CallPurpose(stage.name, "first", reserved=hold is not None))
    except DiffproofError as error:
        left, cause = stage.still_open(items), _cause_to_send_again(error)
        if isinstance(error, _Cut) and error.can_have_more_room:
            await converse(
                stage, left, why=CallPurpose(stage.name, "retry", cause), retry_after=retry_after, more_room=True
            )
        elif cause and len(conversation.talk.items) > 1 and _may_split(review):
            for part in _parts(left, error):
                await converse(
                    stage,
                    part,
                    why=CallPurpose(stage.name, "split", cause),
                    more_room=more_room and cause != "overflow",
                )
        elif len(left) == 1 and _deserves_another_attempt(error, retry_after):
            again = CallPurpose(stage.name, "correction", cause)
            await converse(stage, left, why=again, retry_after=error, more_room=more_room)
        else:
            await give_up(review, stage.name, [stage.ledger_name(item) for item in left], error)
    finally:
        conversation.release_hold()


def _may_split(review: ReviewContext) -> bool:
    """The ceiling on conversations: splitting may take half of a run's calls. A refusal for rate is not a call."""
    refused = {call for call, settled in review.state.settlements.items() if settled.outcome == "rate_limited"}
    splits = sum(charge.purpose == "split" and call not in refused for call, charge in review.state.charges.items())
    return splits < review.limits.max_calls // 2


def _has_shrunk(request_bytes: int, earlier: DiffproofError | None) -> bool:
    return not isinstance(earlier, ModelError) or request_bytes < earlier.request_bytes * 0.9


def _deserves_another_attempt(error: DiffproofError, earlier: DiffproofError | None) -> bool:
    """Whether to send a single item again. After an overflow it gets less context, for as long as that shrinks it."""
    if isinstance(error, ModelError) and error.kind == "overflow" and error.request_bytes:
        return _has_shrunk(error.request_bytes, earlier)
    return isinstance(error, PromptCut | _ItemsMissing) and earlier is None


def _cause_to_send_again(error: DiffproofError) -> str:
    """Names, for the diagnostics, a failure that smaller requests may avoid. Empty for any other."""
    match error:
        case _ItemsMissing():
            return "missing items"
        case PromptCut():
            return "cut prompt"
        case _Cut():
            return "cut reply"
        case ModelError(kind="overflow"):
            return "overflow"
    return ""


def _parts(left: Sequence[str], error: DiffproofError) -> list[Sequence[str]]:
    """Halves, or else the answered items apart from the others, so that one that is never answered costs no other."""
    answered = [item for item in left if isinstance(error, _ItemsMissing) and item in error.answered]
    unanswered = [item for item in left if item not in answered]
    if answered and unanswered:
        return [answered, unanswered]
    half = (len(left) + 1) // 2
    return [part for part in (left[:half], left[half:]) if part]


async def give_up(review: ReviewContext, stage: StageName, names: Sequence[str], error: DiffproofError) -> None:
    facts: list[Fact] = [
        ItemUnfinished(stage=stage, item=name, cause=error.message, remedy=error.remedy) for name in names
    ]
    if isinstance(error, LimitReached) and (note := Noted(topic="limit", text=error.limit)) not in review.state.notes:
        facts.append(note)
    await review.journal.commit(*facts)


class Unusable(DiffproofError):
    """The model answered, but not with what the stage needs."""


class _Cut(ModelError):
    def __init__(self, can_have_more_room: bool) -> None:
        super().__init__("overflow", "the model's reply was cut off", "Raise `max_output_tokens`, or lower the effort.")
        self.can_have_more_room = can_have_more_room


class _ItemsMissing(Unusable):
    """The model left items out. Some that it `answered` may be open too, if they are not shown to have arrived."""

    def __init__(self, answered: Collection[str]) -> None:
        super().__init__(
            "the model's answer had missing items",
            "Review again. If it happens again, choose a more capable model or give it a larger context window.",
        )
        self.answered = answered


class _Conversation:
    _opening: Opening

    def __init__(
        self,
        stage: Stage,
        talk: ConversationState,
        hold: BudgetUsage | None,
        retry_after: DiffproofError | None,
        more_room: bool,
    ) -> None:
        self.stage = stage
        self.review = stage.review
        self.talk = talk
        self._hold = hold or BudgetUsage()
        self._retry_after = retry_after
        self._more_room = more_room
        self._window = stage.review.meter.window(stage.model)
        self._rounds = 0
        # The items whose ids the model has given so far.
        self._named: set[str] = set()

    def release_hold(self) -> None:
        self.review.meter.held -= self._hold
        self._hold = BudgetUsage()

    async def run(self, why: CallPurpose) -> None:
        if not self.talk.items:
            return
        self.review.meter.check(self.stage.model, why)
        self.release_hold()
        self._opening = await first_request(self.stage, self.talk, self._retry_after)
        request, self._rounds = self._opening.request, self._opening.retrieval_rounds
        if len(self.talk.items) > 1 and self._is_over_window(request):
            raise PromptCut()
        self._check_size(request)
        corrected = False
        while True:
            reply = await self._call(request, why)
            if reply.ending == "refused":
                raise Unusable("the model refused to answer", _ASK_AGAIN)
            is_trusted = self._check_prompt_arrived(request, reply)
            faults = await self._commit(reply, is_trusted)
            missing = self.stage.still_open(self.talk.items)
            if not missing and not faults:
                return
            asked_for_source = any(call.name == retrieval.TOOL.name and call.arguments for call in reply.calls)
            is_final_answer = bool(reply.calls) and reply.ending == "whole" and not asked_for_source
            if is_final_answer:
                self._learn_from_gap(request, reply)
            if not is_trusted:
                raise PromptCut()
            if ran_out_of_window(reply):
                message = "the model's context window left no room for its reply"
                raise ModelError("overflow", message, OVERFLOW.remedy, request_bytes=reply.request_bytes)
            if reply.ending == "cut":
                raise _Cut(not self._more_room and self._output(request, True) > self._output(request, False))
            # Faults get their correction first. Only items that have all arrived can then be given up for them.
            all_arrived = len(self._named) == len(self._opening.items)
            if is_final_answer and (not faults or (corrected and self._named and not all_arrived)):
                raise _ItemsMissing(self._named)
            purpose: Purpose = "retrieval" if asked_for_source and self._rounds else "correction"
            cause = "" if purpose == "retrieval" else _what_is_wrong(reply, faults, asked_for_source)
            if purpose == "correction" and corrected:
                raise Unusable(f"the model gave no usable answer, even when asked again ({cause})", _ASK_AGAIN)
            corrected = corrected or purpose == "correction"
            request = await self._next_request(request, reply, faults, missing, purpose)
            why = CallPurpose(self.stage.name, purpose, cause)

    def _check_size(self, request: Request) -> None:
        """Raises the overflow that is sure to come. A single item is always tried once, as its text may fit.

        After a refusal for rate it is tried too: that costs nothing, and the refusal may have been an outage.
        """
        if not self._window.would_refuse(self.stage.model.size(request)):
            return
        if isinstance(self._retry_after, ModelError) and not self._retry_after.is_for_rate:
            raise ModelError("overflow", self._retry_after.message, self._retry_after.remedy)
        if len(self.talk.items) > 1:
            raise ModelError("overflow", "the model has refused a request of this size", OVERFLOW.remedy)

    def _output(self, request: Request, more_room: bool) -> int:
        model = self.stage.model
        return self.review.meter.output_tokens(model, model.size(request), self.stage.name, more_room)

    async def _call(self, request: Request, why: CallPurpose) -> Reply:
        request = replace(request, max_output_tokens=self._output(request, self._more_room))
        size = self.stage.model.size(request)
        can_shrink = _may_split(self.review) if len(self.talk.items) > 1 else _has_shrunk(size, self._retry_after)
        try:
            return await self.review.meter.call(self.stage.model, request, why, can_shrink)
        except ModelError as error:
            if error.kind == "overflow" and error.request_bytes:
                self._window.observe_overflow(size)
            raise

    def _is_over_window(self, request: Request) -> bool:
        """Uses the window as it is known now, since a conversation beside this one may have revealed it."""
        if self._window.safe_bytes is None:
            return False
        always_safe = prefix_size(request.system, self.stage.tool) + ALWAYS_KEPT_BYTES
        return self.stage.model.size(request) > max(self._window.safe_bytes, always_safe)

    def _check_prompt_arrived(self, request: Request, reply: Reply) -> bool:
        """Judges by the server's count of tokens. Without one, a request that may pass the window is not trusted."""
        if self._window.observe(self.stage.model.size(request), reply):
            return False
        needs_proof = self._opening.items and not self._opening.has_copy and not self._window.counts_tokens
        return not (needs_proof and self._is_over_window(request))

    def _learn_from_gap(self, request: Request, reply: Reply) -> None:
        size = self.stage.model.size(request)
        if gap := receipts.gap_bytes(self._opening.items, self._named, size):
            self._window.observe_gap(size, reply, gap)

    async def _commit(self, reply: Reply, is_trusted: bool) -> list[str]:
        """Records the reply and returns its faults. One that is not trusted keeps its findings, and closes nothing."""
        known = (retrieval.TOOL.name, self.stage.tool.name)
        faults = [
            "A tool call was not one valid JSON object." if call.name in known else "There is no such tool."
            for call in reply.calls
            if call.arguments is None or call.name not in known
        ]
        # What was lost may have been a finding, so the rest of such a reply closes nothing.
        whole = reply.ending == "whole" and not faults and is_trusted
        items = self._opening.items
        records = [c.arguments for c in reply.calls if c.name == self.stage.tool.name and c.arguments is not None]
        for record in records:
            self._named |= receipts.named_in(record, items)
        received = receipts.received(items, self._named)
        for record in records:
            faults += await self.stage.record(
                self.talk, _redacted(receipts.with_own_ids(record, items, received)), whole
            )
        return faults

    async def _next_request(
        self, request: Request, reply: Reply, faults: Sequence[str], missing: Sequence[str], purpose: Purpose
    ) -> Request:
        asks = [truncate("\n".join(["Not accepted; send these again, corrected:", *faults]), 1500)] if faults else []
        if missing:
            asks.append(f"Finish with `{self.stage.tool.name}` for all that you have not yet recorded.")
        results = {call.id: "Noted." for call in reply.calls if call.id}
        bare = _extended(request, reply, Prompt("\n".join([*asks, ANSWER_NOW]), results))
        retrievals = [call for call in reply.calls if call.name == retrieval.TOOL.name and call.arguments]
        if retrievals:
            wanted = {"requests": [each for call in retrievals for each in _requests_of(call.arguments or {})]}
            text = await self._retrieve(wanted, self.stage.model.size(bare)) if purpose == "retrieval" else None
            if text is None:
                await self._note_refused_retrieval()
            first, *others = retrievals
            results |= {call.id: "Answered with the first call." for call in others if call.id}
            if first.id:
                results[first.id] = text or "Not served."
            elif text:
                asks.insert(0, text)
        asks.append(rounds_notice(self.review, self._rounds))
        return _extended(request, reply, Prompt("\n\n".join(asks), results))

    async def _retrieve(self, arguments: Json, size_so_far: int) -> str:
        limits = self.review.limits
        free = int((self._opening.max_bytes - size_so_far - ENVELOPE_BYTES) * 0.95)
        self._rounds -= 1
        room = int(free * (0.5 if self._rounds else 0.75))
        served = await retrieval.serve(self.review, arguments, room, limits.max_retrieval_requests)
        self.talk.read += served.read
        self.talk.lookups += served.lookups
        size = sent_size(served.text)
        has_room = free - size > LEAST_RETRIEVAL_BYTES
        self._rounds = affordable_rounds(self.stage, size_so_far + size, self._rounds) if has_room else 0
        await self.review.journal.commit(
            SourceRetrieved(
                stage=self.stage.name, requests=served.requests, result_bytes=size, left_out=served.left_out
            )
        )
        return served.text

    async def _note_refused_retrieval(self) -> None:
        text = f"During {self.stage.name}, the model asked for more source than its retrieval budget allowed."
        key = self.stage.ledger_name(self.talk.items[0])
        await self.review.journal.commit(LimitationNoted(key=key, text=text), Noted(topic="limit", text="retrieval"))


def _requests_of(arguments: Json) -> list[Any]:
    return listed(arguments, "requests") if "requests" in arguments else [arguments]


def _extended(request: Request, reply: Reply, turn: Prompt) -> Request:
    return replace(request, turns=(*request.turns, reply, turn))


def _what_is_wrong(reply: Reply, faults: Sequence[str], asked_for_source: bool) -> str:
    if faults:
        return "invalid record"
    if asked_for_source:
        return "retrieval past its budget"
    return "no record in the reply" if reply.text.strip() else "empty reply"


def _redacted(value: Any, depth: int = 0) -> Any:
    """Quotes are spared: they are replaced by the redacted source that they match."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, dict | list) and depth > 8:
        return None
    if isinstance(value, dict):
        return {key: each if key == "quote" else _redacted(each, depth + 1) for key, each in value.items()}
    return [_redacted(each, depth + 1) for each in value] if isinstance(value, list) else value
