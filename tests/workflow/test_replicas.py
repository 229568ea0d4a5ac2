"""GitHub's replicas lag. What a delivery announced, or we created, is waited for."""

import asyncio
import time

import pytest

from testkit.github.faults import Fault
from testkit.harness import until
from tests.durability.helpers import BlockedModel, assert_blocked_once, faulty_pull
from tests.workflow.reading import findings_on, reaction_to, summary

pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="module")]
BUG, CLEAN = {"a.py": "x = 1  # BUG\n"}, {"b.py": "y = 1\n"}
LAG = 2


async def known_to_every_replica(world, **options):
    pull = await world.repo().open_pull(CLEAN, **options)
    await pull.wait_for_check()
    await asyncio.sleep(LAG)
    return pull


async def test_a_new_pull_request_its_check_and_its_comment_are_waited_for(world):
    with world.github.lagging(LAG):
        pull = await faulty_pull(world)
        await assert_blocked_once(pull)
    assert f"discussion_r{pull.review_comments[0]['id']}" in summary(pull.checks[0])
    assert world.calls() == ["review", "verdicts"]


async def test_the_head_of_a_push_is_waited_for(world):
    pull = await known_to_every_replica(world)
    with world.github.lagging(LAG):
        await pull.push({"c.py": "z = 1\n"})
        await pull.push(BUG)
        await assert_blocked_once(pull)


async def test_so_is_one_whose_predecessor_was_never_announced(world):
    pull = await known_to_every_replica(world)
    with world.github.lagging(LAG):
        await pull.push({"c.py": "z = 1\n"}, deliver=False)
        await pull.push(BUG)
        await assert_blocked_once(pull)


async def test_a_stale_head_does_not_stop_the_run_of_the_true_one(world):
    pull = await world.repo().open_pull(CLEAN)
    await pull.wait_for_check()
    stale, blocked_model = pull.json(), BlockedModel(world.model)
    await pull.push(BUG)
    await blocked_model.reached()
    fault = world.github.fail("GET", f"{pull.repo.full_name}/pulls/1$", 200, times=3, body=stale)
    await pull.label("later")
    blocked_model.open()
    await assert_blocked_once(pull)
    assert (fault.times, len(pull.repo.checks)) == (0, 2)


async def test_a_branch_that_goes_back_and_forth_is_not_taken_for_a_stale_one(world):
    pull = await world.repo().open_pull(CLEAN)
    heads = [pull.head, pull.repo.commit(None, BUG, pull.head)]
    for step in range(1, 4):
        await world.server.wait_until_idle()
        await pull.force_push(heads[step % 2])
        check = await pull.wait_for_check(step // 2 + 1, timeout=25)
        assert check["conclusion"] == ("failure" if step % 2 else "success")


async def test_other_changes_that_a_delivery_announces_are_waited_for(world):
    draft, moved = await asyncio.gather(known_to_every_replica(world, draft=True), known_to_every_replica(world))
    moved.repo.commit("release", {"VERSION": "1\n"})
    with world.github.lagging(LAG):
        await draft.mark_ready()
        await moved.retarget("release")
        assert (await draft.wait_for_check(2))["conclusion"] == "success"
        assert (await moved.wait_for_check(name="Diffproof (release)"))["conclusion"] == "success"


async def test_a_new_comment_gets_its_reaction_and_its_answer(world):
    pull = await faulty_pull(world)
    await assert_blocked_once(pull)
    await asyncio.sleep(LAG)
    world.calls()
    with world.github.lagging(LAG):
        assert await reaction_to(pull, "/review pause") == "+1"
        await pull.reply(findings_on(pull)[0], "Is that so in Norway?")
        await until(lambda: len(pull.review_comments) == 3)
    assert "Norway" in world.model.requests[0].text


async def test_waiting_holds_up_no_other_work(world):
    repo = world.repo()
    fault = world.github.fail("GET", f"({repo.full_name}|{repo.id})/pulls/", 404, times=float("inf"))
    pulls = [await repo.open_pull({f"{n}.py": "x = 1\n"}) for n in range(18)]
    await assert_blocked_once(await faulty_pull(world), timeout=20)
    assert not repo.checks
    fault.times = 0
    for pull in pulls:
        assert (await pull.wait_for_check())["conclusion"] == "success"


async def test_a_run_that_read_an_older_state_from_the_same_second_is_followed_by_another(world, monkeypatch):
    repo = world.repo({".github/diffproof.yml": "skip_labels: [skip]\n"})
    pull = await repo.open_pull({"a.py": "x = 1  # BUG\n"}, labels=["skip"], deliver=False)
    stale, reads, usual = pull.json(), [], world.github.next_fault

    def stale_after_the_first_read(method, path):
        if method == "GET" and path.endswith(f"{repo.full_name}/pulls/1"):
            reads.append(time.time())
            if len(reads) > 1 and reads[-1] < reads[0] + 3:
                return Fault(status=200, body=stale | {"updated_at": pull.json()["updated_at"]})
        return usual(method, path)

    monkeypatch.setattr(world.github, "next_fault", stale_after_the_first_read)
    await pull.unlabel("skip")
    await until(lambda: [check["conclusion"] for check in pull.checks][-1:] == ["failure"], 60)
