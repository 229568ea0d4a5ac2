"""Keeps a check in line with the verdict of its commit, where other pull requests or merge groups share that commit."""

from uuid import uuid4

from bot.core.run import Place
from bot.github.events import Event
from bot.render.check import notice_check
from bot.service import checks, orders
from bot.service.jobs import Job
from bot.service.runtime import Runtime
from bot.service.standing import commit_verdict, sharers_of


async def refreshes_for(runtime: Runtime, place: Place) -> list[Job]:
    """Returns a job for each check of another pull request or a merge group that may turn on this pull request.

    Those are at its head, and at the head that it has just left.
    """
    reviews = [run for run in await runtime.runs.of(place) if run.order.kind == "review"]
    latest = list({run.tree: run for run in reversed(reviews)}.values())[:2]
    if not latest:
        return []
    wanted = [("group", head, "") for head in await runtime.groups.holding(place.repository, [r.head for r in latest])]
    for run in latest:
        if any(
            other.place != place for other in await runtime.runs.of_commit(place.repository, run.head, run.base_ref)
        ):
            wanted.append(("commit", run.head, run.base_ref))
    return [
        orders.event_job(orders.event_about(reviews[-1], kind=kind, head=head, base_ref=base_ref), uuid4().hex)
        for kind, head, base_ref in wanted
    ]


async def refresh(runtime: Runtime, event: Event, origin: str) -> None:
    """Adds a check if the newest one on the commit differs from its verdict. Only the newest counts on GitHub."""
    if await runtime.groups.members(str(event.repository_id), event.head):
        return
    sharers = await sharers_of(runtime.runs, str(event.repository_id), event.head, event.base_ref)
    verdict = await commit_verdict(runtime.facts, sharers)
    if verdict is None or verdict.conclusion is None:
        return
    run = next(sharer.runs[-1] for sharer in sharers if int(sharer.place.pull) == verdict.by.pull)
    repository, links = runtime.repository_of(run), checks.links_of(runtime, run)
    newest = await repository.latest_check(run.check_name, run.head)
    # A check that is still open belongs to a run, which concludes it and then comes back here.
    if newest is None or newest.conclusion not in (None, verdict.conclusion):
        text = notice_check(checks.title_of(verdict), checks.reasons_for(verdict), links)
        state = checks.state_of(text, "completed", verdict.conclusion)
        await repository.create_check(run.check_name, run.head, f"{run.place.pull}:{origin}", links.run_url, state)
