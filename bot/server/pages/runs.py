"""The index, a run's page and its JSON, for a viewer who has signed in."""

import asyncio
import re

from aiohttp import web

from bot.core.findings.lifecycle import FindingTracker
from bot.core.runs.run import Run
from bot.render.html import RunView, index_page, run_page
from bot.server.pages import presenting
from bot.server.pages.responses import Refusal, page
from bot.server.pages.sign_in import Viewer
from bot.server.pages.spend import spend_today
from bot.server.runtime import Runtime
from bot.workflow.verdicts import load_report

MOST_LISTED = 50


async def index(runtime: Runtime, viewer: Viewer, request: web.Request) -> web.Response:
    readable, public = await viewer.repositories(), runtime.settings.public_url
    recent = filter(presenting.is_listed, await runtime.runs.recent(4 * MOST_LISTED, readable))
    rows = [presenting.row_of(each, public) for each in recent][:MOST_LISTED]
    spend = await spend_today(runtime, readable)
    return page(await asyncio.to_thread(index_page, rows, spend, viewer.login, f"{public}/sign-out"))


async def run(runtime: Runtime, viewer: Viewer, request: web.Request) -> web.Response:
    shown, siblings = await _find(runtime, viewer, request)
    report, public = await load_report(runtime.facts, shown), runtime.settings.public_url
    earlier = presenting.before(shown, siblings)
    passes = [each.head for each in earlier if each.outcome == "pass" and each.head != shown.head]
    posted = FindingTracker.of(entry.fact for entry in await runtime.facts.history(shown.pull_key)).comments
    comments = {finding: comment.comment_id for finding, comment in posted.items()}
    number = request.query.get("page", "")
    view = RunView(
        repository=shown.repository_name,
        pull=int(shown.pull_key.pull),
        links=runtime.services.site.links(shown, comments, passes[-1] if passes else None),
        state=presenting.state_of(shown),
        running=shown.state != "done",
        halted=shown.state != "running" and not presenting.has_verdict(shown),
        problems=presenting.notices_of(shown),
        page=int(number) if re.fullmatch(r"[0-9]{1,9}", number) else 1,
        json_url=f"{public}/runs/{shown.id}.json",
        index_url=f"{public}/",
        viewer=viewer.login,
        sign_out_url=f"{public}/sign-out",
        rounds=[presenting.row_of(each, public) for each in reversed(earlier) if each.request.kind == "review"],
    )
    has_begun = shown.request.kind == "review" and (shown.reviewed or report.files)
    return page(await asyncio.to_thread(run_page, report if has_begun else None, view))


async def run_json(runtime: Runtime, viewer: Viewer, request: web.Request) -> web.Response:
    shown, _ = await _find(runtime, viewer, request)
    report = await load_report(runtime.facts, shown)
    return web.json_response(text=await asyncio.to_thread(report.model_dump_json, indent=2))


async def _find(runtime: Runtime, viewer: Viewer, request: web.Request) -> tuple[Run, list[Run]]:
    """The run to show, and all runs of its pull request."""
    found = await runtime.runs.get(request.match_info["id"])
    # A command-line run has no installation. GitHub is asked in any case, so that no answer tells which ids exist.
    repository = int(found.pull_key.repository) if found and found.installation else 0
    if not await viewer.can_read(repository) or not (found and repository):
        text = f"There is no such run in the repositories that `{viewer.login}` can read. Old runs are deleted in time."
        raise Refusal(404, "Run not found", text, ("See the runs that you can read", f"{runtime.settings.public_url}/"))
    siblings = await runtime.runs.of(found.pull_key)
    return presenting.shown_for(found, siblings), siblings
