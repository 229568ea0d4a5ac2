"""The GraphQL queries and results for review threads, which the REST API cannot resolve. No I/O."""

from typing import Any

from pydantic import AliasPath, Field

from bot.github.responses import ErrorBody, GitHubObject

LIST = """query($owner: String!, $name: String!, $pull: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $pull) {
      reviewThreads(first: 100, after: $after) {
        nodes { id isResolved comments(first: 1) { nodes { fullDatabaseId } } }
        pageInfo { hasNextPage endCursor }
      }
    }
  }
}"""
RESOLVE = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { id } } }"
UNRESOLVE = "mutation($id: ID!) { unresolveReviewThread(input: {threadId: $id}) { thread { id } } }"
_THREADS = ("repository", "pullRequest", "reviewThreads")


class Result(ErrorBody):
    """A GraphQL response. It has status 200 even if it reports errors."""

    data: dict[str, Any] = {}


class Thread(GitHubObject):
    id: str
    is_resolved: bool = Field(validation_alias="isResolved")
    first_comment: int | None = Field(None, validation_alias=AliasPath("comments", "nodes", 0, "fullDatabaseId"))


class Page(GitHubObject):
    threads: tuple[Thread, ...] = Field(validation_alias=AliasPath(*_THREADS, "nodes"))
    has_next: bool = Field(False, validation_alias=AliasPath(*_THREADS, "pageInfo", "hasNextPage"))
    cursor: str | None = Field(None, validation_alias=AliasPath(*_THREADS, "pageInfo", "endCursor"))
