"""Computes the front page's column charts. Positions and sizes are in per cent of the chart."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import dropwhile, groupby

from bot.core.outcomes.figures import Point
from bot.core.outcomes.rows import FindingOutcome
from bot.render.figure_texts import known_spend
from bot.render.formatting import format_count, format_money

MAX_COLUMNS = 62
# The parts of a column of findings, from the bottom up. Each has a CSS class, a label and its outcomes.
FINDING_GROUPS: dict[str, tuple[str, tuple[FindingOutcome, ...]]] = {
    "was-fixed": ("Fixed", ("fixed",)),
    "was-closed": ("Closed otherwise", ("dismissed", "waived", "withdrawn", "closed_unmerged", "unknown")),
    "was-merged": ("Open at the merge", ("open_at_merge",)),
    "is-open": ("Open", ("open",)),
}
# By the name of a step: the day on which a day's column starts, and how that is written.
_STEPS: dict[str, tuple[Callable[[date], date], str]] = {
    "day": (lambda day: day, "{0.day} {0:%b %Y}"),
    "week": (lambda day: day - timedelta(days=day.weekday()), "{0.day} {0:%b %Y}"),
    "month": (lambda day: day.replace(day=1), "{0:%b %Y}"),
}
_COLUMN_SHARE = 0.74
_MAX_COLUMN_WIDTH = 12
_MIN_HEIGHT = 1.5


@dataclass(frozen=True, slots=True)
class Series:
    """Points that each cover one `step`: a day, a week or a month."""

    step: str
    points: Sequence[Point]

    def label(self, point: Point) -> str:
        return _STEPS[self.step][1].format(point.start)


@dataclass(frozen=True, slots=True)
class Rectangle:
    """`kind` is its CSS class, and `label` its tooltip."""

    x: float
    y: float
    width: float
    height: float
    kind: str
    label: str


@dataclass(frozen=True, slots=True)
class Chart:
    """`top` is the value at the top of the scale. `legend` has a label for each kind, if there are several."""

    title: str
    top: str
    rectangles: Sequence[Rectangle]
    legend: Mapping[str, str]


def group_days(days: Sequence[Point]) -> Series:
    """Adds up days in the shortest step that gives few enough columns. A long period starts with its first data."""
    if len(days) > MAX_COLUMNS:
        days = list(dropwhile(lambda day: day == Point(day.start), days))
    step = "day" if len(days) <= MAX_COLUMNS else "week" if len(days) <= 7 * (MAX_COLUMNS - 1) else "month"
    first_day = _STEPS[step][0]
    return Series(step, [_sum(start, list(group)) for start, group in groupby(days, lambda day: first_day(day.start))])


def group_counts(point: Point) -> dict[str, int]:
    return {kind: sum(point.outcomes[each] for each in outcomes) for kind, (_, outcomes) in FINDING_GROUPS.items()}


def charts(series: Series) -> list[Chart]:
    """Returns the charts of findings, reviews and spend. There is none of spend if no price is known."""

    def found(point: Point) -> str:
        return f"{format_count(point.findings, 'finding')}, {point.outcomes['fixed']:,} fixed"

    def spent(point: Point) -> str:
        return known_spend(point.spend_usd, point.unpriced_calls)

    legend = {kind: label for kind, (label, _) in FINDING_GROUPS.items()}
    top, rectangles = _columns(series, group_counts, found, least_top=2)
    drawn = [Chart("Findings", f"{top:,.0f}", rectangles, legend)]
    top, rectangles = _columns(
        series, lambda point: {"first": point.reviews}, lambda point: format_count(point.reviews, "review"), least_top=2
    )
    drawn.append(Chart("Reviews", f"{top:,.0f}", rectangles, {}))
    top, rectangles = _columns(series, lambda point: {"first": point.spend_usd}, spent, least_top=0.01)
    return [*drawn, Chart("Spend", format_money(top), rectangles, {})] if rectangles else drawn


def _sum(start: date, days: Sequence[Point]) -> Point:
    return Point(
        start=start,
        reviews=sum(day.reviews for day in days),
        spend_usd=sum(day.spend_usd for day in days),
        unpriced_calls=sum(day.unpriced_calls for day in days),
        outcomes=sum((day.outcomes for day in days), Counter()),
    )


def _columns(
    series: Series,
    parts_of: Callable[[Point], Mapping[str, float]],
    describe: Callable[[Point], str],
    least_top: float,
) -> tuple[float, list[Rectangle]]:
    """Returns the top of the scale, and a column of stacked parts for each point."""
    stacks = [parts_of(point) for point in series.points]
    top = _round_up(max([least_top, *(sum(stack.values()) for stack in stacks)]))
    rectangles = []
    for index, (point, stack) in enumerate(zip(series.points, stacks, strict=True)):
        slot = 100 / len(stacks)
        width = min(slot * _COLUMN_SHARE, _MAX_COLUMN_WIDTH)
        x, y = slot * (index + 0.5) - width / 2, 100.0
        label = f"{series.label(point)}: {describe(point)}"
        for kind, value in stack.items():
            if value:
                height = 100 * value / top * max(_MIN_HEIGHT * top / 100 / sum(stack.values()), 1)
                y -= height
                rectangles.append(Rectangle(round(x, 2), round(y, 2), round(width, 2), round(height, 2), kind, label))
    return top, rectangles


def _round_up(value: float) -> float:
    """Returns the least number with one significant digit that is not below the value."""
    unit = 10.0 ** math.floor(math.log10(value))
    return math.ceil(round(value / unit, 9)) * unit
