"""Reading pull requests, people, commits and issues."""

from itertools import count
from typing import Any

from bot.core.errors import SourceError
from bot.github.access import Access, author_of
from bot.github.client import path
from bot.github.values import Comparison, Issue, PullRequest


class Reading(Access):
    async def pull(self, number: int) -> PullRequest:
        answer = await self._client.request("GET", f"{self._url}/pulls/{number}", tolerate=(404,))
        data = answer.data
        if not answer.ok or data["base"]["repo"]["id"] != self.id:
            # After a rename, another repository can take the old name.
            data = await self._client.get(f"/repositories/{self.id}/pulls/{number}")
        pull = _pull_request(data)
        self.full_name = pull.repository
        return pull

    async def open_pulls_at(self, sha: str) -> list[int]:
        # GitHub's own list of a commit's pull requests leaves out those from forks.
        pulls = self._client.each(f"{self._url}/pulls", state="open")
        return sorted({pull["number"] async for pull in pulls if pull["head"]["sha"] == sha})

    async def open_pull_heads(self, base_ref: str) -> dict[str, list[int]]:
        """Returns the open pull requests into a branch by their head, oldest first."""
        heads: dict[str, list[int]] = {}
        async for pull in self._client.each(f"{self._url}/pulls", state="open", base=base_ref, direction="asc"):
            heads.setdefault(pull["head"]["sha"], []).append(pull["number"])
        return heads

    async def can_write(self, login: str) -> bool:
        url = self._url + path("/collaborators/{login}/permission", login=login)
        answer = await self._client.request("GET", url, tolerate=(404,))
        return answer.ok and answer.data["permission"] in ("admin", "write")

    async def compare(self, base_sha: str, head_sha: str) -> Comparison:
        url = self._url + path("/compare/{base}...{head}", base=base_sha, head=head_sha)
        answer = await self._client.request("GET", url, tolerate=(404,))
        if answer.says("no common ancestor"):
            raise SourceError(
                "The pull request has no history in common with its base branch.",
                "Rebase it onto the base branch, or choose another base.",
            )
        if not answer.ok:
            raise SourceError(
                f"GitHub no longer has the commit {head_sha[:12]} or its base.",
                "Push again, or comment `/review` to review the current head.",
            )
        commits = answer.data["commits"]
        parents = dict(map(_with_parents, commits)) if answer.data.get("total_commits") == len(commits) else {}
        messages = tuple(commit["commit"]["message"] for commit in commits)
        return Comparison(answer.data["merge_base_commit"]["sha"], messages, parents)

    async def history(self, base_sha: str, head_sha: str) -> dict[str, tuple[str, ...]]:
        """Returns the parents of every commit that the head has and the base lacks."""
        url, parents = self._url + path("/compare/{base}...{head}", base=base_sha, head=head_sha), {}
        for page in count(1):
            data = await self._client.get(f"{url}?per_page=100&page={page}")
            parents.update(dict(map(_with_parents, data["commits"])))
            if not data["commits"] or len(parents) >= data.get("total_commits", 0):
                break
        return parents

    async def issue(self, number: int) -> Issue | None:
        answer = await self._client.request("GET", f"{self._url}/issues/{number}", tolerate=(404, 410))
        if not answer.ok or answer.data.get("pull_request") is not None:
            return None
        return Issue(number, answer.data["title"], answer.data.get("body") or "")


def _with_parents(commit: dict[str, Any]) -> tuple[str, tuple[str, ...]]:
    return commit["sha"], tuple(parent["sha"] for parent in commit.get("parents", ()))


def _pull_request(data: dict[str, Any]) -> PullRequest:
    repository, origin = data["base"]["repo"], data["head"].get("repo") or {}
    return PullRequest(
        number=data["number"],
        open=data["state"] == "open",
        draft=bool(data.get("draft")),
        title=data["title"],
        body=data.get("body") or "",
        author=author_of(data),
        author_is_bot=(data.get("user") or {}).get("type") == "Bot",
        labels=tuple(label["name"] for label in data.get("labels", ())),
        head=data["head"]["sha"],
        base_ref=data["base"]["ref"],
        default_branch=repository["default_branch"],
        from_fork=origin.get("id") != repository["id"],
        repository=repository["full_name"],
        url=data["html_url"],
        has_review_comments=data.get("review_comments") != 0,
    )
