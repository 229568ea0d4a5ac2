"""Parts of GitHub's API that never work for a pull request cost it neither its review nor its verdict."""

import math

import pytest

from testkit.scripts import BUGGY_SHOP, SHOP
from tests.durability.helpers import assert_blocked_once, faulty_pull
from tests.workflow.reading import summary

pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="module")]


@pytest.mark.parametrize("status", [422, 500, 502])
async def test_git_compares_what_github_will_not(world, status):
    repo = world.repo({"shop.py": SHOP})
    pull = await repo.open_pull({"shop.py": BUGGY_SHOP}, deliver=False)
    repo.commit("main", {"later.py": "x = 1  # GUARD\n"})
    if status == 502:
        world.github.fail("GET", f"{repo.full_name}/compare/", status, math.inf)
    else:
        world.github.give_up_on_diffs(f"{repo.full_name}/compare/", status)
    await world.github.redeliver(pull.last_delivery)
    await assert_blocked_once(pull)
    assert "later.py" not in summary(pull.checks[0])
    assert (await repo.wait_for_check(await pull.enter_merge_queue()))["conclusion"] == "failure"


@pytest.mark.parametrize(
    "fail",
    [
        lambda github, pull: github.give_up_on_diffs(f"{pull}/files", 422),
        lambda github, pull: github.give_up_on_diffs(f"{pull}/files", 500),
        lambda github, pull: github.fail("POST", f"{pull}/reviews", 502, math.inf),
        lambda github, pull: github.secondary_rate_limit("POST", f"{pull}/reviews", retry_after=4, times=math.inf),
    ],
    ids=["files 422", "files 500", "review 502", "review limited"],
)
async def test_the_check_tells_the_findings_that_cannot_be_posted(world, fail):
    pull = await faulty_pull(world, deliver=False)
    fault = fail(world.github, f"{pull.repo.full_name}/pulls/1")
    await world.github.redeliver(pull.last_delivery)
    check = await pull.wait_for_check()
    assert (check["conclusion"], pull.review_comments) == ("failure", [])
    assert all(part in summary(check) for part in ("Customers pay too little", "Some comments may be missing"))

    fault.times = 0
    await pull.comment("/review")
    assert "may be missing" not in summary(await pull.wait_for_check(2))
    assert (len(pull.review_comments), world.calls()) == (1, ["review", "verdicts"])


async def test_a_comment_that_was_deleted_does_not_hold_back_the_pass(world):
    pull = await faulty_pull(world)
    await assert_blocked_once(pull)
    pull.review.remove(pull.review.comments[0])
    await pull.push({"shop.py": SHOP + "X = 1\n"})
    assert (await pull.wait_for_check(timeout=40))["conclusion"] == "success"


async def test_a_wait_between_two_edits_does_not_repeat_the_first(world):
    pull = await world.repo().open_pull({"a.py": "a = 1  # BUG\n", "b.py": "b = 2  # BUG\n"})
    await pull.wait_for_check()
    first, second = (f"/pulls/comments/{comment['id']}" for comment in pull.review_comments)
    world.github.secondary_rate_limit("PATCH", second, retry_after=4)
    await pull.push({"a.py": "a = 1\n", "b.py": "b = 2\n"})
    assert (await pull.wait_for_check())["conclusion"] == "success"
    assert all(comment["body"].startswith("**Fixed") for comment in pull.review_comments)
    assert [sum(each.path.endswith(path) for each in world.github.requests) for path in (first, second)] == [1, 2]


async def test_a_run_stops_halving_its_comments_when_github_takes_none(world):
    repo = world.repo()
    world.github.fail("POST", f"{repo.full_name}/pulls/1/reviews", 422, math.inf, body={"message": "It is locked"})
    pull = await repo.open_pull({"a.py": "".join(f"def f{n}(v):\n    return v + {n}  # BUG\n\n\n" for n in range(20))})
    check = await pull.wait_for_check()
    assert (check["conclusion"], "Some comments may be missing" in summary(check)) == ("failure", True)
    assert sum(each.path.endswith(f"{repo.full_name}/pulls/1/reviews") for each in world.github.requests) == 20


async def test_no_review_passes_while_its_comments_cannot_be_read(world):
    pull = await faulty_pull(world)
    await assert_blocked_once(pull)
    fault = world.github.fail("GET", f"{pull.repo.full_name}/pulls/1/comments", 403, math.inf)
    await pull.push({"shop.py": SHOP + "X = 1\n"})
    check = await pull.wait_for_check()
    assert (check["conclusion"], "may be an open finding" in summary(check)) == ("action_required", True)
    fault.times = 0
    await pull.comment("/review")
    assert (await pull.wait_for_check(2))["conclusion"] == "success"
