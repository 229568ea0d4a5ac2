"""The parts of webhook payloads that we read. No I/O."""

import re
from typing import Annotated

from pydantic import AfterValidator, AliasPath, Field, StrictInt

from bot.github.replies import Comment, PullSummary, Reply, User

FULL_NAME = re.compile(r"\w[\w.-]*/(?!\.\.?$)[\w.-]+", re.ASCII)


def _full_name(name: str) -> str:
    """Refuses a name that could pass for more of an address."""
    if not FULL_NAME.fullmatch(name):
        raise ValueError("not the name of a repository")
    return name


Sha = Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]


class Action(Reply):
    action: str


class Installation(Reply):
    action: str = ""
    installation: StrictInt = Field(validation_alias=AliasPath("installation", "id"))
    sender: User = User()


class _Removed(Reply):
    id: StrictInt


class RepositoriesRemoved(Installation):
    repositories_removed: tuple[_Removed, ...]


class InRepository(Installation):
    repository_id: StrictInt = Field(validation_alias=AliasPath("repository", "id"))
    full_name: Annotated[str, AfterValidator(_full_name)] = Field(validation_alias=AliasPath("repository", "full_name"))


class _Changes(Reply):
    base: Reply | None = None
    body: Reply | None = None
    title: Reply | None = None


class Pull(InRepository):
    pull_request: PullSummary
    changes: _Changes = _Changes()
    before: str = ""
    after: str = ""


class _PushedCommit(Reply):
    id: str
    added: tuple[str, ...] = ()
    modified: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()


class PushedRef(Reply):
    ref: str
    deleted: bool = False


class Push(InRepository, PushedRef):
    created: bool = False
    forced: bool = False
    commits: tuple[_PushedCommit, ...] = ()


class _Issue(Reply):
    number: int
    pull_request: Reply | None = None


class OnIssue(Reply):
    issue: _Issue


class IssueComment(InRepository, OnIssue):
    comment: Comment


class ReviewComment(InRepository):
    pull_request: PullSummary
    comment: Comment


class _Check(Reply):
    head_sha: Sha
    external_id: str = ""


class CheckRun(InRepository):
    check_run: _Check


class Button(CheckRun):
    identifier: str = Field(validation_alias=AliasPath("requested_action", "identifier"))


class CheckSuite(InRepository):
    check_suite: _Check


class _Group(Reply):
    head_sha: Sha
    head_ref: str = ""
    base_ref: str


class MergeGroup(InRepository):
    merge_group: _Group
