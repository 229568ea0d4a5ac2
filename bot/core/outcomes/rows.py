"""The rows that are kept of a pull request after its runs are pruned. They hold no source and no finding's text.

Each class has the columns of one table, but for the repository and the pull request. Times are seconds since the epoch.
"""

from dataclasses import dataclass
from typing import Literal

from bot.core.findings.finding import Severity
from bot.core.verdict.present import PresentVerdict

# `unknown` is closed, from before it was recorded whether that was by a merge.
PullState = Literal["open", "merged", "closed", "unknown"]
# The last four are those of a finding that nothing has closed, one for each state of its pull request.
FindingOutcome = Literal[
    "fixed", "dismissed", "waived", "withdrawn", "open", "open_at_merge", "closed_unmerged", "unknown"
]


@dataclass(frozen=True, slots=True)
class RunOutcome:
    id: str
    kind: str
    started: float
    head: str
    author: str
    # None for an automatic review.
    asked_by: str | None
    # None unless it is a review.
    verdict: PresentVerdict | None
    # None unless it is a review that reached a verdict.
    seconds_to_verdict: float | None
    # What its calls cost, and the most that those can have cost for which the provider reported nothing.
    spend_usd: float = 0
    reserved_usd: float = 0
    calls: int = 0
    unpriced_calls: int = 0
    reviewed_lines: int = 0
    reused_lines: int = 0


@dataclass(frozen=True, slots=True)
class FindingRow:
    id: str
    # When the review that first confirmed it started.
    found: float
    severity: Severity
    outcome: FindingOutcome
    was_block: bool
    # Why it was dismissed.
    reason: str = ""
    # None if no script was ever tried to the end.
    is_reproduced: bool | None = None


@dataclass(frozen=True, slots=True)
class AcceptanceRow:
    id: str
    at: float
    accepted_by: str
    reason: str


@dataclass(frozen=True, slots=True)
class PullOutcomes:
    runs: tuple[RunOutcome, ...] = ()
    findings: tuple[FindingRow, ...] = ()
    acceptances: tuple[AcceptanceRow, ...] = ()
