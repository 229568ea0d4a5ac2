"""The report of a run: what `--format json` prints, and all that a renderer needs."""

from typing import Literal

from bot.core.config.limits import Limits
from bot.core.config.sources import SettingSource
from bot.core.diff.change import Status
from bot.core.diff.text import Encoding, Pointer
from bot.core.findings.finding import Finding, Severity, Span
from bot.core.findings.learned import Lesson
from bot.core.findings.reproduction import Reproduction
from bot.core.findings.tracker import FindingStatus
from bot.core.ledger.facts import Purpose, Requirement, StageName
from bot.core.value import Value
from bot.core.verdict.summary import ChangeSummary

Verdict = Literal["pass", "blocked", "incomplete"]
FileState = Literal["reviewed", "reused", "excluded", "unreviewed"]
ScopeState = Literal["reviewed", "reused", "unreviewed"]


class ScopeCoverage(Value):
    id: str
    start: int
    end: int
    changed_lines: int
    state: ScopeState
    reason: str | None = None


class FileCoverage(Value):
    """What became of a file's changed lines. The four counts sum to `changed_lines`.

    A binary file or a rename has no changed lines, so only `state` says whether it was reviewed.
    """

    path: str
    old_path: str
    status: Status
    state: FileState
    changed_lines: int
    reviewed: int = 0
    reused: int = 0
    excluded: int = 0
    unreviewed: int = 0
    reason: str | None = None
    redacted: int = 0
    elided: int = 0
    # Changed lines in which bytes that are not UTF-8, or invisible characters, were shown as escapes.
    escaped: int = 0
    # Set where the file was converted from UTF-16 to be shown.
    encoding: Encoding | None = None
    # Set where the review saw only a pointer, and not the content that it points to.
    pointer: Pointer | None = None
    scopes: tuple[ScopeCoverage, ...] = ()


class ReportedFinding(Finding):
    """A finding with its status, and the grounds for that. Its `severity` is the one that counts: the verifier's."""

    status: FindingStatus
    # It reaches `block_on` in one of its places. Only an open one blocks; an undecided one makes the review incomplete.
    serious: bool
    reviewer_severity: Severity | None = None
    # The reviewer's severity would block, and the earlier verdict that lowered it could not be renewed.
    severity_in_doubt: bool = False
    # The further places that have the same fault.
    also_at: tuple[Span, ...] = ()
    # The place where it was first reported is fixed, so it is described by the next one.
    first_place_fixed: bool = False
    earlier: bool = False
    # The verifier's reason, or that of whoever dismissed it.
    reason: str = ""
    # The source that the verifier cited.
    proof: tuple[Span, ...] = ()
    dismissed_by: str | None = None
    # The pull request, or the local branch, whose dismissal of the same fault applies here.
    dismissed_in: str | None = None
    # The lesson that waives it.
    lesson: Lesson | None = None
    # The head at which it was found to be fixed.
    fixed_in: str | None = None
    # None if nobody asked for one, or the finding is too slight.
    reproduction: Reproduction | None = None

    @property
    def is_confirmed_earlier(self) -> bool:
        """Whether it was open before this run."""
        return self.earlier


class ReportedRequirement(Requirement):
    status: Literal["met", "unmet", "not_checkable", "unchecked"]
    note: str = ""
    code: tuple[Span, ...] = ()
    tests: tuple[Span, ...] = ()


class ReportedRisk(Value):
    id: str
    question: str
    paths: tuple[str, ...]
    scopes: tuple[str, ...]
    answers: tuple[str, ...] = ()


class Problem(Value):
    """What happened and what to do. `paths` are the files that it concerns, if its text only counts them."""

    text: str
    remedy: str = ""
    paths: tuple[str, ...] = ()
    # The redacted end of a program's output.
    output: str = ""


class Decision(Value):
    """A `Decided` fact as the report shows it, with its time."""

    action: str
    by: str
    at: float
    reason: str = ""
    subject: str = ""


class CallRecord(Value):
    """One model call. `started` is in seconds of running time. A call that a crash cut off has no outcome."""

    stage: StageName
    purpose: Purpose
    cause: str
    model: str
    outcome: str | None
    started: float
    seconds: float | None
    request_bytes: int
    input_tokens: int | None
    output_tokens: int | None
    cached_tokens: int | None
    cost_usd: float | None
    # The provider has not said what the call used, so `cost_usd` is what was reserved for it.
    cost_is_upper_bound: bool = False


class Spend(Value):
    """What some model calls used. A figure that the provider did not report is None."""

    model_calls: int = 0
    request_bytes: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cost_usd: float | None = None
    # The part of `cost_usd` that is only reserved. With any, `cost_usd` is an upper bound.
    reserved_usd: float = 0
    seconds: float | None = None


class Diagnostics(Spend):
    """A run's counters. They contain no source."""

    version: str
    model: str | None = None
    verifier: str | None = None
    independent_verification: bool = False
    limits: Limits = Limits()
    stages: dict[StageName, Spend] = {}
    # Calls by why they were made, such as "first" or "correction: missing items".
    purposes: dict[str, int] = {}
    # Replies by outcome: tool_call, text, empty, cut, refused, error.
    replies: dict[str, int] = {}
    # Requests that the provider refused for rate. They cost nothing, and are not among the calls.
    rate_refusals: int = 0
    retrieval_rounds: int = 0
    retrieval_requests: int = 0
    retrieval_bytes: int = 0
    retrieval_left_out: int = 0
    # The limits that left work unfinished, and "retrieval" if the model was refused more source.
    limits_hit: tuple[str, ...] = ()
    fallbacks: tuple[str, ...] = ()
    scopes: int = 0
    scopes_reused: int = 0
    verdicts_reused: int = 0
    calls: tuple[CallRecord, ...] = ()


class SegmentEstimate(Value):
    paths: tuple[str, ...]
    scopes: int
    request_bytes: int


class Estimate(Value):
    """What a dry run would send first. The least cost is that input alone; None if the model has no known price."""

    segments: tuple[SegmentEstimate, ...]
    request_bytes: int
    least_cost_usd: float | None


class Report(Value):
    """The result of a run, as far as it has got."""

    schema_version: Literal[1] = 1
    verdict: Verdict
    complete: bool
    # OWNER/NAME, or the name of a clone's folder.
    repository: str = ""
    base: str
    head: str
    advisory: bool = False
    summary: ChangeSummary | None = None
    files: tuple[FileCoverage, ...] = ()
    # The confirmed, open findings, most severe first.
    findings: tuple[ReportedFinding, ...] = ()
    # All the rest: fixed, dismissed, waived, refuted, uncertain, unverified, pre-existing, unlocatable.
    other_findings: tuple[ReportedFinding, ...] = ()
    # Why the review is incomplete.
    problems: tuple[Problem, ...] = ()
    # Worth knowing, with no bearing on the verdict.
    warnings: tuple[Problem, ...] = ()
    requirements: tuple[ReportedRequirement, ...] = ()
    risks: tuple[ReportedRisk, ...] = ()
    limitations: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    # Where each setting that is not a default came from.
    settings: tuple[SettingSource, ...] = ()
    decisions: tuple[Decision, ...] = ()
    # Who accepted this incomplete review as it is.
    accepted: Decision | None = None
    estimate: Estimate | None = None
    diagnostics: Diagnostics
