"""Reads findings back from our own comments, where the ledger has lost them, as after a restore from backup."""

from collections.abc import Sequence

from bot.app.logs import log
from bot.core.findings.finding import Finding
from bot.core.findings.lifecycle import FindingTracker
from bot.core.ledger.facts import CommentPosted, Fact, FindingProposed
from bot.core.runs.run import PullRequestKey
from bot.github.repository import Repository
from bot.github.values import PostedFinding, PullRequest
from bot.render.comments import read_open_finding
from bot.server.runtime import Runtime


async def recover_findings(
    runtime: Runtime, repository: Repository, pull_key: PullRequestKey, pull: PullRequest
) -> None:
    """Makes each open comment of ours an open finding in the ledger."""
    if not pull.has_review_comments:
        return
    posted = await repository.posted_findings(pull.number)
    tracker = FindingTracker.of(entry.fact for entry in await runtime.facts.history(pull_key))
    if facts := missing_facts(posted, tracker):
        await runtime.facts.add(pull_key, facts)
        log.warning("The ledger lacked what our comments say, so it was read back from them")


def missing_facts(posted: Sequence[PostedFinding], tracker: FindingTracker) -> list[Fact]:
    """Returns the facts that bring the ledger into line with comments which it did not write."""
    facts: list[Fact] = []
    for comment in posted:
        name, claim = comment.finding_id, read_open_finding(comment.body)
        recorded, case = tracker.comments.get(name), tracker.cases.get(name)
        if claim is None:
            # If the finding is open here, or opens later, its comment is then edited to say so.
            if recorded is None or (recorded.state == "open" and case and tracker.status(name) == "open"):
                facts.append(CommentPosted(finding=name, comment_id=comment.id, state="closed"))
            continue
        # The ledger knows this comment as it is, or is about to: a run records its comments after it posts them.
        if (recorded and recorded.state == "open") or (case and not recorded and tracker.status(name) == "open"):
            continue
        if name not in tracker.dismissals and not (case and tracker.status(name) == "open"):
            pull_key = {"path": comment.path, "side": comment.side, "start": comment.start, "end": comment.end}
            finding = Finding.model_validate({"id": name, "quote": "", **pull_key, **claim})
            facts.append(FindingProposed(key="", finding=finding, earlier=True, confirmed_at=comment.commit))
        facts.append(CommentPosted(finding=name, comment_id=comment.id))
    return facts
