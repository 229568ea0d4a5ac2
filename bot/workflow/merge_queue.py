"""The check of a merge group: the worst verdict of its pull requests, for as long as the group lasts."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from bot.core.errors import UsageError
from bot.core.runs.run import Conclusion, Run, RunRequest
from bot.core.verdict.commit import CommitVerdict, conclusion_in_mode, worst_conclusion
from bot.core.verdict.report import Problem
from bot.github.events import Event, queued_pull
from bot.github.repository import Repository
from bot.github.values import CheckState, PullRequest
from bot.render.check import notice_check
from bot.server.queue import Job
from bot.server.runtime import Runtime
from bot.store.groups import Member
from bot.workflow import checks, comparing, lag, merge_base, recovery, reviewing, scheduler, stacks
from bot.workflow.runner import next_turn
from bot.workflow.scheduler import EventContext
from bot.workflow.verdicts import commit_verdict, pulls_at_commit


async def enter(runtime: Runtime, event: Event, origin: str) -> list[Job]:
    """Records who is in a new group, and returns the jobs that give it its check."""
    repository = runtime.app.repository(event.installation, event.repository_id, event.repository)
    members, jobs = [], []
    for pull, head, base_ref in await _entries_of(runtime, repository, event):
        context = EventContext(runtime, event, origin, pull)
        pull_key, name = context.pull_key, checks.check_name(event.base_ref, pull.default_branch)
        await lag.ensure_current(runtime.facts, pull_key, pull, None)
        members.append(Member(pull_key.repository, event.head, pull_key.pull, head, base_ref, name))
        await recovery.recover_findings(runtime, repository, pull_key, pull)
        for sharer in await pulls_at_commit(runtime.runs, pull_key.repository, head, base_ref):
            if sharer.is_present:
                its_pull = pull if sharer.pull_key == pull_key else await repository.pull(int(sharer.pull_key.pull))
                if await _has_lapsed(runtime, sharer.runs[-1], its_pull):
                    await scheduler.schedule_run(replace(context, pull=its_pull), RunRequest())
            jobs += await next_turn(runtime, sharer.pull_key, event.installation)
    if not members:
        return []
    if await scheduler.last_valid_config(runtime, pull_key.repository) is None:
        # No run may have read it yet, and in advisory mode a member without a review must not hold up the queue.
        tips = await runtime.mirror_at(repository).tips([pull.default_branch])
        for commit in tips.values():
            with suppress(UsageError):
                await reviewing.config_at(runtime, repository, commit)
    await runtime.groups.add(members)
    return [*jobs, scheduler.event_job(event.model_copy(update={"kind": "group", "pull": None}), f"{origin}:check")]


async def refresh(runtime: Runtime, event: Event, origin: str) -> None:
    """Brings the group's check into line with the verdicts of its members."""
    if not (members := await runtime.groups.members(str(event.repository_id), event.head)):
        return
    config = await scheduler.last_valid_config(runtime, members[0].repository)
    verdicts = {member: await _verdict_of(runtime, member) for member in members}
    advisory = config is not None and config.mode == "advisory"
    state = _state_of(verdicts, advisory)
    if state.conclusion in ("success", "skipped") and (problems := await _unseen_edits(runtime, members)):
        text = notice_check("This group brings code that no review saw", problems, None)
        state = checks.state_of(text, "completed", conclusion_in_mode("action_required", advisory))
    repository, name = (
        runtime.app.repository(event.installation, event.repository_id, event.repository),
        members[0].check_name,
    )
    newest = await repository.latest_check(name, event.head)
    if newest and newest.conclusion == state.conclusion:
        return
    if newest and newest.conclusion is None:
        await repository.update_check(newest.id, state)
    else:
        await repository.create_check(name, event.head, f"{members[-1].pull}:{origin}", None, state)


def pulls_in(group: str, parents: Mapping[str, Sequence[str]], queued: Mapping[str, int]) -> dict[int | str, str]:
    """Follows a group's commits back to the base, and returns the head that each entry merged, or "" for a squash.

    `queued` gives the pull request of each commit that a queue branch names. An entry that none names is returned
    under its head instead of a number.
    """
    entries: dict[int | str, str] = {}
    commit = group
    while parents.get(commit):
        first, *merged = parents[commit]
        if commit in queued:
            entries[queued[commit]] = merged.pop() if merged else ""
        entries |= {head: head for head in merged}
        commit = first
    return entries


async def _entries_of(runtime: Runtime, repository: Repository, event: Event) -> list[tuple[PullRequest, str, str]]:
    """Returns each pull request that a group brings, with the head and the base whose verdict counts for it.

    A layer of a stack brings those below it. If they are not found, only a review against the queue's branch would do.
    """
    heads = await _heads_in(runtime, repository, event)
    numbers, entries, open_pulls = list(heads), [], None
    merged = {number for number, head in heads.items() if head}
    while numbers:
        pull = await repository.pull(numbers.pop())
        head, below = heads[pull.number] or pull.head, None
        if pull.base_ref != event.base_ref:
            open_pulls = open_pulls or await repository.open_pulls()
            below = stacks.layer_below(pull.base_ref, event.base_ref, open_pulls)
        if below and below.number not in merged:
            # It may hold an older head of the layer below, whose verdict is no longer kept up to date.
            held = (await comparing.compare(runtime, repository, below.head.sha, head)).merge_base
            below = below if held == below.head.sha else None
        entries.append((pull, head, pull.base_ref if below else event.base_ref))
        if below and below.number not in heads:
            heads[below.number] = below.head.sha
            numbers.append(below.number)
    return entries


async def _has_lapsed(runtime: Runtime, run: Run, pull: PullRequest) -> bool:
    """Whether a review no longer holds, for a reason that no delivery need have told us of."""
    return await merge_base.has_moved(runtime, run) or await reviewing.has_other_words(runtime, run, pull)


async def _heads_in(runtime: Runtime, repository: Repository, event: Event) -> dict[int, str]:
    """Finds a group's pull requests. GitHub's delivery names only the last, and the others lie below it in git."""
    named = {event.pull: ""} if event.pull else {}
    tips = await runtime.mirror_at(repository).tips_matching([event.base_ref, f"gh-readonly-queue/{event.base_ref}/*"])
    if event.base_ref not in tips:
        return {}
    queued = {commit: number for branch, commit in tips.items() if (number := queued_pull(branch))}
    if event.pull:
        queued[event.head] = event.pull
    entries = pulls_in(
        event.head, await comparing.history(runtime, repository, tips[event.base_ref], event.head), queued
    )
    heads = named | {number: head for number, head in entries.items() if isinstance(number, int)}
    if unnamed := [head for head in entries if isinstance(head, str)]:
        # Pull requests at one commit share its verdict, so the oldest stands for all.
        into_base = [pull for pull in await repository.open_pulls() if pull.target == event.base_ref]
        at_head = {pull.head.sha: pull.number for pull in reversed(into_base)}
        heads |= {at_head[head]: head for head in unnamed if head in at_head}
    return heads


async def _verdict_of(runtime: Runtime, member: Member) -> CommitVerdict | None:
    sharers = await pulls_at_commit(runtime.runs, member.repository, member.head, member.base_ref)
    # The member counts also once the queue has merged and closed it.
    return await commit_verdict(
        runtime.facts,
        [
            replace(sharer, is_present=sharer.runs[-1].stop != "superseded")
            if sharer.pull_key.pull == member.pull
            else sharer
            for sharer in sharers
        ],
    )


async def _unseen_edits(runtime: Runtime, members: Sequence[Member]) -> list[Problem]:
    """Names each excluded file that one member edits while another moves it to a path that is reviewed."""
    edited_by: dict[str, str] = {}
    moved_by: dict[str, str] = {}
    for member in members:
        for run in await runtime.runs.of_commit(member.repository, member.head, member.base_ref):
            if prepared := await runtime.facts.prepared(run.id):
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
    conclusions: dict[Member, Conclusion | None] = {
        member: verdict.conclusion
        if verdict and verdict.conclusion != "cancelled"
        else conclusion_in_mode("action_required", advisory)
        for member, verdict in verdicts.items()
    }
    conclusion = worst_conclusion(list(conclusions.values()))
    member = next(member for member in conclusions if conclusions[member] == conclusion)
    if verdict := verdicts[member]:
        title, reasons = f"As recorded for pull request {member.pull}", checks.reasons_for(verdict)
    else:
        title, remedy = (
            f"Pull request {member.pull} has no recorded review",
            "Comment `/review` on it or, if it is a layer of a stack, rebase the stack. Then queue it again.",
        )
        reasons = [Problem(text="Its head has not been reviewed.", remedy=remedy)]
    numbers = ", ".join(each.pull for each in verdicts)
    scope = Problem(
        text=f"This is the worst verdict of the group's pull requests ({numbers}). The queue's commit was not reviewed."
    )
    return checks.state_of(
        notice_check(title, [*reasons, scope], None), "completed" if conclusion else "in_progress", conclusion
    )
