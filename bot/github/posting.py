"""Posts findings as review comments, each exactly once."""

import logging
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass

from bot.github.anchors import AnchoredComment, anchor_comment
from bot.github.api import Guard
from bot.github.bodies import truncate
from bot.github.errors import Unprocessable
from bot.github.repository import Repository
from bot.github.values import FindingComment

log = logging.getLogger(__name__)

# Phrases of refusals that are not caused by any one comment, so that a smaller batch would not help.
_WHOLE_REVIEW_REFUSALS = ("commitoid", "commit_id", "one pending review", "taking too long")


@dataclass(frozen=True, slots=True)
class CommentPoster:
    """Posts the review comments for one head of a pull request.

    `summary` returns the body of a review, given its number of comments. `guard` runs before each write. `on_accepted`
    runs after it, with the ids of the findings that GitHub accepted. `on_refused` runs after a refusal, and may raise
    it.
    """

    repository: Repository
    pull: int
    head: str
    summary: Callable[[int], str]
    guard: Guard
    on_accepted: Callable[[Sequence[str]], Awaitable[object]]
    on_refused: Callable[[Unprocessable], Awaitable[object]]

    async def post(self, comments: Sequence[FindingComment], limit: int, accepted: Collection[str]) -> dict[str, int]:
        """Posts the comments that can be anchored, in order, until `limit` of the findings have a comment.

        Returns the comment id of each of these findings that GitHub lists. The findings in `accepted` are not posted
        again, even if GitHub does not list them yet.
        """
        if not comments:
            return {}
        async with self.repository.recent.locks.of("findings", self.repository.id, self.pull):
            listed = await self._fetch_comment_ids()
            new = [
                comment
                for comment in comments
                if comment.finding_id not in listed and comment.finding_id not in accepted
            ]
            limit -= len(comments) - len(new)
            anchored = await self._anchor_all(new) if new and limit > 0 else []
            if anchored:
                await self._post_all(_into_batches(anchored[:limit]))
                listed = await self._fetch_comment_ids()
        return {comment.finding_id: listed[comment.finding_id] for comment in comments if comment.finding_id in listed}

    async def _fetch_comment_ids(self) -> dict[str, int]:
        """Returns the comment id of each finding that GitHub lists on the pull request."""
        return {comment.finding_id: comment.id for comment in await self.repository.posted_findings(self.pull)}

    async def _anchor_all(self, comments: Sequence[FindingComment]) -> list[AnchoredComment]:
        """Anchors the comments, dropping those that cannot be anchored and any repeat of a finding."""
        patches = await self.repository.patches(self.pull, {comment.path for comment in comments})
        by_finding: dict[str, AnchoredComment] = {}
        for comment in comments:
            if anchored := anchor_comment(comment, patches):
                by_finding.setdefault(anchored.finding_id, anchored)
        return list(by_finding.values())

    async def _post_all(self, batches: list[list[AnchoredComment]]) -> None:
        """Posts the batches in order. After a write with an unknown outcome, it skips what GitHub now lists."""
        is_retry = False

        async def attempt() -> None:
            nonlocal is_retry
            listed = await self._fetch_comment_ids() if is_retry else {}
            is_retry = True
            while batches:
                batch = [comment for comment in batches[0] if comment.finding_id not in listed]
                is_done = not batch or await self._post_batch(batch)
                del batches[0]
                if not is_done and len(batch) > 1:
                    # One bad anchor fails the whole review, and GitHub does not say which. Halving isolates it.
                    half = len(batch) // 2
                    batches[:0] = [batch[:half], batch[half:]]

        await self.repository.retry_unknown_outcome(attempt)

    async def _post_batch(self, batch: Sequence[AnchoredComment]) -> bool:
        """Posts one review or one comment on a file, and returns whether GitHub accepted it."""
        fields: dict[str, object] = {"commit_id": self.head}
        if batch[0].on_file:
            endpoint = "comments"
            fields |= batch[0].fields
        else:
            endpoint = "reviews"
            drafts = [comment.fields for comment in batch]
            fields |= {"event": "COMMENT", "body": truncate(self.summary(len(batch))), "comments": drafts}
        try:
            await self.repository.post_to_reviews(self.pull, endpoint, fields, self.guard)
        except Unprocessable as refusal:
            if refusal.mentions(*_WHOLE_REVIEW_REFUSALS):
                raise
            log.info("A batch of %d comments was not taken: %s", len(batch), refusal.message)
            await self.on_refused(refusal)
            return False
        await self.on_accepted([comment.finding_id for comment in batch])
        return True


def _into_batches(comments: Sequence[AnchoredComment]) -> list[list[AnchoredComment]]:
    """Puts all comments on lines in one batch, and each comment on a whole file in its own, as GitHub requires."""
    on_lines = [comment for comment in comments if not comment.on_file]
    on_files = [[comment] for comment in comments if comment.on_file]
    return [on_lines, *on_files]
