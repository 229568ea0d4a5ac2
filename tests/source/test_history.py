"""Comparing two commits with git alone gives what GitHub would."""

import itertools
import random

import pytest

from bot.core.diff.comparison import Comparison
from bot.core.errors import SourceError
from bot.source.git.mirror import Mirror
from testkit.github import FakeGitHub


@pytest.fixture
async def repo(tmp_path):
    async with FakeGitHub(tmp_path / "github") as github:
        repo = github.create_repo("acme/shop", {"a": "1\n"})
        repo.grant("alice", "read")
        yield repo


@pytest.fixture
def mirror(repo, tmp_path, monkeypatch):
    async def token():
        return repo.github.user_token("alice")

    monkeypatch.setattr("bot.source.git.mirror._HISTORY_DEPTHS", (2, 4, 2**31 - 1))
    return Mirror(tmp_path / "mirror", repo.clone_url, token, max_fetch_bytes=100_000)


def add_commits(repo, branch, length):
    return [
        repo.commit(branch, {branch: f"{number}\n"}, message=f"{branch} {number}\n\nWhy") for number in range(length)
    ]


@pytest.mark.parametrize(("ahead", "behind"), [(0, 0), (1, 0), (1, 3), (6, 1), (6, 6)])
async def test_history_is_fetched_until_the_two_sides_meet(repo, mirror, ahead, behind):
    start = add_commits(repo, "main", 6)[-1]
    own = [start, *add_commits(repo, "work", ahead)]
    add_commits(repo, "main", behind)
    messages = tuple(f"work {number}\n\nWhy" for number in range(ahead))
    parents = {commit: (parent,) for parent, commit in itertools.pairwise(own)}
    assert await mirror.compare(repo.branches["main"], own[-1]) == Comparison(start, messages, parents)


async def test_an_old_ancestor_that_is_near_by_way_of_a_merge_is_not_taken_for_the_merge_base(repo, mirror):
    old = repo.branches["main"]
    true_base = add_commits(repo, "main", 3)[-1]
    work, tip = add_commits(repo, "work", 5)[-1], add_commits(repo, "main", 5)[-1]
    head, base = (repo.git.combine(side, old, [side, old], "Merge") for side in (work, tip))
    repo.set_branch("work", head)
    repo.set_branch("main", base)
    assert (await mirror.compare(base, head)).merge_base == true_base


async def test_no_file_is_fetched(repo, mirror):
    noise = random.Random(0).randbytes(300_000)
    assert (await mirror.compare(repo.branches["main"], repo.commit("work", {"big": noise}))).messages == ("Change",)


async def test_an_unrelated_or_missing_commit_cannot_be_compared(repo, mirror):
    orphan = repo.commit("orphan", {"b": "1\n"}, parent=False)
    with pytest.raises(SourceError, match="no history in common"):
        await mirror.compare(repo.branches["main"], orphan)
    repo.forget(orphan)
    with pytest.raises(SourceError, match="no longer in the repository"):
        await mirror.compare(repo.branches["main"], orphan)
