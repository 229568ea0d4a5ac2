"""The arithmetic of the hard budget."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.core.config.limits import Limits
from bot.core.errors import LimitReached
from bot.core.ledger.facts import (
    Fact,
    PlanMade,
    RequirementClosed,
    RequirementsFrozen,
    ScopeCompleted,
    StageName,
    VerdictGiven,
)
from bot.core.ledger.state import ReviewState

# These stages may use all of the budget. The others leave one of `_PARTS` equal parts of it for them.
_LAST_STAGES = ("verify", "requirements", "reproduce", "reply")
_PARTS = 5
# The rest of a run's time is for closing the environment, so that this cannot leave a review incomplete.
_REPRODUCE_TIME_SHARE = 0.95
# People without write permission together get one of this many equal parts of a daily limit.
_OUTSIDER_PARTS = 5
# A repository may spend this much of what the installation's other repositories have left of a daily limit.
_REPOSITORY_SHARE = 0.75
# From this hour of the UTC day, nothing is kept back for repositories that have no review waiting.
_RELEASE_HOUR = 22
# The share of a daily limit from which a report warns.
_WARNING_SHARE = 0.8
# The results that save a later run a call.
_Result = PlanMade | RequirementsFrozen | ScopeCompleted | VerdictGiven | RequirementClosed
GOES_ON_BY_ITSELF = "A stopped review goes on by itself when there is room. The day's limits start afresh at 00:00 UTC."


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


def spent_since_last_result(facts: Sequence[Fact]) -> BudgetUsage:
    """Returns what a run has spent since it last finished something. The run that continues it pays for that again."""
    ends = (index + 1 for index, fact in enumerate(facts) if isinstance(fact, _Result) and fact.key and not fact.reused)
    return spent(ReviewState.of(facts[max(ends, default=0) :]))


def max_seconds_for(stage: StageName, limits: Limits) -> float:
    """Returns the running time after which this stage makes no more calls."""
    if stage == "reproduce":
        return limits.max_seconds * _REPRODUCE_TIME_SHARE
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


def is_held_to_share(has_other_repositories: bool, hour: int, others_wait: bool) -> bool:
    """Whether a repository must leave some of the daily limits to the others.

    Nobody knows in the morning who will need a review later. Near the day's end, what is kept back would only be lost.
    """
    return others_wait or (has_other_repositories and hour < _RELEASE_HOUR)


@dataclass(frozen=True, slots=True)
class DailyUsage:
    """What an installation has spent today, and the parts of that which have limits of their own.

    A part is None if its limit does not apply to the run in question.
    """

    everyone: BudgetUsage
    # By all people without write permission.
    outsiders: BudgetUsage | None = None
    # By the run's repository.
    repository: BudgetUsage | None = None

    def __add__(self, call: BudgetUsage) -> "DailyUsage":
        return DailyUsage(
            self.everyone + call, self.outsiders and self.outsiders + call, self.repository and self.repository + call
        )


@dataclass(frozen=True, slots=True)
class _DailyQuota:
    setting: str
    description: str
    used: float
    ceiling: float


@dataclass(frozen=True, slots=True)
class DailyLimits:
    """The limits for one installation and UTC day.

    People without write permission share a fifth. A repository gets three quarters of what the others have left.
    """

    usd: float = 100
    sent: int = 120_000_000
    runs_per_stranger: int = 5

    def exceeded_limit(self, usage: DailyUsage) -> LimitReached | None:
        """Returns the error for the first limit that is exceeded, or None."""
        for quota in self._quotas(usage):
            if quota.used > quota.ceiling:
                remedy = f"{GOES_ON_BY_ITSELF} The operator can raise `DIFFPROOF_{quota.setting.upper()}`."
                return LimitReached(quota.setting, f"{quota.description} does not allow another call", remedy)
        return None

    def warnings(self, usage: DailyUsage) -> list[str]:
        """Returns a warning for each limit that is nearly spent."""
        return [
            f"{min(quota.used / quota.ceiling, 1):.0%} of {quota.description} is spent."
            for quota in self._quotas(usage)
            if quota.ceiling > 0 and quota.used >= _WARNING_SHARE * quota.ceiling
        ]

    def _quotas(self, usage: DailyUsage) -> list[_DailyQuota]:
        pools = [("this installation's daily limit", usage.everyone, self.usd, self.sent)]
        if usage.outsiders is not None:
            name = "the daily limit for people without write permission"
            pools.append((name, usage.outsiders, self.usd / _OUTSIDER_PARTS, self.sent // _OUTSIDER_PARTS))
        if usage.repository is not None:
            left = BudgetUsage(0, self.sent, self.usd) - (usage.everyone - usage.repository)
            name = "this repository's share of the installation's daily limit"
            pools.append((name, usage.repository, left.usd * _REPOSITORY_SHARE, int(left.sent * _REPOSITORY_SHARE)))
        quotas = []
        for name, used, usd, sent in pools:
            quotas.append(_DailyQuota("max_daily_cost_usd", f"{name} (US${round(usd, 4):g})", used.usd, usd))
            quotas.append(_DailyQuota("max_daily_bytes", f"{name} ({sent:,} bytes)", used.sent, sent))
        return quotas
