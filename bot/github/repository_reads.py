"""Reads a repository's pull requests, people, commits and issues."""

from collections.abc import Collection
from contextlib import suppress
from itertools import count

from bot.core.diff.comparison import NO_COMMON_HISTORY, Comparison, Parents
from bot.core.errors import SourceError
from bot.github import responses
from bot.github.errors import NotFound
from bot.github.repository_access import RepositoryAccess
from bot.github.values import (
    Issue,
    PullRequest,
)


class RepositoryReads(RepositoryAccess):
    """The part of `Repository` that reads what a review is about."""

    async def default_branch(self) -> str:
        return (await self._api().read(responses.Repository, self._url)).default_branch

    async def pull(self, number: int) -> PullRequest:
        """Fetches a pull request, and updates `full_name` in case the repository was renamed."""
        response = None
        with suppress(NotFound):
            response = await self._api().read(responses.Pull, f"{self._url}/pulls/{number}")
        if response is None or response.repository.id != self.id:
            # After a rename, another repository can take the old name.
            response = await self._api().read(responses.Pull, f"/repositories/{self.id}/pulls/{number}")
        self.full_name = response.repository.full_name
        return PullRequest.of(response)

    async def open_pulls(self) -> list[responses.PullSummary]:
        """Returns all open pull requests, oldest first.

        Use this to find a commit's pull requests, because GitHub's own list of them leaves out those from forks.
        """
        listed = self._api().read_all(responses.PullSummary, f"{self._url}/pulls?state=open")
        return sorted([pull async for pull in listed], key=lambda pull: pull.number)

    async def patches(self, pull: int, paths: Collection[str]) -> dict[str, str]:
        """Returns the patch of each of these paths that the pull request changes, "" where GitHub shows no lines."""
        patches = {}
        async for file in self._api().read_all(responses.File, f"{self._url}/pulls/{pull}/files"):
            if file.filename in paths:
                patches[file.filename] = file.patch
                if len(patches) == len(paths):
                    break
        return patches

    async def can_write(self, login: str) -> bool:
        try:
            url = self._url + "/collaborators/{login}/permission"
            return (await self._api().read(responses.Permission, url, login=login)).permission in ("admin", "write")
        except NotFound:
            return False

    async def compare(self, base: str, head: str) -> Comparison:
        """Returns the merge base and the commit messages, with the commits' parents if GitHub listed all commits."""
        response = await self._compare(base, head)
        messages = tuple(commit.commit.message for commit in response.commits)
        is_complete = response.total_commits == len(messages)
        return Comparison(response.merge_base, messages, response.parents if is_complete else {})

    async def commit_parents(self, base: str, head: str) -> Parents:
        """Returns the parents of every commit that the head has and the base lacks."""
        parents: dict[str, tuple[str, ...]] = {}
        for page in count(1):
            response = await self._compare(base, head, f"?per_page=100&page={page}")
            parents |= response.parents
            if not response.commits or len(parents) >= response.total_commits:
                break
        return parents

    async def issue(self, number: int) -> Issue | None:
        """Fetches an issue, or returns None if it does not exist or is a pull request."""
        try:
            response = await self._api().read(responses.Issue, f"{self._url}/issues/{number}")
        except NotFound:
            return None
        return Issue(number, response.title, response.body) if response.pull_request is None else None

    async def _compare(self, base: str, head: str, query: str = "") -> responses.Comparison:
        try:
            url = self._url + "/compare/{base}...{head}" + query
            return await self._api().read(responses.Comparison, url, base=base, head=head)
        except NotFound as refusal:
            if refusal.mentions("no common ancestor"):
                raise SourceError(*NO_COMMON_HISTORY) from None
            raise
