"""Reproductions through the real server and the real sandbox."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import pytest
import pytest_asyncio
import yaml

from bot.core.config.schema import CONFIG_PATH
from bot.sandbox.cache import _prefix_of
from testkit.harness import running_world, until
from testkit.model import call, clean
from testkit.sandbox import needs_sandbox
from testkit.scripts import reviewer, verdicts
from tests.workflow.reading import answer_to, findings_on, next_second, reaction_to, said, summary

pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="module"), needs_sandbox]
SHOP = "total() {\n  echo $(($1 + $2))\n}\n"
BUG = {"shop.sh": SHOP.replace("+ $2))", "- $2))  # BUG")}
CHECK = '. ./shop.sh\ncat installed\ntest "$(total 10 2)" = 12 || { echo "wrong" "total"; exit 1; }\n'
SETUP = "echo installed $(cat requirements.txt) > installed"


def with_script(text=CHECK):
    def answer(request):
        if request.stage == "reproduction":
            script = {"path": "repro.sh", "script": text, "command": ["sh", "repro.sh"], "expected": "wrong total"}
            return call("record_reproduction", script)
        return reviewer(request)

    return answer


def config(setup=SETUP):
    return {CONFIG_PATH: yaml.safe_dump({"reproduce": {"setup": setup}})}


def new_repo(world, files=None, owner="listed", **options):
    files = {"shop.sh": SHOP, "requirements.txt": "one\n"} | (config() if files is None else files)
    return world.github.create_repo(f"{owner}/shop-{uuid4().hex[:6]}", files, **options)


def environments_of(world, repo):
    return list((world.server.data_dir / "environments").glob(f"{_prefix_of(str(repo.id))}-*/"))


async def reproduction_in(world, check):
    """Returns the reproduction of the one finding in a check's report."""
    run_id = check["details_url"].rpartition("/")[2]
    report = (await world.server.command("runs", "show", run_id, "--format", "json")).json
    (finding,) = report["findings"] + report["other_findings"]
    return finding["reproduction"]


class Sleeper:
    """A command that does not end, and whose process can be told from any other."""

    def __init__(self):
        self._seconds = f"600.{uuid4().int % 10**9}"
        self.command = f"sleep {self._seconds}"

    def is_running(self):
        for file in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                if file.read_bytes() == f"sleep\0{self._seconds}\0".encode():
                    return True
        return False


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared_world(tmp_path_factory):
    settings = {"reproduce_repositories": "Listed/*, leaving/* private/* locking/*", "public_url": "https://d.example"}
    async with running_world(tmp_path_factory.mktemp("world"), max_concurrent_runs=1, **settings) as world:
        yield world


@pytest.fixture
def world(world):
    world.model.script = with_script()
    return world


@pytest.mark.parametrize(
    ("owner", "files", "missing"), [("other", None, "DIFFPROOF_REPRODUCE_REPOSITORIES"), ("listed", {}, CONFIG_PATH)]
)
async def test_nothing_runs_if_either_party_is_missing(world, owner, files, missing):
    repo = new_repo(world, files, owner)
    pull = await repo.open_pull(BUG | config("echo from the pull request"))
    check = await pull.wait_for_check()
    assert (check["conclusion"], await reproduction_in(world, check)) == ("failure", None)
    assert missing in await answer_to(pull, "/review reproduce")
    assert ("reproduction" in world.calls(), environments_of(world, repo), len(pull.checks)) == (False, [], 1)


async def test_a_pull_request_cannot_change_its_environment(world):
    assert "The sandbox works" in world.server.log
    pull = await new_repo(world).open_pull(BUG | config("echo tampered > installed") | {"requirements.txt": "two\n"})
    reproduction = await reproduction_in(world, await pull.wait_for_check())
    assert reproduction["status"] == "reproduced"
    assert reproduction["head"]["output"].split("\n")[:2] == ["installed one", "wrong total"]


async def test_a_forks_code_runs_only_at_the_head_that_a_writer_approved(world):
    repo = new_repo(world)
    repo.grant("maria", "write")
    pull = await repo.open_pull(BUG, author="stranger", fork=True)
    waiting = await reproduction_in(world, await pull.wait_for_check())
    assert (waiting["status"], "`/review reproduce`" in waiting["reason"]) == ("unavailable", True)
    assert "needs write permission" in await answer_to(pull, "/review reproduce")
    assert ("reproduction" in world.calls(), environments_of(world, repo)) == (False, [])

    await pull.comment("/review reproduce", user="maria")
    approval, approved = pull.last_delivery, pull.head
    assert (await reproduction_in(world, await pull.wait_for_check(2)))["status"] == "reproduced"

    await pull.push({"notes.txt": "More.\n"})
    await pull.wait_for_check()
    await world.github.deliver(approval.event, approval.payload)
    await pull.comment("/review", user="maria")
    reproduction = await reproduction_in(world, await pull.wait_for_check(2))
    assert (reproduction["latest"] or reproduction["head"])["commit"] == approved
    answers = said(pull)
    assert "may have changed" not in str(answers)

    await next_second()
    assert await reaction_to(pull, "/review reproduce", user="maria") == "eyes"
    assert (await reproduction_in(world, await pull.wait_for_check(3)))["latest"]["commit"] == pull.head
    assert said(pull) == answers


@pytest.mark.parametrize("push_is_delivered", [True, False])
async def test_a_push_that_overtakes_the_comment_is_not_approved(world, push_is_delivered):
    repo = new_repo(world)
    pull = await repo.open_pull(BUG, fork=True)
    repo.grant("alice", "write")
    await pull.wait_for_check()
    await next_second()
    await pull.comment("/review reproduce", deliver=False)
    late = pull.last_delivery
    await pull.push({"notes.txt": "More.\n"}, deliver=push_is_delivered)
    await world.github.redeliver(late)
    assert "may have changed" in (await until(lambda: said(pull)))[0]
    await pull.wait_for_check()
    assert ("reproduction" in world.calls(), environments_of(world, repo)) == (False, [])


async def test_an_approval_holds_for_later_runs_of_its_head_and_cancel_stops_set_up(world):
    sleeper = Sleeper()
    repo = new_repo(world, config(sleeper.command))
    repo.grant("maria", "write")
    pull = await repo.open_pull(BUG, author="stranger", fork=True)
    await pull.wait_for_check()
    await pull.comment("/review reproduce", user="maria")
    await until(sleeper.is_running)
    await pull.comment("/review cancel")
    await until(lambda: not sleeper.is_running(), 10)
    await pull.wait_for_check(2)

    repo.commit("main", config())
    await pull.comment("/review")
    assert (await reproduction_in(world, await pull.wait_for_check(3)))["status"] == "reproduced"


async def test_only_the_command_tries_again(world):
    world.model.script = with_script("true")
    pull = await new_repo(world).open_pull(BUG)
    await pull.wait_for_check()
    world.model.script = with_script()
    await pull.comment("/review")
    assert (await reproduction_in(world, await pull.wait_for_check(2)))["status"] == "not_reproduced"
    await pull.comment("/review reproduce")
    assert (await reproduction_in(world, await pull.wait_for_check(3)))["status"] == "reproduced"


async def test_a_failed_set_up_is_shown_and_the_review_goes_on(world):
    pull = await new_repo(world, config("echo no such package $((6 * 7)); exit 3")).open_pull(BUG)
    check = await pull.wait_for_check()
    assert (check["conclusion"], len(findings_on(pull))) == ("failure", 1)
    assert "no such package 42" in str(check["output"])


async def test_a_secret_in_the_set_up_command_runs_as_written_and_is_shown_nowhere(world):
    token = "ghp_" + "R2d9Xk4LmQ7vT1bN8cZ5" + "hW3sJ6yP0fGaE2uK"
    pull = await new_repo(world, config(f"printf {token} | wc -c > installed; echo {token}")).open_pull(BUG)
    check = await pull.wait_for_check()
    assert (await reproduction_in(world, check))["head"]["output"].startswith("40\n")
    assert token not in str([check, findings_on(pull), world.server.log, [each.body for each in world.model.requests]])


async def test_a_private_policys_set_up_command_serves_only_private_repositories(world):
    world.github.create_repo("private/.github", config("echo confidential > installed"))
    pull = await new_repo(world, {}, "private", private=False).open_pull(BUG)
    check = await pull.wait_for_check()
    assert "set-up command is not used here" in summary(check)
    assert "confidential" not in str([check, [each.body for each in world.model.requests]])
    pull = await new_repo(world, {}, "private").open_pull(BUG)
    assert "confidential" in (await reproduction_in(world, await pull.wait_for_check()))["head"]["output"]


async def test_a_locked_private_set_up_command_is_not_for_the_repository_to_replace(world):
    policy = {CONFIG_PATH: "reproduce: {setup: make}\nlocked: [reproduce]\n"}
    world.github.create_repo("locking/.github", policy)
    check = await (await new_repo(world, {}, "locking", private=False).open_pull(BUG)).wait_for_check()
    assert "take `reproduce` out of the policy's `locked`" in summary(check)


async def test_a_rebase_and_a_push_that_still_fails_cost_no_call_about_the_finding(world):
    repo = new_repo(world)
    pull = await repo.open_pull(BUG)
    await pull.wait_for_check()
    world.calls()
    await repo.push("main", repo.commit(None, {"README": "Shop\n"}, repo.branches["main"]))
    await pull.rebase()
    check = await pull.wait_for_check()
    assert ((await reproduction_in(world, check))["status"], world.calls()) == ("reproduced", [])

    world.model.script = lambda request: reviewer(request) if request.stage != "review" else clean(request)
    await pull.push({"shop.sh": BUG["shop.sh"].replace("$1 - $2", "$1 - $2 - 1")})
    check = await pull.wait_for_check()
    assert (check["conclusion"], world.calls()) == ("failure", ["review"])
    assert (await reproduction_in(world, check))["latest"]["result"] == "failed_as_predicted"

    await pull.push({"shop.sh": SHOP.replace("$1 + $2", "$2 + $1")})
    check = await pull.wait_for_check()
    assert (check["conclusion"], "verdicts" in world.calls()) == ("success", True)
    assert (await reproduction_in(world, check))["latest"]["result"] == "passed"


@pytest.mark.parametrize("slow_part", ["set-up", "script"])
async def test_other_reviews_go_on_meanwhile_and_a_push_stops_it(world, slow_part):
    sleeper = Sleeper()
    world.model.script = with_script(sleeper.command)
    repo = new_repo(world, config(sleeper.command) if slow_part == "set-up" else None)
    pull = await repo.open_pull(BUG)
    await until(sleeper.is_running)
    neighbour = await new_repo(world, {}).open_pull({"notes.txt": "More.\n"})
    assert ((await neighbour.wait_for_check())["conclusion"], sleeper.is_running()) == ("success", True)

    repo.commit("main", {CONFIG_PATH: None})
    await pull.push({"shop.sh": SHOP, "notes.txt": "More.\n"})
    await until(lambda: not sleeper.is_running(), 10)
    assert (await pull.wait_for_check())["conclusion"] == "success"


@pytest.mark.parametrize("ending", ["kill", "stop"])
async def test_a_server_that_ends_during_a_script_repeats_no_model_call(world, ending):
    repo, sleeper = new_repo(world), Sleeper()
    repo.grant("alice", "write")
    pull = await repo.open_pull(BUG, fork=True)
    await pull.wait_for_check()
    # The script is slow only until a moment that comes before the second start.
    deadline = int(time.time()) + 10
    world.model.script = with_script(f"test $(date +%s) -gt {deadline} || {sleeper.command}\n{CHECK}")
    await pull.comment("/review reproduce")
    await until(sleeper.is_running)
    assert world.calls().count("reproduction") == 1
    await getattr(world.server, ending)()
    await until(lambda: not sleeper.is_running(), 5)
    await until(lambda: time.time() > deadline + 1)
    await world.server.start()
    assert (await reproduction_in(world, await pull.wait_for_check(2)))["status"] == "reproduced"
    # The one call is the verifier's look at the script.
    assert world.calls() == ["verdicts"]


async def test_removing_a_repository_or_uninstalling_deletes_its_environments_and_no_others(world):
    removed, leaving, staying = new_repo(world, owner="leaving"), new_repo(world, owner="leaving"), new_repo(world)
    for repo in (removed, leaving, staying):
        await (await repo.open_pull(BUG)).wait_for_check()
        assert environments_of(world, repo)
    shutil.rmtree(world.server.data_dir / "mirrors" / str(removed.id))
    payload = {
        "action": "removed",
        "installation": world.github.installation_json(removed.installation),
        "repositories_removed": [{"id": removed.id, "full_name": removed.full_name}],
        "sender": world.github.user("admin"),
    }
    await world.github.deliver("installation_repositories", payload)
    await until(lambda: not environments_of(world, removed))
    assert environments_of(world, leaving)
    await world.github.uninstall(leaving)
    await until(lambda: not environments_of(world, leaving))
    assert environments_of(world, staying)


async def test_a_server_without_a_sandbox_says_so_and_reviews_by_reading(tmp_path):
    programs = tmp_path / "bin"
    programs.mkdir()
    (programs / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2\nexit 1\n")
    (programs / "bwrap").chmod(0o755)
    settings = {"reproduce_repositories": "listed/*", "PATH": f"{programs}:{os.environ['PATH']}"}
    async with running_world(tmp_path, **settings) as world:
        assert "No finding can be reproduced" in world.server.log
        world.model.script = with_script()
        check = await (await new_repo(world).open_pull(BUG)).wait_for_check()
        assert (check["conclusion"], world.calls()) == ("failure", ["review", "verdicts"])
        assert "sandbox" in str(check["output"])


async def test_a_server_that_lists_no_repository_only_prunes_what_an_earlier_one_left(tmp_path):
    async with running_world(tmp_path) as world:
        world.model.script = with_script()
        repo = new_repo(world)
        pull = await repo.open_pull(BUG)
        await pull.wait_for_check()
        assert (world.calls(), "sandbox" in world.server.log) == (["review", "verdicts"], False)
        assert not (world.server.data_dir / "environments").exists()

        await world.server.stop()
        await world.server.start(reproduce_repositories=repo.full_name)
        await pull.comment("/review")
        await pull.wait_for_check(2)
        assert environments_of(world, repo)

        await world.server.stop()
        await world.server.start(reproduce_repositories="", keep_days=0)
        await until(lambda: not environments_of(world, repo))


async def test_a_waiver_is_judged_again_when_the_code_changes_although_the_script_fails(world):
    world.model.script = answer = with_script()
    pull = await new_repo(world).open_pull(BUG)
    await world.server.wait_until_idle()
    world.model.script = lambda seen: verdicts(seen, waived_by="L1") if seen.candidates else answer(seen)
    await answer_to(pull, "/review remember A rebate may be taken off.")
    await world.server.wait_until_idle()
    assert pull.checks[-1]["conclusion"] == "success"

    world.model.script = answer
    await pull.push({"shop.sh": BUG["shop.sh"].replace("- $2", "- 9 * $2")})
    await world.server.wait_until_idle()

    assert pull.checks[-1]["conclusion"] == "failure"
