"""Reads findings back from our own comments, where the ledger has lost them, as after a restore from backup."""

from collections.abc import Sequence

from bot.core.cases import Docket
from bot.core.fact import CommentPosted, Fact, FindingProposed
from bot.core.finding import Finding
from bot.core.run import Place
from bot.github.repository import Repository
from bot.github.values import PostedFinding, PullRequest
from bot.render.comments import read_open_finding
from bot.service.logs import log
from bot.service.runtime import Runtime


async def recover_findings(runtime: Runtime, repository: Repository, place: Place, pull: PullRequest) -> None:
    """Makes each open comment of ours an open finding in the ledger."""
    if not pull.has_review_comments:
        return
    posted = await repository.posted_findings(pull.number)
    docket = Docket.of(entry.fact for entry in await runtime.facts.history(place))
    if facts := missing_facts(posted, docket):
        await runtime.facts.add(place, facts)
        log.warning("The ledger lacked what our comments say, so it was read back from them")


def missing_facts(posted: Sequence[PostedFinding], docket: Docket) -> list[Fact]:
    """Returns the facts that bring the ledger into line with comments which it did not write."""
    facts: list[Fact] = []
    for comment in posted:
        name, claim = comment.finding_id, read_open_finding(comment.body)
        recorded, case = docket.comments.get(name), docket.cases.get(name)
        if claim is None:
            # If the finding is open here, or opens later, its comment is then edited to say so.
            if recorded is None or (recorded.state == "open" and case and docket.status(name) == "open"):
                facts.append(CommentPosted(finding=name, comment_id=comment.id, state="closed"))
            continue
        # The ledger knows this comment as it is, or is about to: a run records its comments after it posts them.
        if (recorded and recorded.state == "open") or (case and not recorded and docket.status(name) == "open"):
            continue
        if name not in docket.dismissals and not (case and docket.status(name) == "open"):
            place = {"path": comment.path, "side": comment.side, "start": comment.start, "end": comment.end}
            finding = Finding.model_validate({"id": name, "quote": "", **place, **claim})
            facts.append(FindingProposed(key="", finding=finding, earlier=True, confirmed_at=comment.commit))
        facts.append(CommentPosted(finding=name, comment_id=comment.id))
    return facts
