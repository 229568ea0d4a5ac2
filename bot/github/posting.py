"""Posting findings as review comments, each of them once."""

import logging
from collections.abc import Callable, Sequence

from bot.github.anchors import Placed, place
from bot.github.bodies import fitted
from bot.github.client import Guard
from bot.github.comments import Comments
from bot.github.values import FindingComment

log = logging.getLogger(__name__)

# Refusals that no smaller batch would escape.
_NOT_ABOUT_A_COMMENT = ("commitoid", "commit_id", "one pending review")


class Posting(Comments):
    async def post_findings(
        self,
        pull: int,
        head: str,
        comments: Sequence[FindingComment],
        limit: int,
        summary: Callable[[int], str],
        guard: Guard,
    ) -> dict[str, int]:
        """Posts those that have a place, in order, until `limit` of them have a comment. Returns each one's comment.

        Comments on lines share one review, whose body is `summary` of their number. GitHub takes a comment on a
        whole file only by itself.
        """
        if not comments:
            return {}
        listing = f"{self._url}/pulls/{pull}/comments"
        async with self._shared.locks.of("findings", self.id, pull):
            posted = await self._marked(listing, "finding")
            new = [comment for comment in comments if comment.finding_id not in posted]
            limit -= len(comments) - len(new)
            if new and limit > 0 and (placed := (await self._placed(pull, new))[:limit]):
                batches = [[one for one in placed if not one.on_file], *([one] for one in placed if one.on_file)]
                await self._post_batches(pull, head, batches, summary, guard)
                posted = await self._marked(listing, "finding")
        return {one.finding_id: posted[one.finding_id] for one in comments if one.finding_id in posted}

    async def _placed(self, pull: int, comments: list[FindingComment]) -> list[Placed]:
        wanted, patches = {comment.path for comment in comments}, {}
        async for file in self._client.each(f"{self._url}/pulls/{pull}/files"):
            if file["filename"] in wanted:
                patches[file["filename"]] = file.get("patch") or ""
                if len(patches) == len(wanted):
                    break
        placed: dict[str, Placed] = {}
        for comment in comments:
            if one := place(comment, patches):
                placed.setdefault(one.finding_id, one)
        return list(placed.values())

    async def _post_batches(
        self, pull: int, head: str, batches: list[list[Placed]], summary: Callable[[int], str], guard: Guard
    ) -> None:
        unsure = False

        async def attempt() -> None:
            nonlocal unsure
            posted = await self._marked(f"{self._url}/pulls/{pull}/comments", "finding") if unsure else {}
            unsure = True
            while batches:
                batch = [one for one in batches[0] if one.finding_id not in posted]
                accepted = not batch or await self._post_batch(pull, head, batch, summary, guard)
                # One bad anchor fails the whole review, and GitHub does not say which: halving finds it.
                half = len(batch) // 2
                batches[:1] = [] if accepted or not half else [batch[:half], batch[half:]]

        await self._client.until_sure(attempt)

    async def _post_batch(
        self, pull: int, head: str, batch: list[Placed], summary: Callable[[int], str], guard: Guard
    ) -> bool:
        fields: dict[str, object] = {"commit_id": head}
        if batch[0].on_file:
            endpoint = "comments"
            fields |= batch[0].fields
        else:
            endpoint = "reviews"
            drafts = [one.fields for one in batch]
            fields |= {"event": "COMMENT", "body": fitted(summary(len(batch))), "comments": drafts}
        answer = await self._add_to_reviews(pull, endpoint, fields, tolerate=(422,), guard=guard)
        if not answer.ok:
            if answer.says(*_NOT_ABOUT_A_COMMENT):
                raise answer.refusal(f"the review of pull request {pull}")
            log.info("GitHub refused a batch of %d comments (%s).", len(batch), answer.summary)
        return answer.ok
