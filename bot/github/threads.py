"""Resolving review threads, which only GraphQL can do."""

import logging
from collections.abc import Collection

from bot.core.errors import DiffproofError
from bot.github.access import Access

log = logging.getLogger(__name__)

_THREADS = """query($owner: String!, $name: String!, $pull: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $pull) {
      reviewThreads(first: 100, after: $after) {
        nodes { id isResolved comments(first: 1) { nodes { fullDatabaseId } } }
        pageInfo { hasNextPage endCursor }
      }
    }
  }
}"""
_RESOLVE = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { id } } }"
_UNRESOLVE = "mutation($id: ID!) { unresolveReviewThread(input: {threadId: $id}) { thread { id } } }"


class Threads(Access):
    async def set_resolved(self, pull: int, comment_ids: Collection[int], resolved: bool) -> None:
        """Best effort, for the threads that these comments open. GitHub demands write access to contents for it."""
        try:
            if comment_ids and (await self._credential()).permissions.get("contents") == "write":
                for thread in await self._threads_to_change(pull, comment_ids, resolved):
                    await self._client.graphql(_RESOLVE if resolved else _UNRESOLVE, id=thread)
        except DiffproofError as error:
            log.info("Threads were left as they are: %s", error.message)

    async def _threads_to_change(self, pull: int, comment_ids: Collection[int], resolved: bool) -> list[str]:
        owner, name = self.full_name.split("/")
        wanted = {str(comment_id) for comment_id in comment_ids}
        threads, after = [], None
        while True:
            data = await self._client.graphql(_THREADS, owner=owner, name=name, pull=pull, after=after)
            page = data["repository"]["pullRequest"]["reviewThreads"]
            for thread in page["nodes"]:
                opened_by = {str(comment["fullDatabaseId"]) for comment in thread["comments"]["nodes"]}
                if opened_by & wanted and thread["isResolved"] != resolved:
                    threads.append(thread["id"])
            if not page["pageInfo"]["hasNextPage"]:
                return threads
            after = page["pageInfo"]["endCursor"]
