"""The check of a merge group: the worst verdict of its pull requests, for as long as the group lasts."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from bot.core.errors import UsageError
from bot.core.runs.run import Conclusion, RunRequest
from bot.core.verdict.commit import CommitVerdict, conclusion_in_mode, worst_conclusion
from bot.core.verdict.report import Problem
from bot.github.events import Event
from bot.github.repository import Repository
from bot.github.values import CheckState
from bot.render.check import notice_check
from bot.store.groups import Member
from bot.store.store import Store
from bot.workflow import check_states, lag, merge_base, recovery, review_inputs
from bot.workflow.jobs import Job, event_job, next_run_job
from bot.workflow.merge_group_members import find_members
from bot.workflow.repository_config import last_valid_config, load_config
from bot.workflow.scheduler import EventContext, schedule_run
from bot.workflow.services import Services
from bot.workflow.verdicts import PullAtCommit, commit_verdict, pulls_at_commit


async def add_group(services: Services, event: Event, origin: str) -> list[Job]:
    """Records who is in a new group, and returns the jobs that give it its check."""
    store, source, repository_id = services.store, services.source(services.repository(event)), str(event.repository_id)
    queued = await find_members(source, event)
    if not queued:
        return []
    members, jobs = [], []
    for pull, head, base_ref in queued:
        context = EventContext(services, event, origin, pull)
        await lag.ensure_current(store.facts, context.pull_key, pull, None)
        name = check_states.check_name(event.base_ref, pull.default_branch)
        members.append(Member(repository_id, event.head, context.pull_key.pull, head, base_ref, name))
        await recovery.recover_findings(store.facts, source.github, context.pull_key, pull)
        for at_commit in await pulls_at_commit(store.runs, repository_id, head, base_ref):
            if at_commit.is_present:
                await _review_again_if_outdated(context, at_commit)
            jobs += await next_run_job(store.runs, at_commit.pull_key, event.installation)
    # No run may have read the config yet, and in advisory mode a member without a review must not hold up the queue.
    is_config_known = await last_valid_config(store.runs, repository_id) is not None
    if not is_config_known and (default_tip := await source.tip(queued[-1].pull.default_branch)):
        with suppress(UsageError):
            await load_config(store.runs, source, default_tip)
    await store.groups.add(members)
    return [*jobs, event_job(event.model_copy(update={"kind": "group", "pull": None}), f"{origin}:check")]


async def _review_again_if_outdated(context: EventContext, at_commit: PullAtCommit) -> None:
    """Schedules a review if the last one has become invalid in a way that no delivery need have told us of."""
    services, run = context.services, at_commit.runs[-1]
    if at_commit.pull_key != context.pull_key:
        context = replace(context, pull=await services.repository(context.event).pull(run.pull_number))
    has_moved = await merge_base.has_moved(services.store, services.source_of(run), run)
    if has_moved or await review_inputs.has_outsider_text_changed(services.app, run, context.pull):
        await schedule_run(context, RunRequest())


async def refresh_check(store: Store, repository: Repository, group_head: str, origin: str) -> None:
    """Makes the group's check show the present verdicts of its members."""
    members = await store.groups.members(str(repository.id), group_head)
    if not members:
        return
    config = await last_valid_config(store.runs, members[0].repository)
    advisory = config is not None and config.mode == "advisory"
    state = _state_of({member: await _verdict_of(store, member) for member in members}, advisory)
    if state.conclusion in ("success", "skipped") and (problems := await _unreviewed_edits(store, members)):
        text = notice_check("This group brings code that no review saw", problems, None)
        state = check_states.state_of(text, "completed", conclusion_in_mode("action_required", advisory))
    name = members[0].check_name
    newest = await repository.latest_check(name, group_head)
    if newest and newest.conclusion == state.conclusion:
        return
    if newest and newest.conclusion is None:
        await repository.update_check(newest.id, state)
    else:
        await repository.create_check(name, group_head, f"{members[-1].pull}:{origin}", None, state)


async def _verdict_of(store: Store, member: Member) -> CommitVerdict | None:
    pulls = []
    for pull in await pulls_at_commit(store.runs, member.repository, member.head, member.base_ref):
        if pull.pull_key.pull == member.pull:
            # The member still counts once the queue has merged and closed it.
            pull = replace(pull, is_present=pull.runs[-1].stop != "superseded")
        pulls.append(pull)
    return await commit_verdict(store.facts, pulls)


async def _unreviewed_edits(store: Store, members: Sequence[Member]) -> list[Problem]:
    """Names each excluded file that one member edits while another moves it to a path that is reviewed."""
    edited_by: dict[str, str] = {}
    moved_by: dict[str, str] = {}
    for member in members:
        for run in await store.runs.of_commit(member.repository, member.head, member.base_ref):
            if prepared := await store.facts.prepared_change(run.id):
                edited_by |= dict.fromkeys(merge_base.excluded_edits(prepared), member.pull)
                moved_by |= dict.fromkeys(merge_base.excluded_moves(prepared), member.pull)
    return [
        Problem(
            text=f"Pull request {edited_by[path]} edits the excluded file `{path}`, and pull request {moved_by[path]} "
            "moves it to a path that is reviewed.",
            remedy="Merge one of them first, and rebase the other.",
        )
        for path in sorted(edited_by.keys() & moved_by.keys())
    ]


def _state_of(verdicts: Mapping[Member, CommitVerdict | None], advisory: bool) -> CheckState:
    """Returns the group's check, which gives the verdict of its worst member."""
    conclusions: dict[Member, Conclusion | None] = {}
    for member, verdict in verdicts.items():
        if verdict and verdict.conclusion != "cancelled":
            conclusions[member] = verdict.conclusion
        else:
            conclusions[member] = conclusion_in_mode("action_required", advisory)
    conclusion = worst_conclusion(list(conclusions.values()))
    worst = next(member for member in conclusions if conclusions[member] == conclusion)
    if verdict := verdicts[worst]:
        title = f"As recorded for pull request {worst.pull}"
        reasons = check_states.reasons_for(verdict)
    else:
        title = f"Pull request {worst.pull} has no recorded review"
        remedy = "Comment `/review` on it or, if it is a layer of a stack, rebase the stack. Then queue it again."
        reasons = [Problem(text="Its head has not been reviewed.", remedy=remedy)]
    numbers = ", ".join(each.pull for each in verdicts)
    explanation = Problem(
        text=f"This is the worst verdict of the group's pull requests ({numbers}). The queue's commit was not reviewed."
    )
    text = notice_check(title, [*reasons, explanation], None)
    return check_states.state_of(text, "completed" if conclusion else "in_progress", conclusion)
