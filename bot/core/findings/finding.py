"""A finding: a claimed fault, tied to quoted source."""

from collections.abc import Container
from typing import Literal

from bot.core.diff.text import Side
from bot.core.value import Value

Severity = Literal["critical", "high", "medium", "low"]
Threshold = Literal["critical", "high", "medium", "low", "never"]
Origin = Literal["model", "secret", "conflict", "config", "dependency"]
RANK: dict[Threshold, int] = {"low": 0, "medium": 1, "high": 2, "critical": 3, "never": 4}


def reaches(severity: Severity, threshold: Threshold) -> bool:
    return RANK[severity] >= RANK[threshold]


class Span(Value):
    """Whole lines of one file, with `quote` as the (redacted) source has them. Lines 0 to 0 mean the file itself."""

    path: str
    side: Side = "new"
    start: int
    end: int
    quote: str

    def overlaps(self, other: "Span") -> bool:
        same_file = (self.path, self.side) == (other.path, other.side)
        return same_file and self.start <= other.end and other.start <= self.end

    def contains(self, other: "Span") -> bool:
        return self.overlaps(other) and self.start <= other.start and other.end <= self.end


class Finding(Span):
    """A renamed file has its new `path` on both sides. `replacement` is set only where it can be applied as it is."""

    id: str
    severity: Severity
    title: str
    trigger: str
    impact: str
    fix: str
    evidence: tuple[Span, ...] = ()
    replacement: str | None = None
    origin: Origin = "model"
    # A model-free check raised it, but code cannot tell whether it is a fault. It counts only if verify confirms it.
    doubtful: bool = False
    # Why it could not be tied to the source; None if it was.
    unlocatable: str | None = None
    # The lines around the quote, to find its place again after the code has moved or changed.
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    # What it quoted when it was made, if those lines have been rewritten since.
    original_quote: str | None = None
    # A finding that this one seems to repeat. Unless verify says otherwise, it yields while that one is open.
    twin: str | None = None

    @property
    def needs_verdict(self) -> bool:
        return self.origin == "model" or self.doubtful


def is_about(finding: Finding, paths: Container[str]) -> bool:
    return any(span.path in paths for span in (finding, *finding.evidence))
