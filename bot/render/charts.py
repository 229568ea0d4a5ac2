"""The geometry of the run page's bars, in per cent of their width."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bot.core.verdict.report import CallRecord, FileCoverage
from bot.render import wording

STATES = ("reviewed", "reused", "unreviewed", "excluded")
_THINNEST = 0.4


@dataclass(frozen=True, slots=True)
class Bar:
    x: float
    width: float
    kind: str
    label: str


@dataclass(frozen=True, slots=True)
class Timeline:
    """Each stage has as many lanes as it had calls in flight."""

    seconds: float
    stages: dict[str, list[list[Bar]]]


def total_bars(totals: wording.Totals) -> list[Bar]:
    lines = {state: getattr(totals, state) for state in STATES}
    return _stacked((number, state, f"{number:,} {state}") for state, number in lines.items() if number)


def file_bars(file: FileCoverage) -> list[Bar]:
    parts = [
        (max(scope.changed_lines, 1), str(scope.state), f"{scope_lines(scope.start, scope.end)}: {scope.state}")
        for scope in file.scopes
    ]
    return _stacked(parts or [(1, file.state, file.state)])


def scope_lines(start: int, end: int) -> str:
    if not start:
        return "The file itself"
    return f"Lines {start:,} to {end:,}" if end > start else f"Line {start:,}"


def timeline(calls: Sequence[CallRecord]) -> Timeline:
    seconds = max((call.started + (call.seconds or 0) for call in calls), default=0) or 1
    stages: dict[str, list[list[Bar]]] = {}
    for call in sorted(calls, key=lambda call: call.started):
        width = max(100 * (call.seconds or 0) / seconds, _THINNEST)
        x = min(100 * call.started / seconds, 100 - width)
        answered = call.outcome in ("tool_call", "text")
        kind = "pending" if call.outcome is None else "failed" if not answered else call.purpose
        label = f"{call.purpose}, {wording.duration(call.seconds)}, {outcome(call)}"
        lanes = stages.setdefault(call.stage.replace("_", " "), [])
        lane = next((lane for lane in lanes if lane[-1].x + lane[-1].width <= x + 0.01), None)
        if lane is None:
            lanes.append(lane := [])
        lane.append(Bar(round(x, 3), round(width, 3), kind, label))
    return Timeline(seconds, stages)


def outcome(call: CallRecord) -> str:
    return call.outcome.replace("_", " ") if call.outcome else "no reply recorded"


def _stacked(parts: Iterable[tuple[int, str, str]]) -> list[Bar]:
    """A small part is drawn wide enough to see: one unreviewed line in ten thousand matters."""
    listed = list(parts)
    least = sum(size for size, _, _ in listed) / 100
    whole = sum(max(size, least) for size, _, _ in listed)
    bars, x = [], 0.0
    for size, kind, label in listed:
        width = 100 * max(size, least) / whole
        bars.append(Bar(round(x, 3), round(width, 3), kind, label))
        x += width
    return bars
