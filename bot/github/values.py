"""What is read from GitHub, and what is handed over to be posted."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, Self

from bot.core.diff.text import Side
from bot.core.value import Value
from bot.github import replies
from bot.github.bodies import unmarked

Status = Literal["queued", "in_progress", "completed"]
Conclusion = Literal["success", "failure", "neutral", "skipped", "cancelled", "timed_out", "action_required"]


class Identity(replies.Reply):
    id: int
    slug: str
    html_url: str = ""
    permissions: dict[str, str] = {}
    events: tuple[str, ...] = ()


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


class Delivery(replies.Reply):
    """One attempt. Those at the same event share a `guid`."""

    id: int
    guid: str
    delivered_at: datetime
    event: str
    action: str | None = None
    status: str = ""
    status_code: int = 0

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
    # For a layer of a stack above the first, the branch that the stack lands on.
    stack_base: str = ""
    # When GitHub last changed it, in whole seconds; 0 if it does not say.
    updated: float = 0

    @classmethod
    def of(cls, reply: replies.Pull) -> Self:
        return cls(
            number=reply.number,
            author=reply.user.login,
            author_is_bot=reply.user.type == "Bot",
            head=reply.head_sha,
            default_branch=reply.repository.default_branch,
            from_fork=reply.head.repo.id != reply.repository.id,
            repository=reply.repository.full_name,
            url=reply.html_url,
            has_review_comments=reply.review_comments != 0,
            updated=reply.updated,
            **changeable_parts(reply),
        )


def changeable_parts(pull: replies.PullSummary) -> dict[str, Any]:
    """Returns the fields of `PullRequest` that an event other than a push can change."""
    return {
        "open": pull.state == "open",
        "draft": pull.draft,
        "title": pull.title,
        "body": pull.body,
        "labels": tuple(sorted(label.name for label in pull.labels)),
        "base_ref": pull.base.ref,
        "stack_base": pull.stack_base,
    }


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

    @classmethod
    def of(cls, finding_id: str, comment: replies.Comment) -> Self:
        end = 0 if comment.subject_type == "file" else comment.original_line
        return cls(
            id=comment.id,
            finding_id=finding_id,
            body=unmarked(comment.body),
            commit=comment.original_commit_id,
            path=comment.path,
            side="old" if comment.side == "LEFT" else "new",
            start=comment.original_start_line or end,
            end=end,
        )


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
