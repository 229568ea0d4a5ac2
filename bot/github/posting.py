"""Posts findings as review comments, each of them once."""

import logging
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass

from bot.github.anchors import Placed, place
from bot.github.api import Guard
from bot.github.bodies import fitted
from bot.github.errors import Unprocessable
from bot.github.repository import Repository
from bot.github.values import FindingComment

log = logging.getLogger(__name__)

# Refusals that no smaller batch would escape.
_NOT_ABOUT_A_COMMENT = ("commitoid", "commit_id", "one pending review", "taking too long")


@dataclass(frozen=True, slots=True)
class Posting:
    """The review comments for one head of a pull request.

    `summary` gives the body of a review from the number of its comments. `guard` runs before each write, and
    `on_accepted` after it, with the findings that GitHub took. `on_refused` runs after a refusal, and may raise it.
    """

    repository: Repository
    pull: int
    head: str
    summary: Callable[[int], str]
    guard: Guard
    on_accepted: Callable[[Sequence[str]], Awaitable[object]]
    on_refused: Callable[[Unprocessable], Awaitable[object]]

    async def post(self, comments: Sequence[FindingComment], limit: int, accepted: Collection[str]) -> dict[str, int]:
        """Posts those that have a place, in order, until `limit` have a comment. Returns those that GitHub lists.

        The findings in `accepted` are not posted again, listed or not. Comments on lines share one review; GitHub takes
        a comment on a whole file only by itself.
        """
        if not comments:
            return {}
        async with self.repository.recent.locks.of("findings", self.repository.id, self.pull):
            listed = await self._listed()
            new = [one for one in comments if one.finding_id not in listed and one.finding_id not in accepted]
            limit -= len(comments) - len(new)
            if new and limit > 0 and (placed := (await self._placed(new))[:limit]):
                await self._post_all([[one for one in placed if not one.on_file], *([p] for p in placed if p.on_file)])
                listed = await self._listed()
        return {one.finding_id: listed[one.finding_id] for one in comments if one.finding_id in listed}

    async def _listed(self) -> dict[str, int]:
        return {comment.finding_id: comment.id for comment in await self.repository.posted_findings(self.pull)}

    async def _placed(self, comments: Sequence[FindingComment]) -> list[Placed]:
        patches = await self.repository.patches(self.pull, {comment.path for comment in comments})
        placed: dict[str, Placed] = {}
        for comment in comments:
            if one := place(comment, patches):
                placed.setdefault(one.finding_id, one)
        return list(placed.values())

    async def _post_all(self, batches: list[list[Placed]]) -> None:
        is_retry = False

        async def attempt() -> None:
            nonlocal is_retry
            listed = await self._listed() if is_retry else {}
            is_retry = True
            while batches:
                batch = [one for one in batches[0] if one.finding_id not in listed]
                is_done = not batch or await self._post_batch(batch)
                # One bad anchor fails the whole review, and GitHub does not say which: halving finds it.
                half = len(batch) // 2
                batches[:1] = [] if is_done or not half else [batch[:half], batch[half:]]

        await self.repository.until_sure(attempt)

    async def _post_batch(self, batch: Sequence[Placed]) -> bool:
        """Returns whether GitHub took it."""
        fields: dict[str, object] = {"commit_id": self.head}
        if batch[0].on_file:
            endpoint = "comments"
            fields |= batch[0].fields
        else:
            endpoint = "reviews"
            drafts = [one.fields for one in batch]
            fields |= {"event": "COMMENT", "body": fitted(self.summary(len(batch))), "comments": drafts}
        try:
            await self.repository.add_to_reviews(self.pull, endpoint, fields, self.guard)
        except Unprocessable as refusal:
            if refusal.says(*_NOT_ABOUT_A_COMMENT):
                raise
            log.info("A batch of %d comments was not taken: %s", len(batch), refusal.message)
            await self.on_refused(refusal)
            return False
        await self.on_accepted([one.finding_id for one in batch])
        return True
