"""Rows of figures beside their targets."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """A figure meets its target when it is no greater; with `at_least`, no smaller."""

    name: str
    figures: Sequence[float]
    targets: Sequence[float] = ()
    decimals: int = 0
    at_least: bool = False

    @property
    def verdict(self) -> str:
        if not self.targets:
            return ""
        pairs = zip(self.figures, self.targets, strict=True)
        met = [figure >= target if self.at_least else figure <= target for figure, target in pairs]
        return "yes" if all(met) else " / ".join("yes" if each else "NO" for each in met)


def table(title: str, rows: Sequence[Row]) -> str:
    """Markdown that also lines up in a terminal."""
    cells = [[title, "Measured", "Target", "Met"]] + [
        [
            row.name,
            " / ".join(f"{figure:,.{row.decimals}f}" for figure in row.figures),
            " / ".join(f"{target:,g}" for target in row.targets),
            row.verdict,
        ]
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in cells)
