"""A finding: a claimed fault, tied to quoted source. `lifecycle.py` describes its states."""

from collections.abc import Container
from typing import Literal

from bot.core.diff.text import Side
from bot.core.value import Value, digest

Severity = Literal["critical", "high", "medium", "low"]
Threshold = Literal["critical", "high", "medium", "low", "never"]
# What raised a finding: the model, or one of the model-free checks.
Origin = Literal["model", "secret", "conflict", "config", "dependency"]
# How a finding is tied to the source. `lifecycle.py` has the diagram.
Anchor = Literal["on_lines", "rewritten", "lines_gone", "whole_file", "unlocatable"]
RANK: dict[Threshold, int] = {"low": 0, "medium": 1, "high": 2, "critical": 3, "never": 4}
# How `Finding.unlocatable` starts if the path was wrong, and not just the quote.
NO_SUCH_FILE = "there is no readable file of that path"


def reaches(severity: Severity, threshold: Threshold) -> bool:
    """Whether a severity is at or above a threshold."""
    return RANK[severity] >= RANK[threshold]


def graver(one: Severity, other: Severity) -> Severity:
    return one if reaches(one, other) else other


class Span(Value):
    """Whole lines of one file, with `quote` as the (redacted) source has them. Lines 0 to 0 mean the file itself."""

    path: str
    side: Side = "new"
    start: int
    end: int
    quote: str

    @property
    def has_lines(self) -> bool:
        """False if the span stands for the file itself."""
        return self.start != 0

    def overlaps(self, other: "Span") -> bool:
        same_file = (self.path, self.side) == (other.path, other.side)
        return same_file and self.start <= other.end and other.start <= self.end

    def contains(self, other: "Span") -> bool:
        return self.overlaps(other) and self.start <= other.start and other.end <= self.end


class Finding(Span):
    """A fault that the model or a model-free check claims. A renamed file has its new `path` on both sides.

    The fields are stored and published under these names. To learn a finding's state, use the properties; to change it,
    use `lifecycle.py`.
    """

    id: str
    # The reviewer's. `TrackedFinding.severity` is the one that counts.
    severity: Severity
    title: str
    trigger: str
    impact: str
    fix: str
    evidence: tuple[Span, ...] = ()
    # New text for the quoted lines. It is set only where it can be applied as it is.
    replacement: str | None = None
    origin: Origin = "model"
    # A model-free check raised it, but code cannot tell whether it is a fault. It counts only if verify confirms it.
    doubtful: bool = False
    # Why it could not be tied to the source; None if it was.
    unlocatable: str | None = None
    # The lines around the quote, to locate it again after the code has moved or changed.
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    # What it quoted when it was made, if those lines have been rewritten or removed since.
    original_quote: str | None = None
    # The id of a finding that this one is likely to duplicate, judging by its wording.
    twin: str | None = None
    # The id of the finding that lists this one as a further place of its fault.
    place_of: str | None = None
    # The severity that it had when this run began, if an earlier run knew it.
    earlier_severity: Severity | None = None

    @property
    def anchor(self) -> Anchor:
        if self.unlocatable:
            return "unlocatable"
        if self.original_quote:
            return "rewritten" if self.has_lines else "lines_gone"
        return "on_lines" if self.has_lines else "whole_file"

    @property
    def is_unlocatable(self) -> bool:
        return self.anchor == "unlocatable"

    @property
    def has_changed_lines(self) -> bool:
        """Whether the lines that it was made on have been rewritten or removed since."""
        return self.anchor in ("rewritten", "lines_gone")

    @property
    def lacks_valid_path(self) -> bool:
        """Whether it is unlocatable, and its path is missing or names no file."""
        if not self.unlocatable:
            return False
        return not self.path or self.unlocatable.startswith(NO_SUCH_FILE)

    @property
    def first_quote(self) -> str:
        """What it quoted when it was made."""
        return self.original_quote or self.quote

    @property
    def likely_duplicate_of(self) -> str | None:
        """The id of the finding that its wording resembles. The verifier can overrule this."""
        return self.twin

    @property
    def claim_hash(self) -> str:
        """A hash of what it claims, which stays the same when its code moves or changes."""
        return digest("claim", self.id, self.title, self.trigger, self.impact)

    @property
    def is_from_model(self) -> bool:
        return self.origin == "model"

    @property
    def needs_verdict(self) -> bool:
        """Whether it counts only once the verifier has confirmed it."""
        return self.is_from_model or self.doubtful


def is_about(finding: Finding, paths: Container[str]) -> bool:
    """Whether a finding or any of its evidence is in one of these files."""
    return any(span.path in paths for span in (finding, *finding.evidence))


def most_severe_first(finding: Finding) -> tuple[int, str, int, str]:
    """A sort key: by severity, and then by location."""
    return -RANK[finding.severity], finding.path, finding.start, finding.id
