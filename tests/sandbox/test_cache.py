"""When an environment is built, shared and deleted."""

import asyncio
import sys

import pytest

from bot.sandbox import cache
from bot.sandbox.interface import SetupFailed
from bot.sandbox.sandbox import Sandbox
from testkit.harness import ROOT
from testkit.sandbox import needs_sandbox
from tests.sandbox.helpers import is_running, shell, unique_seconds, until

pytestmark = [pytest.mark.slow, needs_sandbox]
STAMP = "date +%s%N > stamp"
IN_ANOTHER_PROCESS = """
import asyncio, sys
from pathlib import Path
from tests.sandbox.helpers import Project

async def main(folder, commit, setup):
    async with Project.open(Path(folder)) as project:
        async with project.environment(await project.tree(commit), setup) as environment:
            print((environment.installed / "stamp").read_text(), end="")

asyncio.run(main(*sys.argv[1:]))
"""


async def stamp_of(project, tree, setup=STAMP, **options):
    """Returns a text that differs for each time that the set-up has run."""
    async with project.environment(tree, setup, **options) as environment:
        return (environment.installed / "stamp").read_text()


async def another_process(project, tree, setup):
    arguments = ["-c", IN_ANOTHER_PROCESS, project.data.parent, tree.commit, setup]
    return await asyncio.create_subprocess_exec(sys.executable, *arguments, cwd=ROOT, stdout=asyncio.subprocess.PIPE)


async def test_it_is_reused_until_the_repository_the_command_or_a_dependency_differs(project):
    tree = await project.commit({"a.py": "1", "web/package.json": "{}"})
    first = await stamp_of(project, tree)
    assert await stamp_of(project, await project.commit({"a.py": "2"})) == first
    assert await stamp_of(project, tree, repository="acme/other") != first
    assert await stamp_of(project, tree, f"{STAMP}; true") != first
    assert await stamp_of(project, await project.commit({"web/package.json": "[]"})) != first
    assert await stamp_of(project, tree) == first


async def test_reviews_and_processes_build_it_once(project):
    tree, setup = await project.commit(), f"{STAMP}; sleep 2"
    process = await another_process(project, tree, setup)
    stamps = await asyncio.gather(*(stamp_of(project, tree, setup) for _ in range(3)))
    assert {*stamps} == {(await process.communicate())[0].decode()}
    assert len(project.kept()) == 1


async def test_waiting_for_another_set_up_ends_in_time(project):
    tree, setup = await project.commit(), f"{STAMP}; sleep 2"
    first = asyncio.create_task(stamp_of(project, tree, setup))
    await until(project.kept)
    with pytest.raises(SetupFailed, match="another review"):
        await stamp_of(project, tree, setup, seconds=0.2)
    assert await first


async def test_a_crash_kills_the_set_up_and_its_folder_is_never_used(project):
    tree, seconds = await project.commit(), unique_seconds()
    setup = f"{STAMP}; sleep {seconds}"
    process = await another_process(project, tree, setup)
    await until(lambda: is_running(seconds))
    process.kill()
    await process.wait()
    await until(lambda: not is_running(seconds))
    assert len(project.kept()) == 1
    with pytest.raises(SetupFailed, match="limit on time"):
        await stamp_of(project, tree, setup, seconds=1)
    assert list(project.folder.iterdir()) == []


async def test_a_failure_shows_the_redacted_end_of_the_output_and_is_not_cached(project):
    tree, outputs = await project.commit(), set()
    setup = "seq 5000; echo password=\\\"$(echo hunter)2x9Qz\\\"; date +%s%N\nsh -c 'exit 7'\necho not reached"
    for _ in range(2):
        with pytest.raises(SetupFailed, match="exit code 7") as raised:
            await stamp_of(project, tree, setup)
        outputs.add(raised.value.output)
        assert raised.value.output.splitlines()[-3:-1] == ["5000", 'password="[REDACTED]"']
    assert len(outputs) == 2
    assert list(project.folder.iterdir()) == []


async def test_an_expired_one_is_built_again_while_the_old_one_stays_open(project, monkeypatch):
    tree = await project.commit()
    async with project.environment(tree, STAMP) as old:
        monkeypatch.setattr(cache, "MAX_AGE_SECONDS", 0)
        fresh = await stamp_of(project, tree)
        result = await old.run(shell("cat stamp"), tree, 30)
    assert result.exit_code == 0
    assert result.output != fresh
    assert project.kept() == []


async def test_the_least_recently_used_go_without_a_call_to_prune(project):
    project.sandbox = Sandbox(project.folder, 2_500_000)
    tree, setup = await project.commit(), f"{STAMP}; head -c 1000000 /dev/urandom > big"
    stamps = {name: await stamp_of(project, tree, setup, repository=name) for name in "abac"}
    assert len(project.kept()) == 2
    assert [await stamp_of(project, tree, setup, repository=name) == stamps[name] for name in "acb"] == [1, 1, 0]


async def test_one_that_is_open_survives_pruning_and_removal(project):
    tree = await project.commit()
    builder = project.environment(tree, STAMP)
    await builder.__aenter__()
    async with project.environment(tree, STAMP) as environment:
        await Sandbox(project.folder, 0).prune(0)
        await project.sandbox.remove("acme/shop")
        await builder.__aexit__(None, None, None)
        assert (await environment.run(shell("cat stamp"), tree, 30)).exit_code == 0
    assert list(project.folder.iterdir()) == []


async def test_pruning_and_removal_take_only_what_they_should(project):
    tree = await project.commit()
    await project.sandbox.prune(0)
    assert not project.folder.exists()
    stamps = [await stamp_of(project, tree, repository=name) for name in "ab"]
    await project.sandbox.remove("a")
    await project.sandbox.prune(1)
    assert len(project.kept()) == 1
    assert await stamp_of(project, tree, repository="b") == stamps[1]
    await project.sandbox.prune(0)
    assert list(project.folder.iterdir()) == []
