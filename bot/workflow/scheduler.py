"""Orders runs for a pull request, and stops those that it has left behind."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from bot.app.logs import log, log_context
from bot.core.config.schema import Config
from bot.core.ledger.facts import Pushed
from bot.core.runs.run import PullRequestKey, Run, RunRequest
from bot.core.value import digest
from bot.core.verdict.report import Problem
from bot.github.errors import GitHubRefused
from bot.github.events import Event
from bot.github.recent import LAG_SECONDS
from bot.github.repository import Repository
from bot.github.values import PullRequest
from bot.render.check import notice_check
from bot.server.queue import Job
from bot.server.runtime import Runtime
from bot.workflow import admission, checks, merge_base


@dataclass(frozen=True, slots=True)
class EventContext:
    """An event with the pull request as it is now. `origin` is the same whenever that event is handled."""

    runtime: Runtime
    event: Event
    origin: str
    pull: PullRequest

    @property
    def pull_key(self) -> PullRequestKey:
        return PullRequestKey(repository=str(self.event.repository_id), pull=str(self.pull.number))

    @property
    def repository(self) -> Repository:
        return self.runtime.app.repository(self.event.installation, self.event.repository_id, self.pull.repository)

    @property
    def run_id(self) -> str:
        return digest(self.pull_key.repository, self.pull_key.pull, self.origin)[:16]

    async def unfinished_reviews(self) -> list[Run]:
        runs = await self.runtime.runs.of(self.pull_key)
        return [run for run in runs if run.state != "done" and run.request.kind == "review"]


def event_job(event: Event, origin: str) -> Job:
    """Events about one pull request run one at a time, and so do those about one commit's check."""
    subject = event.head if event.kind in ("commit", "group", "merge_group") else event.pull
    return Job(
        queue="events",
        name=origin,
        installation=event.installation,
        lane=f"{event.repository_id}:{subject}",
        payload={"origin": origin, "event": event.model_dump(mode="json")},
    )


def event_about(run: Run, **fields: object) -> Event:
    """Makes an event of our own in a run's repository."""
    repository = {"repository_id": int(run.pull_key.repository), "repository": run.repository_name}
    return Event.model_validate({"action": "", "installation": run.installation, **repository, **fields})


def follow_up_event(run: Run, origin: str = "") -> Job:
    """Has a run's pull request looked at again, since no delivery may come to say that it has changed."""
    return event_job(event_about(run, kind="pull", pull=int(run.pull_key.pull)), origin or f"after-{run.id}")


def later_looks(run: Run) -> list[Job]:
    """Has a run's pull request looked at again, a few times, until every replica has caught up."""
    return [
        follow_up_event(run, f"look-{run.id}-{delay}").model_copy(update={"delay": delay})
        for delay in (2, 5, 15, LAG_SECONDS)
    ]


def why_stale(pull: PullRequest, run: Run) -> Problem:
    if not pull.open:
        return Problem(text="The pull request was closed. Finished work is kept.")
    changes = {
        "a newer head": pull.head != run.head,
        "another base": pull.base_ref != run.base_ref,
        "joined or left a stack": pull.stack_base != run.stack_base,
    }
    change = next((words for words, applies in changes.items() if applies), "another merge base")
    return Problem(text=f"The pull request has {change}, which gets a run of its own. Finished work is kept for it.")


async def stop_stale(context: EventContext) -> None:
    runs = context.runtime.runs
    for run in await context.unfinished_reviews():
        if not admission.is_at(run, context.pull):
            await runs.ask_to_stop(run.pull_key, [run.id], "superseded", why_stale(context.pull, run))
    if not context.pull.open:
        await runs.mark_closed(context.pull_key)


async def review_if_needed(context: EventContext) -> None:
    runtime = context.runtime
    last = admission.last_review(await runtime.runs.of(context.pull_key))
    reopened = context.event.action == "reopened" and last is not None and last.state == "done"
    if not context.pull.open:
        return
    if (
        reopened
        or await is_outdated(runtime, context.pull, context.pull_key, last)
        or (last is not None and await merge_base.has_moved(runtime, last))
    ):
        await schedule_run(context, RunRequest())


async def record_push(context: EventContext) -> None:
    """Records who made the push that the event announces, for `skip_authors` and to tell a stale head."""
    event = context.event
    if context.pull.open and event.head and event.action in ("opened", "synchronize"):
        before, origin = (event.before, context.origin) if event.action == "synchronize" else (None, "")
        push = Pushed(by=event.sender, before=before, head=event.head, origin=origin)
        await context.runtime.facts.decide(context.pull_key, push)


async def is_insider(repository: Repository, pull: PullRequest) -> bool:
    """Whether the author may push to the repository. An App that pushes to its branches may."""
    return (pull.author_is_bot and not pull.from_fork) or await repository.can_write(pull.author)


async def is_outdated(runtime: Runtime, pull: PullRequest, pull_key: PullRequestKey, last: Run | None) -> bool:
    paused = admission.is_paused(await runtime.facts.history(pull_key))
    return admission.needs_review(pull, last, await last_valid_config(runtime, pull_key.repository), paused)


async def last_valid_config(runtime: Runtime, repository: str) -> Config | None:
    stored = await runtime.runs.last_valid_config(repository)
    return Config.model_validate_json(stored) if stored else None


async def schedule_run(context: EventContext, wanted: RunRequest) -> None:
    """A review's check appears now, before the run has its turn."""
    runtime, pull = context.runtime, context.pull
    config, by_insider = await last_valid_config(runtime, context.pull_key.repository) or Config(), False
    # The run meets a refusal again in its turn, and ends on it.
    with suppress(GitHubRefused):
        by_insider = await is_insider(context.repository, pull)
    run = await runtime.runs.add(
        Run(
            id=context.run_id,
            pull_key=context.pull_key,
            repository_name=pull.repository,
            installation=context.event.installation,
            head=pull.head,
            base_ref=pull.base_ref,
            stack_base=pull.stack_base,
            check_name=checks.check_name(pull.stack_base or pull.base_ref, pull.default_branch),
            schedule_run=wanted,
            seen=admission.seen_of(pull),
            pull_updated=pull.updated,
            author=pull.author,
            by_insider=by_insider,
            policy=config.policy(),
            state="new" if wanted.kind == "review" else "queued",
        )
    )
    await announce(runtime, [run])


async def announce(runtime: Runtime, runs: Sequence[Run]) -> None:
    for run in runs:
        if run.state == "new" and (held := await runtime.runs.claim_new(run)):
            waiting = [Problem(text="The review is waiting for its turn.")]
            text = notice_check("Queued", waiting, checks.links_of(runtime, run))
            # The run meets a refusal again in its turn, and ends on it. Left `new`, it would block all later events.
            with suppress(GitHubRefused):
                await checks.show(runtime, held, checks.state_of(text, "queued"))
            await runtime.runs.update(held, state="queued")
            with log_context(run=run.id):
                log.info("A review is queued")
