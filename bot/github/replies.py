"""The parts of GitHub's replies that we read. No I/O."""

from datetime import datetime
from typing import Any, TypeVar

from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field, ValidationError, model_validator

from bot.core.errors import Unavailable


class Reply(BaseModel):
    """An object from GitHub. Unknown fields are ignored, and null counts as absent, since GitHub uses both."""

    model_config = ConfigDict(frozen=True, defer_build=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        return {name: value for name, value in data.items() if value is not None} if isinstance(data, dict) else data


Model = TypeVar("Model", bound=Reply)


def parse(model: type[Model], data: object) -> Model:
    """Reads a reply, or raises `Unavailable`, as for any other answer that is broken."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise Unavailable(f"GitHub's answer has no valid {first_fault(error)}.", "Try again later.") from None


def first_fault(error: ValidationError) -> str:
    return ".".join(map(str, error.errors()[0]["loc"])) or "content"


class _Fault(Reply):
    message: str = ""
    field: str = ""
    code: str = ""

    def __str__(self) -> str:
        return self.message or f"{self.field} {self.code}"


class Complaint(Reply):
    """GitHub's errors come as strings or as objects, in a list or alone."""

    message: str = ""
    errors: list[_Fault | str] | _Fault | str = []

    def __str__(self) -> str:
        parts = [self.message, *(self.errors if isinstance(self.errors, list) else [self.errors])]
        return "; ".join(filter(None, (" ".join(str(part).split()) for part in parts)))


def complaint_in(body: bytes) -> str:
    """Returns the reasons in the body of a failure, or "" if it is not GitHub's, such as a proxy's page."""
    try:
        return str(Complaint.model_validate_json(body))
    except ValidationError:
        return ""


class Numbered(Reply):
    id: int = 0


class User(Reply):
    """The default stands for a deleted account."""

    login: str = "ghost"
    type: str = "User"

    @property
    def is_bot(self) -> bool:
        return self.type == "Bot" or self.login.endswith("[bot]")


class Repository(Reply):
    id: int
    full_name: str
    default_branch: str


class Label(Reply):
    name: str


class Branch(Reply):
    ref: str = ""
    sha: str = ""
    repo: Numbered = Numbered()


class PullSummary(Reply):
    """A pull request as lists and deliveries show it."""

    number: int
    state: str = "open"
    draft: bool = False
    title: str = ""
    body: str = ""
    labels: tuple[Label, ...] = ()
    head: Branch = Branch()
    base: Branch = Branch()
    stack: Branch = Field(default=Branch(), validation_alias=AliasPath("stack", "base"))
    updated_at: datetime | None = None

    @property
    def stack_base(self) -> str:
        """The branch that its stack lands on, if that is not its own base."""
        return "" if self.stack.ref == self.base.ref else self.stack.ref

    @property
    def target(self) -> str:
        """The branch whose rules GitHub holds it to."""
        return self.stack_base or self.base.ref

    @property
    def updated(self) -> float:
        return self.updated_at.timestamp() if self.updated_at else 0


class Pull(PullSummary):
    head_sha: str = Field(validation_alias=AliasPath("head", "sha"))
    base_ref: str = Field(validation_alias=AliasPath("base", "ref"))
    repository: Repository = Field(validation_alias=AliasPath("base", "repo"))
    user: User = User()
    html_url: str = ""
    review_comments: int | None = None


class Permission(Reply):
    permission: str


class Issue(Reply):
    title: str = ""
    body: str = ""
    pull_request: Reply | None = None


class _Parent(Reply):
    sha: str


class _CommitDetails(Reply):
    message: str = ""


class Commit(Reply):
    sha: str = ""
    commit: _CommitDetails = _CommitDetails()
    parents: tuple[_Parent, ...] = ()


class Comparison(Reply):
    merge_base: str = Field(validation_alias=AliasPath("merge_base_commit", "sha"))
    total_commits: int = 0
    commits: tuple[Commit, ...] = ()

    @property
    def parents(self) -> dict[str, tuple[str, ...]]:
        return {commit.sha: tuple(parent.sha for parent in commit.parents) for commit in self.commits}


class File(Reply):
    filename: str
    patch: str = ""


class _Output(Reply):
    title: str = ""
    summary: str = ""


class CheckRun(Reply):
    id: int
    name: str = ""
    head_sha: str = ""
    external_id: str = ""
    status: str = ""
    conclusion: str | None = None
    app: Numbered = Numbered()
    output: _Output = _Output()


class Comment(Reply):
    """A comment in the conversation or in a review. Only the latter has a place in the code."""

    id: int
    body: str = ""
    user: User = User()
    created_at: datetime | None = None
    in_reply_to_id: int | None = None
    path: str = ""
    side: str = "RIGHT"
    subject_type: str = "line"
    original_commit_id: str = ""
    original_start_line: int = 0
    original_line: int = 0


class Review(Reply):
    id: int
    state: str = ""
    user: User = User()


class InstallationToken(Reply):
    token: str = Field(repr=False)
    expires_at: datetime
    permissions: dict[str, str] = {}


class _Account(Reply):
    """An enterprise has a slug in place of a login."""

    name: str = Field(default="", validation_alias=AliasChoices("login", "slug"))


class Installation(Reply):
    id: int
    account: _Account = _Account()
    html_url: str = ""
    permissions: dict[str, str] = {}
    suspended_at: str = ""


class HookConfig(Reply):
    url: str = ""
    content_type: str = "form"
    secret: str = Field(default="", repr=False)


class UserToken(Reply):
    """Even a refusal comes with status 200."""

    access_token: str = Field(default="", repr=False)
    error: str = ""
    error_description: str = ""
