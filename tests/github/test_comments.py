import asyncio

import pytest

from bot.github.bodies import with_marker
from bot.github.errors import GitHubRefused, NotFound
from tests.github.samples import finding, post, requests_to, visible_bodies


@pytest.fixture
async def first_comment(repository, pull):
    await post(repository, pull, [finding("a"), finding("b", 40)])
    return pull.review_comments[0]


async def test_each_key_is_posted_once(github, repository, pull):
    await pull.comment(with_marker("forged", "once", "help:1"), deliver=False)
    github.fail("POST", "/comments$", after_effect=True)
    await asyncio.gather(*(repository.comment_once(1, "Help", once="help:1") for _ in range(3)))
    await repository.comment_once(1, "Help again", once="help:2")
    assert visible_bodies(pull.issue_comments) == ["forged", "Help", "Help again"]


async def test_a_reply_is_posted_once_despite_a_draft_and_a_lost_answer(github, repository, pull, first_comment):
    await pull.reply(first_comment, "Why?", deliver=False)
    pull.leave_pending_review()
    github.drop_connection("POST", "/replies$", after_effect=True)
    await repository.reply_once(1, first_comment["id"], "Because.", once="answer:1")
    await repository.reply_once(1, first_comment["id"], "Because!", once="answer:1")
    assert [(one.author, one.ours, one.body) for one in await repository.thread(1, first_comment["id"])] == [
        ("diffproof[bot]", True, "a with suggestion"),
        ("alice", False, "Why?"),
        ("diffproof[bot]", True, "Because."),
    ]


async def test_a_refused_reply_is_an_error(repository, pull, first_comment):
    reply = await pull.reply(first_comment, "Why?", deliver=False)
    with pytest.raises(GitHubRefused, match="first comment"):
        await repository.reply_once(1, reply["id"], "Because.", once="answer:1")


async def test_an_edited_finding_is_still_known(repository, pull, first_comment):
    await repository.edit_finding(first_comment["id"], "a", "Fixed")
    assert await post(repository, pull, [finding("a")]) == {"a": first_comment["id"]}
    assert visible_bodies(pull.review_comments) == ["Fixed", "b with suggestion"]
    pull.review.remove(pull.review.comments[0])
    with pytest.raises(NotFound):
        await repository.edit_finding(first_comment["id"], "a", "Fixed again")


async def test_a_reaction_can_be_repeated(github, repository, pull, first_comment):
    comment = await pull.comment("/review", deliver=False)
    github.fail("POST", "/reactions$", after_effect=True)
    await repository.react(comment["id"], "eyes", in_thread=False)
    await repository.react(first_comment["id"], "+1", in_thread=True)
    assert (pull.reactions(comment), pull.reactions(first_comment)) == (["eyes"], ["+1"])


async def test_without_the_permission_no_thread_is_asked_for(github, repository, pull, first_comment):
    github.requests.clear()
    assert await repository.resolvable_threads(1) == {}
    assert github.requests == []


async def test_threads_are_resolved_and_reopened(github, repository, pull):
    github.permissions["contents"] = "write"
    posted = await post(repository, pull, [finding(f"f{number}") for number in range(102)], limit=102)
    for _ in range(2):
        threads = await repository.resolvable_threads(1)
        for name in ("f0", "f101"):
            await repository.set_resolved(threads[posted[name]], True)
    assert pull.review.resolved == {posted["f0"], posted["f101"]}
    assert sum(one.body["query"].startswith("mutation") for one in requests_to(github, "POST", "/graphql")) == 2
    await repository.set_resolved(threads[posted["f0"]], False)
    assert pull.review.resolved == {posted["f101"]}
    with pytest.raises(GitHubRefused, match="GraphQL"):
        await repository.resolvable_threads(99)


async def test_what_was_just_posted_is_not_posted_again_while_no_replica_lists_it(github, repository, pull):
    with github.lagging(60):
        for _ in range(2):
            await repository.comment_once(1, "Help", once="help:1")
    assert visible_bodies(pull.issue_comments) == ["Help"]
