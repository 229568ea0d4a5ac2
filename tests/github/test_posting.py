import asyncio

import pytest

from bot.core.errors import RunRevoked, Unavailable
from bot.github.bodies import with_marker
from bot.github.errors import GitHubRefused, RateLimited
from tests.github.samples import finding, post, requests_to, visible_bodies

pytestmark = pytest.mark.slow

FOUR = [finding("a", 10), finding("b", 11), finding("c", 40), finding("d", 41)]


def assert_each_once(pull, posted, ids):
    assert sorted(body.split()[0] for body in visible_bodies(pull.review_comments)) == sorted(ids)
    assert posted == {comment["body"].split()[0]: comment["id"] for comment in pull.review_comments}


async def test_one_review_contains_lines_and_ranges_of_either_side(repository, pull):
    comments = [finding("a"), finding("b", 9, 11), finding("c", 1, path="gone.py", side="old"), finding("d", 12, 41)]
    posted = await post(repository, pull, comments)
    assert [(review["state"], review["body"]) for review in pull.reviews] == [("COMMENTED", "4 findings")]
    positions = [(one["start_line"], one["line"], one["side"]) for one in pull.review_comments]
    assert positions == [(None, 10, "RIGHT"), (9, 11, "RIGHT"), (None, 1, "LEFT"), (37, 41, "RIGHT")]
    assert visible_bodies(pull.review_comments) == ["a with suggestion", "b with suggestion", "c plain", "d plain"]
    assert_each_once(pull, posted, "abcd")


async def test_no_comments_make_no_request(github, repository, pull):
    assert await post(repository, pull, []) == {}
    assert github.requests == []


async def test_findings_that_cannot_be_anchored_are_left_out_and_use_none_of_the_limit(repository, pull):
    nowhere = [finding("x", 25), finding("y", path="other.py"), finding("z", 1, path="logo.bin")]
    assert await post(repository, pull, nowhere) == {}
    assert pull.reviews == []
    assert_each_once(pull, await post(repository, pull, [*nowhere, FOUR[0], *FOUR], limit=2), "ab")


async def test_a_finding_on_a_whole_file(repository, pull):
    posted = await post(repository, pull, [finding("a", 0, path="logo.bin"), finding("b")])
    assert {one["path"]: one["subject_type"] for one in pull.review_comments} == {"logo.bin": "file", "cart.py": "line"}
    assert_each_once(pull, posted, "ab")


async def test_nothing_is_posted_twice_after_a_push(github, repository, pull):
    first = await post(repository, pull, FOUR[:2])
    await pull.push({"cart.py": "all new\n"}, deliver=False)
    assert await post(repository, pull, FOUR[:2], limit=0) == first
    assert_each_once(pull, await post(repository, pull, [*FOUR[:2], finding("c", 1)], limit=3), "abc")


async def test_concurrent_calls_post_once(repository, pull):
    one, other = await asyncio.gather(post(repository, pull, FOUR), post(repository, pull, FOUR))
    assert one == other
    assert_each_once(pull, one, "abcd")


@pytest.mark.parametrize(("user", "bot"), [("mallory", False), ("diffproof", False), ("other", True)])
async def test_a_marker_that_we_did_not_write_silences_nothing(repository, pull, user, bot):
    await post(repository, pull, [finding("a")])
    forged = await pull.reply(pull.review_comments[0], with_marker("x", "finding", "b"), user, bot, deliver=False)
    assert (await post(repository, pull, [finding("b")]))["b"] > forged["id"]


async def test_files_and_comments_beyond_the_first_page(repository, repo):
    pull = await repo.open_pull({f"f{number:03}.py": "x\n" for number in range(120)}, deliver=False)
    comments = [finding(f"f{number}", 1, path=f"f{number:03}.py") for number in range(120)]
    posted = await post(repository, pull, comments, limit=120)
    assert await post(repository, pull, comments, limit=120) == posted
    assert len(posted) == len(pull.review_comments) == 120


async def test_a_leftover_draft_is_deleted(repository, pull):
    pull.leave_pending_review()
    assert_each_once(pull, await post(repository, pull, FOUR), "abcd")
    assert [review["state"] for review in pull.reviews] == ["COMMENTED"]


@pytest.mark.parametrize("after_effect", [False, True])
@pytest.mark.parametrize("status", [502, None])
async def test_a_review_that_failed_is_read_back(github, repository, pull, status, after_effect):
    github.fail("POST", "/reviews$", status, after_effect=after_effect)
    assert_each_once(pull, await post(repository, pull, FOUR), "abcd")
    assert len(pull.reviews) == 1


async def test_a_review_that_arrived_in_part_is_completed(github, repository, pull, clock):
    github.fail("POST", "/reviews$", after_effect=True)

    async def lose_two_comments(seconds):
        del pull.review.comments[1:3]

    clock.on_sleep = lose_two_comments
    assert_each_once(pull, await post(repository, pull, FOUR), "abcd")
    assert [review["body"] for review in pull.reviews] == ["4 findings", "2 findings"]


async def test_an_outage_delays_the_comments_and_loses_none(github, repository, pull):
    fault = github.fail("POST", "/reviews$", times=99)
    with pytest.raises(Unavailable):
        await post(repository, pull, FOUR)
    fault.times = 0
    assert_each_once(pull, await post(repository, pull, FOUR), "abcd")


async def test_one_refused_anchor_does_not_keep_out_the_others(github, repository, pull):
    github.refuse_anchor("cart.py", 11)
    assert_each_once(pull, await post(repository, pull, FOUR), "acd")


async def test_a_rate_limit_is_not_taken_for_a_bad_anchor(github, repository, pull, clock):
    github.submitted_too_quickly()
    with pytest.raises(RateLimited):
        await post(repository, pull, FOUR)
    clock.ahead = 61
    assert_each_once(pull, await post(repository, pull, FOUR), "abcd")
    assert len(pull.reviews) == 1


async def test_an_accepted_comment_is_not_posted_again_while_no_replica_lists_it(github, repository, pull):
    accepted = set()
    await asyncio.sleep(2)
    with github.lagging(2):
        assert await post(repository, pull, FOUR, accepted=accepted) == {}
        await post(repository, pull, FOUR, accepted=accepted)
    assert_each_once(pull, await post(repository, pull, FOUR, accepted=accepted), "abcd")


async def test_an_unknown_commit_is_not_halved(github, repository, pull):
    github.fail("POST", "/reviews$", 422, body={"errors": ["The commitOID is not part of the pull request"]})
    with pytest.raises(GitHubRefused, match="not part of the pull request"):
        await post(repository, pull, FOUR)
    assert len(requests_to(github, "POST", "/reviews")) == 1


async def test_the_guard_runs_again_after_a_wait(github, repository, pull, clock):
    async def guard():
        if clock.sleeps:
            raise RunRevoked

    github.secondary_rate_limit("POST", "/reviews$", retry_after=2)
    with pytest.raises(RunRevoked):
        await post(repository, pull, FOUR, guard=guard)
    assert pull.reviews == []


async def test_the_guard_precedes_every_write(github, repository, pull):
    guarded = []

    async def guard():
        guarded.append(len(github.requests))

    pull.leave_pending_review()
    github.refuse_anchor("cart.py", 11)
    await post(repository, pull, [*FOUR, finding("e", 0)], guard=guard)
    writes = [at for at, one in enumerate(github.requests) if one.method != "GET" and "/pulls/" in one.path]
    assert guarded == writes


@pytest.mark.parametrize("seed", range(6))
async def test_random_faults_never_repeat_or_lose_a_comment(github, repository, pull, seed):
    github.refuse_anchor("cart.py", 40)
    pull.leave_pending_review()
    github.random_faults(0.35, seed)
    for _ in range(30):
        try:
            await repository.comment_once(pull.number, "Hello", once="greeting")
            posted = await post(repository, pull, [*FOUR, finding("e", 0)])
        except Unavailable:
            continue
        break
    assert_each_once(pull, posted, "abde")
    assert visible_bodies(pull.issue_comments) == ["Hello"]
