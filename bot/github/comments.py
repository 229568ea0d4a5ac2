"""The conversation and the review threads: answering once, editing and reacting."""

import logging
from collections.abc import Awaitable, Callable, Collection
from typing import Any

from bot.core.errors import DiffproofError
from bot.github.access import Access, author_of
from bot.github.answers import Answer
from bot.github.bodies import Kind, key_in, marked, unmarked
from bot.github.client import Guard
from bot.github.values import PostedFinding, ThreadComment

log = logging.getLogger(__name__)


class Comments(Access):
    async def say(self, pull: int, body: str, once: str) -> None:
        url, fields = f"{self._url}/issues/{pull}/comments", {"body": marked(body, "once", once)}
        await self._once(url, once, lambda: self._client.request("POST", url, fields))

    async def reply(self, pull: int, thread_id: int, body: str, once: str) -> None:
        url, fields = f"{self._url}/pulls/{pull}/comments", {"body": marked(body, "once", once)}
        await self._once(url, once, lambda: self._add_to_reviews(pull, f"comments/{thread_id}/replies", fields))

    async def thread(self, pull: int, thread_id: int) -> list[ThreadComment]:
        """Oldest first, and without our markers."""
        thread = []
        async for comment in self._client.each(f"{self._url}/pulls/{pull}/comments"):
            if thread_id in (comment["id"], comment.get("in_reply_to_id")):
                ours, body = await self._is_ours(comment), comment["body"]
                thread.append(ThreadComment(comment["id"], author_of(comment), ours, unmarked(body) if ours else body))
        return sorted(thread, key=lambda comment: comment.id)

    async def posted_findings(self, pull: int) -> list[PostedFinding]:
        """Returns the first comment of ours for each finding."""
        posted: dict[str, PostedFinding] = {}
        async for comment in self._client.each(f"{self._url}/pulls/{pull}/comments"):
            if (name := key_in(comment.get("body") or "", "finding")) and await self._is_ours(comment):
                posted.setdefault(name, _posted_finding(name, comment))
        return list(posted.values())

    async def edit_finding(self, comment_id: int, finding_id: str, body: str) -> None:
        fields = {"body": marked(body, "finding", finding_id)}
        await self._client.request("PATCH", f"{self._url}/pulls/comments/{comment_id}", fields, tolerate=(404,))

    async def react(self, comment_id: int, content: str, in_thread: bool) -> None:
        """Best effort."""
        url = f"{self._url}/{'pulls' if in_thread else 'issues'}/comments/{comment_id}/reactions"
        try:
            await self._client.request("POST", url, {"content": content}, effect="repeatable")
        except DiffproofError as error:
            log.info("No reaction was added: %s", error.message)

    async def _once(self, listing: str, key: str, post: Callable[[], Awaitable[object]]) -> None:
        async def attempt() -> None:
            if key not in await self._marked(listing, "once"):
                await post()

        async with self._shared.locks.of("once", self.id, key):
            await self._client.until_sure(attempt)

    async def _marked(self, listing: str, kind: Kind) -> dict[str, int]:
        """Our comments' ids by their markers. Anyone can type a marker, so the author decides."""
        found: dict[str, int] = {}
        async for comment in self._client.each(listing):
            if (key := key_in(comment.get("body") or "", kind)) is not None and await self._is_ours(comment):
                found.setdefault(key, comment["id"])
        return found

    async def _add_to_reviews(
        self, pull: int, endpoint: str, fields: object, tolerate: Collection[int] = (), guard: Guard | None = None
    ) -> Answer:
        """While a draft review of ours exists, GitHub refuses each review, review comment and reply."""
        url = f"{self._url}/pulls/{pull}/{endpoint}"
        answer = await self._client.request("POST", url, fields, tolerate=(422, *tolerate), guard=guard)
        if answer.says("one pending review"):
            await self._delete_drafts(pull, guard)
            return await self._client.request("POST", url, fields, tolerate=tolerate, guard=guard)
        if not answer.ok and answer.status not in tolerate:
            raise answer.refusal(f"a comment on pull request {pull}")
        return answer

    async def _delete_drafts(self, pull: int, guard: Guard | None) -> None:
        url = f"{self._url}/pulls/{pull}/reviews"
        drafts = [review async for review in self._client.each(url) if review["state"] == "PENDING"]
        for draft in drafts:
            if await self._is_ours(draft):
                await self._client.request("DELETE", f"{url}/{draft['id']}", tolerate=(404,), guard=guard)


def _posted_finding(name: str, comment: dict[str, Any]) -> PostedFinding:
    end = 0 if comment.get("subject_type") == "file" else comment.get("original_line") or 0
    return PostedFinding(
        id=comment["id"],
        finding_id=name,
        body=unmarked(comment["body"]),
        commit=comment.get("original_commit_id") or "",
        path=comment["path"],
        side="old" if comment.get("side") == "LEFT" else "new",
        start=comment.get("original_start_line") or end,
        end=end,
    )
