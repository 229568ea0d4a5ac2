"""Webhook deliveries: their signature, and the little that a job needs of a payload."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any, Literal

from gidgethub import ValidationFailure, sansio
from pydantic import ValidationError

from bot.core.value import Value, digest
from bot.github import payloads
from bot.github.replies import Comment, PullSummary, User, first_fault
from bot.github.values import changeable_parts

_SIGNATURE = re.compile(r"sha256=[0-9a-f]{64}")
_EXTERNAL_ID = re.compile(r"([1-9][0-9]{0,9}):.*")
_QUEUE_BRANCH = re.compile(r".*/pr-([1-9][0-9]{0,9})-[0-9a-f]+")
_MOST_LISTED = 250
# The part of a pull request that each action changes. `synchronize` names its heads, and `edited` lists its changes.
_CHANGED_BY = {
    "reopened": "open",
    "closed": "open",
    "ready_for_review": "draft",
    "converted_to_draft": "draft",
    "labeled": "labels",
    "unlabeled": "labels",
    "stacked": "stack_base",
}


class Event(Value):
    """Events about a whole installation have no repository.

    `commit` and `group` are our own: the check on `head`, which is shared or a merge group's, may be out of date.
    So is `reaction`: the reaction in `text` is still to be added to a comment.
    """

    kind: Literal[
        "pull",
        "comment",
        "reply",
        "rerun",
        "button",
        "push",
        "merge_group",
        "commit",
        "group",
        "reaction",
        "uninstalled",
        "repositories_removed",
    ]
    action: str
    installation: int
    repository_id: int = 0
    repository: str = ""
    pull: int | None = None
    sender: str = "ghost"
    sender_is_bot: bool = False
    head: str = ""
    base_ref: str = ""
    comment_id: int | None = None
    thread_id: int | None = None
    text: str = ""
    removed: tuple[int, ...] = ()
    # The head that a push to a pull request replaced.
    before: str = ""
    # What a push added to a branch. None if it rewrote the branch, or added too many to list.
    commits: tuple[str, ...] | None = None
    # The paths that those commits added, edited or removed.
    touched_paths: tuple[str, ...] = ()
    # When a comment was written.
    written: datetime | None = None
    # A hash of each part of the pull request that the event changed, and GitHub's time for that change.
    announced: dict[str, str] = {}
    updated: float = 0


def verify_signature(body: bytes, header: str | None, secret: str | None) -> bool:
    if not secret or not header or not _SIGNATURE.fullmatch(header):
        return False
    try:
        sansio.validate_event(body, signature=header, secret=secret)
    except ValidationFailure:
        return False
    return True


def is_used(name: str, action: str | None) -> bool:
    return (action or "") in _READERS.get(name, {})


def queued_pull(branch: str) -> int | None:
    """Returns the pull request that a merge queue's branch is named after."""
    match = _QUEUE_BRANCH.fullmatch(branch)
    return int(match[1]) if match else None


def parse_event(name: str, payload: object) -> Event | None:
    """Returns the event, or None for what we do not use. Raises ValueError if one that we do use lacks something."""
    if not (readers := _READERS.get(name)):
        return None
    try:
        read = readers.get("") or readers.get(payloads.Action.model_validate(payload).action)
        return read(payload) if read else None
    except ValidationError as error:
        raise ValueError(f"The payload has no valid {first_fault(error)}.") from None


def _event(payload: payloads.Installation, sender: User | None = None, **fields: Any) -> Event:
    sender = sender or payload.sender
    if isinstance(payload, payloads.InRepository):
        fields |= {"repository_id": payload.repository_id, "repository": payload.full_name}
    return Event(
        action=payload.action,
        installation=payload.installation,
        sender=sender.login,
        sender_is_bot=sender.is_bot,
        **fields,
    )


def _pull(data: object) -> Event | None:
    payload = payloads.Pull.model_validate(data)
    pull, changes = payload.pull_request, payload.changes
    edits = {"base_ref": changes.base, "body": changes.body, "title": changes.title}
    changed = [part for part, edit in edits.items() if edit is not None]
    if payload.action == "edited" and not changed:
        return None
    return _event(
        payload,
        kind="pull",
        pull=pull.number,
        base_ref=pull.base.ref,
        # By the time of sending, `pull_request` may show a later push than the one that the sender made.
        head=payload.after or pull.head.sha,
        before=payload.before,
        announced=_hashes_of(pull, [*changed, _CHANGED_BY.get(payload.action, "")]),
        updated=pull.updated,
    )


def _hashes_of(pull: PullSummary, parts: list[str]) -> dict[str, str]:
    return {part: digest(value) for part, value in changeable_parts(pull).items() if part in parts}


def _push(data: object) -> Event | None:
    pushed = payloads.PushedRef.model_validate(data)
    if not pushed.ref.startswith("refs/heads/") or pushed.deleted:
        return None
    payload = payloads.Push.model_validate(data)
    commits = [commit.id for commit in payload.commits]
    touched = {path for commit in payload.commits for path in (*commit.added, *commit.modified, *commit.removed)}
    is_listed = commits and not (payload.forced or payload.created) and max(len(commits), len(touched)) <= _MOST_LISTED
    listed: dict[str, Any] = {"commits": commits, "touched_paths": sorted(touched)} if is_listed else {}
    return _event(payload, kind="push", base_ref=payload.ref.removeprefix("refs/heads/"), **listed)


def _written(payload: payloads.InRepository, comment: Comment, **fields: Any) -> Event | None:
    if comment.user.is_bot:
        return None
    return _event(payload, comment.user, comment_id=comment.id, text=comment.body, written=comment.created_at, **fields)


def _comment(data: object) -> Event | None:
    if payloads.OnIssue.model_validate(data).issue.pull_request is None:
        return None
    payload = payloads.IssueComment.model_validate(data)
    return _written(payload, payload.comment, kind="comment", pull=payload.issue.number)


def _reply(data: object) -> Event | None:
    payload = payloads.ReviewComment.model_validate(data)
    if (first := payload.comment.in_reply_to_id) is None:
        return None
    return _written(payload, payload.comment, kind="reply", pull=payload.pull_request.number, thread_id=first)


def _on_check(payload: payloads.CheckRun, **fields: Any) -> Event:
    # A fork's check names no pull request, so ours carry its number.
    match = _EXTERNAL_ID.fullmatch(payload.check_run.external_id)
    return _event(payload, pull=int(match[1]) if match else None, head=payload.check_run.head_sha, **fields)


def _rerun(data: object) -> Event:
    return _on_check(payloads.CheckRun.model_validate(data), kind="rerun")


def _button(data: object) -> Event:
    payload = payloads.Button.model_validate(data)
    return _on_check(payload, kind="button", text=payload.identifier)


def _rerun_all(data: object) -> Event:
    payload = payloads.CheckSuite.model_validate(data)
    return _event(payload, kind="rerun", head=payload.check_suite.head_sha)


def _merge_group(data: object) -> Event:
    payload = payloads.MergeGroup.model_validate(data)
    group = payload.merge_group
    base_ref = group.base_ref.removeprefix("refs/heads/")
    return _event(payload, kind="merge_group", pull=queued_pull(group.head_ref), head=group.head_sha, base_ref=base_ref)


def _uninstalled(data: object) -> Event:
    return _event(payloads.Installation.model_validate(data), kind="uninstalled")


def _repositories_removed(data: object) -> Event:
    payload = payloads.RepositoriesRemoved.model_validate(data)
    return _event(payload, kind="repositories_removed", removed=[each.id for each in payload.repositories_removed])


_READERS: dict[str, dict[str, Callable[[object], Event | None]]] = {
    "pull_request": dict.fromkeys(("opened", "synchronize", "edited", *_CHANGED_BY), _pull),
    "issue_comment": {"created": _comment},
    "pull_request_review_comment": {"created": _reply},
    "check_run": {"rerequested": _rerun, "requested_action": _button},
    "check_suite": {"rerequested": _rerun_all},
    "merge_group": {"checks_requested": _merge_group, "destroyed": _merge_group},
    # This event has no action.
    "push": {"": _push},
    "installation": {"deleted": _uninstalled},
    "installation_repositories": {"removed": _repositories_removed},
}
