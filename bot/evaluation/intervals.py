"""Shares and means, with their 95% confidence intervals."""

import math
import random
from collections.abc import Iterable, Sequence
from statistics import NormalDist, fmean, quantiles

from bot.core.value import Value

RESAMPLES = 2000
_Z = NormalDist().inv_cdf(0.975)


class Share(Value):
    """`count` out of `of`, as a fraction, with its interval."""

    count: int
    of: int
    value: float
    low: float
    high: float


class Mean(Value):
    """The mean of `of` figures, with its interval."""

    total: float
    of: int
    value: float
    low: float
    high: float


def share(observations: Iterable[bool]) -> Share | None:
    """Returns the share that is true, with Wilson's score interval, or None if there is nothing to count."""
    outcomes = list(observations)
    if not outcomes:
        return None
    count, of = sum(outcomes), len(outcomes)
    centre = count + _Z**2 / 2
    spread = _Z * math.sqrt(count * (of - count) / of + _Z**2 / 4)
    low = round((centre - spread) / (of + _Z**2), 6)
    high = round((centre + spread) / (of + _Z**2), 6)
    # Rounding can give -0.0, which `abs` turns into 0.0.
    return Share(count=count, of=of, value=count / of, low=abs(low), high=high)


def mean(figures: Sequence[float]) -> Mean | None:
    """Returns the mean, with a percentile bootstrap's interval, or None if there are no figures.

    The same figures give the same interval, in any order.
    """
    if not figures:
        return None
    rng = random.Random(0)
    ordered = sorted(figures)
    resampled_means = [fmean(rng.choices(ordered, k=len(ordered))) for _ in range(RESAMPLES)]
    # With 40 quantiles, the first cut is at 2.5% and the last at 97.5%.
    low, *_, high = quantiles(resampled_means, n=40)
    return Mean(total=sum(ordered), of=len(ordered), value=fmean(ordered), low=low, high=high)
