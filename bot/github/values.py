"""What is read from GitHub, and what is handed over to be posted."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from bot.core.text import Side
from bot.core.value import Value

Status = Literal["queued", "in_progress", "completed"]
Conclusion = Literal["success", "failure", "neutral", "skipped", "cancelled", "timed_out", "action_required"]


class Identity(Value):
    id: int
    slug: str
    html_url: str
    permissions: dict[str, str]
    events: tuple[str, ...]


class Installation(Value):
    id: int
    account: str
    html_url: str
    permissions: dict[str, str]
    suspended: bool


class HookConfig(Value):
    url: str
    content_type: str
    has_secret: bool


class Delivery(Value):
    """One attempt. Those at the same event share a `guid`."""

    id: int
    guid: str
    delivered_at: datetime
    event: str
    action: str | None = None
    status: str
    status_code: int

    @property
    def ok(self) -> bool:
        return self.status == "OK" or 200 <= self.status_code < 300


class PullRequest(Value):
    number: int
    open: bool
    draft: bool
    title: str
    body: str
    author: str
    author_is_bot: bool
    labels: tuple[str, ...]
    head: str
    base_ref: str
    default_branch: str
    from_fork: bool
    repository: str
    url: str
    has_review_comments: bool = True


@dataclass(frozen=True, slots=True)
class Comparison:
    """`messages` are those of at most 250 commits, oldest first. `parents` is empty if there are more."""

    merge_base: str
    messages: tuple[str, ...]
    parents: Mapping[str, tuple[str, ...]]


@dataclass(frozen=True, slots=True)
class LatestCheck:
    """`conclusion` is None until it is completed."""

    id: int
    conclusion: str | None


@dataclass(frozen=True, slots=True)
class PostedFinding:
    """A comment of ours that opens a finding's thread, on these lines of `commit`. Lines 0 to 0 mean the file."""

    id: int
    finding_id: str
    body: str
    commit: str
    path: str
    side: Side
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Issue:
    number: int
    title: str
    body: str


@dataclass(frozen=True, slots=True)
class CiResult:
    name: str
    conclusion: str
    summary: str


@dataclass(frozen=True, slots=True)
class Button:
    """GitHub takes at most 3, of 20, 40 and 20 characters."""

    label: str
    description: str
    identifier: str


@dataclass(frozen=True, slots=True)
class CheckState:
    status: Status
    conclusion: Conclusion | None = None
    title: str = ""
    summary: str = ""
    text: str = ""
    buttons: tuple[Button, ...] = ()


@dataclass(frozen=True, slots=True)
class ThreadComment:
    id: int
    author: str
    ours: bool
    body: str


@dataclass(frozen=True, slots=True)
class FindingComment:
    """With `start` 0, it is about the whole file."""

    finding_id: str
    path: str
    side: Side
    start: int
    end: int
    body: str
    body_without_suggestion: str
