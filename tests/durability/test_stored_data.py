"""Data that comes from a backup, or from the first release."""

import asyncio

import pytest

from testkit.harness import ROOT, checkout_of, running_world, until
from testkit.model import clean
from testkit.scripts import BUGGY_SHOP, SHOP, record, reviewer, verdicts
from tests.source.helpers import github_token
from tests.workflow.reading import findings_on, id_of, summary

pytestmark = pytest.mark.slow

FIRST_RELEASE = "70dc16f"


def finding_nothing(seen):
    return verdicts(seen, "refuted") if seen.candidates else record(seen)


async def test_after_a_restore_an_open_comment_still_blocks_until_it_is_fixed_or_dismissed(tmp_path):
    async with running_world(tmp_path) as world:
        repo, backed_up = world.repo({"shop.py": SHOP}), asyncio.Event()

        async def after_the_backup(seen):
            await backed_up.wait()
            return reviewer(seen)

        world.model.script = after_the_backup
        resumed = await repo.open_pull({"shop.py": BUGGY_SHOP})
        await until(lambda: world.model.requests)
        world.server.back_up(tmp_path / "backup")
        backed_up.set()
        unknown = await repo.open_pull({"a.py": "a  # BUG\n"})
        await world.server.wait_until_idle()

        world.model.script = finding_nothing
        await world.server.restore(tmp_path / "backup")
        await unknown.comment("/review")
        await world.server.wait_until_idle()
        for pull in (resumed, unknown):
            check, (comment,) = pull.checks[-1], findings_on(pull)
            assert (check["conclusion"], id_of(comment) in summary(check)) == ("failure", True)
            assert "Tax is subtracted" in summary(check)

        world.model.script = reviewer
        await resumed.push({"shop.py": SHOP + "X = 1\n"})
        await unknown.comment(f"/review dismiss {id_of(unknown.review_comments[0])} Wanted")
        await world.server.wait_until_idle()
        outcomes = [(pull.checks[-1]["conclusion"], findings_on(pull)[0]["body"][:7]) for pull in (resumed, unknown)]
        assert outcomes == [("success", "**Fixed"), ("success", "**Dismi")]


async def test_what_the_first_release_stored_and_posted_still_works(tmp_path):
    if (source := checkout_of(FIRST_RELEASE, tmp_path / "release")) is None:
        pytest.skip(f"This clone lacks the commit {FIRST_RELEASE}")
    async with running_world(tmp_path, source=source) as world:
        world.model.script = reviewer
        repo = world.repo({"shop.py": SHOP})
        blocked = await repo.open_pull({"shop.py": BUGGY_SHOP, "key.py": f'K = "{github_token()}"\n'})
        dismissed = await repo.open_pull({"a.py": "a  # BUG\n"})
        accepted = await repo.open_pull({"b.py": "b  # BUG medium\n", "tool.dat": b"\0"})
        await world.server.wait_until_idle()
        await dismissed.comment(f"/review dismiss {id_of(dismissed.review_comments[0])} Wanted")
        await accepted.comment("/review accept Vetted")
        await world.server.wait_until_idle()
        posted = [pull.review_comments for pull in (blocked, dismissed)]

        await world.server.stop()
        world.server.source = ROOT
        await world.server.start()
        assert (await repo.wait_for_check(await blocked.enter_merge_queue()))["conclusion"] == "failure"
        await accepted.comment(f"/review dismiss {id_of(accepted.review_comments[0])} Wanted")
        for script in (clean, reviewer):
            world.calls()
            world.model.script = script
            for pull in (blocked, dismissed):
                await pull.comment("/review" if script is clean else "/review full")
            await world.server.wait_until_idle()
            assert sorted(world.calls()) == ["review", "review", "verdicts"]
            assert [pull.checks[-1]["conclusion"] for pull in repo.pulls.values()] == ["failure", "success", "success"]
            assert all(id_of(comment) in summary(blocked.checks[-1]) for comment in posted[0])
            assert [pull.review_comments for pull in (blocked, dismissed)] == posted
