"""A run: one piece of work on one pull request. Only the transitions in `lifecycle` change one.

Runs are stored as JSON. Add fields with defaults, and keep each stored name.
"""

from typing import Literal

from pydantic import ConfigDict, Field

from bot.core.config.policy import Policy
from bot.core.value import Value
from bot.core.verdict.report import Problem

State = Literal["new", "queued", "running", "parked", "done"]
# How a check on GitHub ends.
Conclusion = Literal["success", "failure", "neutral", "skipped", "cancelled", "action_required"]
# Why an automatic run did not review. `capped` means that `max_rounds` was reached, and `offered` that the head is
# from before the App was installed.
SkipReason = Literal["draft", "skipped", "paused", "capped", "offered"]
StopReason = Literal["superseded", "cancelled"]
Outcome = Literal["pass", "blocked", "incomplete", "answered"] | SkipReason | StopReason


class PullRequestKey(Value):
    """Identifies a pull request. On the command line, the repository is a local one and `pull` names a branch."""

    repository: str
    pull: str


class RunRequest(Value):
    """What a run was asked to do.

    `review` reviews the head. `restate` recomputes the last review's check after a decision, such as a dismissal.
    `reply` answers a question, or a comment in a finding's thread.
    """

    kind: Literal["review", "restate", "reply"] = "review"
    # Who asked; None for an automatic review.
    by: str | None = None
    by_writer: bool = False
    only: tuple[str, ...] = ()
    full: bool = False
    # Findings that earlier runs could not reproduce get new attempts. This does not allow the head to run.
    reproduce: bool = False
    model: str | None = None
    comment_id: int | None = None
    thread_id: int | None = None
    # The reply is to `/review ask`.
    is_question: bool = False
    # A writer's reason to accept whatever is unreviewed. Such a run calls no model.
    accept: str | None = None
    # It only gives the head a check with a Review now button. Such a run calls no model either.
    offer: bool = False


class PullMetadata(Value):
    """What a run knew of its pull request besides the commits, to tell whether a later event changes anything.

    `description` and `title` are hashes.
    """

    draft: bool = False
    labels: tuple[str, ...] = ()
    description: str = ""
    title: str = ""


class BaseHistory(Value):
    """How the head related to the base branch when that was last checked."""

    tip: str = ""
    merge_bases: tuple[str, ...] = ()
    # The pull request's commits whose parents are all in the base.
    first_commits: tuple[str, ...] = ()


class CommentProgress(Value):
    """How far a run has got with its comments, and how often GitHub has kept it from posting them."""

    # The findings whose comments GitHub has accepted, which a replica may not list yet.
    accepted: tuple[str, ...] = ()
    outages: int = 0
    rate_limits: int = 0
    refusals: int = 0


class RoomNeeded(Value):
    """What the daily limits must allow before a review that they stopped can get any further."""

    sent: int
    usd: float
    # Whoever caused the run, if they have no write permission.
    stranger: str | None = None


class SummaryComment(Value):
    """The summary's comment as a run left it: a hash of its body, and when it was or may have been posted."""

    body: str = ""
    posted: float = 0


class Run(Value):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    # What it is for. These are set when it is scheduled.
    id: str
    pull_key: PullRequestKey = Field(validation_alias="place", serialization_alias="place")
    request: RunRequest = Field(default=RunRequest(), validation_alias="order", serialization_alias="order")
    repository_name: str
    # 0 for a run of the command line.
    installation: int = 0
    head: str = ""
    base_ref: str = ""
    # For a layer of a stack above the first, the branch that the stack lands on. It names the check.
    stack_base: str = ""
    check_name: str = ""
    author: str = ""
    # Whether the author may push to the repository; None if that was not recorded.
    by_insider: bool | None = None
    # GitHub's time for the last change to the pull request, as read when the run was scheduled.
    pull_updated: float = 0
    created: float = 0
    # Whether its installation has other repositories, with which it shares the daily limits.
    shares_limits: bool = False

    # What it has read.
    seen: PullMetadata = PullMetadata()
    base: BaseHistory = BaseHistory()
    # A hash of the linked issues that an outsider's review was given.
    linked_issues: str | None = None
    # The policy that applies until the review has recorded its own in the ledger.
    policy: Policy = Policy()

    # Its state, and which job owns it.
    state: State = "new"
    # The id of the job that claimed it last.
    holder: str = ""
    # Rises whenever the run changes hands. A write with an older epoch is refused.
    epoch: int = 0
    # When a job may claim it: the end of its wait, or of its owner's lease.
    wake_at: float = 0
    crashes: int = 0
    # Set once someone has asked for it to end early.
    stop: StopReason | None = None

    # Its waits.
    parks: int = 0
    # How often it has waited for a replica of GitHub to catch up. These are not among `parks`.
    lag_waits: int = 0
    parked_since: float | None = None
    # Since when an outage has stalled the review itself, while GitHub's API answered.
    stalled_since: float | None = None
    # Set while its review is to be continued by a new run, once the daily limits have room.
    room_needed: RoomNeeded | None = None

    # How far it has got.
    check_id: int | None = None
    # Set before the check is created, so that a retry looks for the check first.
    check_asked: bool = False
    # How many requests to create a check it has sent. Each may have made one, even if no answer came.
    check_requests: int = 0
    # The review is over, whether it finished or failed, and only posting is left.
    reviewed: bool = False
    # It called no model, and only worked out what an acceptance has to cover.
    without_model: bool = False
    comments: CommentProgress = CommentProgress()
    summary_comment: SummaryComment | None = None

    # How it ended.
    outcome: Outcome | None = None
    conclusion: Conclusion | None = None
    # Why it was stopped, failed or did not review.
    notice: Problem | None = None
    # Whether it counts towards `max_rounds`, if it is an automatic review that called the model and did not pass.
    uses_round: bool = True
    model_calls: int = 0
    cost_usd: float | None = None
    # Whether `cost_usd` includes a reservation.
    cost_is_upper_bound: bool = False
    finished: float | None = None

    @property
    def head_and_base(self) -> str:
        """Names what its check is about: the head, and the branch that it would be merged into."""
        return f"{self.head} into {self.base_ref}"

    @property
    def concluded_check(self) -> int | None:
        """The id of the check that shows how it ended, if it wrote one."""
        return self.check_id if self.conclusion else None

    @property
    def may_have_stray_check(self) -> bool:
        """Whether GitHub may have a check of this finished run other than the one that it concluded."""
        return self.check_asked and (self.check_requests != 1 or self.concluded_check is None)

    @property
    def pull_number(self) -> int:
        """The pull request's number on GitHub. A run of the command line has none."""
        return int(self.pull_key.pull)
