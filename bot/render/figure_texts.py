"""Puts the figures of a period into words. What is unknown, a bound or an estimate is said to be one."""

from dataclasses import dataclass

from bot.core.outcomes.figures import Figures
from bot.core.outcomes.rows import RunOutcome
from bot.render.formatting import UNKNOWN, format_count, format_duration, format_money

NOTHING = "none"


@dataclass(frozen=True, slots=True)
class Tile:
    """A headline figure, with a line that says what is behind it."""

    name: str
    value: str
    note: str


def answer(figures: Figures) -> str:
    """Returns what the reviews achieved and cost, in one sentence."""
    fixed, reviewed = figures.outcomes["fixed"], format_count(figures.pull_requests, "pull request")
    cost = "" if figures.spend_usd is None else f", for {spend(figures)}"
    if fixed:
        return f"{format_count(fixed, 'finding')} fixed in {reviewed} reviewed{cost}."
    return f"{reviewed} reviewed{cost}. {'No finding has been fixed' if figures.findings else 'Nothing was found'}."


def tiles(figures: Figures) -> list[Tile]:
    fixed, left_open = figures.outcomes["fixed"], figures.outcomes["open_at_merge"]
    ended = f"{figures.blocks_fixed:,} of the {figures.blocks_ended:,} that have ended"
    slowest = f"the median; 9 in 10 within {format_duration(figures.p90_seconds)}"
    reproduced = f" ({figures.reproduced:,} reproduced)" if figures.reproduced else ""
    return [
        Tile("Findings fixed", f"{fixed:,}", f"of {figures.findings:,}{reproduced}; {left_open:,} open at the merge"),
        Tile(
            "Blocks that ended in a fix", share_fixed(figures), ended if figures.blocks_ended else "no block has ended"
        ),
        Tile(
            "Cost per fixed finding", cost_per_fix(figures), "the spend divided by the fixes" if fixed else "no fix yet"
        ),
        Tile("Pull requests reviewed", f"{figures.pull_requests:,}", f"in {format_count(figures.reviews, 'review')}"),
        Tile("Time to a verdict", time_to_verdict(figures), slowest if figures.reviews else "no verdict yet"),
        Tile("Spend", spend(figures), _saving(figures)),
    ]


def repository_cells(figures: Figures) -> list[str]:
    """Returns a repository's row in the table."""
    counts = (figures.pull_requests, figures.findings, figures.outcomes["fixed"], figures.outcomes["dismissed"])
    rest = (share_fixed, time_to_verdict, spend, cost_per_fix)
    return [*(f"{count:,}" for count in counts), *(text_of(figures) for text_of in rest)]


def caveats(figures: Figures) -> list[str]:
    """Returns what the spend leaves out."""
    notes = []
    if figures.unpriced_calls:
        notes.append(f"The spend leaves out {format_count(figures.unpriced_calls, 'call')} with no known price.")
    if figures.reserved_usd:
        notes.append(f"Calls that were cut off may have cost up to {format_money(figures.reserved_usd)} more.")
    return notes


def share_fixed(figures: Figures) -> str:
    """Returns a percentage that is 0 or 100 only if that is exact."""
    share = figures.share_of_blocks_fixed
    if share is None:
        return NOTHING
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def cost_per_fix(figures: Figures) -> str:
    fixed = figures.outcomes["fixed"]
    return known_spend(figures.priced_usd / fixed, figures.unpriced_calls) if fixed else NOTHING


def time_to_verdict(figures: Figures) -> str:
    return format_duration(figures.median_seconds) if figures.reviews else NOTHING


def spend(figures: Figures) -> str:
    return known_spend(figures.priced_usd, figures.unpriced_calls)


def known_spend(usd: float, unpriced_calls: int) -> str:
    if unpriced_calls:
        return f"at least {format_money(usd)}" if usd else UNKNOWN
    return format_money(usd)


def run_cost(run: RunOutcome) -> str:
    """Returns what a run cost, or "" if it made no call."""
    if not run.calls:
        return ""
    if run.reserved_usd and not run.unpriced_calls:
        return f"up to {format_money(run.spend_usd + run.reserved_usd)}"
    return known_spend(run.spend_usd, run.unpriced_calls)


def _saving(figures: Figures) -> str:
    if not figures.reused_lines:
        return "nothing was reused"
    if not figures.saved_usd:
        return f"{format_count(figures.reused_lines, 'line')} reused"
    return f"reuse saved about {format_money(figures.saved_usd)}"
