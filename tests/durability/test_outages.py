"""GitHub and the model's provider misbehave, and one server sees every review through."""

import asyncio
import time
from collections import Counter

import pytest
import pytest_asyncio
from markdown_it import MarkdownIt
from sqlalchemy import func, select

from bot.github.bodies import marker_key
from bot.store import tables
from testkit.harness import running_world, until
from testkit.model import bad_key, error, no_credit, stall
from testkit.scripts import BUGGY_SHOP, SHOP, module, record, reviewer
from tests.durability.helpers import (
    BlockedModel,
    all_done,
    assert_blocked_once,
    database_of,
    eventually,
    faulty_pull,
    intercept,
    run_id,
    runs_of,
    title,
)

pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="module")]
OUTAGE_SECONDS = 8


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def running(tmp_path_factory):
    async with running_world(tmp_path_factory.mktemp("outages"), max_outage_seconds=OUTAGE_SECONDS) as world:
        yield world


@pytest_asyncio.fixture(loop_scope="module")
async def world(running):
    running.model.script = reviewer
    running.calls()
    yield running
    await all_done(running.server)


def failing_first(*answers):
    left = list(answers)
    return lambda seen: left.pop(0) if left else reviewer(seen)


async def test_limits_lost_answers_and_tokens_cost_nothing_but_time(world):
    github, blocked_model = world.github, BlockedModel(world.model)
    faults = [
        github.rate_limit("GET", r"/pulls/1$"),
        github.fail("POST", "/check-runs$", after_effect=True),
        github.secondary_rate_limit("PATCH", "/check-runs/"),
        github.drop_connection("POST", "git-upload-pack"),
        github.fail("POST", "/reviews$", after_effect=True),
    ]
    pull = await faulty_pull(world)
    await blocked_model.reached()
    github.expire_tokens()
    github.token_lag = 1
    blocked_model.open()
    try:
        await assert_blocked_once(pull)
    finally:
        github.token_lag = 0
    assert [fault.times for fault in faults] == [0] * len(faults)
    assert world.calls() == ["review", "verdicts"]


async def test_a_refused_anchor_and_a_leftover_draft_spare_the_other_comments(world):
    pull = await world.repo().open_pull({"a.py": "a = 1  # BUG\n", "b.py": "b = 2  # BUG\n"}, deliver=False)
    world.github.refuse_anchor("a.py", 1)
    pull.leave_pending_review()
    await world.github.redeliver(pull.last_delivery)
    check = await pull.wait_for_check()
    assert check["conclusion"] == "failure" and "a.py" in check["output"]["summary"]
    assert [comment["path"] for comment in pull.review_comments] == ["b.py"]
    assert [review["state"] for review in pull.reviews] == ["COMMENTED"]


async def test_an_outage_of_github_delays_an_event_and_a_result(world):
    blocked_model = BlockedModel(world.model)
    finished = await faulty_pull(world)
    await blocked_model.reached()
    logged = len(world.server.log)
    with world.github.outage():
        blocked_model.open()
        opened = await faulty_pull(world)
        await until(lambda: all(text in world.server.log[logged:] for text in ("is parked", "has to wait")))
    await assert_blocked_once(finished)
    await assert_blocked_once(opened)
    assert sorted(world.calls()) == ["review", "review", "verdicts", "verdicts"]


async def test_a_suspension_and_a_refused_key_delay_a_result(world):
    blocked_model = BlockedModel(world.model)
    suspended = await faulty_pull(world)
    await blocked_model.reached()
    await world.github.suspend(suspended.repo)
    blocked_model.open()
    refused = world.github.fail("POST", "/access_tokens$", 401, times=2, body={"message": "Bad credentials"})
    other = await faulty_pull(world)
    await until(lambda: "installation is suspended" in world.server.log)
    await world.github.unsuspend(suspended.repo)
    await assert_blocked_once(other)
    await assert_blocked_once(suspended)
    assert refused.times == 0


async def test_an_installation_at_its_rate_limit_holds_up_no_other(world):
    busy = world.repo()
    pulls = [await busy.open_pull({f"{n}.py": "x = 1\n"}, deliver=False) for n in range(18)]
    world.github.secondary_rate_limit("GET", f"/repos/{busy.full_name}/", retry_after=60, times=len(pulls))
    for pull in pulls:
        await world.github.redeliver(pull.last_delivery)
    await assert_blocked_once(await faulty_pull(world), timeout=30)
    assert not busy.checks
    await world.github.uninstall(busy)


async def test_a_renamed_repository_keeps_its_review_and_its_history(world):
    blocked_model = BlockedModel(world.model)
    pull = await faulty_pull(world)
    await blocked_model.reached()
    pull.repo.rename("store")
    blocked_model.open()
    await assert_blocked_once(pull)
    await pull.push({"other.py": "x = 1\n"})
    assert (await pull.wait_for_check())["conclusion"] == "failure"
    assert len(pull.review_comments) == 1


async def test_a_commit_that_is_gone_ends_its_run_and_blocks_no_later_one(world):
    pull = await faulty_pull(world, deliver=False)
    pull.repo.forget(pull.head)
    await world.github.redeliver(pull.last_delivery)
    async with runs_of(world.server) as runs:

        async def ended():
            latest = await runs.recent(1)
            return [run for run in latest if run.pull_key.repository == str(pull.repo.id) and run.state == "done"]

        (run,) = await eventually(ended, timeout=100)
    assert run.outcome == "incomplete"
    assert all(check["conclusion"] == "action_required" for check in pull.checks)
    await pull.force_push(pull.repo.commit(None, {"shop.py": BUGGY_SHOP + "\n"}))
    await assert_blocked_once(pull)


async def test_a_commit_that_cannot_be_fetched_is_named_in_the_check(world):
    pull = await faulty_pull(world, deliver=False)
    intercept(world.github, "PATCH", "/check-runs/", lambda: pull.repo.forget(pull.head), takes_effect=True)
    await world.github.redeliver(pull.last_delivery)
    check = await pull.wait_for_check()
    assert check["conclusion"] == "action_required" and "no longer" in check["output"]["summary"]


async def test_a_push_whose_delivery_never_comes_is_reviewed_by_way_of_the_running_review(world):
    blocked_model = BlockedModel(world.model)
    pull = await world.repo({"shop.py": SHOP}).open_pull({"other.py": "x = 1\n"})
    await blocked_model.reached()
    await pull.push({"shop.py": BUGGY_SHOP}, deliver=False)
    blocked_model.open()
    await assert_blocked_once(pull)
    assert [check["conclusion"] for check in pull.repo.checks] == ["cancelled", "failure"]


async def test_a_slow_restatement_does_not_stand_above_a_later_review(world):
    pull = await faulty_pull(world)
    await assert_blocked_once(pull)
    # The restatement's check is held up by a failure, and the review's is created meanwhile.
    caught = intercept(world.github, "POST", "/check-runs$", lambda: None, takes_effect=False)
    await pull.comment(f"/review dismiss {marker_key(pull.review_comments[0]['body'], 'finding')} It is meant.")
    await caught.wait()
    world.model.script = lambda seen: no_credit()
    await pull.comment("/review full")
    await pull.wait_for_check(3)
    await all_done(world.server)
    assert pull.checks[-1]["conclusion"] == "action_required"
    assert {check["status"] for check in pull.checks} == {"completed"}


async def test_uninstalling_deletes_the_data_even_of_a_running_review(world):
    kept, done = await faulty_pull(world), await faulty_pull(world)
    await asyncio.gather(assert_blocked_once(kept), assert_blocked_once(done))
    blocked_model = BlockedModel(world.model)
    await done.repo.open_pull({"other.py": "x = 1\n"})
    await blocked_model.reached()
    mirrors = world.server.data_dir / "mirrors"
    assert (mirrors / str(done.repo.id)).exists()
    await world.github.uninstall(done.repo)
    await until(lambda: not (mirrors / str(done.repo.id)).exists(), timeout=20)
    blocked_model.open()

    async def rows(pull):
        repository, run = str(pull.repo.id), run_id(pull.checks[0])
        owned = [table.c.repository == repository for table in (tables.facts, tables.runs, tables.pulls)]
        owned += [table.c.run == run for table in (tables.charges, tables.exchanges)]
        async with database_of(world.server) as database, database.read() as connection:
            return [await connection.scalar(select(func.count()).where(where)) for where in owned]

    assert not any(await rows(done))
    assert all(await rows(kept)) and (mirrors / str(kept.repo.id)).exists()


async def test_a_corrupt_mirror_is_rebuilt(world):
    pull = await faulty_pull(world)
    await assert_blocked_once(pull)
    packs = list((world.server.data_dir / "mirrors" / str(pull.repo.id)).glob("*/objects/pack/*.pack"))
    for pack in packs:
        pack.chmod(0o600)
        pack.write_bytes(pack.read_bytes()[:40])
    await pull.push({"shop.py": SHOP + "DISCOUNT = 0\n"})
    assert packs and (await pull.wait_for_check())["conclusion"] == "success"


async def test_retries_count_against_the_budget_unless_for_rate_and_a_stall_meets_its_deadline(world):
    world.model.script = failing_first(error(429, retry_after=1), error(503), stall())
    repo = world.repo({"shop.py": SHOP, ".github/diffproof.yml": "limits:\n  max_call_seconds: 3\n"})
    pull = await repo.open_pull({"shop.py": BUGGY_SHOP})
    await assert_blocked_once(pull)
    assert world.calls() == ["review"] * 4 + ["verdicts"]
    await all_done(world.server)
    async with runs_of(world.server) as runs:
        assert (await runs.get(run_id(pull.checks[0]))).model_calls == 4


async def test_one_segment_that_always_stalls_does_not_park_the_run(world):
    def stall_on_one_file(seen):
        return stall() if any(scope.path == "slow.py" for scope in seen.scopes.values()) else reviewer(seen)

    world.model.script = stall_on_one_file
    repo = world.repo({".github/diffproof.yml": "limits: {max_call_seconds: 1, max_request_bytes: 16384}\n"})
    pull = await repo.open_pull({"slow.py": module("slow", 6), "other.py": module("other", 6) + "x = 1  # BUG\n"})
    check = await pull.wait_for_check()
    assert check["conclusion"] == "failure" and "did not answer in time" in check["output"]["summary"]
    assert max(Counter(seen.body for seen in world.model.requests).values()) == 4


@pytest.mark.parametrize(("answer", "cause"), [(no_credit(), "out of credit"), (bad_key(), "refused the key")])
async def test_no_credit_or_a_bad_key_stops_at_once_and_says_so(world, answer, cause):
    world.model.script = lambda seen: answer
    check = await (await faulty_pull(world)).wait_for_check()
    assert check["conclusion"] == "action_required" and cause in check["output"]["summary"]
    assert world.calls() == ["review"]


async def test_a_providers_words_are_posted_inert_and_without_secrets(world):
    token = "ghp_" + "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1eF3hJ5"
    world.model.script = lambda seen: error(400, message=f"Region closed: ![a](https://a.test/b) <img src=c> {token}")
    summary = (await (await faulty_pull(world)).wait_for_check())["output"]["summary"]
    shown = MarkdownIt().render(summary)
    assert "Region closed" in shown
    assert not any(part in shown for part in ("<img", 'href="https://a.test', token))


async def test_a_providers_outage_parks_the_run_which_goes_on_by_itself(world):
    world.model.script = lambda seen: error(529) if seen.stage == "verdicts" else reviewer(seen)
    pull = await faulty_pull(world)
    await until(lambda: title(pull).startswith("Waiting"))
    world.model.script = reviewer
    assert pull.checks[0]["status"] == "in_progress" and "overloaded" in pull.checks[0]["output"]["summary"]
    await assert_blocked_once(pull)
    assert world.calls().count("review") == 1


async def test_an_outage_that_costs_only_the_requirements_does_not_hold_up_the_verdict(world):
    wanted = {"type": "behaviour", "text": "Adds a rate", "quote": "Adds a rate"}

    def script(seen):
        return error(529) if seen.stage == "requirements" else record(seen, new_requirements=[wanted])

    world.model.script = script
    world.calls()
    pull = await world.repo().open_pull({"rate.py": "RATE = 2\n"}, body="Adds a rate.")
    assert (await pull.wait_for_check(timeout=60))["conclusion"] == "success"
    assert "requirements" in world.calls()


async def test_an_outage_that_lasts_ends_incomplete_however_long_a_wait_is_asked_for(world):
    world.model.script, started = lambda seen: error(429, retry_after=86_400), time.monotonic()
    check = await (await faulty_pull(world)).wait_for_check(timeout=60)
    assert time.monotonic() - started > OUTAGE_SECONDS
    assert check["conclusion"] == "action_required" and "rate limited" in check["output"]["summary"]


async def test_a_fetch_that_outlasts_the_time_limit_ends_the_run(tmp_path):
    async with running_world(tmp_path, max_seconds=1) as world:
        world.github.latency = 2
        pull = await world.repo({"a.py": "a = 1\n"}).open_pull({"a.py": "a = 2\n"})
        check = await pull.wait_for_check()
        assert check["conclusion"] == "action_required"
        assert "broken off at its time limit of 1 seconds" in check["output"]["summary"]
        assert world.calls() == []
