"""The arithmetic of the hard budget."""

from dataclasses import dataclass

from bot.core.config.limits import Limits
from bot.core.errors import LimitReached
from bot.core.ledger.facts import StageName
from bot.core.ledger.state import ReviewState

# These stages may use all of the budget. The others leave one of `_PARTS` equal parts of it for them.
_LAST_STAGES = ("verify", "requirements", "reply")
_PARTS = 5
# People without write permission together get one of this many equal parts of a daily limit.
_OUTSIDER_PARTS = 5
# The share of a daily limit from which a report warns.
_WARNING_SHARE = 0.8


@dataclass(frozen=True, slots=True)
class BudgetUsage:
    """An amount of budget: model calls, request bytes sent, and US dollars."""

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
    """Returns what a run has spent. A call that was never settled costs all that it reserved."""
    calls = [state.settlements.get(call_id, charge) for call_id, charge in state.charges.items()]
    return BudgetUsage(len(calls), sum(call.request_bytes for call in calls), sum(call.cost_usd or 0 for call in calls))


def max_seconds_for(stage: StageName, limits: Limits) -> float:
    """Returns the running time after which this stage makes no more calls."""
    if stage in _LAST_STAGES:
        return limits.max_seconds
    return limits.max_seconds * (1 - 1 / _PARTS)


def exceeded_limit(total: BudgetUsage, stage: StageName, limits: Limits) -> LimitReached | None:
    """Returns the error for the limit that a run would exceed if it spent `total` by this stage, or None."""
    ceiling = BudgetUsage(limits.max_calls, limits.max_run_bytes, limits.max_cost_usd)
    if stage not in _LAST_STAGES:
        ceiling -= BudgetUsage(ceiling.calls // _PARTS, ceiling.sent // _PARTS, ceiling.usd / _PARTS)
    if total.calls > ceiling.calls:
        return limit_error("max_calls", f"{limits.max_calls:,} model calls")
    if total.sent > ceiling.sent:
        return limit_error("max_run_bytes", f"{limits.max_run_bytes:,} bytes sent")
    if total.usd > ceiling.usd:
        return limit_error("max_cost_usd", f"US${limits.max_cost_usd:g}")
    return None


def limit_error(limit: str, allowance: str) -> LimitReached:
    """Returns the error for a limit of one run. `limit` is the name of its setting."""
    return LimitReached(
        limit,
        f"the run's budget of {allowance} does not allow another call",
        f"Review again to go on with a fresh budget, as finished work is kept, or raise `{limit}`.",
    )


@dataclass(frozen=True, slots=True)
class _DailyQuota:
    setting: str
    description: str
    used: float
    ceiling: float


@dataclass(frozen=True, slots=True)
class DailyLimits:
    """The limits for one installation and UTC day. People without write permission share a fifth.

    The methods take what everyone has spent today, and what those people have. The latter is None for an insider's run.
    """

    usd: float = 100
    sent: int = 120_000_000
    runs_per_stranger: int = 5

    def exceeded_limit(self, everyone: BudgetUsage, outsiders: BudgetUsage | None) -> LimitReached | None:
        """Returns the error for the first limit that is exceeded, or None."""
        for quota in self._quotas(everyone, outsiders):
            if quota.used > quota.ceiling:
                variable = f"DIFFPROOF_{quota.setting.upper()}"
                remedy = f"Comment `/review` after 00:00 UTC, or ask the operator to raise `{variable}`."
                return LimitReached(quota.setting, f"{quota.description} does not allow another call", remedy)
        return None

    def warnings(self, everyone: BudgetUsage, outsiders: BudgetUsage | None) -> list[str]:
        """Returns a warning for each limit that is nearly spent."""
        return [
            f"{quota.used / quota.ceiling:.0%} of {quota.description} is spent."
            for quota in self._quotas(everyone, outsiders)
            if quota.ceiling and quota.used >= _WARNING_SHARE * quota.ceiling
        ]

    def _quotas(self, everyone: BudgetUsage, outsiders: BudgetUsage | None) -> list[_DailyQuota]:
        pools = [("this installation's daily limit", everyone, 1)]
        if outsiders is not None:
            pools.append(("the daily limit for people without write permission", outsiders, _OUTSIDER_PARTS))
        quotas = []
        for name, used, parts in pools:
            usd, sent = self.usd / parts, self.sent // parts
            quotas.append(_DailyQuota("max_daily_cost_usd", f"{name} (US${usd:g})", used.usd, usd))
            quotas.append(_DailyQuota("max_daily_bytes", f"{name} ({sent:,} bytes)", used.sent, sent))
        return quotas
