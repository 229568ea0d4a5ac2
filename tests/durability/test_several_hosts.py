"""Servers and workers that share PostgreSQL, each with a data folder of its own."""

import asyncio
import time
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from sqlalchemy import make_url

from bot.store.ledger import Facts
from testkit.github import FakeGitHub
from testkit.harness import Server, World, running_world, until
from testkit.model import FakeModel
from testkit.postgres import execute
from testkit.scripts import reviewer
from tests.durability.helpers import (
    BlockedModel,
    all_done,
    assert_blocked_once,
    database_of,
    eventually,
    faulty_pull,
    intercept,
    log_lines,
    run_id,
)

pytestmark = pytest.mark.slow


def another(world, name, worker):
    return Server(world.server.data_dir.with_name(name), worker, **world.server.settings)


@asynccontextmanager
async def cluster(folder, url, **settings):
    """Two servers and a worker, which start together on an empty database."""
    async with AsyncExitStack() as stack:
        github = await stack.enter_async_context(FakeGitHub(folder / "github"))
        model = await stack.enter_async_context(FakeModel(script=reviewer))
        first = Server(folder / "first", database_url=url, **github.env(), **model.env(), **settings)
        world, github.webhook_url = World(github, model, first), f"{first.url}/webhook"
        processes = [first, another(world, "second", worker=False), another(world, "third", worker=True)]
        await asyncio.gather(*map(stack.enter_async_context, processes))
        yield world, processes


async def test_processes_share_the_work_fairly_and_a_pull_request_has_one_review_at_a_time(tmp_path, postgres_url):
    async with cluster(tmp_path, postgres_url, max_concurrent_runs=1) as (world, processes):
        github, blocked_model = world.github, BlockedModel(world.model)
        pull = await faulty_pull(world)
        await blocked_model.reached()
        github.webhook_url = f"{processes[1].url}/webhook"
        await github.redeliver(pull.last_delivery)
        await pull.comment("/review full")
        await until(lambda: len(pull.checks) == 2)
        await asyncio.sleep(2)
        assert len(blocked_model.waiting) == 1
        assert [check["status"] for check in pull.checks] == ["in_progress", "queued"]
        blocked_model.open()
        await pull.wait_for_check(2)
        assert [check["conclusion"] for check in pull.checks] == ["failure", "failure"]
        assert len(pull.review_comments) == 1

        blocked_model, busy = BlockedModel(world.model), world.repo()
        backlog = [await busy.open_pull({f"file{n}.py": f"x = {n}\n"}) for n in range(24)]
        await blocked_model.reached(len(processes))
        quiet = await faulty_pull(world)
        await until(lambda: quiet.checks and len(busy.checks) == len(backlog))
        assert len(blocked_model.waiting) == len(processes)
        world.calls()
        blocked_model.open()
        await assert_blocked_once(quiet)
        await asyncio.gather(*(each.wait_for_check(timeout=90) for each in backlog))
        # Each free place is drawn between the two, so this fails by chance once in some hundred thousand runs.
        assert any("shop.py" in seen.opening for seen in world.model.requests[:-2])
        assert [check["conclusion"] for check in busy.checks] == ["success"] * len(backlog)
        assert all("The run is done" in process.log for process in processes)
        assert not [line for process in processes for line in log_lines(process) if line["level"] == "error"]


async def test_the_jobs_of_a_dead_and_a_frozen_process_are_taken_over_and_the_frozen_one_stays_silent(
    tmp_path, postgres_url
):
    async with running_world(tmp_path, database_url=postgres_url) as world, AsyncExitStack() as stack:
        github, frozen = world.github, world.server
        blocked_model = BlockedModel(world.model, lambda seen: seen.stage == "verdicts")
        talking = await faulty_pull(world)
        await blocked_model.reached()
        # It freezes with a verdict on its way to it, and with a request for a check that it will want to repeat.
        caught = intercept(github, "POST", "/check-runs$", frozen.freeze, takes_effect=False)
        announcing = await faulty_pull(world)
        await caught.wait()
        blocked_model.open()

        dead = await stack.enter_async_context(another(world, "dead", worker=False))
        github.webhook_url = f"{dead.url}/webhook"
        blocked_model = BlockedModel(world.model)
        orphan = await world.repo().open_pull({"orphan.py": "x = 1  # BUG\n"})
        await until(lambda: any("orphan.py" in seen.opening for seen in blocked_model.waiting))
        await dead.kill()
        killed_at = time.monotonic()
        blocked_model.open()
        heir = await stack.enter_async_context(another(world, "heir", worker=True))

        await asyncio.gather(assert_blocked_once(talking), assert_blocked_once(announcing))
        await assert_blocked_once(orphan)
        assert time.monotonic() - killed_at < 60
        await all_done(heir)

        async def written():
            async with database_of(heir) as database:
                facts = await Facts(database).of_run(run_id(talking.checks[0]))
            writes = [each for each in github.requests if each.method != "GET" and each.path.startswith("/repos/")]
            return facts, len(writes), len(world.model.requests)

        before = await written()
        frozen.thaw()
        await asyncio.sleep(5)
        assert await written() == before

        await heir.stop()
        github.webhook_url = f"{frozen.url}/webhook"
        await assert_blocked_once(await faulty_pull(world))


async def test_a_lost_database_is_reported_and_outlived_and_does_not_delay_a_stop(tmp_path, postgres_url):
    url = make_url(postgres_url)
    admin = url.set(database="postgres").render_as_string(hide_password=False)

    def set_reachable(is_reachable):
        execute(admin, f"ALTER DATABASE {url.database} ALLOW_CONNECTIONS {is_reachable}")
        if not is_reachable:
            execute(admin, f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{url.database}'")

    async with running_world(tmp_path, database_url=postgres_url) as world:

        async def is_healthy():
            return (await world.server.request("GET", "/healthz")).status == 200

        blocked_model = BlockedModel(world.model)
        running = await faulty_pull(world)
        await blocked_model.reached()
        set_reachable(False)
        health = await world.server.request("GET", "/healthz")
        assert (health.status, (await health.json())["database"]) == (503, False)
        refused = await faulty_pull(world)
        assert refused.last_delivery.status_code == 503
        blocked_model.open()
        set_reachable(True)
        await eventually(is_healthy)
        await world.github.redeliver(refused.last_delivery)
        await asyncio.gather(assert_blocked_once(running), assert_blocked_once(refused))
        assert url.password not in world.server.log

        blocked_model = BlockedModel(world.model)
        await faulty_pull(world)
        await blocked_model.reached()
        set_reachable(False)
        started = time.monotonic()
        await world.server.stop()
        assert time.monotonic() - started < 10
