"""The figures of some repositories in a period. `docs/outcomes.md` defines each of them."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from datetime import date, timedelta
from typing import get_args

from bot.core.findings.finding import Severity
from bot.core.outcomes.rows import FindingOutcome

SEVERITIES: tuple[Severity, ...] = get_args(Severity)
OUTCOME_LABELS: dict[FindingOutcome, str] = {
    "fixed": "Fixed",
    "dismissed": "Dismissed",
    "waived": "Waived",
    "withdrawn": "Withdrawn",
    "open": "Open",
    "open_at_merge": "Open at the merge",
    "closed_unmerged": "Closed unmerged",
    "unknown": "Unknown",
}


@dataclass(slots=True)
class Figures:
    """Counts and sums, which `total` can add up, and what follows from them. A figure that is not known is None."""

    pull_requests: int = 0
    reviews: int = 0
    # Findings by severity and by outcome. Each adds up to `findings`, and gives 0 for a key that it lacks.
    severities: Counter[Severity] = field(default_factory=Counter)
    outcomes: Counter[FindingOutcome] = field(default_factory=Counter)
    # The outcomes of the findings that were blocks.
    block_outcomes: Counter[FindingOutcome] = field(default_factory=Counter)
    # The findings that a script has shown, and those for which every attempt has failed.
    reproduced: int = 0
    not_reproduced: int = 0
    acceptances: int = 0
    seconds_to_verdict: list[float] = field(default_factory=list)
    calls: int = 0
    # Calls to a model with no known price. With any, the amounts of money are only a part of the whole.
    unpriced_calls: int = 0
    priced_usd: float = 0
    # The most that calls can have cost for which the provider reported nothing. It is no part of the spend.
    reserved_usd: float = 0
    reused_lines: int = 0
    # The reused lines for which there is an estimate, and that estimate.
    estimated_lines: int = 0
    estimated_usd: float = 0

    @property
    def findings(self) -> int:
        return self.outcomes.total()

    @property
    def blocks(self) -> int:
        return self.block_outcomes.total()

    @property
    def blocks_ended(self) -> int:
        return self.blocks - self.block_outcomes["open"]

    @property
    def blocks_fixed(self) -> int:
        return self.block_outcomes["fixed"]

    @property
    def share_of_blocks_fixed(self) -> float | None:
        """From 0 to 1, among the blocks that have ended."""
        return self.blocks_fixed / self.blocks_ended if self.blocks_ended else None

    @property
    def median_seconds(self) -> float | None:
        return percentile(self.seconds_to_verdict, 50)

    @property
    def p90_seconds(self) -> float | None:
        return percentile(self.seconds_to_verdict, 90)

    @property
    def spend_usd(self) -> float | None:
        """None if no call has a known price. If only some have, it is a lower bound."""
        return None if self.unpriced_calls and not self.priced_usd else self.priced_usd

    @property
    def saved_usd(self) -> float | None:
        """An estimate of what the reused lines would have cost."""
        return None if self.reused_lines and not self.estimated_lines else self.estimated_usd

    @property
    def usd_per_fixed(self) -> float | None:
        """None if nothing was fixed, a price is unknown, or no call's cost was reported."""
        fixed = self.outcomes["fixed"]
        is_unknown = self.unpriced_calls or (self.reserved_usd and not self.priced_usd)
        return self.priced_usd / fixed if fixed and not is_unknown else None


@dataclass(frozen=True, slots=True)
class Overview:
    """The figures of a selection: in all, and by name for each repository in which anything happened."""

    totals: Figures
    repositories: dict[str, Figures]


@dataclass(slots=True)
class Point:
    """One day of a chart, in UTC, or the sum of several days."""

    start: date
    reviews: int = 0
    spend_usd: float = 0
    unpriced_calls: int = 0
    outcomes: Counter[FindingOutcome] = field(default_factory=Counter)

    @property
    def findings(self) -> int:
        return self.outcomes.total()


def total(parts: Iterable[Figures]) -> Figures:
    """Adds up the figures of different repositories."""
    whole = Figures()
    for part in parts:
        for each in fields(Figures):
            value = getattr(whole, each.name)
            value += getattr(part, each.name)
            setattr(whole, each.name, value)
    whole.seconds_to_verdict.sort()
    return whole


def percentile(values: Sequence[float], percent: int) -> float | None:
    """Returns the least value that this share of the values does not exceed, or None if there is none."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1] if values else None


def empty_series(first: date, last: date) -> dict[date, Point]:
    """Returns a point for each day from one day to another."""
    days = (first + timedelta(days=number) for number in range((last - first).days + 1))
    return {day: Point(day) for day in days}
