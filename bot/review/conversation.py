"""The one conversation loop. A stage supplies a prompt, a record tool, and which items are open."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from bot.core.budget import Amount
from bot.core.errors import DiffproofError, LimitReached
from bot.core.exchange import Json, Model, ModelError, Prompt, Reply, Request, Tool
from bot.core.fact import Fact, ItemUnfinished, LimitationNoted, Noted, Purpose, SourceRetrieved, StageName
from bot.core.markup import clipped
from bot.core.pin import Lookup
from bot.core.text import Excerpt
from bot.core.value import sent_size
from bot.model.meter import Why
from bot.review import retrieval
from bot.review.desk import Desk
from bot.review.records import listed
from bot.source.redaction import redact

_ENVELOPE_BYTES = 700
_ASK_AGAIN = "Review again. If it happens again, choose a more capable model."
_ANSWER_NOW = "No retrieval is left. Answer now, and say what you could not check."


@dataclass
class Talk:
    """What one conversation has been shown."""

    items: list[str]
    read: list[Excerpt] = field(default_factory=list)
    context: dict[str, list[Excerpt]] = field(default_factory=dict)
    lookups: list[Lookup] = field(default_factory=list)
    # The changed files that were shown, as scopes or beside them.
    changed_paths: set[str] = field(default_factory=set)


class Stage(ABC):
    name: StageName
    tool: Tool

    def __init__(self, desk: Desk, model: Model) -> None:
        self.desk = desk
        self.model = model

    @abstractmethod
    def system(self, items: Sequence[str]) -> str: ...

    @abstractmethod
    async def opening(self, talk: Talk, room: int) -> list[str]:
        """The blocks of the first message. Only the items themselves may pass `room`."""

    @abstractmethod
    async def record(self, talk: Talk, arguments: Json, whole: bool) -> list[str]:
        """Commits what is valid and returns the faults of the rest. A reply that is not `whole` closes nothing."""

    @abstractmethod
    def is_open(self, item: str) -> bool: ...

    def ledger_name(self, item: str) -> str:
        return item

    def still_open(self, items: Sequence[str]) -> list[str]:
        return [item for item in items if self.is_open(item)]


def opening_room(max_request_bytes: int, system: str, tool: Tool) -> int:
    """Half of what the fixed prefix leaves. The other half is for retrieval and corrections."""
    return (max_request_bytes - prefix_size(system, tool)) // 2


def prefix_size(system: str, tool: Tool) -> int:
    tools = [(each.description, each.schema) for each in (retrieval.TOOL, tool)]
    return sent_size(system) + len(json.dumps(tools, separators=(",", ":"))) + _ENVELOPE_BYTES


async def first_request(stage: Stage, talk: Talk) -> tuple[Request, int]:
    """The request, and how many retrieval rounds the budget can promise."""
    desk, system = stage.desk, stage.system(talk.items)
    blocks = await stage.opening(talk, opening_room(desk.limits.max_request_bytes, system, stage.tool) - 100)
    text = "\n\n".join(block for block in blocks if block)
    rounds = _affordable_rounds(stage, prefix_size(system, stage.tool) + len(text), desk.limits.max_retrieval_rounds)
    turn = Prompt(f"{text}\n\n{_rounds_notice(desk, rounds)}")
    return Request(system, (retrieval.TOOL, stage.tool), (turn,), desk.limits.max_output_tokens), rounds


async def converse_all(stage: Stage, batches: Sequence[Sequence[str]], holds: Sequence[Amount] = ()) -> None:
    """One conversation a batch, started in order. `holds` is what the meter holds for each first request."""
    waiting = iter(enumerate(batches))

    async def work() -> None:
        for index, batch in waiting:
            await converse(stage, batch, hold=holds[index] if holds else None)

    workers = [asyncio.create_task(work()) for _ in batches[: stage.desk.limits.max_concurrent_calls]]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
        await asyncio.gather(*workers, return_exceptions=True)


async def converse(stage: Stage, items: Sequence[str], hold: Amount | None = None, split_for: str = "") -> None:
    """Ends with every item closed, or recorded as unfinished with its cause."""
    desk = stage.desk
    conversation = _Conversation(stage, Talk(stage.still_open(items)), hold)
    try:
        await conversation.run(Why(stage.name, "split" if split_for else "first", split_for, hold is not None))
    except DiffproofError as error:
        left = stage.still_open(items)
        too_much = isinstance(error, ModelError) and error.kind == "overflow"
        splits = sum(charge.purpose == "split" for charge in desk.state.charges.values())
        # The ceiling on conversations: splitting may take half of a run's calls.
        if too_much and len(conversation.talk.items) > 1 and splits < desk.limits.max_calls // 2:
            half = (len(left) + 1) // 2
            for part in filter(None, (left[:half], left[half:])):
                await converse(stage, part, split_for="cut reply" if isinstance(error, _Cut) else "overflow")
        else:
            await give_up(desk, stage.name, [stage.ledger_name(item) for item in left], error)
    finally:
        conversation.release_hold()


async def give_up(desk: Desk, stage: StageName, names: Sequence[str], error: DiffproofError) -> None:
    facts: list[Fact] = [
        ItemUnfinished(stage=stage, item=name, cause=error.message, remedy=error.remedy) for name in names
    ]
    if isinstance(error, LimitReached) and (note := Noted(topic="limit", text=error.limit)) not in desk.state.notes:
        facts.append(note)
    await desk.journal.commit(*facts)


class Unusable(DiffproofError):
    """The model answered, but not with what the stage needs."""


class _Cut(ModelError):
    def __init__(self) -> None:
        super().__init__("overflow", "the model's reply was cut off", "Raise `max_output_tokens`, or lower the effort.")


class _Conversation:
    def __init__(self, stage: Stage, talk: Talk, hold: Amount | None) -> None:
        self.stage = stage
        self.desk = stage.desk
        self.talk = talk
        self._hold = hold or Amount()
        self._rounds = 0

    def release_hold(self) -> None:
        self.desk.meter.held -= self._hold
        self._hold = Amount()

    async def run(self, why: Why) -> None:
        if not self.talk.items:
            return
        self.desk.meter.check(self.stage.model, why)
        self.release_hold()
        request, self._rounds = await first_request(self.stage, self.talk)
        corrected = False
        while True:
            reply = await self.desk.meter.call(self.stage.model, request, why)
            if reply.ending == "refused":
                raise Unusable("the model refused to answer", _ASK_AGAIN)
            faults = await self._commit(reply)
            missing = self.stage.still_open(self.talk.items)
            if not missing and not faults:
                return
            if reply.ending == "cut":
                raise _Cut()
            asked_for_source = any(call.name == retrieval.TOOL.name and call.arguments for call in reply.calls)
            purpose: Purpose = "retrieval" if asked_for_source and self._rounds else "correction"
            cause = "" if purpose == "retrieval" else _what_is_wrong(reply, faults, asked_for_source)
            if purpose == "correction" and corrected:
                raise Unusable(f"the model gave no usable answer, even when asked again ({cause})", _ASK_AGAIN)
            corrected = corrected or purpose == "correction"
            request = await self._next_request(request, reply, faults, missing, purpose)
            why = Why(self.stage.name, purpose, cause)

    async def _commit(self, reply: Reply) -> list[str]:
        known = (retrieval.TOOL.name, self.stage.tool.name)
        faults = [
            "A tool call was not one valid JSON object." if call.name in known else "There is no such tool."
            for call in reply.calls
            if call.arguments is None or call.name not in known
        ]
        # What was lost may have been a finding, so the rest of such a reply closes nothing.
        whole = reply.ending == "whole" and not faults
        for call in reply.calls:
            if call.name == self.stage.tool.name and call.arguments is not None:
                faults += await self.stage.record(self.talk, _redacted(call.arguments), whole)
        return faults

    async def _next_request(
        self, request: Request, reply: Reply, faults: Sequence[str], missing: Sequence[str], purpose: Purpose
    ) -> Request:
        asks = [clipped("\n".join(["Not accepted; send these again, corrected:", *faults]), 1500)] if faults else []
        if missing:
            asks.append(f"Still open: {', '.join(missing)}. Answer with `{self.stage.tool.name}`.")
        results = {call.id: "Noted." for call in reply.calls if call.id}
        bare = _extended(request, reply, Prompt("\n".join([*asks, _ANSWER_NOW]), results))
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
        asks.append(_rounds_notice(self.desk, self._rounds))
        return _extended(request, reply, Prompt("\n\n".join(asks), results))

    async def _retrieve(self, arguments: Json, size_so_far: int) -> str:
        limits = self.desk.limits
        free = int((limits.max_request_bytes - size_so_far - _ENVELOPE_BYTES) * 0.95)
        self._rounds -= 1
        room = int(free * (0.5 if self._rounds else 0.75))
        served = await retrieval.serve(self.desk, arguments, room, limits.max_retrieval_requests)
        self.talk.read += served.read
        self.talk.lookups += served.lookups
        size = sent_size(served.text)
        self._rounds = _affordable_rounds(self.stage, size_so_far + size, self._rounds) if free - size > 3000 else 0
        await self.desk.journal.commit(
            SourceRetrieved(
                stage=self.stage.name, requests=served.requests, result_bytes=size, left_out=served.left_out
            )
        )
        return served.text

    async def _note_refused_retrieval(self) -> None:
        text = f"During {self.stage.name}, the model asked for more source than its retrieval budget allowed."
        key = self.stage.ledger_name(self.talk.items[0])
        await self.desk.journal.commit(LimitationNoted(key=key, text=text), Noted(topic="limit", text="retrieval"))


def _requests_of(arguments: Json) -> list[Any]:
    return listed(arguments, "requests") if "requests" in arguments else [arguments]


def _extended(request: Request, reply: Reply, turn: Prompt) -> Request:
    return replace(request, turns=(*request.turns, reply, turn))


def _affordable_rounds(stage: Stage, size: int, most: int) -> int:
    """A round is promised only if the budget holds the call that it takes, besides the one about to be made."""
    meter = stage.desk.meter
    call = meter.price(stage.model, size)
    return next((rounds for rounds in range(most, 0, -1) if meter.affords(call * (rounds + 1), stage.name)), 0)


def _rounds_notice(desk: Desk, rounds: int) -> str:
    if not rounds:
        return _ANSWER_NOW
    return f"Retrieval rounds left: {rounds}, of {desk.limits.max_retrieval_requests} requests each."


def _what_is_wrong(reply: Reply, faults: Sequence[str], asked_for_source: bool) -> str:
    if faults:
        return "invalid record"
    if asked_for_source:
        return "retrieval past its budget"
    if reply.calls:
        return "missing items"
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
