"""Webhook deliveries: their signature, and the little that a job needs of a payload."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any, Literal, TypeVar

from gidgethub import ValidationFailure, sansio

from bot.core.value import Value

T = TypeVar("T")
Fields = dict[str, Any]

FULL_NAME = re.compile(r"\w[\w.-]*/(?!\.\.?$)[\w.-]+", re.ASCII)
_SIGNATURE = re.compile(r"sha256=[0-9a-f]{64}")
_SHA = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_EXTERNAL_ID = re.compile(r"([1-9][0-9]{0,9}):.*")
_QUEUE_BRANCH = re.compile(r".*/pr-([1-9][0-9]{0,9})-[0-9a-f]+")
_MOST_LISTED = 250


class Event(Value):
    """Events about a whole installation have no repository.

    `commit` and `group` are our own: the check on `head`, which is shared or a merge group's, may be out of date.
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
    # The paths that those commits edited or removed.
    touched_paths: tuple[str, ...] = ()
    # When a comment was written.
    written: datetime | None = None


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
    """None for what we do not use. Raises ValueError if a payload that we do use lacks something."""
    if name not in _READERS:
        return None
    action = "" if "" in _READERS[name] else _need(payload, "action", str)
    fields = _READERS[name][action](payload) if is_used(name, action) else None
    if fields is None:
        return None
    common = {"action": action, "installation": _need(payload, "installation.id", int), **_person(payload, "sender")}
    return Event.model_validate(common | fields)


def _find(payload: object, path: str) -> object:
    for key in path.split("."):
        payload = payload.get(key) if isinstance(payload, dict) else None
    return payload


def _need(payload: object, path: str, kind: type[T]) -> T:
    value = _find(payload, path)
    if not isinstance(value, kind) or isinstance(value, bool):
        raise ValueError(f"The payload has no valid {path}.")
    return value


def _matching(payload: object, path: str, pattern: re.Pattern[str]) -> str:
    if not pattern.fullmatch(value := _need(payload, path, str)):
        raise ValueError(f"The payload has no valid {path}.")
    return value


def _number_in(payload: object, path: str, pattern: re.Pattern[str]) -> int | None:
    match = pattern.fullmatch(str(_find(payload, path)))
    return int(match[1]) if match else None


def _person(payload: object, path: str) -> Fields:
    login = _find(payload, f"{path}.login") or "ghost"
    return {"sender": login, "sender_is_bot": _find(payload, f"{path}.type") == "Bot" or str(login).endswith("[bot]")}


def _in_repository(payload: object, **fields: object) -> Fields:
    name = _matching(payload, "repository.full_name", FULL_NAME)
    return {"repository_id": _need(payload, "repository.id", int), "repository": name, **fields}


def _pull(payload: object) -> Fields:
    number, base = _need(payload, "pull_request.number", int), _find(payload, "pull_request.base.ref")
    pushed = {"head": _find(payload, "pull_request.head.sha") or "", "before": _find(payload, "before") or ""}
    # By the time of sending, `pull_request` may show a later push than the one that the sender made.
    pushed["head"] = _find(payload, "after") or pushed["head"]
    return _in_repository(payload, kind="pull", pull=number, base_ref=base or "", **pushed)


def _push(payload: object) -> Fields | None:
    ref = _need(payload, "ref", str)
    if not ref.startswith("refs/heads/") or _find(payload, "deleted"):
        return None
    listed = _find(payload, "commits")
    commits = [commit for commit in listed if isinstance(commit, dict)] if isinstance(listed, list) else []
    touched = {path for commit in commits for how in ("removed", "modified") for path in commit.get(how) or ()}
    is_rewrite = _find(payload, "forced") or _find(payload, "created")
    fields = _in_repository(payload, kind="push", base_ref=ref.removeprefix("refs/heads/"))
    if is_rewrite or not commits or max(len(commits), len(touched)) > _MOST_LISTED:
        return fields
    return fields | {"commits": [_need(commit, "id", str) for commit in commits], "touched_paths": sorted(touched)}


def _edited_pull(payload: object) -> Fields | None:
    matters = any(_find(payload, f"changes.{part}") is not None for part in ("base", "body", "title"))
    return _pull(payload) if matters else None


def _written(payload: object, **fields: object) -> Fields | None:
    author = _person(payload, "comment.user")
    if author["sender_is_bot"]:
        return None
    comment_id, text = _need(payload, "comment.id", int), _find(payload, "comment.body") or ""
    written = _find(payload, "comment.created_at")
    return _in_repository(payload, comment_id=comment_id, text=text, written=written, **author, **fields)


def _comment(payload: object) -> Fields | None:
    if _need(payload, "issue", dict).get("pull_request") is None:
        return None
    return _written(payload, kind="comment", pull=_need(payload, "issue.number", int))


def _reply(payload: object) -> Fields | None:
    if (first := _need(payload, "comment", dict).get("in_reply_to_id")) is None:
        return None
    return _written(payload, kind="reply", pull=_need(payload, "pull_request.number", int), thread_id=first)


def _rerun(payload: object) -> Fields:
    # A fork's check names no pull request, so ours carry its number.
    pull = _number_in(payload, "check_run.external_id", _EXTERNAL_ID)
    return _in_repository(payload, kind="rerun", pull=pull, head=_matching(payload, "check_run.head_sha", _SHA))


def _button(payload: object) -> Fields:
    return _rerun(payload) | {"kind": "button", "text": _need(payload, "requested_action.identifier", str)}


def _rerun_all(payload: object) -> Fields:
    return _in_repository(payload, kind="rerun", head=_matching(payload, "check_suite.head_sha", _SHA))


def _merge_group(payload: object) -> Fields:
    return _in_repository(
        payload,
        kind="merge_group",
        pull=_number_in(payload, "merge_group.head_ref", _QUEUE_BRANCH),
        head=_matching(payload, "merge_group.head_sha", _SHA),
        base_ref=_need(payload, "merge_group.base_ref", str).removeprefix("refs/heads/"),
    )


def _repositories_removed(payload: object) -> Fields:
    removed = [_need(repository, "id", int) for repository in _need(payload, "repositories_removed", list)]
    return {"kind": "repositories_removed", "removed": removed}


_PULL_ACTIONS = (
    *("opened", "reopened", "synchronize", "closed"),
    *("ready_for_review", "converted_to_draft", "labeled", "unlabeled"),
)
_READERS: dict[str, dict[str, Callable[[object], Fields | None]]] = {
    "pull_request": {**dict.fromkeys(_PULL_ACTIONS, _pull), "edited": _edited_pull},
    "issue_comment": {"created": _comment},
    "pull_request_review_comment": {"created": _reply},
    "check_run": {"rerequested": _rerun, "requested_action": _button},
    "check_suite": {"rerequested": _rerun_all},
    "merge_group": {"checks_requested": _merge_group, "destroyed": _merge_group},
    # This event has no action.
    "push": {"": _push},
    "installation": {"deleted": lambda _: {"kind": "uninstalled"}},
    "installation_repositories": {"removed": _repositories_removed},
}
