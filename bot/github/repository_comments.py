"""Reads and writes the comments, reviews and threads of a repository's pull requests."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

from bot.github import responses, threads
from bot.github.api import Effect, Guard
from bot.github.bodies import MarkerKind, marker_key, with_marker, without_marker
from bot.github.errors import GitHubRefused, NotFound, Unprocessable
from bot.github.repository_access import RepositoryAccess
from bot.github.values import (
    PostedFinding,
    ThreadComment,
)


class RepositoryComments(RepositoryAccess):
    """The part of `Repository` for comments, reviews and threads."""

    async def comment_once(self, pull: int, body: str, once: str) -> None:
        """Comments in the conversation, unless that has been done under the key `once`."""
        url = f"{self._url}/issues/{pull}/comments"
        fields = {"body": with_marker(body, "once", once)}
        await self._post_once(url, once, lambda: self._api().post(url, data=fields))

    async def comment(self, id: int) -> ThreadComment:
        """Fetches a comment in a conversation."""
        comment = await self._api().read(responses.Comment, f"{self._url}/issues/comments/{id}")
        return ThreadComment(comment.id, comment.user.login, await self._is_ours(comment.user), comment.body)

    async def find_comment(self, pull: int, once: str) -> ThreadComment | None:
        """Returns what `comment_once` posted under this key, without its marker, or None if that is not listed."""
        comment = (await self._marked_comments(f"{self._url}/issues/{pull}/comments", "once")).get(once)
        return ThreadComment(comment.id, comment.user.login, True, without_marker(comment.body)) if comment else None

    async def edit_comment(self, id: int, body: str, once: str) -> None:
        """Replaces the body of what `comment_once` posted, keeping its marker."""
        await self._api().patch(f"{self._url}/issues/comments/{id}", data={"body": with_marker(body, "once", once)})

    async def reply_once(self, pull: int, thread_id: int, body: str, once: str) -> None:
        """Replies in a thread, unless that has been done under the key `once`."""
        url = f"{self._url}/pulls/{pull}/comments"
        fields = {"body": with_marker(body, "once", once)}
        await self._post_once(url, once, lambda: self.post_to_reviews(pull, f"comments/{thread_id}/replies", fields))

    async def post_to_reviews(
        self, pull: int, endpoint: str, fields: Mapping[str, object], guard: Guard | None = None
    ) -> None:
        """Posts a review, a review comment or a reply.

        GitHub refuses all three while a draft review of ours exists, so such drafts are deleted.
        """
        url = f"{self._url}/pulls/{pull}/{endpoint}"
        try:
            await self._api(guard).post(url, data=fields)
        except Unprocessable as refusal:
            if not refusal.mentions("one pending review"):
                raise
            await self._delete_drafts(pull, guard)
            await self._api(guard).post(url, data=fields)

    async def thread(self, pull: int, thread_id: int) -> list[ThreadComment]:
        """Returns a thread's comments oldest first, and without our markers."""
        thread = []
        async for comment in self._api().read_all(responses.Comment, f"{self._url}/pulls/{pull}/comments"):
            if thread_id in (comment.id, comment.in_reply_to_id):
                ours = await self._is_ours(comment.user)
                body = without_marker(comment.body) if ours else comment.body
                place = f"{comment.path}:{comment.line}" if comment.line and comment.side == "RIGHT" else comment.path
                thread.append(ThreadComment(comment.id, comment.user.login, ours, body, place))
        return sorted(thread, key=lambda comment: comment.id)

    async def posted_findings(self, pull: int) -> list[PostedFinding]:
        """Returns the first comment of ours for each finding."""
        comments = await self._marked_comments(f"{self._url}/pulls/{pull}/comments", "finding")
        return [PostedFinding.of(finding_id, comment) for finding_id, comment in comments.items()]

    async def edit_finding(self, comment_id: int, finding_id: str, body: str) -> None:
        """Replaces the body of a finding's comment, keeping its marker."""
        fields = {"body": with_marker(body, "finding", finding_id)}
        await self._api().patch(f"{self._url}/pulls/comments/{comment_id}", data=fields)

    async def react(self, comment_id: int, content: str, in_thread: bool) -> None:
        resource = "pulls" if in_thread else "issues"
        url = f"{self._url}/{resource}/comments/{comment_id}/reactions"
        await self._api(effect="repeatable").post(url, data={"content": content})

    async def resolvable_threads(self, pull: int) -> dict[int, threads.Thread]:
        """Returns the review threads by the id of their first comment.

        Resolving a thread needs the `contents: write` permission. Without it, the result is empty.
        """
        if (await self._credentials()).permissions.get("contents") != "write":
            return {}
        owner, name = self.full_name.split("/")
        found: dict[int, threads.Thread] = {}
        cursor = None
        while True:
            data = await self._graphql(threads.LIST, "read", owner=owner, name=name, pull=pull, after=cursor)
            page = responses.parse(threads.Page, data)
            found |= {thread.first_comment: thread for thread in page.threads if thread.first_comment}
            if not page.has_next:
                return found
            cursor = page.cursor

    async def set_resolved(self, thread: threads.Thread, resolved: bool) -> None:
        if thread.is_resolved != resolved:
            await self._graphql(threads.RESOLVE if resolved else threads.UNRESOLVE, "repeatable", id=thread.id)

    async def _graphql(self, query: str, effect: Effect, **variables: object) -> object:
        """Sends a query as a plain POST, since gidgethub's own call for it skips the hooks."""
        url, request = self._connection.hosts.graphql, {"query": query, "variables": variables}
        result = responses.parse(threads.Result, await self._api(effect=effect).post(url, data=request))
        if result.errors:
            raise GitHubRefused(f"GitHub refused a GraphQL request ({result}).")
        return result.data

    async def _post_once(self, list_url: str, key: str, post: Callable[[], Awaitable[object]]) -> None:
        """Calls `post`, unless we have just posted under this key or a comment at `list_url` has it."""

        async def attempt() -> None:
            if (self.id, key) not in self.recent.comments and key not in await self._marked_comments(list_url, "once"):
                await post()
                self.recent.comments[self.id, key] = True

        async with self.recent.locks.of("once", self.id, key):
            await self.retry_unknown_outcome(attempt)

    async def _marked_comments(self, list_url: str, kind: MarkerKind) -> dict[str, responses.Comment]:
        """Returns our comments by the keys in their markers. Anyone can type a marker, so the author is checked."""
        found: dict[str, responses.Comment] = {}
        async for comment in self._api().read_all(responses.Comment, list_url):
            if (key := marker_key(comment.body, kind)) is not None and await self._is_ours(comment.user):
                found.setdefault(key, comment)
        return found

    async def _delete_drafts(self, pull: int, guard: Guard | None) -> None:
        url = f"{self._url}/pulls/{pull}/reviews"
        for review in [review async for review in self._api().read_all(responses.Review, url)]:
            if review.state == "PENDING" and await self._is_ours(review.user):
                with suppress(NotFound):
                    await self._api(guard).delete(f"{url}/{review.id}")

    async def _is_ours(self, author: responses.User) -> bool:
        return author.login.endswith("[bot]") and author.login == f"{(await self._identity()).slug}[bot]"
