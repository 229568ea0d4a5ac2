"""Gives a review on the server its way into the sandbox, if `consent` allows that."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bot.core.config.schema import CONFIG_PATH, Config
from bot.core.findings.reproduction import Script
from bot.core.ledger.facts import LedgerEntry, Noted
from bot.core.runs.run import Run
from bot.github.values import PullRequest
from bot.review.inputs import Reproducing
from bot.sandbox.interface import Environment, OpenEnvironment, RawResult
from bot.source.git.tree import Tree
from bot.workflow import consent
from bot.workflow.services import Services

_GiveUpPlace = Callable[[], AbstractContextManager[None]]


def reproducing_for(
    services: Services, run: Run, pull: PullRequest, config: Config, history: Sequence[LedgerEntry], notes: list[Noted]
) -> Reproducing | None:
    """Returns what the review needs to reproduce its findings, or None if it is not to. Warnings go in `notes`."""
    is_listed = services.settings.allows_reproduction(pull.repository)
    decided = consent.decide(pull, config, history, is_listed=is_listed, by_insider=bool(run.by_insider))
    if decided.state == "needs_approval":
        return Reproducing(decided.reason)
    if decided.state == "off":
        if decided.reason == consent.HIDDEN_SETUP:
            unlock = "take `reproduce` out of the policy's `locked`, and " if "reproduce" in config.locked else ""
            remedy = f"To have findings reproduced, {unlock}put `reproduce` in this repository's `{CONFIG_PATH}`."
            notes.append(Noted(topic="warning", text=decided.reason, remedy=remedy))
        return None
    assert config.reproduce is not None
    open_environment = services.sandbox.environments_of(run.pull_key.repository, config.reproduce.setup)
    give_up_place = partial(services.queue.places.give_up, run.id)
    return Reproducing(partial(_open_without_place, open_environment, give_up_place), run.request.reproduce)


@asynccontextmanager
async def _open_without_place(
    open_environment: OpenEnvironment, give_up_place: _GiveUpPlace, tree: Tree, max_seconds: float
) -> AsyncIterator[Environment]:
    async with AsyncExitStack() as stack:
        with give_up_place():
            environment = await stack.enter_async_context(open_environment(tree, max_seconds))
        yield _EnvironmentWithoutPlace(environment, give_up_place)


@dataclass(frozen=True, slots=True)
class _EnvironmentWithoutPlace:
    """An environment that lets another review start while a script runs."""

    inner: Environment
    give_up_place: _GiveUpPlace

    @property
    def installed(self) -> Path:
        return self.inner.installed

    @property
    def description(self) -> str:
        return self.inner.description

    async def run(self, script: Script, tree: Tree, max_seconds: float) -> RawResult:
        with self.give_up_place():
            return await self.inner.run(script, tree, max_seconds)
