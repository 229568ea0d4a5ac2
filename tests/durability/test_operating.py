"""What an operator sees and does: logs, health, metrics, `diffproof runs`, and refusals when there is no room."""

import resource
import secrets
import stat

import aiohttp
import pytest
import pytest_asyncio
from prometheus_client.parser import text_string_to_metric_families

from testkit.harness import diffproof, free_port, running_world, until
from testkit.scripts import BUGGY_SHOP, SHOP, reviewer
from tests.durability.helpers import (
    BlockedModel,
    all_done,
    assert_blocked_once,
    eventually,
    faulty_pull,
    log_lines,
    run_id,
)

pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="module")]
MOST_WAITING = 3


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def world(tmp_path_factory):
    settings = {"metrics_port": free_port(), "max_waiting_jobs": MOST_WAITING, "max_concurrent_runs": 1}
    async with running_world(tmp_path_factory.mktemp("operating"), **settings) as world:
        yield world


async def metric(world, name, **labels):
    url = f"http://127.0.0.1:{world.server.settings['metrics_port']}/metrics"
    async with aiohttp.ClientSession() as session, session.get(url) as answer:
        samples = [each for family in text_string_to_metric_families(await answer.text()) for each in family.samples]
    return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


async def test_a_review_shows_in_logs_metrics_and_runs_without_its_source_or_secrets(world):
    world.model.script, server = reviewer, world.server
    leaked = "AKIA" + secrets.token_hex(8).upper()
    source = f'{BUGGY_SHOP}aws_access_key_id = "{leaked}"\n'
    pull = await world.repo({"shop.py": SHOP}).open_pull({"shop.py": source})
    run = run_id(await pull.wait_for_check(timeout=120))
    await until(lambda: "The run is done" in server.log)

    ids = {"repository": pull.repo.full_name, "pull": pull.number, "run": run}
    queued, done = [line for line in log_lines(server) if ids.items() <= line.items()]
    assert queued["delivery"] == pull.last_delivery.guid and "blocked" in done["message"]
    keys = (world.model.key, world.github.webhook_secret, world.github.private_key[40:80], *world.github.tokens)
    assert not [text for text in (leaked, "1 - TAX", "Tax is subtracted", *keys) if text in server.log]

    health = await server.request("GET", "/healthz")
    assert (health.status, await health.json()) == (200, {"database": True, "worker": True, "configured": True})
    assert (await server.request("GET", "/metrics")).status == 404
    assert await metric(world, "diffproof_runs_total", outcome="blocked") == 1
    assert await metric(world, "diffproof_model_calls_total") == len(world.model.requests)
    assert await metric(world, "diffproof_model_request_bytes_total") == sum(len(s.body) for s in world.model.requests)
    for name in ("spend_usd_total", *(f"{what}_seconds_count" for what in ("webhook", "github", "model", "run"))):
        assert await metric(world, f"diffproof_{name}") > 0, name

    (row,) = (await server.command("runs", "list", "--format", "json")).json
    assert (row["id"], row["state"], row["calls"]) == (run, "blocked", 2)
    shown, raw = await server.command("runs", "show", run), await server.command("runs", "show", run, "--raw")
    assert "Tax is subtracted" in shown.out and "record_review" not in shown.out
    assert [each["request"].encode() for each in raw.json["exchanges"]] == [s.body for s in world.model.requests]
    assert (await server.command("runs", "wait", run)).code == 1
    for file in server.data_dir.glob("*.sqlite*"):
        assert stat.S_IMODE(file.stat().st_mode) == 0o600, file


async def test_the_operator_cancels_a_run_beside_the_server(world):
    blocked_model, server = BlockedModel(world.model), world.server
    pull = await faulty_pull(world)
    await blocked_model.reached()
    run = run_id(pull.checks[0])
    waited = await server.command("runs", "wait", run, "--timeout", "0")
    assert (waited.code, "running" in waited.out) == (3, True)
    assert (await server.command("runs", "cancel", run)).code == 0
    check = await pull.wait_for_check()
    assert check["conclusion"] == "cancelled" and "operator" in check["output"]["summary"]
    unknown = await server.command("runs", "cancel", "no-such-run")
    assert (unknown.code, "There is no run" in unknown.err) == (2, True)


async def test_a_second_server_on_the_same_sqlite_is_refused(world):
    ran = await diffproof("serve", "--port", 0, data_dir=world.server.data_dir)
    assert (ran.code, "Another Diffproof server" in ran.err) == (2, True)


async def test_past_the_limit_of_waiting_jobs_deliveries_are_refused_and_can_come_again(world):
    blocked_model, github = BlockedModel(world.model), world.github
    pulls = [await faulty_pull(world)]
    await blocked_model.reached()

    async def is_refused():
        pulls.append(await faulty_pull(world))
        await until(lambda: pulls[-1].checks or not pulls[-1].last_delivery.ok)
        return pulls[-1].last_delivery.status_code == 503

    async def is_counted():
        return await metric(world, "diffproof_unfinished_runs", state="queued") == len(pulls) - 2

    async def is_taken():
        return (await github.redeliver(pulls[-1].last_delivery)).ok

    await eventually(is_refused)
    assert len(pulls) > MOST_WAITING
    await eventually(is_counted)
    blocked_model.open()
    await eventually(is_taken)
    for pull in pulls:
        await assert_blocked_once(pull)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
async def test_a_full_disk_gives_503_and_the_work_goes_on_once_there_is_room(world):
    await all_done(world.server)
    blocked_model, pid = BlockedModel(world.model), world.server.process.pid
    running = await faulty_pull(world)
    await blocked_model.reached()
    # The log is smaller than this and can still grow. Both databases are larger.
    room = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (len(world.server.log) + 20_000, room[1]))
    try:
        refused = await faulty_pull(world)
        blocked_model.open()
        await until(lambda: "A job failed" in world.server.log)
    finally:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, room)
    assert refused.last_delivery.status_code == 503
    await world.github.redeliver(refused.last_delivery)
    await assert_blocked_once(refused)
    await assert_blocked_once(running)
