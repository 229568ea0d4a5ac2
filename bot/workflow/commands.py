"""Carries out `/review` commands, for those who may give them."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from bot.app.logs import log
from bot.core.commands import COMMANDS, Command, help_table
from bot.core.errors import DiffproofError
from bot.core.findings.identity import is_covered_by
from bot.core.findings.lifecycle import FindingTracker
from bot.core.ledger.facts import Decided
from bot.core.runs.run import RunRequest
from bot.core.verdict.acceptance import new_acceptance
from bot.core.verdict.report import Problem
from bot.github.errors import NotFound, WritesUsedUp
from bot.render.sanitize import code
from bot.workflow import admission, recovery, scheduler
from bot.workflow.scheduler import EventContext
from bot.workflow.verdicts import PullAtCommit, assess, open_on_commit, pulls_at_commit

MOST_ANSWERS_IN_A_THREAD = 3


class _Refused(Exception):
    """Its text is the answer to the person."""


@dataclass(frozen=True, slots=True)
class _Request:
    context: EventContext
    command: Command
    is_writer: bool

    @property
    def by(self) -> str:
        return self.context.event.sender

    async def record(self, action: Any, subject: str = "", reason: str = "") -> None:
        decision = Decided(action=action, by=self.by, reason=reason, subject=subject, origin=self.context.origin)
        await self.context.runtime.facts.decide(self.context.pull_key, decision)


async def run_command(context: EventContext, command: Command) -> None:
    event, repository = context.event, context.repository
    is_writer = await repository.can_write(event.sender)
    # GitHub offers Re-run only to those whom it lets run checks.
    may_as_author = event.kind == "rerun" or _is_author(context)
    if not (is_writer or may_as_author):
        # No words for outsiders, or anyone could make us comment.
        log.info("Ignored a command from someone without permission")
        await _react(context, "confused")
        return
    try:
        if not (is_writer or COMMANDS[command.name].for_authors):
            raise _Refused(f"`/review {command.name}` needs write permission.")
        if not context.pull.open and command.name != "help":
            raise _Refused("This pull request is closed. Reopen it to have it reviewed.")
        await _react(context, await _HANDLERS[command.name](_Request(context, command, is_writer)))
    except _Refused as refusal:
        if event.thread_id:
            await repository.reply(context.pull.number, event.thread_id, str(refusal), once=context.run_id)
        else:
            await repository.say(context.pull.number, str(refusal), once=context.run_id)


async def consider_answering(context: EventContext) -> None:
    """Someone has written in a thread. It gets an answer if the thread is a finding's and they are no outsider."""
    event, runtime = context.event, context.runtime
    if not context.pull.open or _finding_of_thread(context, await _docket(context)) is None:
        return
    asked = [run for run in await runtime.runs.of(context.pull_key) if run.request.thread_id == event.thread_id]
    if sum(run.outcome == "answered" for run in asked) >= MOST_ANSWERS_IN_A_THREAD or len(asked) >= 10:
        return
    is_writer = await context.repository.can_write(event.sender)
    if is_writer or _is_author(context):
        thread = {"comment_id": event.comment_id, "thread_id": event.thread_id}
        await scheduler.schedule_run(context, RunRequest(kind="reply", by=event.sender, by_writer=is_writer, **thread))


async def _review(request: _Request) -> str:
    context, command = request.context, request.command
    wanted = RunRequest(
        by=request.by,
        by_writer=request.is_writer,
        only=command.words if command.name == "only" else (),
        full=command.name == "full",
        model=_model(request) if command.name == "model" else None,
        comment_id=context.event.comment_id,
    )
    waiting = [run for run in await context.unfinished_reviews() if run.state == "queued" and run.stop is None]
    if any(run.request.model_copy(update={"comment_id": wanted.comment_id}) == wanted for run in waiting):
        return "eyes"
    earlier = await context.runtime.runs.of(context.pull_key)
    if request.is_writer and admission.rounds_used(earlier, await context.runtime.facts.history(context.pull_key)):
        await request.record("refill", context.run_id)
    await request.record("review", context.run_id, f"{command.name} {command.argument}".strip())
    await scheduler.schedule_run(context, wanted)
    return "eyes"


def _model(request: _Request) -> str:
    pool = request.context.runtime.models
    if name := pool.named(" ".join(request.command.words)):
        return name
    choice = ", ".join(map(code, pool.names)) or "none"
    raise _Refused(f"{code(request.command.argument)} is not one of this server's models, which are: {choice}.")


async def _cancel(request: _Request) -> str:
    context = request.context
    runs = [run.id for run in await context.unfinished_reviews()]
    if not runs:
        raise _Refused("No review is running.")
    await request.record("cancel")
    why = Problem(
        text=f"`{request.by}` cancelled this run. Finished work is kept.",
        remedy=f"Comment `/review` to go on. {admission.HOW_TO_ACCEPT}",
    )
    await context.runtime.runs.ask_to_stop(context.pull_key, runs, "cancelled", why)
    return "+1"


async def _pause(request: _Request) -> str:
    await request.record("pause")
    return "+1"


async def _resume(request: _Request) -> str:
    await request.record("resume")
    last = admission.last_review(await request.context.runtime.runs.of(request.context.pull_key))
    if last and last.without_model:
        await scheduler.schedule_run(request.context, RunRequest())
    else:
        await scheduler.review_if_needed(request.context)
    return "+1"


async def _dismiss(request: _Request) -> str:
    await _ensure_may_decide(request, request.context.pull.author)
    context, runtime = request.context, request.context.runtime
    await recovery.recover_findings(runtime, context.repository, context.pull_key, context.pull)
    tracker = await _docket(context)
    first, _, rest = request.command.argument.partition(" ")
    name, reason = first.strip("`:,").lower(), rest.strip()
    holders = await _others_holding(context, name, tracker)
    if name not in tracker.cases and not holders and (in_thread := _finding_of_thread(context, tracker)):
        name, reason = in_thread, request.command.argument
        holders = await _others_holding(context, name, tracker)
    if name not in tracker.cases and not holders:
        raise _Refused(f"This pull request has no finding {code(first)}. Write `/review dismiss ID REASON`.")
    if not reason:
        raise _Refused(f"Please give a reason: `/review dismiss {name} REASON`.")
    if name in tracker.cases:
        # A pull request that is still at this commit has a thread of its own, and the finding is dismissed there.
        places = [context.pull_key, *(holder.pull_key for holder in holders if not holder.is_present)]
    else:
        places = [holder.pull_key for holder in holders]
        for holder in holders:
            await _ensure_may_decide(request, holder.runs[-1].author)
    decision = Decided(action="dismiss", by=request.by, reason=reason, subject=name, origin=context.origin)
    for pull_key in places:
        await runtime.facts.decide(pull_key, decision)
    await scheduler.schedule_run(context, RunRequest(kind="restate", by=request.by))
    return "+1"


async def _others_holding(context: EventContext, name: str, tracker: FindingTracker) -> list[PullAtCommit]:
    """Returns the other pull requests in which this finding is open on our head, and so blocks us too.

    While the id names an open finding of our own, it stands only for that claim.
    """
    runtime, pull = context.runtime, context.pull
    ours = tracker.cases[name].finding if name in tracker.cases and tracker.status(name) == "open" else None
    return [
        sharer
        for sharer in await pulls_at_commit(runtime.runs, context.pull_key.repository, pull.head, pull.base_ref)
        if sharer.pull_key != context.pull_key
        and any(
            is_covered_by(each, ours) if ours else each.id == name
            for each in await open_on_commit(runtime.facts, sharer)
        )
    ]


async def _accept(request: _Request) -> str:
    await _ensure_may_decide(request, request.context.pull.author)
    context, runtime, reason = request.context, request.context.runtime, request.command.argument
    runs, history = await runtime.runs.of(context.pull_key), await runtime.facts.history(context.pull_key)
    last = admission.last_review(runs)
    if last is None or not admission.was_head_at(context.event.written, runs, history, context.pull):
        await scheduler.review_if_needed(context)
        raise _Refused(
            "The head may have changed since that comment, so nothing was accepted. Look at it, and comment again."
        )
    if last.reviewed and last.stop is None and last.id != context.run_id:
        await recovery.recover_findings(runtime, context.repository, context.pull_key, context.pull)
        if not (gaps := (await assess(runtime.facts, last)).gaps):
            raise _Refused(
                "This review is complete, so there is nothing to accept. `/review dismiss ID REASON` closes a finding."
            )
        await runtime.facts.decide(context.pull_key, new_acceptance(request.by, reason, last, gaps, context.origin))
        await scheduler.schedule_run(context, RunRequest(kind="restate", by=request.by))
        return "+1"
    # What is unreviewed has yet to be worked out, by a run that calls no model.
    unfinished = [run.id for run in await context.unfinished_reviews() if run.id != context.run_id]
    why = Problem(text=f"`{request.by}` accepted this head as it is. Finished work is kept.")
    await scheduler.schedule_run(context, RunRequest(by=request.by, by_writer=True, accept=reason))
    await runtime.runs.ask_to_stop(context.pull_key, unfinished, "cancelled", why)
    return "+1"


async def _help(request: _Request) -> str:
    raise _Refused(f"Put one of these on the first line of a comment:\n\n{help_table()}")


_HANDLERS: dict[str, Callable[[_Request], Awaitable[str]]] = {
    **dict.fromkeys(("", "only", "full", "model"), _review),
    "cancel": _cancel,
    "pause": _pause,
    "resume": _resume,
    "dismiss": _dismiss,
    "accept": _accept,
    "help": _help,
}


async def _ensure_may_decide(request: _Request, author: str) -> None:
    config = await scheduler.last_valid_config(request.context.runtime, request.context.pull_key.repository)
    if config and not config.authors_may_decide and request.by.lower() == author.lower():
        raise _Refused(f"This repository's config lets no author `{request.command.name}` on their own pull request.")


def _is_author(context: EventContext) -> bool:
    return context.event.sender.lower() == context.pull.author.lower()


async def _react(context: EventContext, content: str) -> None:
    """Adds a reaction if it can. One that has to wait gets a job of its own, so that the command is not repeated."""
    event = context.event
    try:
        if event.comment_id:
            await context.repository.react(event.comment_id, content, event.thread_id is not None)
    except (NotFound, WritesUsedUp):
        later = event.model_copy(update={"kind": "reaction", "text": content, "pull": None})
        await context.runtime.jobs.store(scheduler.event_job(later, f"reaction-{context.run_id}"))
    except DiffproofError as error:
        log.info("No reaction was added: %s", error.message)


async def _docket(context: EventContext) -> FindingTracker:
    return FindingTracker.of(entry.fact for entry in await context.runtime.facts.history(context.pull_key))


def _finding_of_thread(context: EventContext, tracker: FindingTracker) -> str | None:
    posted = (comment for comment in tracker.comments.values() if comment.comment_id == context.event.thread_id)
    return next((comment.finding for comment in posted), None)
