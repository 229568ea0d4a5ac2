"""A change of the corpus, in a scratch clone whose config has the repository's set-up command."""

import json
import shutil
import tomllib
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path

from bot.app.local import local_repository_id
from bot.app.settings import Settings
from bot.core.config.schema import CONFIG_PATH
from bot.evaluation.cases import Case
from bot.review.time_limit import stopwatch
from bot.sandbox.interface import OpenEnvironment
from bot.sandbox.sandbox import Sandbox
from bot.source.git.local import LocalChange, open_local
from testkit.github.git import Git

SETUPS = tomllib.loads(Path(__file__).with_name("setups.toml").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class Change:
    """`id` is also its repository's name in the ledger, so that no two changes share a result."""

    id: str
    clone: Path
    base: str
    head: str
    title: str
    description: str

    def open(self, settings: Settings) -> AbstractAsyncContextManager[LocalChange]:
        return open_local(
            self.clone, base=self.base, head=self.head, whole=False, data_dir=settings.data_dir, limits=settings.limits
        )

    def environments(self, settings: Settings) -> OpenEnvironment:
        sandbox = Sandbox(settings.environments, settings.max_environment_bytes)
        return sandbox.environments_of(local_repository_id(self.id), SETUPS[self.id]["command"])


def with_config(case: Case, clone: Path, folder: Path) -> Change:
    """Makes a clone in `folder` with the config on both sides of the change. Its commits' ids are always the same."""
    shutil.rmtree(folder, ignore_errors=True)
    git = Git(folder)
    git.borrow(clone)
    config = json.dumps({"reproduce": {"setup": SETUPS[case.id]["command"]}})
    base = git.commit(git.merge_base(case.base, case.head), {CONFIG_PATH: config}, "Add Diffproof's config")
    message = git.show(case.head)["commit"]["message"]
    head = git.combine(base, case.head, [base], message)
    git.set_ref("refs/heads/main", base)
    git.set_ref("refs/heads/change", head)
    title, _, description = message.partition("\n")
    return Change(case.id, folder, base, head, title, description.strip())


async def seconds_to_set_up(change: Change, settings: Settings) -> float:
    """Returns the time that opening the change's environment takes. Raises DiffproofError if set-up fails."""
    async with change.open(settings) as local:
        elapsed = stopwatch()
        async with change.environments(settings)(local.snapshot.rules, settings.max_seconds):
            return elapsed()
