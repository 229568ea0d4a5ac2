from datetime import datetime

import pytest

from bot.core.diff.comparison import Comparison
from bot.core.errors import SourceError
from bot.github.errors import GitHubRefused, NotFound, Unprocessable
from bot.github.values import Issue, PullRequest


async def test_a_pull_request(repository, repo):
    pull = await repo.open_pull({"a": "1\n"}, title="Add", author="dependabot[bot]", draft=True, labels=["deps"])
    assert await repository.pull(1) == PullRequest(
        updated=datetime.fromisoformat(pull.updated_at).timestamp(),
        has_review_comments=False,
        number=1,
        open=True,
        draft=True,
        title="Add",
        body="",
        author="dependabot[bot]",
        author_is_bot=True,
        labels=("deps",),
        head=pull.head,
        base_ref="main",
        default_branch="main",
        from_fork=False,
        repository="acme/shop",
        url=pull.html_url,
    )


async def test_a_deleted_fork_of_a_deleted_account(repository, repo):
    pull = await repo.open_pull({"a": "1\n"}, fork=True)
    assert (await repository.pull(1)).from_fork
    pull.delete_fork()
    pull.author = None
    read = await repository.pull(1)
    assert (read.from_fork, read.author) == (True, "ghost")


async def test_a_pull_request_that_is_gone(repository):
    with pytest.raises(GitHubRefused) as refused:
        await repository.pull(9)
    assert refused.value.status == 404
    assert "exist" in refused.value.remedy


async def test_open_pull_requests_include_forks(repository, repo, pull):
    await repo.open_pull(head=pull.head, fork=True, deliver=False)
    await (await repo.open_pull(head=pull.head, deliver=False)).close(deliver=False)
    await repo.open_pull({"on top": "1\n"}, head=pull.head, deliver=False)
    assert [(one.number, one.head.sha == pull.head) for one in await repository.open_pulls()] == [
        (1, True),
        (2, True),
        (4, False),
    ]


async def test_who_can_write(repository, repo):
    for role in ("admin", "maintain", "write", "triage", "read"):
        repo.grant(role, role)
    logins = ("admin", "maintain", "write", "triage", "read", "stranger", "helper[bot]")
    assert [login for login in logins if await repository.can_write(login)] == ["admin", "maintain", "write"]


async def test_the_merge_base_is_not_the_tip_of_the_base(repository, repo, pull):
    start = repo.branches["main"]
    tip = repo.commit("release/1#2", {"later": "1\n"})
    for base in (tip, "release/1#2"):
        assert await repository.compare(base, pull.head) == Comparison(
            start, ("Change the code",), {pull.head: (start,)}
        )


async def test_changes_that_cannot_be_compared(repository, repo, pull):
    with pytest.raises(SourceError, match="no history in common") as error:
        await repository.compare("main", repo.commit("orphan", {"a": "1\n"}, parent=False))
    assert error.value.remedy
    repo.forget(pull.head)
    with pytest.raises(NotFound):
        await repository.compare("main", pull.head)


@pytest.mark.parametrize("status", [422, 500])
async def test_a_diff_that_takes_too_long_is_not_asked_for_again(github, repository, pull, clock, status):
    github.give_up_on_diffs("/compare/", status)
    with pytest.raises(Unprocessable, match="taking too long"):
        await repository.compare("main", pull.head)
    assert clock.sleeps == []


async def test_only_the_upper_layers_of_a_stack_have_a_stack_base(repository, repo, pull):
    await repo.stack(pull, await repo.open_pull({"a": "1\n"}, base=pull.branch, deliver=False), deliver=False)
    assert [(await repository.pull(number)).stack_base for number in (1, 2)] == ["", "main"]


async def test_issues(repository, repo, pull):
    number = repo.create_issue("A bug")
    assert await repository.issue(number) == Issue(number, "A bug", "")
    assert await repository.issue(pull.number) is None
    assert await repository.issue(99) is None


async def test_lost_access_is_not_taken_for_something_missing(github, repository, pull):
    await github.uninstall(deliver=False)
    for call in (repository.issue(9), repository.can_write("alice"), repository.compare("main", pull.head)):
        with pytest.raises(GitHubRefused, match="uninstalled"):
            await call
