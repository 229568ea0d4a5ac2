"""Finds the clone that has a case's commits, or fetches one."""

import asyncio
import os
from collections import defaultdict
from pathlib import Path

from bot.app.settings import Settings
from bot.core.errors import SourceError, UsageError
from bot.evaluation.cases import Case
from bot.github.hosts import Hosts
from bot.source.git.process import QUIET_SETTINGS, QUIET_VARIABLES, Git, GitError, create_bare

FETCH_SECONDS = 3600


class Clones:
    """The clones of the cases' repositories.

    Those in the folder `given` are only read. Without it, repositories are fetched into the data folder.
    """

    def __init__(self, settings: Settings, given: Path | None) -> None:
        if given and not given.is_dir():
            raise UsageError(f"{given} is not a folder.", "Give `--clones` the folder that holds the clones.")
        self._given = given
        self._fetched = settings.data_dir / "clones"
        self._hosts = Hosts.from_url(settings.github_url)
        self._fetch_locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def folder_for(self, case: Case) -> Path:
        """Returns the folder of a case's clone. Raises SourceError if there is none, or it cannot be fetched."""
        if self._given:
            return _find(self._given, case.repo)
        async with self._fetch_locks[case.repo.lower()]:
            return await self._fetch(case)

    async def _fetch(self, case: Case) -> Path:
        folder = self._fetched / f"{case.repo.lower()}.git"
        url = self._hosts.git_url(case.repo)
        if not folder.exists():
            create_bare(folder)
        # Git gets the user's whole environment, since their proxy and credential helper need it.
        overrides = {"GIT_ALLOW_PROTOCOL": "http:https", "GIT_DIR": str(folder)}
        git = Git(folder, {**os.environ, **QUIET_VARIABLES, **overrides}, QUIET_SETTINGS)
        # The branches first, and then each commit by its id: the head of a squashed pull request is on no branch.
        for wanted in ("+refs/heads/*:refs/heads/*", case.head, case.base):
            if await git.resolve_commit(case.base) and await git.resolve_commit(case.head):
                break
            try:
                await git.run("fetch", "--quiet", "--no-tags", url, wanted, seconds=FETCH_SECONDS)
            except GitError as error:
                remedy = "Check the case's `repo` and commits, or clone it yourself and give `--clones`."
                raise SourceError(f"{case.repo} cannot be fetched ({error.message}).", remedy) from None
        return folder


def _find(root: Path, repo: str) -> Path:
    names = (repo, repo.replace("/", "+"), repo.partition("/")[2])
    for name in names:
        for folder in (root / name, root / f"{name}.git"):
            if (folder / ".git").exists() or (folder / "objects").is_dir():
                return folder
    raise SourceError(f"{root} holds no clone of {repo}.", f"Name its folder {' or '.join(names)}.")
