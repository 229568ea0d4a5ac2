"""One campaign: starts the processes, plays the stories while faults are injected, waits for quiet, and audits."""

import asyncio
import random
import time
from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import dataclass

from benchmarks.campaign import audit
from benchmarks.campaign.chaos import Chaos
from benchmarks.campaign.stories import DAILY_BYTES, LOW_BUDGET_CONFIG, MAX_CALLS, Story
from bot.github.events import is_handled
from testkit.github import FakeGitHub
from testkit.harness import Server
from testkit.model import FakeModel

_CONCURRENT_STORIES = 12
_PULLS_PER_REPOSITORY = 4
_LOW_BUDGET_EVERY = 12
# This share of GitHub's answers shows pull requests, checks and comments as they were some seconds ago.
_LAG_SHARE = 0.3
_LAG_SECONDS = 2
_QUIET_SECONDS = 8
_SETTLING_SECONDS = 420
_SETTINGS = {"max_calls": MAX_CALLS, "max_daily_bytes": DAILY_BYTES, "max_call_seconds": 5}


@dataclass
class Result:
    figures: dict
    violations: list


async def campaign(folder, *, reviews, seed, database_url="", pace=220):
    """Runs a campaign, and returns its figures and violations.

    With a PostgreSQL address, two servers and a worker share it. The seed fixes the choices, not their timing.
    """
    tally, started = Counter(), time.monotonic()

    def make_rng(name):
        return random.Random(f"{seed} {name}")

    async with AsyncExitStack() as stack:
        github = await stack.enter_async_context(FakeGitHub(folder / "github"))
        chaos = Chaos(github, make_rng, tally)
        model = await stack.enter_async_context(FakeModel(script=chaos.model))
        settings = {**github.env(), **model.env(), **_SETTINGS, "database_url": database_url}
        is_worker = (False, False, True) if database_url else (False,)
        processes = [Server(folder / f"host{at}", worker, **settings) for at, worker in enumerate(is_worker)]
        await asyncio.gather(*map(stack.enter_async_context, processes))
        github.webhook_url = await stack.enter_async_context(chaos.proxy([each for each in processes if each.port]))

        stories, slots = _stories(github, reviews, make_rng, tally), asyncio.Semaphore(_CONCURRENT_STORIES)

        async def play(story):
            async with slots:
                await story.play()

        async with chaos.inject_faults(processes, pace):
            with github.lagging(_LAG_SECONDS, _LAG_SHARE, make_rng("lag").random()):
                await asyncio.gather(*map(play, stories))
            tally["stale answers from GitHub"] = github.stale_answers
        # A start asks for the missed deliveries at once, and the timer only within five minutes.
        await processes[0].stop()
        await processes[0].start()
        await _settle(github, lambda: audit.violations(stories, chaos.model_calls))
    figures = {**_figures(github, stories, chaos), **dict(sorted(tally.items()))}
    return Result(
        figures | {"seconds": round(time.monotonic() - started)}, audit.violations(stories, chaos.model_calls)
    )


def _stories(github, reviews, make_rng, tally):
    """Returns a story for each review. Each repository has its own installation, as writes are paced for each."""
    thrifty_repo, stories = github.create_repo("thrifty/shop", LOW_BUDGET_CONFIG), []
    for number in range(reviews):
        if number % _PULLS_PER_REPOSITORY == 0:
            repo = github.create_repo(f"acme{number}/shop", {"README.md": "A shop.\n"})
        thrifty, tag = number % _LOW_BUDGET_EVERY == 1, f"change{number}"
        stories.append(Story(tag, thrifty_repo if thrifty else repo, make_rng(tag), tally, thrifty))
    return stories


async def _settle(github, violations):
    """Waits until GitHub gets no more requests and nothing is violated, or until the time is up."""
    deadline, requests = time.monotonic() + _SETTLING_SECONDS, None
    while time.monotonic() < deadline and (requests != len(github.requests) or violations()):
        requests = len(github.requests)
        await asyncio.sleep(_QUIET_SECONDS)


def _figures(github, stories, chaos):
    conclusions = Counter(story.pull.checks[-1]["conclusion"] for story in stories if story.pull.checks)
    used = [each for each in github.deliveries if is_handled(each.event, each.action)]
    requests = [*github.requests, *github.git_requests]
    return {
        "pull requests": len(stories),
        "of them over their budget by design": sum(story.thrifty for story in stories),
        "checks": sum(len(audit.checks_of(story)) for story in stories),
        **{f"last check {conclusion}": count for conclusion, count in conclusions.most_common()},
        "inline comments": sum(len(story.pull.review.published) for story in stories),
        "model calls": len(chaos.model_calls),
        "GitHub requests": len(requests),
        "GitHub errors": sum(each.status in (0, 403) or each.status >= 500 for each in requests),
        "delivery attempts": len(used),
        "delivery attempts that failed": sum(not each.ok for each in used),
        "slowest stop in seconds": round(chaos.slowest_stop, 1),
    }
