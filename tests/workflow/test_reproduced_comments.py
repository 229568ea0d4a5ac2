"""What a pull request shows of a reproduction, from a fork's first review to its fix."""

import re

import pytest

from bot.core.config.schema import CONFIG_PATH
from testkit.harness import running_world
from testkit.sandbox import needs_sandbox
from testkit.scripts import BUGGY_SHOP, SHOP, reviewer
from tests.workflow.reading import findings_on, id_of, next_second, summary

pytestmark = [pytest.mark.slow, needs_sandbox]


async def shown(world, pull, checks=1):
    """Returns the summary of the head's check, and the finding's only comment."""
    check = await pull.wait_for_check(checks)
    await world.server.wait_until_idle()
    (comment,) = findings_on(pull)
    return summary(check), dict(comment)


async def test_one_comment_gets_its_proof_and_keeps_it(tmp_path):
    async with running_world(tmp_path, reproduce_repositories="acme/shop") as world:
        world.model.script = reviewer
        repo = world.github.create_repo("acme/shop", {"shop.py": SHOP, CONFIG_PATH: "reproduce: {}\n"})
        repo.grant("maria", "write")
        fork = await repo.open_pull({"shop.py": BUGGY_SHOP}, author="stranger", fork=True)
        check, comment = await shown(world, fork)
        assert check.count("`/review reproduce`") == 1 and "eproduc" not in comment["body"]

        await fork.comment("/review reproduce", user="maria")
        check, edited = await shown(world, fork, checks=2)
        assert "1 reproduced" in check and "unavailable" not in check
        assert edited["id"] == comment["id"]
        assert f"`diffproof reproduce {id_of(comment)}`" in edited["body"] and "tax is not added: 8" in edited["body"]

        pull = await repo.open_pull({"shop.py": BUGGY_SHOP})
        _, comment = await shown(world, pull)
        assert "**Reproduced:**" in comment["body"]
        await pull.push({"shop.py": f"# Prices.\n{BUGGY_SHOP}"})
        check, later = await shown(world, pull)
        assert "The script still fails" in check and later["body"] == comment["body"]

        # The verifier keeps a finding open for as long as its mark is there.
        await pull.push({"shop.py": BUGGY_SHOP.replace("1 - TAX", "1 + TAX")})
        check, later = await shown(world, pull)
        assert "but the finding stays open" in check and "but the finding stays open" in later["body"]

        await pull.push({"shop.py": f"# Prices.\n{SHOP}"})
        check, later = await shown(world, pull)
        assert "The script now passes" in check
        assert later["body"].startswith("**Fixed**") and "run_path" in later["body"]

        await world.server.stop()
        totals = (await world.server.command("stats", "--format", "json")).json["totals"]
        assert [totals[name] for name in ("findings", "fixed", "reproduced", "not_reproduced")] == [2, 1, 2, 0]


async def test_a_head_that_the_script_did_not_run_on_shows_no_earlier_heads_result(tmp_path):
    async with running_world(tmp_path, reproduce_repositories="acme/shop", public_url="https://d.example") as world:
        world.model.script = reviewer
        repo = world.github.create_repo("acme/shop", {"shop.py": SHOP, CONFIG_PATH: "reproduce: true\n"})
        repo.grant("maria", "write")
        fork = await repo.open_pull({"shop.py": BUGGY_SHOP}, author="stranger", fork=True)
        await shown(world, fork)

        async def approve():
            await next_second()
            await fork.comment("/review reproduce", user="maria")
            return await shown(world, fork, checks=2)

        async def push(text):
            await fork.push({"shop.py": text})
            return await shown(world, fork)

        await approve()
        await push(BUGGY_SHOP.replace("1 - TAX", "1 + TAX"))
        check, comment = await approve()
        assert "now passes" in check and "now passes" in comment["body"]
        check, comment = await push(f"# Prices.\n{BUGGY_SHOP}")
        assert "now passes" not in check + comment["body"]

        check, _ = await approve()
        assert "still fails" in check
        approved = fork.head
        check, comment = await push(f"# Prices.\n{SHOP}")
        assert comment["body"].startswith("**Fixed**") and "still fails" not in check + comment["body"]
        assert f"`maria` approved running the code of `{approved[:7]}`" in check
        assert re.search(r"\[the run's JSON\]\(https://d\.example/runs/\w+\.json\)", comment["body"])
