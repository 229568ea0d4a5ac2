"""The arithmetic of the hard budget."""

from dataclasses import dataclass

from bot.core.config.limits import Limits
from bot.core.errors import LimitReached
from bot.core.ledger.facts import StageName
from bot.core.ledger.state import ReviewState

# The stages that follow review may use all of the budget; the others leave a fifth for verify.
_LAST_STAGES = ("verify", "requirements", "reply")


@dataclass(frozen=True, slots=True)
class BudgetUsage:
    calls: int = 0
    sent: int = 0
    usd: float = 0

    def __add__(self, other: "BudgetUsage") -> "BudgetUsage":
        return BudgetUsage(self.calls + other.calls, self.sent + other.sent, self.usd + other.usd)

    def __sub__(self, other: "BudgetUsage") -> "BudgetUsage":
        return self + other * -1

    def __mul__(self, times: int) -> "BudgetUsage":
        return BudgetUsage(self.calls * times, self.sent * times, self.usd * times)


def spent(state: ReviewState) -> BudgetUsage:
    """A call that was never settled costs all that it reserved."""
    calls = [state.settlements.get(name, charge) for name, charge in state.charges.items()]
    return BudgetUsage(len(calls), sum(call.request_bytes for call in calls), sum(call.cost_usd or 0 for call in calls))


def seconds_for(stage: StageName, limits: Limits) -> float:
    return limits.max_seconds * (1 if stage in _LAST_STAGES else 0.8)


def refusal(total: BudgetUsage, stage: StageName, limits: Limits) -> LimitReached | None:
    """The limit that a run would pass if it came to `total` in this stage."""
    ceiling = BudgetUsage(limits.max_calls, limits.max_run_bytes, limits.max_cost_usd)
    if stage not in _LAST_STAGES:
        ceiling -= BudgetUsage(ceiling.calls // 5, ceiling.sent // 5, ceiling.usd / 5)
    if total.calls > ceiling.calls:
        return exhausted("max_calls", f"{limits.max_calls:,} model calls")
    if total.sent > ceiling.sent:
        return exhausted("max_run_bytes", f"{limits.max_run_bytes:,} bytes sent")
    if total.usd > ceiling.usd:
        return exhausted("max_cost_usd", f"US${limits.max_cost_usd:g}")
    return None


def exhausted(limit: str, allowance: str) -> LimitReached:
    return LimitReached(
        limit,
        f"the run's budget of {allowance} does not allow another call",
        f"Review again to go on with a fresh budget, as finished work is kept, or raise `{limit}`.",
    )


@dataclass(frozen=True, slots=True)
class DailyLimits:
    """Per installation and UTC day. People without write permission share a fifth."""

    usd: float = 100
    sent: int = 120_000_000
    runs_per_stranger: int = 5

    def shares(self, everyone: BudgetUsage, strangers: BudgetUsage | None) -> list[tuple[str, str, float, float]]:
        """Setting, description, use and ceiling of each limit that applies; `strangers` is None for an insider."""
        pools = [("this installation's daily limit", everyone, 1)]
        if strangers is not None:
            pools.append(("the daily limit for people without write permission", strangers, 5))
        return [
            share
            for name, used, parts in pools
            for share in (
                ("max_daily_cost_usd", f"{name} (US${self.usd / parts:g})", used.usd, self.usd / parts),
                ("max_daily_bytes", f"{name} ({self.sent // parts:,} bytes)", used.sent, self.sent // parts),
            )
        ]

    def refusal(self, everyone: BudgetUsage, strangers: BudgetUsage | None) -> LimitReached | None:
        for limit, name, used, ceiling in self.shares(everyone, strangers):
            if used > ceiling:
                remedy = f"Comment `/review` after 00:00 UTC, or ask the operator to raise `DIFFPROOF_{limit.upper()}`."
                return LimitReached(limit, f"{name} does not allow another call", remedy)
        return None

    def warnings(self, everyone: BudgetUsage, strangers: BudgetUsage | None) -> list[str]:
        return [
            f"{used / ceiling:.0%} of {name} is spent."
            for _, name, used, ceiling in self.shares(everyone, strangers)
            if ceiling and used >= 0.8 * ceiling
        ]
