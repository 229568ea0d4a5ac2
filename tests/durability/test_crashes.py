"""A server, or the command, is killed or stopped at a chosen point. Several pull requests share each restart."""

import asyncio
import time

import pytest
import pytest_asyncio

from bot.workflow.runner import MOST_CRASHES
from testkit.harness import COMMAND, diffproof, environment, running_world, until
from testkit.model import FakeModel
from testkit.repo import GitRepo
from testkit.scripts import SHOP, reviewer
from tests.durability.helpers import (
    SMALL_REQUESTS,
    THREE_FILES,
    BlockedModel,
    all_done,
    assert_blocked_once,
    concludes,
    faulty_pull,
    intercept,
    run_id,
    runs_of,
    scopes_in,
)

pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="module")]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def world(tmp_path_factory):
    settings = {"max_request_bytes": SMALL_REQUESTS, "max_concurrent_calls": 1}
    async with running_world(tmp_path_factory.mktemp("crashes"), **settings) as world:
        yield world


def at_third_conversation(model):
    model.requests.clear()
    return BlockedModel(model, lambda seen: sum(each.stage == "review" for each in model.requests) == 3)


async def test_a_kill_in_a_conversation_repeats_only_that_one_and_keeps_its_charge(world):
    blocked_model = at_third_conversation(world.model)
    pull = await world.repo().open_pull(THREE_FILES)
    await blocked_model.reached()
    await world.server.kill()
    assert [check["status"] for check in pull.checks] == ["in_progress"]
    missed = await faulty_pull(world)
    assert not missed.last_delivery.ok
    blocked_model.open()
    await world.server.start()

    await assert_blocked_once(pull)
    await assert_blocked_once(missed)
    assert {scope for scope, times in scopes_in(world.model.requests).items() if times > 1} == set(
        scopes_in(blocked_model.waiting)
    )
    report = (await world.server.command("runs", "show", run_id(pull.checks[0]), "--format", "json")).json
    sent = [seen for seen in world.model.requests if "shop.py" not in seen.opening]
    assert report["diagnostics"]["model_calls"] == len(sent)
    assert report["diagnostics"]["request_bytes"] >= sum(len(seen.body) for seen in sent)
    (unsettled,) = [call for call in report["diagnostics"]["calls"] if call["outcome"] is None]
    assert unsettled["cost_usd"] > 0


@pytest.mark.parametrize(
    ("method", "path", "takes_effect", "when"),
    [
        pytest.param("POST", "/check-runs$", True, bool, id="check created and not recorded"),
        pytest.param("POST", "/reviews$", True, bool, id="review posted and not recorded"),
        pytest.param("PATCH", "/check-runs/", False, concludes, id="check not completed"),
    ],
)
async def test_a_kill_at_a_write_says_and_pays_nothing_twice(world, method, path, takes_effect, when):
    world.model.script = reviewer
    world.calls()
    killed = intercept(world.github, method, path, world.server.process.kill, takes_effect=takes_effect, when=when)
    pull = await faulty_pull(world)
    await killed.wait()
    await world.server.kill()
    await world.server.start()
    await assert_blocked_once(pull)
    assert world.calls() == ["review", "verdicts"]


async def test_a_comment_that_a_kill_left_unrecorded_is_closed_by_the_push_that_fixes_it(world):
    world.model.script = reviewer
    killed = intercept(world.github, "POST", "/reviews$", world.server.process.kill, takes_effect=True)
    pull = await faulty_pull(world)
    await killed.wait()
    await world.server.kill()
    (comment,) = await until(lambda: pull.review_comments)
    await pull.push({"shop.py": SHOP + "DISCOUNT = 0\n"}, deliver=False)
    await world.server.start()

    assert (await pull.wait_for_check(timeout=60))["conclusion"] == "success"
    assert [check["conclusion"] for check in pull.repo.checks] == ["cancelled", "success"]
    (edited,) = pull.review_comments
    assert "fixed" in edited["body"].lower() and edited["body"] != comment["body"]


async def test_sigterm_hands_over_in_time_and_another_model_redoes_the_work(world):
    blocked_model = at_third_conversation(world.model)
    pull = await world.repo().open_pull(THREE_FILES)
    await blocked_model.reached()
    started = time.monotonic()
    assert await world.server.stop() == 0
    assert time.monotonic() - started < 10
    async with runs_of(world.server) as runs:
        run = await runs.get(run_id(pull.checks[0]))
    assert (run.state, run.crashes) == ("queued", 0)

    blocked_model.open()
    before = scopes_in(world.model.requests)
    world.calls()
    await world.server.start(DIFFPROOF_MODEL="anthropic:another-model")
    await assert_blocked_once(pull)
    assert scopes_in(world.model.requests) == before
    assert {seen.model for seen in world.model.requests} == {"another-model"}


async def test_a_resume_under_another_config_redoes_the_work(world):
    blocked_model = at_third_conversation(world.model)
    pull = await world.repo().open_pull(THREE_FILES)
    await blocked_model.reached()
    await world.server.kill()
    pull.repo.commit("main", {".github/diffproof.yml": "instructions: Mind the rates.\n"})
    blocked_model.open()
    before = scopes_in(world.model.requests)
    await world.server.start()
    await assert_blocked_once(pull)
    assert scopes_in(seen for seen in world.model.requests if "Mind the rates" in seen.text) == before


async def test_a_run_that_keeps_crashing_is_abandoned_with_its_check_closed(world):
    await all_done(world.server)
    blocked_model = BlockedModel(world.model)
    pull = await faulty_pull(world)
    await blocked_model.reached()
    await world.server.kill()
    async with runs_of(world.server) as runs:
        run = await runs.get(run_id(pull.checks[0]))
        for _ in range(MOST_CRASHES - 2):
            run = await runs.claim(run.pull_key, run.holder)
    await world.server.start()
    await blocked_model.reached(2)
    await world.server.kill()
    await world.server.start()

    check = await pull.wait_for_check(timeout=60)
    assert (len(pull.checks), check["conclusion"], len(blocked_model.waiting)) == (1, "action_required", 2)
    assert f"crashed {MOST_CRASHES} times" in check["output"]["summary"]
    blocked_model.open()
    await pull.press(check, "review")
    assert (await pull.wait_for_check(2, timeout=60))["conclusion"] == "failure"


async def test_a_killed_command_resumes(tmp_path):
    repo = GitRepo(tmp_path / "repo")
    base, head = repo.commit({"README.md": "A shop.\n"}), repo.commit(THREE_FILES)
    arguments = ("review", "--repo", str(repo.path), "--base", base, "--head", head, "--format", "json")
    async with FakeModel() as model:
        blocked_model = at_third_conversation(model)
        settings = {**model.env(), "max_request_bytes": SMALL_REQUESTS, "max_concurrent_calls": 1}
        process = await asyncio.create_subprocess_exec(
            *COMMAND, *arguments, env=environment(tmp_path / "data", settings)
        )
        try:
            await blocked_model.reached()
        finally:
            process.kill()
            await process.wait()
        blocked_model.open()
        model.requests.clear()
        ran = await diffproof(*arguments, data_dir=tmp_path / "data", **settings)
    assert (ran.code, ran.json["complete"], len(ran.json["findings"])) == (1, True, 1)
    assert scopes_in(model.requests) == scopes_in(blocked_model.waiting)
