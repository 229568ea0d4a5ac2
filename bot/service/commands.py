"""Carries out `/review` commands, for those who may give them."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from bot.core.acceptance import acceptance
from bot.core.cases import Docket
from bot.core.commands import COMMANDS, Command, help_table
from bot.core.errors import DiffproofError
from bot.core.fact import Decided
from bot.core.identity import is_covered_by
from bot.core.report import Problem
from bot.core.run import Order
from bot.github.errors import NotFound, WritesUsedUp
from bot.render.inert import code
from bot.service import admission, orders, recovery
from bot.service.logs import log
from bot.service.orders import Occasion
from bot.service.standing import Sharer, assess, open_on_commit, sharers_of

MOST_ANSWERS_IN_A_THREAD = 3


class _Refused(Exception):
    """Its text is the answer to the person."""


@dataclass(frozen=True, slots=True)
class _Request:
    occasion: Occasion
    command: Command
    is_writer: bool

    @property
    def by(self) -> str:
        return self.occasion.event.sender

    async def record(self, action: Any, subject: str = "", reason: str = "") -> None:
        decision = Decided(action=action, by=self.by, reason=reason, subject=subject, origin=self.occasion.origin)
        await self.occasion.runtime.facts.decide(self.occasion.place, decision)


async def obey(occasion: Occasion, command: Command) -> None:
    event, repository = occasion.event, occasion.repository
    is_writer = await repository.can_write(event.sender)
    # GitHub offers Re-run only to those whom it lets run checks.
    may_as_author = event.kind == "rerun" or _is_author(occasion)
    if not (is_writer or may_as_author):
        # No words for outsiders, or anyone could make us comment.
        log.info("Ignored a command from someone without permission")
        await _react(occasion, "confused")
        return
    try:
        if not (is_writer or COMMANDS[command.name].for_authors):
            raise _Refused(f"`/review {command.name}` needs write permission.")
        if not occasion.pull.open and command.name != "help":
            raise _Refused("This pull request is closed. Reopen it to have it reviewed.")
        await _react(occasion, await _HANDLERS[command.name](_Request(occasion, command, is_writer)))
    except _Refused as refusal:
        if event.thread_id:
            await repository.reply(occasion.pull.number, event.thread_id, str(refusal), once=occasion.run_id)
        else:
            await repository.say(occasion.pull.number, str(refusal), once=occasion.run_id)


async def consider_answering(occasion: Occasion) -> None:
    """Someone has written in a thread. It gets an answer if the thread is a finding's and they are no outsider."""
    event, runtime = occasion.event, occasion.runtime
    if not occasion.pull.open or _finding_of_thread(occasion, await _docket(occasion)) is None:
        return
    asked = [run for run in await runtime.runs.of(occasion.place) if run.order.thread_id == event.thread_id]
    if sum(run.outcome == "answered" for run in asked) >= MOST_ANSWERS_IN_A_THREAD or len(asked) >= 10:
        return
    is_writer = await occasion.repository.can_write(event.sender)
    if is_writer or _is_author(occasion):
        thread = {"comment_id": event.comment_id, "thread_id": event.thread_id}
        await orders.order(occasion, Order(kind="reply", by=event.sender, by_writer=is_writer, **thread))


async def _review(request: _Request) -> str:
    occasion, command = request.occasion, request.command
    wanted = Order(
        by=request.by,
        by_writer=request.is_writer,
        only=command.words if command.name == "only" else (),
        full=command.name == "full",
        model=_model(request) if command.name == "model" else None,
        comment_id=occasion.event.comment_id,
    )
    waiting = [run for run in await occasion.unfinished_reviews() if run.state == "queued" and run.stop is None]
    if any(run.order.model_copy(update={"comment_id": wanted.comment_id}) == wanted for run in waiting):
        return "eyes"
    earlier = await occasion.runtime.runs.of(occasion.place)
    if request.is_writer and admission.rounds_used(earlier, await occasion.runtime.facts.history(occasion.place)):
        await request.record("refill", occasion.run_id)
    await request.record("review", occasion.run_id, f"{command.name} {command.argument}".strip())
    await orders.order(occasion, wanted)
    return "eyes"


def _model(request: _Request) -> str:
    pool = request.occasion.runtime.models
    if name := pool.named(" ".join(request.command.words)):
        return name
    choice = ", ".join(map(code, pool.names)) or "none"
    raise _Refused(f"{code(request.command.argument)} is not one of this server's models, which are: {choice}.")


async def _cancel(request: _Request) -> str:
    occasion = request.occasion
    runs = [run.id for run in await occasion.unfinished_reviews()]
    if not runs:
        raise _Refused("No review is running.")
    await request.record("cancel")
    why = Problem(
        text=f"`{request.by}` cancelled this run. Finished work is kept.",
        remedy=f"Comment `/review` to go on. {admission.HOW_TO_ACCEPT}",
    )
    await occasion.runtime.runs.ask_to_stop(occasion.place, runs, "cancelled", why)
    return "+1"


async def _pause(request: _Request) -> str:
    await request.record("pause")
    return "+1"


async def _resume(request: _Request) -> str:
    await request.record("resume")
    last = admission.last_review(await request.occasion.runtime.runs.of(request.occasion.place))
    if last and last.without_model:
        await orders.order(request.occasion, Order())
    else:
        await orders.review_if_needed(request.occasion)
    return "+1"


async def _dismiss(request: _Request) -> str:
    await _ensure_may_decide(request, request.occasion.pull.author)
    occasion, runtime = request.occasion, request.occasion.runtime
    await recovery.recover_findings(runtime, occasion.repository, occasion.place, occasion.pull)
    docket = await _docket(occasion)
    first, _, rest = request.command.argument.partition(" ")
    name, reason = first.strip("`:,").lower(), rest.strip()
    holders = await _others_holding(occasion, name, docket)
    if name not in docket.cases and not holders and (in_thread := _finding_of_thread(occasion, docket)):
        name, reason = in_thread, request.command.argument
        holders = await _others_holding(occasion, name, docket)
    if name not in docket.cases and not holders:
        raise _Refused(f"This pull request has no finding {code(first)}. Write `/review dismiss ID REASON`.")
    if not reason:
        raise _Refused(f"Please give a reason: `/review dismiss {name} REASON`.")
    if name in docket.cases:
        # A pull request that is still at this commit has a thread of its own, and the finding is dismissed there.
        places = [occasion.place, *(holder.place for holder in holders if not holder.is_present)]
    else:
        places = [holder.place for holder in holders]
        for holder in holders:
            await _ensure_may_decide(request, holder.runs[-1].author)
    decision = Decided(action="dismiss", by=request.by, reason=reason, subject=name, origin=occasion.origin)
    for place in places:
        await runtime.facts.decide(place, decision)
    await orders.order(occasion, Order(kind="restate", by=request.by))
    return "+1"


async def _others_holding(occasion: Occasion, name: str, docket: Docket) -> list[Sharer]:
    """Returns the other pull requests in which this finding is open on our head, and so blocks us too.

    While the id names an open finding of our own, it stands only for that claim.
    """
    runtime, pull = occasion.runtime, occasion.pull
    ours = docket.cases[name].finding if name in docket.cases and docket.status(name) == "open" else None
    return [
        sharer
        for sharer in await sharers_of(runtime.runs, occasion.place.repository, pull.head, pull.base_ref)
        if sharer.place != occasion.place
        and any(
            is_covered_by(each, ours) if ours else each.id == name
            for each in await open_on_commit(runtime.facts, sharer)
        )
    ]


async def _accept(request: _Request) -> str:
    await _ensure_may_decide(request, request.occasion.pull.author)
    occasion, runtime, reason = request.occasion, request.occasion.runtime, request.command.argument
    runs, history = await runtime.runs.of(occasion.place), await runtime.facts.history(occasion.place)
    last = admission.last_review(runs)
    if last is None or not admission.was_head_at(occasion.event.written, runs, history, occasion.pull):
        await orders.review_if_needed(occasion)
        raise _Refused(
            "The head may have changed since that comment, so nothing was accepted. Look at it, and comment again."
        )
    if last.reviewed and last.stop is None and last.id != occasion.run_id:
        await recovery.recover_findings(runtime, occasion.repository, occasion.place, occasion.pull)
        if not (gaps := (await assess(runtime.facts, last)).gaps):
            raise _Refused(
                "This review is complete, so there is nothing to accept. `/review dismiss ID REASON` closes a finding."
            )
        await runtime.facts.decide(occasion.place, acceptance(request.by, reason, last, gaps, occasion.origin))
        await orders.order(occasion, Order(kind="restate", by=request.by))
        return "+1"
    # What is unreviewed has yet to be worked out, by a run that calls no model.
    unfinished = [run.id for run in await occasion.unfinished_reviews() if run.id != occasion.run_id]
    why = Problem(text=f"`{request.by}` accepted this head as it is. Finished work is kept.")
    await orders.order(occasion, Order(by=request.by, by_writer=True, accept=reason))
    await runtime.runs.ask_to_stop(occasion.place, unfinished, "cancelled", why)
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
    config = await orders.last_valid_config(request.occasion.runtime, request.occasion.place.repository)
    if config and not config.authors_may_decide and request.by.lower() == author.lower():
        raise _Refused(f"This repository's config lets no author `{request.command.name}` on their own pull request.")


def _is_author(occasion: Occasion) -> bool:
    return occasion.event.sender.lower() == occasion.pull.author.lower()


async def _react(occasion: Occasion, content: str) -> None:
    """Adds a reaction if it can. One that has to wait gets a job of its own, so that the command is not repeated."""
    event = occasion.event
    try:
        if event.comment_id:
            await occasion.repository.react(event.comment_id, content, event.thread_id is not None)
    except (NotFound, WritesUsedUp):
        later = event.model_copy(update={"kind": "reaction", "text": content, "pull": None})
        await occasion.runtime.jobs.store(orders.event_job(later, f"reaction-{occasion.run_id}"))
    except DiffproofError as error:
        log.info("No reaction was added: %s", error.message)


async def _docket(occasion: Occasion) -> Docket:
    return Docket.of(entry.fact for entry in await occasion.runtime.facts.history(occasion.place))


def _finding_of_thread(occasion: Occasion, docket: Docket) -> str | None:
    posted = (comment for comment in docket.comments.values() if comment.comment_id == occasion.event.thread_id)
    return next((comment.finding for comment in posted), None)
