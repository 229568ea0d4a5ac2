"""A run: one piece of work on one pull request, and where it stands."""

from typing import Literal

from pydantic import ConfigDict, Field

from bot.core.config.policy import Policy
from bot.core.value import Value
from bot.core.verdict.report import Problem

Conclusion = Literal["success", "failure", "neutral", "skipped", "cancelled", "action_required"]
SkipReason = Literal["draft", "skipped", "paused", "capped"]
StopReason = Literal["superseded", "cancelled"]
Outcome = Literal["pass", "blocked", "incomplete", "answered"] | SkipReason | StopReason


class PullRequestKey(Value):
    """A pull request. On the command line, the repository is a local one and `pull` names a line of work."""

    repository: str
    pull: str


class RunRequest(Value):
    """What was asked for. `restate` recomputes the standing check; `reply` answers in a finding's thread."""

    kind: Literal["review", "restate", "reply"] = "review"
    # Who asked; None for an automatic review.
    by: str | None = None
    by_writer: bool = False
    only: tuple[str, ...] = ()
    full: bool = False
    model: str | None = None
    comment_id: int | None = None
    thread_id: int | None = None
    # A writer's reason to accept whatever is unreviewed. Such a run calls no model.
    accept: str | None = None


class PullMetadata(Value):
    """What a run knew of its pull request besides the commits, to tell whether a later event changes anything."""

    draft: bool = False
    labels: tuple[str, ...] = ()
    description: str = ""
    title: str = ""


class Run(Value):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    id: str
    pull_key: PullRequestKey = Field(validation_alias="place", serialization_alias="place")
    repository_name: str
    installation: int = 0
    head: str = ""
    base_ref: str = ""
    # For a layer of a stack above the first, the branch that the stack lands on. It names the check.
    stack_base: str = ""
    check_name: str = ""
    request: RunRequest = Field(default=RunRequest(), validation_alias="order", serialization_alias="order")
    seen: PullMetadata = PullMetadata()
    # GitHub's time for the last change to the pull request, as read when the run was ordered.
    pull_updated: float = 0
    # A hash of the linked issues that an outsider's review was given.
    linked_issues: str | None = None
    author: str = ""
    # Whether the author may push to the repository; None if that was not recorded.
    by_insider: bool | None = None
    # The policy that holds until the run has read the change, and recorded its own.
    policy: Policy = Policy()
    # The tip of the base branch at which the merge bases were last checked, and the commits that build on the base.
    base_tip: str = ""
    merge_bases: tuple[str, ...] = ()
    first_commits: tuple[str, ...] = ()
    # `new` lasts until its check exists.
    state: Literal["new", "queued", "running", "parked", "done"] = "new"
    check_id: int | None = None
    # Set before a check is created, so that a retry looks for it first.
    check_asked: bool = False
    # The job that holds it, and a number that rises whenever it changes hands.
    holder: str = ""
    epoch: int = 0
    crashes: int = 0
    parks: int = 0
    parked_since: float | None = None
    # How often it has waited for a replica to catch up, and for its comments to go through.
    looks: int = 0
    comment_failures: int = 0
    comment_rate_limits: int = 0
    # How many batches of its comments GitHub has refused.
    comment_refusals: int = 0
    # The findings whose comments GitHub has accepted from it, which a replica may not list yet.
    commented: tuple[str, ...] = ()
    # Since when the review itself has stalled while GitHub's API answered. Only that time is limited.
    stalled_since: float | None = None
    # When a job may take it: the end of its wait, or of its holder's lease.
    wake_at: float = 0
    # The review is over, and only posting is left.
    reviewed: bool = False
    # It only worked out what an acceptance has to cover.
    without_model: bool = False
    stop: StopReason | None = None
    # Why it waits, or why it did not review.
    notice: Problem | None = None
    outcome: Outcome | None = None
    conclusion: Conclusion | None = None
    # Whether it counts towards `max_rounds`, if it is an automatic review that called the model and did not pass.
    uses_round: bool = True
    model_calls: int = 0
    cost_usd: float | None = None
    created: float = 0
    finished: float | None = None

    @property
    def tree(self) -> str:
        """What its check belongs to."""
        return f"{self.head} into {self.base_ref}"
