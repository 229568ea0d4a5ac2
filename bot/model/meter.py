"""The one way to call a model: checks the budget, charges the ledger, sends, retries and settles."""

import asyncio
import random
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from uuid import uuid4

from bot.core.config.limits import Limits
from bot.core.errors import Unavailable
from bot.core.ledger import budget
from bot.core.ledger.budget import BudgetUsage
from bot.core.ledger.facts import CallCharged, CallSettled, Purpose, StageName
from bot.core.ledger.state import Journal
from bot.core.model import Model, ModelError, Reply, Request
from bot.model.clock import RunClock
from bot.model.faults import OVER_RATE
from bot.model.health import Health
from bot.model.pacing import Pacer
from bot.model.window import Window, output_after_refusal

RETRIES = 3
FIRST_WAIT_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 60
# Refusals for rate that last longer than this, with no answer in between, are an outage.
RATE_PATIENCE_SECONDS = 180
# A limit per minute has been renewed by then, so a request that is still refused may never fit it.
RATE_WINDOW_SECONDS = 75
# The output is not lowered beyond this on a guess.
_LEAST_GUESSED_OUTPUT_TOKENS = 4096


@dataclass(frozen=True, slots=True)
class CallPurpose:
    """`reserved` marks a call that budget was held for, which need not leave room for the other holds."""

    stage: StageName
    purpose: Purpose
    cause: str = ""
    reserved: bool = False


class Meter:
    def __init__(self, journal: Journal, limits: Limits, redact: Callable[[str], str]) -> None:
        self._journal = journal
        self._limits = limits
        self._redact = redact
        self._used = budget.spent(journal.state)
        self._clock = RunClock(journal.state.elapsed)
        self._in_flight = 0
        self._settled = asyncio.Event()
        self._one_retry_at_a_time = asyncio.Lock()
        self._health: dict[str, Health] = defaultdict(Health)
        self._pacers: dict[str, Pacer] = defaultdict(lambda: Pacer(limits.max_concurrent_calls))
        self._windows: dict[str, Window] = defaultdict(Window)
        # Set aside for the first requests of scopes that have not been sent yet.
        self.held = BudgetUsage()

    @property
    def elapsed(self) -> float:
        """The run's running time, without its waits for a rate limit."""
        return round(self._clock.elapsed, 3)

    @property
    def outage(self) -> Unavailable | None:
        return next((health.outage for health in self._health.values() if health.outage), None)

    def count_time(self, seconds: float) -> None:
        """Adds what the run took before it had a meter, such as the fetch."""
        self._clock.add(seconds)

    def window(self, model: Model) -> Window:
        return self._windows[model.name]

    def output_tokens(self, model: Model, request_bytes: int, stage: StageName, more_room: bool = False) -> int:
        """The output for a call to ask for. `more_room` doubles it, as far as the limit and the budget allow."""
        usual = self._usual_output(model)
        more = min(2 * usual, self._limits.max_output_tokens, self.window(model).most_output_tokens or 2 * usual)
        return more if more_room and self.affords(self.price(model, request_bytes, more), stage) else usual

    def price(self, model: Model, request_bytes: int, output_tokens: int | None = None) -> BudgetUsage:
        return BudgetUsage(1, request_bytes, model.cost(request_bytes, output_tokens or self._usual_output(model)) or 0)

    def affords(self, amount: BudgetUsage, stage: StageName) -> bool:
        return budget.refusal(self._used + self.held + amount, stage, self._limits) is None

    def check(self, model: Model, why: CallPurpose) -> None:
        """Raises what `call` would for any request, so that none is built in vain."""
        if halt := self._health[model.name].reason_to_stop(why.stage):
            raise halt
        if self.elapsed >= budget.seconds_for(why.stage, self._limits):
            raise budget.exhausted("max_seconds", f"{self._limits.max_seconds:g} seconds")
        if not self._in_flight and (refusal := budget.refusal(self._used + BudgetUsage(1, 1), why.stage, self._limits)):
            raise refusal

    async def call(self, model: Model, request: Request, why: CallPurpose, can_shrink: bool = False) -> Reply:
        """Raises LimitReached, ModelError, or Unavailable once retries have not helped.

        `can_shrink` says that the caller would answer an overflow with a smaller request.
        """
        try:
            return await self._call_at_pace(model, request, why, can_shrink)
        except ModelError as error:
            if error.kind != "transient":
                raise
            failure = error
        answers_before = self._health[model.name].answers
        # During an outage one call's retries serve for all. A request that stalls must not keep the others waiting.
        async with nullcontext() if failure.maybe_billed else self._one_retry_at_a_time:
            for attempt in range(RETRIES):
                self.check(model, why)
                wait = (failure.retry_after or 0) + FIRST_WAIT_SECONDS * 2**attempt * random.uniform(0.5, 1.5)
                if wait > LONGEST_WAIT_SECONDS:
                    break
                await asyncio.sleep(wait)
                try:
                    return await self._call_at_pace(model, request, replace(why, purpose="retry", cause=""), can_shrink)
                except ModelError as error:
                    if error.kind != "transient":
                        raise
                    failure = error
            raise self._give_up(model, why.stage, failure, answers_before)

    def _usual_output(self, model: Model) -> int:
        usual = self._limits.usual_output_tokens
        return min(usual, self.window(model).usual_output_tokens or usual)

    def _give_up(self, model: Model, stage: StageName, failure: ModelError, answers_before: int) -> Unavailable:
        health, state = self._health[model.name], self._journal.state
        error = Unavailable(failure.message, failure.remedy, failure.retry_after)
        # While other calls get answers, one failing request must not stop them.
        if failure.retry_after or (failure.is_down and health.answers == answers_before):
            health.halt(error)
        elif health.answers == answers_before:
            answered = (
                state.charges[call] for call, settled in state.settlements.items() if settled.outcome != "error"
            )
            health.note_lost_request(stage, error, any(charge.stage == stage for charge in answered))
        return error

    async def _call_at_pace(self, model: Model, request: Request, why: CallPurpose, can_shrink: bool) -> Reply:
        """Makes one call that the provider takes on: waits out refusals for rate, and corrects a refused setting.

        A lower output is kept for the run only once it has been answered, since the refusal may have had another cause.
        """
        pacer, usual = self._pacers[model.name], self._usual_output(model)
        lowered_after: ModelError | None = None
        with self._clock.calling():
            while True:
                with self._clock.held_back():
                    await pacer.enter()
                try:
                    reply = await self._attempt(model, request, why)
                except ModelError as error:
                    if error.corrected:
                        asked, offered = request.max_output_tokens, error.corrected.max_output_tokens
                        again = replace(error.corrected, max_output_tokens=output_after_refusal(asked, usual, offered))
                    elif error.is_for_rate and error.kind == "transient":
                        again = self._slow_down(model, request, error, can_shrink)
                    else:
                        raise
                    if again.max_output_tokens < request.max_output_tokens:
                        lowered_after = error
                    request = again
                else:
                    if lowered_after:
                        is_cap = lowered_after.kind in ("fatal", "rejected")
                        self.window(model).observe_output(request.max_output_tokens, usual, is_cap)
                    return reply
                finally:
                    pacer.leave()

    def _slow_down(self, model: Model, request: Request, refusal: ModelError, can_shrink: bool) -> Request:
        """Pauses the model's calls and returns the request to send next, or raises if waiting is of no use.

        Refusals that outlast the limit's window may be for the request's size, so first the output is lowered and then
        the input. They are an outage only when nothing smaller is left to try.
        """
        pacer, wait = self._pacers[model.name], refusal.retry_after or 0
        can_lower = request.max_output_tokens // 2 >= _LEAST_GUESSED_OUTPUT_TOKENS
        tries_smaller = wait <= RATE_WINDOW_SECONDS < pacer.refused_for and (can_lower or can_shrink)
        if not tries_smaller and pacer.refused_for + wait > RATE_PATIENCE_SECONDS:
            outage = Unavailable(refusal.message, refusal.remedy, refusal.retry_after)
            self._health[model.name].halt(outage)
            raise outage
        pacer.note_refusal(refusal.retry_after)
        if tries_smaller and can_lower:
            return replace(request, max_output_tokens=request.max_output_tokens // 2)
        if tries_smaller:
            size = refusal.request_bytes
            raise ModelError("overflow", refusal.message, OVER_RATE.remedy, request_bytes=size, is_for_rate=True)
        return request

    async def _attempt(self, model: Model, request: Request, why: CallPurpose) -> Reply:
        size = model.size(request)
        if size > self._limits.max_request_bytes:
            raise ModelError("overflow", "the request would pass `max_request_bytes`", "Raise `max_request_bytes`.")
        reserved = self.price(model, size, request.max_output_tokens)
        await self._admit(model, reserved, why)
        actual, mark = BudgetUsage(), self._clock.mark()
        try:
            charge = CallCharged(
                call=uuid4().hex[:12],
                stage=why.stage,
                purpose=why.purpose,
                cause=why.cause,
                model=model.name,
                request_bytes=size,
                cost_usd=model.cost(size, request.max_output_tokens),
                elapsed=self.elapsed,
            )
            started = time.monotonic()
            await self._journal.commit(charge)
            outcome = await self._send(model, request, charge)
            settlement = _settlement(charge, outcome, time.monotonic() - started, self.elapsed)
            is_free = settlement.outcome == "rate_limited"
            actual = BudgetUsage() if is_free else BudgetUsage(1, settlement.request_bytes, settlement.cost_usd or 0)
            await self._journal.commit(settlement)
            if is_free:
                self._clock.give_back(mark)
        finally:
            self._used += actual - reserved
            self._in_flight -= 1
            self._settled.set()
        if isinstance(outcome, ModelError):
            raise outcome
        response = self._redact(outcome.raw_response.decode(errors="replace")).encode()
        await self._journal.ledger.keep_exchange(charge.call, outcome.raw_request, response)
        return outcome

    async def _admit(self, model: Model, amount: BudgetUsage, why: CallPurpose) -> None:
        while True:
            self.check(model, why)
            total = self._used + amount + (BudgetUsage() if why.reserved else self.held)
            refusal = budget.refusal(total, why.stage, self._limits)
            if refusal is None:
                self._used += amount
                self._in_flight += 1
                return
            if not self._in_flight:
                raise refusal
            # Calls in flight have reserved their largest output, and will give most of it back.
            self._settled.clear()
            await self._settled.wait()

    async def _send(self, model: Model, request: Request, charge: CallCharged) -> Reply | ModelError:
        seconds_left = budget.seconds_for(charge.stage, self._limits) - self.elapsed
        timeout = max(min(self._limits.max_call_seconds, seconds_left), 0.001)
        try:
            reply = await model.send(request, max_bytes=charge.request_bytes, timeout=timeout)
        except ModelError as error:
            if error.kind == "fatal" and not error.corrected:
                self._health[model.name].halt(error)
            if error.maybe_billed:
                self._pacers[model.name].note_accepted()
            return error
        self._health[model.name].note_answer()
        self._pacers[model.name].note_accepted()
        return reply


def _settlement(charge: CallCharged, outcome: Reply | ModelError, seconds: float, elapsed: float) -> CallSettled:
    """Works out what a call cost. Where that is not known, as after a cut stream, the whole charge stands."""
    settled = CallSettled(
        call=charge.call,
        outcome="error",
        request_bytes=outcome.request_bytes,
        cost_usd=charge.cost_usd,
        seconds=round(seconds, 3),
        elapsed=elapsed,
    )
    if isinstance(outcome, ModelError):
        if outcome.is_for_rate:
            return settled.model_copy(update={"outcome": "rate_limited", "request_bytes": 0, "cost_usd": None})
        is_free = charge.cost_usd is not None and not outcome.maybe_billed
        return settled.model_copy(update={"cost_usd": 0.0}) if is_free else settled
    usage = outcome.usage
    observed = {
        "outcome": _outcome(outcome),
        "cost_usd": charge.cost_usd if usage.cost_usd is None else usage.cost_usd,
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cached_tokens": usage.cached_tokens,
    }
    return settled.model_copy(update=observed)


def _outcome(reply: Reply) -> str:
    if reply.ending != "whole":
        return reply.ending
    if any(call.id for call in reply.calls):
        return "tool_call"
    return "text" if reply.text.strip() else "empty"
