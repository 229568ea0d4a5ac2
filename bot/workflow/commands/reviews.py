"""The commands that start, stop, pause and resume reviews."""

from bot.core.runs.run import RunRequest
from bot.core.verdict.report import Problem
from bot.render.sanitize import code
from bot.workflow import admission, consent, daily_room, review_inputs
from bot.workflow.commands.invocation import Handler, Invocation, Reaction, Refused
from bot.workflow.present_config import present_config
from bot.workflow.scheduler import schedule_if_changed, schedule_run


async def _review(given: Invocation) -> Reaction:
    """Handles `/review`, and its forms `only`, `full`, `model` and `reproduce`."""
    context, command = given.context, given.command
    request = RunRequest(
        by=given.by,
        by_writer=given.is_writer,
        only=command.words if command.name == "only" else (),
        full=command.name == "full",
        reproduce=command.name == "reproduce",
        model=_named_model(given) if command.name == "model" else None,
        comment_id=context.event.comment_id,
    )
    waiting = [run for run in await context.unfinished_reviews() if run.state == "queued" and run.stop is None]
    if any(run.request.model_copy(update={"comment_id": request.comment_id}) == request for run in waiting):
        return "eyes"
    runs = await context.store.runs.of_pull(context.pull_key)
    if given.is_writer and admission.rounds_used(runs, await context.store.facts.history(context.pull_key)):
        await given.record("refill", context.run_id)
    await given.record("review", context.run_id, f"{command.name} {command.argument}".strip())
    await schedule_run(context, request)
    return "eyes"


def _named_model(given: Invocation) -> str:
    pool = given.context.services.models
    if name := pool.find_name(" ".join(given.command.words)):
        return name
    choices = ", ".join(map(code, pool.names)) or "none"
    raise Refused(f"{code(given.command.argument)} is not one of this server's models, which are: {choices}.")


async def _reproduce(given: Invocation) -> Reaction:
    """Approves the head that the writer saw, if it needs that, and reviews it."""
    context, pull = given.context, given.context.pull
    history = await context.store.facts.history(context.pull_key)
    if any(each.origin == context.origin and each.subject != pull.head for each in consent.approvals_in(history)):
        # The comment has been delivered again, and was about an earlier head.
        return "eyes"
    decided = consent.decide(
        pull,
        await present_config(context),
        history,
        is_listed=context.services.settings.allows_reproduction(pull.repository),
        by_insider=await review_inputs.is_insider(context.repository, pull),
    )
    if decided.state == "off":
        raise Refused(f"Nothing can be reproduced here. {decided.reason}")
    if decided.state == "needs_approval":
        runs = await context.store.runs.of_pull(context.pull_key)
        if not consent.could_have_seen_head(context.event.written, runs, history, pull):
            await schedule_if_changed(context)
            raise Refused(
                "The head may have changed since that comment, so its code was not run. Look at it, and comment again."
            )
        await given.record("allow_scripts", pull.head)
    return await _review(given)


async def _cancel(given: Invocation) -> Reaction:
    context = given.context
    if stopped := await daily_room.waiting_review(context):
        # The run that would have continued it is added and cancelled, so that the check stops promising one.
        await schedule_run(context, daily_room.continuation_of(stopped))
    run_ids = [run.id for run in await context.unfinished_reviews()]
    if not run_ids:
        raise Refused("No review is running.")
    await given.record("cancel")
    notice = Problem(
        text=f"`{given.by}` cancelled this run. Finished work is kept.",
        remedy=f"Comment `/review` to go on. {admission.HOW_TO_ACCEPT}",
    )
    await context.store.runs.request_stop(context.pull_key, run_ids, "cancelled", notice)
    return "+1"


async def _pause(given: Invocation) -> Reaction:
    await given.record("pause")
    return "+1"


async def _resume(given: Invocation) -> Reaction:
    await given.record("resume")
    last = await given.context.last_review()
    if last and last.without_model:
        await schedule_run(given.context, RunRequest())
    else:
        await schedule_if_changed(given.context)
    return "+1"


HANDLERS: dict[str, Handler] = {
    "": _review,
    "only": _review,
    "full": _review,
    "model": _review,
    "reproduce": _reproduce,
    "cancel": _cancel,
    "pause": _pause,
    "resume": _resume,
}
