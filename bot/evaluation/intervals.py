"""95% intervals."""

import math
import random
from collections.abc import Iterable, Sequence
from statistics import NormalDist, fmean, quantiles

from bot.core.value import Value

RESAMPLES = 2000
_Z = NormalDist().inv_cdf(0.975)


class Share(Value):
    count: int
    of: int
    value: float
    low: float
    high: float


class Mean(Value):
    total: float
    of: int
    value: float
    low: float
    high: float


def share(trials: Iterable[bool]) -> Share | None:
    """With Wilson's score interval. None where there is nothing to count."""
    outcomes = list(trials)
    if not outcomes:
        return None
    count, of = sum(outcomes), len(outcomes)
    centre, spread = count + _Z**2 / 2, _Z * math.sqrt(count * (of - count) / of + _Z**2 / 4)
    low, high = (round((centre + sign * spread) / (of + _Z**2), 6) for sign in (-1, 1))
    return Share(count=count, of=of, value=count / of, low=abs(low), high=high)


def mean(figures: Sequence[float]) -> Mean | None:
    """With a percentile bootstrap, which gives the same interval for the same figures in any order."""
    if not figures:
        return None
    draw, ordered = random.Random(0), sorted(figures)
    low, *_, high = quantiles((fmean(draw.choices(ordered, k=len(ordered))) for _ in range(RESAMPLES)), n=40)
    return Mean(total=sum(ordered), of=len(ordered), value=fmean(ordered), low=low, high=high)
