"""`diffproof review --reproduce`, and the sandbox's line in `diffproof doctor`."""

import re

import pytest

from bot.core.config.schema import CONFIG_PATH
from testkit.sandbox import needs_sandbox
from tests.cli.reproducing import CONFIG, open_shop, without_bubblewrap

pytestmark = pytest.mark.slow


@pytest.fixture
async def shop(tmp_path):
    async with open_shop(tmp_path) as shop:
        yield shop


def status_of(ran):
    (finding,) = ran.json["findings"]
    return finding["reproduction"] and finding["reproduction"]["status"]


@needs_sandbox
async def test_uncommitted_work_is_reproduced_once_in_the_environment_of_the_base(shop):
    shop.repo.write({CONFIG_PATH: "reproduce:\n  setup: exit 1\n"})
    before = shop.repo.git("status", "--porcelain", "--ignored")
    ran = await shop.review("--reproduce")
    assert (ran.code, status_of(ran), ran.json["warnings"]) == (1, "reproduced", [])
    assert shop.repo.git("status", "--porcelain", "--ignored") == before

    again = await shop.review("--reproduce")
    assert (status_of(again), again.json["diagnostics"]["model_calls"]) == ("reproduced", 0)


@needs_sandbox
async def test_commits_are_reproduced_in_a_bare_clone_and_before_a_push(shop, tmp_path):
    head = shop.repo.commit()
    shop.repo.git("clone", "--quiet", "--bare", ".", tmp_path / "bare")
    ran = await shop.review("--reproduce", "--repo", tmp_path / "bare", "--base", shop.base, "--head", head)
    assert status_of(ran) == "reproduced"
    pushed = await shop.review("--pre-push", "--reproduce", PRE_COMMIT_FROM_REF=shop.base, PRE_COMMIT_TO_REF=head)
    assert status_of(pushed) == "reproduced"


@needs_sandbox
async def test_an_audit_has_no_base_to_run(shop):
    shop.repo.commit()
    (finding,) = (await shop.review("--reproduce", "--all")).json["findings"]
    assert (finding["reproduction"]["status"], finding["reproduction"]["code_is_new"]) == ("reproduced", True)
    assert (await shop.run("reproduce", finding["id"])).code == 1


@needs_sandbox
async def test_a_data_folder_inside_the_clone_works(shop):
    shop.data_dir = shop.repo.path / "data"
    assert (await shop.run("reproduce", await shop.reproduced_id())).code == 1


async def test_without_the_flag_no_sandbox_is_loaded(shop):
    ran = await shop.review(reproduce_repositories="acme/repo", PYTHONPROFILEIMPORTTIME=1)
    assert (status_of(ran), ran.json["warnings"]) == (None, [])
    assert set(re.findall(r"bot\.sandbox\.\w+", ran.err)) == {"bot.sandbox.interface"}
    assert not (shop.data_dir / "environments").exists()


async def test_a_dry_run_runs_nothing(shop):
    ran = await shop.review("--reproduce", "--dry-run")
    assert (ran.code, ran.json["warnings"], shop.model.requests, shop.data_dir.exists()) == (0, [], [], False)


async def test_a_base_without_the_key_gets_one_warning(shop):
    shop.configure("block_on: high\n")
    shop.repo.write({CONFIG_PATH: CONFIG})
    ran = await shop.review("--reproduce")
    (warning,) = ran.json["warnings"]
    assert (ran.code, status_of(ran), "Add `reproduce: {setup: COMMAND}`" in warning["remedy"]) == (1, None, True)
    assert not (shop.data_dir / "environments").exists()


async def test_without_a_sandbox_the_review_goes_on_by_reading(shop, tmp_path):
    ran = await shop.review("--reproduce", **without_bubblewrap(tmp_path))
    (warning,) = ran.json["warnings"]
    assert (ran.code, ran.json["complete"], status_of(ran)) == (1, True, "unavailable")
    assert "bubblewrap" in warning["remedy"]


@needs_sandbox
async def test_a_review_with_a_sandbox_makes_up_for_one_without(shop, tmp_path):
    await shop.review("--reproduce", **without_bubblewrap(tmp_path))
    assert status_of(await shop.review("--reproduce")) == "reproduced"


@needs_sandbox
async def test_what_a_failed_set_up_prints_is_no_workflow_command(shop):
    shop.configure("reproduce:\n  setup: echo; echo '::add-mask::x ##[error]y'; exit 7\n")
    ran = await shop.review("--reproduce", "--format=github")
    assert (ran.code, ran.err, "##[" in ran.out) == (1, "", False)
    assert re.findall(r"^\s*::([\w-]+)", ran.out, re.MULTILINE) == ["error", "warning"]


async def sandbox_line(shop, **settings):
    out = (await shop.run("doctor", **settings)).out
    return re.search(r"^(\w+) +Sandbox .*(?:\n +(.*))?", out, re.MULTILINE).groups("")


async def test_doctor_fails_for_a_missing_sandbox_only_if_a_repository_is_listed(shop, tmp_path):
    machine = without_bubblewrap(tmp_path)
    for listed, wanted in (("acme/shop", "FAIL"), ("", "warn")):
        mark, remedy = await sandbox_line(shop, reproduce_repositories=listed, **machine)
        assert (mark, "bubblewrap" in remedy) == (wanted, True)


@needs_sandbox
async def test_doctor_tries_the_sandbox(shop):
    assert await sandbox_line(shop, reproduce_repositories="acme/shop") == ("ok", "")
