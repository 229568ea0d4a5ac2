"""The facts that a run records in its ledger. They are stored as JSON: add fields with defaults, and rename nothing.

A result that later runs can reuse says what it relied on in two fields: `basis` has fingerprints of the source lines
that the model was shown or cited, and `dependencies` has everything else.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from bot.core.config.limits import Limits
from bot.core.config.policy import Policy
from bot.core.config.sources import SettingSource
from bot.core.diff.change import Status
from bot.core.diff.text import Encoding, Pointer
from bot.core.findings.finding import Finding, Severity, Span
from bot.core.findings.learned import Learned
from bot.core.findings.reproduction import Reproduction
from bot.core.ledger.fingerprint import Lookup, SourceFingerprint
from bot.core.value import Value
from bot.core.verdict.summary import ChangeSummary

StageName = Literal["plan", "review", "second_look", "synthesize", "requirements", "verify", "reproduce", "reply"]
# Have the model write a script, run that, and have the verifier confirm it.
ReproductionStep = Literal["write", "run", "confirm"]
# Why a model call was made.
Purpose = Literal["first", "retrieval", "correction", "split", "retry"]


class Keyed(Value):
    """A result that a later run can look up by `key`, a hash of the inputs that produced it."""

    key: str
    # It was copied from an earlier run.
    reused: bool = False


class PlannedFile(Value):
    """A changed file. With `excluded` or `unreadable` set, it has no scopes."""

    path: str
    old_path: str
    status: Status
    changed_lines: int
    # Why it is not reviewed, or why it cannot be.
    excluded: str | None = None
    unreadable: str | None = None
    # How many changed lines the model was shown in an altered form.
    redacted: int = 0
    elided: int = 0
    escaped: int = 0
    encoding: Encoding | None = None
    pointer: Pointer | None = None
    # What to do about `unreadable`, where the usual advice does not fit.
    remedy: str = ""
    # A digest of the old and new blob ids and modes.
    content: str = ""
    # For a file that leaves an excluded path: the blob that it had there.
    excluded_blob: str = ""
    # How many changed lines are a notebook's outputs, which are in no scope.
    outputs: int = 0


class PlannedScope(Value):
    """A scope, or a follow-up item, that the review must complete.

    `start` and `end` are its first and last changed line, on the old side only if it has none on the new.
    """

    id: str
    key: str
    path: str
    start: int = 0
    end: int = 0
    changed_lines: int = 0
    # Why it can never be sent, such as being larger than a request.
    unsendable: str | None = None
    # A hash of its lines, by which an acceptance identifies it.
    content: str = ""
    # If it has one piece of a long line: which piece, counting from 1. The pieces of a line follow each other.
    piece: int = 0
    # If it is a list of renames: the files besides `path` that it stands for.
    other_paths: tuple[str, ...] = ()


class ChangePrepared(Value):
    """The files and scopes of the change. Each attempt at a run starts with one, and the last one counts."""

    kind: Literal["change_prepared"] = "change_prepared"
    base: str
    head: str
    files: tuple[PlannedFile, ...]
    scopes: tuple[PlannedScope, ...]
    policy: Policy
    limits: Limits
    version: str
    model: str | None = None
    verifier: str | None = None
    # The verifier is of a model family that neither reviewed nor wrote the change.
    independent: bool = False
    # What the review had besides the change: guides, documents, issues, CI results.
    inputs: tuple[str, ...] = ()
    settings: tuple[SettingSource, ...] = ()


class Risk(Value):
    """A question from the plan, which the review of these files must answer."""

    id: str
    key: str
    paths: tuple[str, ...]
    question: str


class PlanMade(Keyed):
    """The plan: groups of paths to review together, and the risks to ask about."""

    kind: Literal["plan_made"] = "plan_made"
    groups: tuple[tuple[str, ...], ...] = ()
    # For the summary: each group's title, which may be empty.
    titles: tuple[str, ...] = ()
    risks: tuple[Risk, ...] = ()


class SummaryWritten(Keyed):
    """The summary of a change. `key` is a hash of all the scopes' content."""

    kind: Literal["summary_written"] = "summary_written"
    summary: ChangeSummary


class Requirement(Value):
    """Something that the description or an issue demands. `quote` is its words, and `source` names it."""

    id: str
    type: Literal["behaviour", "constraint", "exclusion"]
    text: str
    quote: str
    source: str
    paths: tuple[str, ...] = ()


class RequirementsFrozen(Keyed):
    """The list of requirements. It stays fixed for as long as the texts that it was taken from are unchanged."""

    kind: Literal["requirements_frozen"] = "requirements_frozen"
    requirements: tuple[Requirement, ...] = ()


class RequirementClosed(Keyed):
    """Whether one requirement is met, with the code and tests that show it."""

    kind: Literal["requirement_closed"] = "requirement_closed"
    requirement: str
    status: Literal["met", "unmet", "not_checkable"]
    note: str = ""
    code: tuple[Span, ...] = ()
    tests: tuple[Span, ...] = ()
    basis: tuple[SourceFingerprint, ...] = ()


class RiskAnswered(Keyed):
    kind: Literal["risk_answered"] = "risk_answered"
    answer: str


class FollowUpsPlanned(Value):
    """The items that follow the scopes: synthesis and second looks. Until this is recorded, a review is unfinished."""

    kind: Literal["follow_ups_planned"] = "follow_ups_planned"
    items: tuple[PlannedScope, ...] = ()


class Dependencies(Value):
    """What a result relied on besides the lines in its basis."""

    # A hash of the other changed lines that share names with it.
    related: str
    lookups: tuple[Lookup, ...] = ()
    # The changed files that the model saw with it: a hash of each path, and its mode and blob.
    files_seen: dict[str, str] = {}
    # Hashes of the scopes that must still be in the change, and of those that must stay out of it.
    scopes_seen: tuple[str, ...] = ()
    scopes_withdrawn: tuple[str, ...] = ()
    # The merge base at which it was last found to be valid.
    base: str
    # A hash of the whole change that it was made for, or last reused for.
    change: str = ""
    # The key of the findings that its run made outside the scopes, and their number. Any scope may be their cause.
    outside: str = ""
    outside_count: int = 0
    # The ids of the lessons that the model was given. It may have kept silent because of one.
    lessons: tuple[str, ...] = ()


class ScopeCompleted(Keyed):
    """The model has reviewed the scope, or follow-up item, with this key."""

    kind: Literal["scope_completed"] = "scope_completed"
    summary: str = ""
    basis: tuple[SourceFingerprint, ...] = ()
    dependencies: Dependencies | None = None


class ScopeKept(Keyed):
    """A scope's lines with their diff marks, kept to be shown if a push takes them back. `key` is its content hash."""

    kind: Literal["scope_kept"] = "scope_kept"
    path: str
    note: str = ""
    lines: tuple[str, ...] = ()


class ChangeReviewed(Value):
    """Every scope has been completed. `scopes` has the content hash of each, and `paths` their files."""

    kind: Literal["change_reviewed"] = "change_reviewed"
    head: str = ""
    scopes: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()


class LimitationNoted(Keyed):
    """Something that the model could not check while it reviewed the scope with this key."""

    kind: Literal["limitation_noted"] = "limitation_noted"
    text: str


class FindingProposed(Keyed):
    """A finding enters a run. A later proposal with the same finding id replaces this one and its verdict.

    `key` is that of the result which it is reused with. Only `bot.core.findings` makes these, and reads the flags.
    """

    kind: Literal["finding_proposed"] = "finding_proposed"
    finding: Finding
    # It was confirmed and open before this run, so it stays open until a verdict closes it.
    earlier: bool = False
    # It is retired: the fault went away when its lines were rewritten, so it is not reused with the scope.
    gone: bool = False
    # For one that was recovered from our comment: the head at which it was confirmed.
    confirmed_at: str = ""


class VerdictGiven(Keyed):
    """The verifier's verdict on the finding whose id is `finding`."""

    kind: Literal["verdict_given"] = "verdict_given"
    finding: str
    verdict: Literal["supported", "refuted", "uncertain", "fixed"]
    # The verifier's severity. Without one, the reviewer's applies.
    severity: Severity | None = None
    # The change caused the fault. If not, it is pre-existing.
    introduced: bool = True
    reason: str = ""
    evidence: tuple[Span, ...] = ()
    basis: tuple[SourceFingerprint, ...] = ()
    dependencies: Dependencies | None = None
    duplicate_of: str | None = None
    # The title of that finding, since another pull request may give its id to another claim.
    duplicate_title: str = ""
    # It is a different fault from the finding that its wording resembles.
    distinct: bool = False
    # The head at which it was given, and a hash of the description and CI results that the verifier was shown.
    head: str = ""
    description: str = ""
    # The ids of the lesson that waives it, or asks for it, and of the earlier dismissal that was of this same fault.
    waived_by: str = ""
    required_by: str = ""
    dismissed_as: str = ""
    # A hash of the guides, lessons and dismissals that the verifier was given for it.
    rules: str = ""

    @property
    def finds_no_fault(self) -> bool:
        return self.verdict in ("fixed", "refuted")


class ReproductionTried(Keyed):
    """How far the reproduction of a finding has got. It replaces the finding's earlier one.

    `key` is a hash of the claim, by which another pull request with that finding can reuse it.
    """

    kind: Literal["reproduction_tried"] = "reproduction_tried"
    finding: str
    reproduction: Reproduction
    # None once it is finished.
    next_step: ReproductionStep | None = None
    # For another pull request's script that has yet to run here: the verifier's reason for accepting it.
    acceptance: str | None = None


class ItemUnfinished(Value):
    """Why a stage gave up on an item, which is a scope's key, a finding's id or a requirement's id."""

    kind: Literal["item_unfinished"] = "item_unfinished"
    stage: StageName
    item: str
    cause: str
    remedy: str = ""


class CallCharged(Value):
    """The most that a call can cost, recorded before it is sent. That amount counts until the call is settled."""

    kind: Literal["call_charged"] = "call_charged"
    call: str
    stage: StageName
    purpose: Purpose
    cause: str = ""
    model: str
    request_bytes: int
    cost_usd: float | None = None
    # The run's running time so far, across restarts.
    elapsed: float = 0


class CallSettled(Value):
    """What a call really cost. One that was `rate_limited` cost nothing, and does not count as a call."""

    kind: Literal["call_settled"] = "call_settled"
    call: str
    outcome: Literal["tool_call", "text", "empty", "cut", "refused", "error", "rate_limited"]
    request_bytes: int
    cost_usd: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    seconds: float = 0
    elapsed: float = 0


class SourceRetrieved(Value):
    """The counters of one round of retrieval."""

    kind: Literal["source_retrieved"] = "source_retrieved"
    stage: StageName
    requests: int
    result_bytes: int
    left_out: int = 0


class Noted(Value):
    """A note for the report. `limit` names a limit that was hit, and an `error` keeps the review from passing."""

    kind: Literal["noted"] = "noted"
    topic: Literal["limit", "fallback", "warning", "error"]
    text: str
    remedy: str = ""
    # The redacted end of a program's output.
    output: str = ""


class CommentPosted(Value):
    """What our thread for a finding says now."""

    kind: Literal["comment_posted"] = "comment_posted"
    finding: str
    comment_id: int
    state: str = "open"


class ThreadAnswered(Value):
    """Our answer to a question, or in a thread. `withdrawal` is the verifier's reason, if it refuted the finding."""

    kind: Literal["thread_answered"] = "thread_answered"
    answer: str
    evidence: tuple[Span, ...] = ()
    rechecked: bool = False
    withdrawal: str | None = None
    basis: tuple[SourceFingerprint, ...] = ()
    dependencies: Dependencies | None = None


Action = Literal[
    "dismiss", "withdraw", "reinstate", "accept", "pause", "resume", "cancel", "review", "refill", "allow_scripts"
]


class Decided(Value):
    """A person's command, or our own withdrawal of a finding.

    `subject` is a finding's id; for `accept`, the run's `head_and_base`; and for `review` and `refill`, the id of the
    run that was asked for. `refill` starts the count of automatic rounds again.
    """

    kind: Literal["decided"] = "decided"
    action: Action
    by: str
    reason: str = ""
    subject: str = ""
    # The comment or delivery that asked for it, so that a repeat is recognised.
    origin: str = ""
    # The source that a withdrawal relies on. When that changes, the finding is reinstated.
    basis: tuple[SourceFingerprint, ...] = ()
    dependencies: Dependencies | None = None
    # What an acceptance covers. None for one from before gaps were recorded.
    gaps: tuple[str, ...] | None = None
    # The severity that a dismissed finding was shown with. None for a dismissal from before that was recorded.
    severity: Severity | None = None


class Pushed(Value):
    """Who moved a pull request's head. `before` is None where the pull request was opened at it."""

    kind: Literal["pushed"] = "pushed"
    by: str
    before: str | None
    head: str
    # The delivery, which tells a push from an earlier one between the same heads.
    origin: str = ""


class TurnTaken(Value):
    """A bot made Diffproof act, or a person acted after bots had. `bot.core.bots` has the rule."""

    kind: Literal["turn_taken"] = "turn_taken"
    by: str
    by_bot: bool
    # The comment or delivery, so that a repeat is recognised.
    origin: str


# Every kind of fact must be listed here, or it cannot be read back.
Fact = Annotated[
    ChangePrepared
    | PlanMade
    | SummaryWritten
    | RequirementsFrozen
    | RequirementClosed
    | RiskAnswered
    | FollowUpsPlanned
    | ScopeCompleted
    | ScopeKept
    | ChangeReviewed
    | LimitationNoted
    | FindingProposed
    | VerdictGiven
    | ReproductionTried
    | ItemUnfinished
    | CallCharged
    | CallSettled
    | SourceRetrieved
    | Noted
    | CommentPosted
    | ThreadAnswered
    | TurnTaken
    | Decided
    | Learned
    | Pushed,
    Field(discriminator="kind"),
]


@dataclass(frozen=True, slots=True)
class LedgerEntry:
    """A fact with its run and its time, in seconds since the epoch."""

    run: str
    at: float
    fact: Fact
