"""Opens a review's environment, and runs scripts in it within the run's time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from bot.core.errors import DiffproofError, LimitReached
from bot.core.findings.reproduction import Execution, Script
from bot.core.ledger.facts import Noted
from bot.review.execution import MAX_SCRIPT_SECONDS, execute, output_of
from bot.review.review_context import ReviewContext
from bot.sandbox.interface import Environment
from bot.source.git.tree import Tree

# The share of a run's time that set-up may take.
_SETUP_SHARE = 0.25


@dataclass(frozen=True, slots=True)
class ScriptRunner:
    review: ReviewContext
    environment: Environment

    async def run(self, script: Script, tree: Tree, time_share: float) -> Execution:
        """Runs a script, if it ends before this share of the run's time is over. Raises DiffproofError otherwise."""
        max_seconds = self.review.limits.max_seconds
        seconds_left = max_seconds * time_share - self.review.meter.elapsed
        try:
            async with asyncio.timeout(max(seconds_left, 0)):
                return await execute(self.environment, script, tree, self.review.source, MAX_SCRIPT_SECONDS)
        except TimeoutError:
            message = f"the run's {max_seconds:g} seconds left too little time for the script"
            raise LimitReached("max_seconds", message, "Review again to go on, or raise `max_seconds`.") from None


@asynccontextmanager
async def open_runner(review: ReviewContext) -> AsyncIterator[ScriptRunner | str]:
    """Yields the runner, or why there is none. Without one, the review goes on by reading."""
    reproducing = review.input.reproducing
    if reproducing is None or isinstance(reproducing.open_environment, str):
        yield str(reproducing.open_environment) if reproducing else ""
        return
    async with AsyncExitStack() as stack:
        opening = reproducing.open_environment(review.source.snapshot.rules, review.limits.max_seconds * _SETUP_SHARE)
        runner: ScriptRunner | str
        try:
            environment = await stack.enter_async_context(opening)
        except DiffproofError as error:
            output = await output_of(error, review.source)
            await review.journal.commit(Noted(topic="warning", text=error.message, remedy=error.remedy, output=output))
            runner = "There was no environment to run a script in."
        else:
            review.retriever.use_installed(environment.installed)
            runner = ScriptRunner(review, environment)
        yield runner
