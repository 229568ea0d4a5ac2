"""The one way to call a model: checks the budget, records the charge, sends, retries, and records the result."""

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
from bot.model.faults import TOO_LARGE_FOR_RATE_LIMIT
from bot.model.health import Health
from bot.model.pacing import Pacer
from bot.model.window import ContextWindow, output_after_refusal

RETRIES = 3
FIRST_WAIT_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 60
# Rate-limit errors that last longer than this, with no answer in between, count as an outage.
RATE_PATIENCE_SECONDS = 180
# A per-minute limit has reset after this long, so a request that is still refused may be too large for it.
RATE_WINDOW_SECONDS = 75
# Unless the provider says that the output limit is the problem, it is never lowered below this.
_MIN_GUESSED_OUTPUT_TOKENS = 4096
_MIN_TIMEOUT_SECONDS = 0.001


@dataclass(frozen=True, slots=True)
class CallPurpose:
    """Why a call is made. The ledger records it with the call's charge."""

    stage: StageName
    purpose: Purpose
    cause: str = ""
    # Whether budget was reserved for this call. If so, it may also use what is reserved for other scopes.
    reserved: bool = False


class Meter:
    """Makes all of one run's model calls, and keeps them within the run's limits."""

    def __init__(self, journal: Journal, limits: Limits, redact: Callable[[str], str]) -> None:
        self._journal = journal
        self._limits = limits
        self._redact = redact
        # What has been spent, plus the most that the calls in flight can cost.
        self._used = budget.spent(journal.state)
        self._clock = RunClock(journal.state.elapsed)
        self._in_flight = 0
        self._settled = asyncio.Event()
        self._one_retry_at_a_time = asyncio.Lock()
        self._health: dict[str, Health] = defaultdict(Health)
        self._pacers: dict[str, Pacer] = defaultdict(lambda: Pacer(limits.max_concurrent_calls))
        self._windows: dict[str, ContextWindow] = defaultdict(ContextWindow)
        # The budget reserved for the first requests of scopes that have not been sent yet.
        self.reserved_for_scopes = BudgetUsage()

    @property
    def elapsed(self) -> float:
        """The run's running time, without its waits for a rate limit."""
        return round(self._clock.elapsed, 3)

    @property
    def outage(self) -> Unavailable | None:
        """The error that suggests that one of the run's models is down, if there is one."""
        return next((health.outage for health in self._health.values() if health.outage), None)

    def add_elapsed(self, seconds: float) -> None:
        """Adds time that the run took before it had a meter, such as for the fetch."""
        self._clock.add(seconds)

    def window(self, model: Model) -> ContextWindow:
        """Returns what this run has learned about the model's context window."""
        return self._windows[model.name]

    def output_tokens(self, model: Model, request_bytes: int, stage: StageName, wants_more: bool = False) -> int:
        """Returns the output limit for a call.

        `wants_more` doubles the usual limit, as far as the settings, the model and the budget allow.
        """
        usual = self._usual_output_tokens(model)
        if not wants_more:
            return usual
        more = min(2 * usual, self._limits.max_output_tokens, self.window(model).max_output_tokens or 2 * usual)
        return more if self.can_afford(self.estimate_usage(model, request_bytes, more), stage) else usual

    def estimate_usage(self, model: Model, request_bytes: int, output_tokens: int | None = None) -> BudgetUsage:
        """Returns the most budget that a call of this size is expected to use."""
        return BudgetUsage(
            1, request_bytes, model.cost(request_bytes, output_tokens or self._usual_output_tokens(model)) or 0
        )

    def can_afford(self, amount: BudgetUsage, stage: StageName) -> bool:
        """Whether the stage can spend `amount` without using the budget that is reserved for scopes."""
        return budget.exceeded_limit(self._used + self.reserved_for_scopes + amount, stage, self._limits) is None

    def raise_if_stopped(self, model: Model, call_purpose: CallPurpose) -> None:
        """Raises the error that `call` would raise for any request, so that callers need not build one first."""
        if halt := self._health[model.name].reason_to_stop(call_purpose.stage):
            raise halt
        if self.elapsed >= budget.max_seconds_for(call_purpose.stage, self._limits):
            raise budget.limit_error("max_seconds", f"{self._limits.max_seconds:g} seconds")
        if not self._in_flight and (
            refusal := budget.exceeded_limit(self._used + BudgetUsage(1, 1), call_purpose.stage, self._limits)
        ):
            raise refusal

    async def call(self, model: Model, request: Request, call_purpose: CallPurpose, can_shrink: bool = False) -> Reply:
        """Sends a request within the budget, and retries transient failures.

        Raises LimitReached, ModelError, or Unavailable once retries have not helped. `can_shrink` says that the caller
        would respond to an overflow with a smaller request.
        """
        try:
            return await self._call_with_pacing(model, request, call_purpose, can_shrink)
        except ModelError as error:
            if error.kind != "transient":
                raise
            failure = error
        answers_before = self._health[model.name].answers
        # Calls retry one at a time, so that the first to detect an outage stops the rest. A call that may have been
        # billed skips the lock: it may stall again, and must not keep the others waiting.
        async with nullcontext() if failure.maybe_billed else self._one_retry_at_a_time:
            for attempt in range(RETRIES):
                self.raise_if_stopped(model, call_purpose)
                wait = (failure.retry_after or 0) + FIRST_WAIT_SECONDS * 2**attempt * random.uniform(0.5, 1.5)
                if wait > LONGEST_WAIT_SECONDS:
                    break
                await asyncio.sleep(wait)
                try:
                    return await self._call_with_pacing(
                        model, request, replace(call_purpose, purpose="retry", cause=""), can_shrink
                    )
                except ModelError as error:
                    if error.kind != "transient":
                        raise
                    failure = error
            raise self._give_up(model, call_purpose.stage, failure, answers_before)

    def _usual_output_tokens(self, model: Model) -> int:
        usual = self._limits.usual_output_tokens
        return min(usual, self.window(model).usual_output_tokens or usual)

    def _give_up(self, model: Model, stage: StageName, failure: ModelError, answers_before: int) -> Unavailable:
        """Records that a call has used up its retries, and returns the error to raise."""
        health, state = self._health[model.name], self._journal.state
        error = Unavailable(failure.message, failure.remedy, failure.retry_after)
        # While other calls get answers, one failing request must not stop them.
        if failure.retry_after or (failure.is_down and health.answers == answers_before):
            health.halt(error)
        elif health.answers == answers_before:
            stage_had_answers = any(
                settled.outcome != "error" and state.charges[call].stage == stage
                for call, settled in state.settlements.items()
            )
            health.record_failed_request(stage, error, stage_had_answers)
        return error

    async def _call_with_pacing(
        self, model: Model, request: Request, call_purpose: CallPurpose, can_shrink: bool
    ) -> Reply:
        """Sends a request until the provider accepts it, waiting out rate limits and correcting refused settings.

        A lowered output limit is kept for the rest of the run only once a request with it has been answered, since the
        refusal may have had another cause.
        """
        pacer, usual = self._pacers[model.name], self._usual_output_tokens(model)
        lowered_after: ModelError | None = None
        with self._clock.track_call():
            while True:
                with self._clock.track_wait():
                    await pacer.acquire()
                try:
                    reply = await self._charge_and_send(model, request, call_purpose)
                except ModelError as error:
                    if error.corrected_request:
                        asked, offered = request.max_output_tokens, error.corrected_request.max_output_tokens
                        next_request = replace(
                            error.corrected_request, max_output_tokens=output_after_refusal(asked, usual, offered)
                        )
                    elif error.is_rate_limit and error.kind == "transient":
                        next_request = self._slow_down(model, request, error, can_shrink)
                    else:
                        raise
                    if next_request.max_output_tokens < request.max_output_tokens:
                        lowered_after = error
                    request = next_request
                else:
                    if lowered_after:
                        is_cap = lowered_after.kind in ("fatal", "rejected")
                        self.window(model).observe_output(request.max_output_tokens, usual, is_cap)
                    return reply
                finally:
                    pacer.release()

    def _slow_down(self, model: Model, request: Request, refusal: ModelError, can_shrink: bool) -> Request:
        """Pauses the model's calls and returns the request to send next, or raises if waiting would not help.

        If rate-limit errors outlast the limit's window, the request may be too large. First the output limit is
        lowered, and then the caller is asked for less input. It is an outage only when nothing smaller is left to try.
        """
        pacer, wait = self._pacers[model.name], refusal.retry_after or 0
        can_lower = request.max_output_tokens // 2 >= _MIN_GUESSED_OUTPUT_TOKENS
        outlasted_window = pacer.seconds_refused > RATE_WINDOW_SECONDS and wait <= RATE_WINDOW_SECONDS
        tries_smaller = outlasted_window and (can_lower or can_shrink)
        if not tries_smaller and pacer.seconds_refused + wait > RATE_PATIENCE_SECONDS:
            outage = Unavailable(refusal.message, refusal.remedy, refusal.retry_after)
            self._health[model.name].halt(outage)
            raise outage
        pacer.record_refusal(refusal.retry_after)
        if tries_smaller and can_lower:
            return replace(request, max_output_tokens=request.max_output_tokens // 2)
        if tries_smaller:
            size = refusal.request_bytes
            raise ModelError(
                "overflow", refusal.message, TOO_LARGE_FOR_RATE_LIMIT.remedy, request_bytes=size, is_rate_limit=True
            )
        return request

    async def _charge_and_send(self, model: Model, request: Request, call_purpose: CallPurpose) -> Reply:
        """Sends a request once, recording its charge before and its settlement after."""
        size = model.size(request)
        if size > self._limits.max_request_bytes:
            raise ModelError("overflow", "the request would pass `max_request_bytes`", "Raise `max_request_bytes`.")
        estimate = self.estimate_usage(model, size, request.max_output_tokens)
        await self._take_budget(model, estimate, call_purpose)
        actual, mark = BudgetUsage(), self._clock.mark()
        try:
            charge = CallCharged(
                call=uuid4().hex[:12],
                stage=call_purpose.stage,
                purpose=call_purpose.purpose,
                cause=call_purpose.cause,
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
                self._clock.refund(mark)
        finally:
            self._used += actual - estimate
            self._in_flight -= 1
            self._settled.set()
        if isinstance(outcome, ModelError):
            raise outcome
        response = self._redact(outcome.raw_response.decode(errors="replace")).encode()
        await self._journal.ledger.keep_exchange(charge.call, outcome.raw_request, response)
        return outcome

    async def _take_budget(self, model: Model, amount: BudgetUsage, call_purpose: CallPurpose) -> None:
        """Takes `amount` from the budget for a call, waiting for calls in flight if they may free enough."""
        while True:
            self.raise_if_stopped(model, call_purpose)
            total = self._used + amount
            if not call_purpose.reserved:
                total += self.reserved_for_scopes
            refusal = budget.exceeded_limit(total, call_purpose.stage, self._limits)
            if refusal is None:
                self._used += amount
                self._in_flight += 1
                return
            if not self._in_flight:
                raise refusal
            # Calls in flight are charged for their largest possible output, and most of that is freed when they end.
            self._settled.clear()
            await self._settled.wait()

    async def _send(self, model: Model, request: Request, charge: CallCharged) -> Reply | ModelError:
        """Returns the reply or the error, after updating the model's health and pacer."""
        seconds_left = budget.max_seconds_for(charge.stage, self._limits) - self.elapsed
        timeout = max(min(self._limits.max_call_seconds, seconds_left), _MIN_TIMEOUT_SECONDS)
        try:
            reply = await model.send(request, max_bytes=charge.request_bytes, timeout=timeout)
        except ModelError as error:
            if error.kind == "fatal" and not error.corrected_request:
                self._health[model.name].halt(error)
            if error.maybe_billed:
                self._pacers[model.name].record_accepted()
            return error
        self._health[model.name].record_answer()
        self._pacers[model.name].record_accepted()
        return reply


def _settlement(charge: CallCharged, outcome: Reply | ModelError, seconds: float, elapsed: float) -> CallSettled:
    """Returns the fact that records what a call cost.

    If the cost is not known, as after an interrupted stream, the whole charge is kept.
    """
    settled = CallSettled(
        call=charge.call,
        outcome="error",
        request_bytes=outcome.request_bytes,
        cost_usd=charge.cost_usd,
        seconds=round(seconds, 3),
        elapsed=elapsed,
    )
    if isinstance(outcome, ModelError):
        if outcome.is_rate_limit:
            return settled.model_copy(update={"outcome": "rate_limited", "request_bytes": 0, "cost_usd": None})
        is_free = charge.cost_usd is not None and not outcome.maybe_billed
        return settled.model_copy(update={"cost_usd": 0.0}) if is_free else settled
    usage = outcome.usage
    observed = {
        "outcome": _outcome_name(outcome),
        "cost_usd": charge.cost_usd if usage.cost_usd is None else usage.cost_usd,
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cached_tokens": usage.cached_tokens,
    }
    return settled.model_copy(update=observed)


def _outcome_name(reply: Reply) -> str:
    if reply.ending != "whole":
        return reply.ending
    if any(call.id for call in reply.calls):
        return "tool_call"
    return "text" if reply.text.strip() else "empty"
