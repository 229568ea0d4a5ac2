"""The one way to call a model: checks the budget, charges the ledger, sends, retries and settles."""

import asyncio
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from uuid import uuid4

from bot.core import budget
from bot.core.budget import Amount
from bot.core.errors import DiffproofError, Unavailable
from bot.core.exchange import Model, ModelError, Reply, Request
from bot.core.fact import CallCharged, CallSettled, Purpose, StageName
from bot.core.ledger import Journal
from bot.core.limits import Limits
from bot.model.window import Window

RETRIES = 3
FIRST_WAIT_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Why:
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
        self._started = time.monotonic() - journal.state.elapsed
        self._in_flight = 0
        self._settled = asyncio.Event()
        self._one_retry_at_a_time = asyncio.Lock()
        self._answers: Counter[str] = Counter()
        self._halted: dict[str, DiffproofError] = {}
        self._windows: dict[str, Window] = defaultdict(Window)
        # Set aside for the first requests of scopes that have not been sent yet.
        self.held = Amount()

    @property
    def elapsed(self) -> float:
        return round(time.monotonic() - self._started, 3)

    @property
    def outage(self) -> Unavailable | None:
        return next((error for error in self._halted.values() if isinstance(error, Unavailable)), None)

    def window(self, model: Model) -> Window:
        return self._windows[model.name]

    def price(self, model: Model, request_bytes: int, output_tokens: int | None = None) -> Amount:
        return Amount(1, request_bytes, model.cost(request_bytes, output_tokens or self._limits.max_output_tokens) or 0)

    def affords(self, amount: Amount, stage: StageName) -> bool:
        return budget.refusal(self._used + self.held + amount, stage, self._limits) is None

    def check(self, model: Model, why: Why) -> None:
        """Raises what `call` would for any request, so that none is built in vain."""
        if halt := self._halted.get(model.name):
            raise halt
        if self.elapsed >= budget.seconds_for(why.stage, self._limits):
            raise budget.exhausted("max_seconds", f"{self._limits.max_seconds:g} seconds")
        if not self._in_flight and (refusal := budget.refusal(self._used + Amount(1, 1), why.stage, self._limits)):
            raise refusal

    async def call(self, model: Model, request: Request, why: Why) -> Reply:
        """Raises LimitReached, ModelError, or Unavailable once the provider seems to be down."""
        try:
            return await self._attempt(model, request, why)
        except ModelError as error:
            if error.kind != "transient":
                raise
            failure = error
        answers_before = self._answers[model.name]
        async with self._one_retry_at_a_time:
            for attempt in range(RETRIES):
                self.check(model, why)
                wait = (failure.retry_after or 0) + FIRST_WAIT_SECONDS * 2**attempt * random.uniform(0.5, 1.5)
                if wait > LONGEST_WAIT_SECONDS:
                    break
                await asyncio.sleep(wait)
                try:
                    return await self._attempt(model, request, replace(why, purpose="retry", cause=""))
                except ModelError as error:
                    if error.kind != "transient":
                        raise
                    failure = error
            outage = Unavailable(failure.message, failure.remedy, failure.retry_after)
            # While other calls get answers, one failing request must not stop them.
            if self._answers[model.name] == answers_before or failure.retry_after:
                self._halted[model.name] = outage
            raise outage

    async def _attempt(self, model: Model, request: Request, why: Why) -> Reply:
        size = model.size(request)
        if size > self._limits.max_request_bytes:
            raise ModelError("overflow", "the request would pass `max_request_bytes`", "Raise `max_request_bytes`.")
        reserved = self.price(model, size)
        await self._admit(model, reserved, why)
        actual = Amount()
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
            await self._journal.commit(charge)
            outcome = await self._send(model, request, charge)
            settlement = self._settlement(charge, outcome)
            actual = Amount(1, settlement.request_bytes, settlement.cost_usd or 0)
            await self._journal.commit(settlement)
        finally:
            self._used += actual - reserved
            self._in_flight -= 1
            self._settled.set()
        if isinstance(outcome, ModelError):
            raise outcome
        response = self._redact(outcome.raw_response.decode(errors="replace")).encode()
        await self._journal.ledger.keep_exchange(charge.call, outcome.raw_request, response)
        return outcome

    async def _admit(self, model: Model, amount: Amount, why: Why) -> None:
        while True:
            self.check(model, why)
            total = self._used + amount + (Amount() if why.reserved else self.held)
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
            if error.kind == "fatal":
                self._halted[model.name] = error
            return error
        self._answers[model.name] += 1
        return reply

    def _settlement(self, charge: CallCharged, outcome: Reply | ModelError) -> CallSettled:
        settled = CallSettled(
            call=charge.call,
            outcome="error",
            request_bytes=outcome.request_bytes,
            cost_usd=charge.cost_usd,
            seconds=round(self.elapsed - charge.elapsed, 3),
            elapsed=self.elapsed,
        )
        if isinstance(outcome, ModelError):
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
