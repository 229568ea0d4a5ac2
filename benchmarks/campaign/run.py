"""One campaign: starts the processes, plays the stories in the storm, lets things settle, and audits."""

import asyncio
import random
import time
from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import dataclass

from benchmarks.campaign import audit
from benchmarks.campaign.chaos import Chaos
from benchmarks.campaign.lag import lagging_replicas
from benchmarks.campaign.stories import DAILY_BYTES, MAX_CALLS, THRIFTY_CONFIG, Story
from bot.github.events import is_used
from testkit.github import FakeGitHub
from testkit.harness import Server
from testkit.model import FakeModel

_AT_ONCE = 12
_PULLS_A_REPOSITORY = 4
_EVERY_THRIFTY = 12
_QUIET_SECONDS = 8
_SETTLING_SECONDS = 420
_SETTINGS = {"max_calls": MAX_CALLS, "max_daily_bytes": DAILY_BYTES, "max_call_seconds": 5}


@dataclass
class Result:
    figures: dict
    violations: list


async def campaign(folder, *, reviews, seed, database_url="", pace=220):
    """With a PostgreSQL address, two servers and a worker share it. The seed fixes the choices, not their timing."""
    tally, started = Counter(), time.monotonic()

    def chance(name):
        return random.Random(f"{seed} {name}")

    async with AsyncExitStack() as stack:
        github = await stack.enter_async_context(FakeGitHub(folder / "github"))
        chaos = Chaos(github, chance, tally)
        model = await stack.enter_async_context(FakeModel(script=chaos.model))
        settings = {**github.env(), **model.env(), **_SETTINGS, "database_url": database_url}
        roles = (False, False, True) if database_url else (False,)
        processes = [Server(folder / f"host{at}", worker, **settings) for at, worker in enumerate(roles)]
        await asyncio.gather(*map(stack.enter_async_context, processes))
        github.webhook_url = await stack.enter_async_context(chaos.proxy([each for each in processes if each.port]))

        stories, room = _stories(github, reviews, chance, tally), asyncio.Semaphore(_AT_ONCE)

        async def play(story):
            async with room:
                await story.play()

        async with chaos.raging(processes, pace):
            with lagging_replicas(github, chance("lag"), tally):
                await asyncio.gather(*map(play, stories))
        # A start asks for the missed deliveries at once, and the timer only within five minutes.
        await processes[0].stop()
        await processes[0].start()
        await _settle(github, lambda: audit.violations(stories, chaos.model_calls))
    figures = {**_figures(github, stories, chaos), **dict(sorted(tally.items()))}
    return Result(
        figures | {"seconds": round(time.monotonic() - started)}, audit.violations(stories, chaos.model_calls)
    )


def _stories(github, reviews, chance, tally):
    """Each repository has an installation of its own, as writes are paced for each."""
    thrifty_repo, stories = github.create_repo("thrifty/shop", THRIFTY_CONFIG), []
    for number in range(reviews):
        if number % _PULLS_A_REPOSITORY == 0:
            repo = github.create_repo(f"acme{number}/shop", {"README.md": "A shop.\n"})
        thrifty, tag = number % _EVERY_THRIFTY == 1, f"change{number}"
        stories.append(Story(tag, thrifty_repo if thrifty else repo, chance(tag), tally, thrifty))
    return stories


async def _settle(github, violations):
    deadline, requests = time.monotonic() + _SETTLING_SECONDS, None
    while time.monotonic() < deadline and (requests != len(github.requests) or violations()):
        requests = len(github.requests)
        await asyncio.sleep(_QUIET_SECONDS)


def _figures(github, stories, chaos):
    standing = Counter(story.pull.checks[-1]["conclusion"] for story in stories if story.pull.checks)
    used = [each for each in github.deliveries if is_used(each.event, each.action)]
    requests = [*github.requests, *github.git_requests]
    return {
        "pull requests": len(stories),
        "of them over their budget by design": sum(story.thrifty for story in stories),
        "checks": sum(len(audit.checks_of(story)) for story in stories),
        **{f"last check {conclusion}": count for conclusion, count in standing.most_common()},
        "inline comments": sum(len(story.pull.review.published) for story in stories),
        "model calls": len(chaos.model_calls),
        "GitHub requests": len(requests),
        "GitHub errors": sum(each.status in (0, 403) or each.status >= 500 for each in requests),
        "delivery attempts": len(used),
        "delivery attempts that failed": sum(not each.ok for each in used),
        "slowest stop in seconds": round(chaos.slowest_stop, 1),
    }
