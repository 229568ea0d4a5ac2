"""`diffproof reproduce`, run as a person runs it: with no model settings."""

import asyncio
import signal
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from uuid import uuid4

import pytest

from bot.core.config.schema import CONFIG_PATH
from testkit.harness import COMMAND, diffproof, environment, running_world, until
from testkit.repo import GitRepo
from testkit.sandbox import needs_sandbox
from testkit.scripts import BUGGY_SHOP, SHOP, reproduction
from tests.cli.reproducing import CONFIG, open_shop, reproducer, without_bubblewrap
from tests.source.helpers import github_token
from tests.workflow.reading import id_of

pytestmark = [pytest.mark.slow, needs_sandbox]


@pytest.fixture
async def shop(tmp_path):
    async with open_shop(tmp_path) as shop:
        yield shop


def ledger_of(shop):
    with closing(sqlite3.connect(shop.data_dir / "ledger.sqlite")) as database:
        return list(database.iterdump())


async def test_it_fails_until_the_code_is_fixed_and_records_nothing(shop):
    name = await shop.reproduced_id()
    ledger = ledger_of(shop)

    ran = await shop.run("reproduce", f"`{name.upper()}`")
    assert (ran.code, ran.err) == (1, "")
    assert all(part in ran.out for part in ("│ import shop", "│ python3 repro.py", "│ AssertionError: the total is 8"))
    assert ran.out.endswith("On the working tree, the script fails as predicted.\n")
    assert (await shop.run("reproduce", name, "--head", "main")).code == 0

    shop.repo.write({"shop.py": f"{SHOP}# Fixed.\n"})
    fixed = await shop.run("reproduce", name)
    assert (fixed.code, fixed.out.endswith("the script passes.\n")) == (0, True)
    assert ledger_of(shop) == ledger


async def test_another_failure_proves_nothing_and_its_output_is_safe(shop):
    name, token = await shop.reproduced_id(), github_token()
    shop.repo.write({"shop.py": f"print('\\x1b]0;title\\x07 {token}')\nimport missing\n"})
    ran = await shop.run("reproduce", name)
    assert (ran.code, "\x1b" in ran.out, "\x07" in ran.out, token in ran.out) == (3, False, False, False)
    assert "ended in an import error, which proves nothing" in ran.out


async def test_mistakes_exit_with_2(shop):
    unknown = await shop.run("reproduce", "abcdef")
    assert (unknown.code, "has a finding 'abcdef'" in unknown.err, shop.data_dir.exists()) == (2, True, False)
    name = (await shop.review()).json["findings"][0]["id"]
    untried = await shop.run("reproduce", name)
    assert (untried.code, "no review has tried to reproduce it" in untried.err) == (2, True)


async def test_the_base_is_that_of_the_review_unless_another_is_named(shop, tmp_path):
    name = await shop.reproduced_id()
    shop.configure("reproduce:\n  setup: echo no such $((1 + 1)) packages; exit 1\n")
    assert (await shop.run("reproduce", name)).code == 1
    failed = await shop.run("reproduce", name, "--base", "main")
    assert (failed.code, "no such 2 packages" in failed.err) == (3, True)
    shop.configure(None)
    refused = await shop.run("reproduce", name, "--base", "main")
    assert (refused.code, "has no `reproduce`" in refused.err) == (2, True)
    missing = await shop.run("reproduce", name, **without_bubblewrap(tmp_path))
    assert (missing.code, "bubblewrap" in missing.err) == (3, True)


async def test_a_later_review_without_a_script_does_not_hide_one(shop):
    name = await shop.reproduced_id()
    assert (await shop.review("--branch", "other", "--full")).json["findings"][0]["id"] == name
    assert (await shop.run("reproduce", name)).code == 1


def write_a_script_that_always_passes(request):
    return reproduction("pass") if request.stage == "reproduction" else reproducer(request)


async def test_a_script_that_never_showed_the_fault_cannot_show_a_fix(shop):
    shop.model.script = write_a_script_that_always_passes
    (finding,) = (await shop.review("--reproduce")).json["findings"]
    ran = await shop.run("reproduce", finding["id"])
    assert (ran.code, ran.out.endswith("says nothing about the finding.\n")) == (3, True)


async def test_a_later_script_that_proved_nothing_does_not_hide_a_proof(shop):
    shop.model.script = write_a_script_that_always_passes
    await shop.review("--reproduce", "--branch", "other")
    shop.model.script = reproducer
    name = await shop.reproduced_id("--full")
    await shop.review("--branch", "other")
    assert (await shop.run("reproduce", name)).code == 1


async def test_a_report_serves_without_a_ledger_even_if_the_branch_is_older_than_the_config(shop, tmp_path):
    shop.configure(None)
    shop.repo.git("branch", "older")
    shop.repo.commit({"shop.py": SHOP, CONFIG_PATH: CONFIG})
    shop.repo.git("switch", "--quiet", "older")
    shop.repo.commit({"shop.py": BUGGY_SHOP})
    review = await shop.review("--reproduce")
    name, file = review.json["findings"][0]["id"], tmp_path / "report.json"
    shop.data_dir = tmp_path / "elsewhere"

    for encoding in ("utf-8-sig", "utf-16"):
        file.write_text(review.out, encoding=encoding, newline="\r\n")
        assert (await shop.run("reproduce", name, "--report", file)).code == 1
    mistakes = {file: f"findings are: {name}", tmp_path / "none": "cannot be read", "shop.py": "not a JSON report"}
    for path, message in mistakes.items():
        ran = await shop.run("reproduce", "abcdef", "--report", path)
        assert (ran.code, message in ran.err) == (2, True)
    assert not (shop.data_dir / "ledger.sqlite").exists()


async def test_a_finding_of_the_server_is_found_from_a_clone_of_its_repository(tmp_path):
    async with running_world(tmp_path, reproduce_repositories="acme/shop") as world:
        world.model.script = reproducer
        served = world.github.create_repo("acme/shop", {"shop.py": SHOP, CONFIG_PATH: CONFIG})
        pull = await served.open_pull({"shop.py": BUGGY_SHOP})
        await pull.wait_for_check()
        name = id_of(pull.review_comments[0])
        clone = GitRepo(tmp_path / "clone")
        clone.commit({"shop.py": SHOP, CONFIG_PATH: CONFIG})
        clone.write({"shop.py": BUGGY_SHOP})

        async def exit_code(*arguments):
            return (await diffproof("reproduce", name, *arguments, cwd=clone.path, data_dir=world.server.data_dir)).code

        clone.git("remote", "add", "origin", "https://github.example/not-acme/shop.git")
        assert (await exit_code(), await exit_code("--repo-name", "acme/shop")) == (2, 1)
        clone.git("remote", "add", "upstream", "git@github.example:Acme/shop.git")
        assert await exit_code() == 1


def is_running(argument):
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if argument.encode() in file.read_bytes():
                return True
    return False


async def test_an_interrupt_leaves_no_process(shop):
    name, mark = await shop.reproduced_id(), uuid4().hex
    child = ["python3", "-c", "import time; time.sleep(50)", mark]
    shop.repo.write({"shop.py": f"import subprocess\nsubprocess.run({child}, start_new_session=True)\n"})
    process = await asyncio.create_subprocess_exec(
        *COMMAND,
        "reproduce",
        name,
        cwd=shop.repo.path,
        env=environment(shop.data_dir, {}),
        # Tests that were started in the background ignore SIGINT, and the command would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    await until(lambda: is_running(mark))
    process.send_signal(signal.SIGINT)
    assert await asyncio.wait_for(process.wait(), 20) == 130
    await until(lambda: not is_running(mark), 5)


async def test_a_failed_set_up_is_shown_without_the_repositorys_secrets(shop):
    name, password = await shop.reproduced_id(), "Vq7" + "xk29LmPz04Tr"
    config = "reproduce:\n  setup: python3 -c 'import keys; print(\"got\", keys.PASSWORD); exit(7)'\n"
    shop.repo.commit({CONFIG_PATH: config, "keys.py": f'PASSWORD = "{password}"\n'})

    result = await shop.run("reproduce", name, "--base", "HEAD")

    assert (result.code, "got [REDACTED]" in result.err) == (3, True), result.err
    assert password not in result.out + result.err
