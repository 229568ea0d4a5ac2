"""The `/review` commands, and who may give them."""

import pytest

from testkit.harness import running_world, until
from testkit.model import stall
from testkit.scripts import reviewer
from tests.workflow.reading import answer_to, id_of, reaction_to, said, settled, summary, title

pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="module")]


async def reviewed(world, files, before=None, **options):
    repo = world.repo(before, private=False)
    repo.grant("maria", "write")
    pull = await repo.open_pull(files, **options)
    await pull.wait_for_check()
    world.calls()
    return pull


async def test_review_with_nothing_to_do_repeats_the_result_and_points_to_full(world):
    pull = await reviewed(world, {"a.py": "x  # BUG\n"})
    assert await reaction_to(pull, "/Review\r\nplease") == "eyes"
    check = await pull.wait_for_check(2)
    assert (check["conclusion"], world.calls(), "`/review full`" in said(pull)[0]) == ("failure", [], True)
    await pull.press(check, "full")
    assert ((await pull.wait_for_check(3))["conclusion"], world.calls()) == ("failure", ["review", "verdicts"])
    assert (len(pull.review_comments), len(said(pull))) == (1, 1)


async def test_quotes_code_bots_and_outsiders_start_nothing(world):
    pull = await reviewed(world, {"a.py": "a\n"})
    for words in ("> /review", "```\n/review\n```", "    /review", "Please\n/review", "/reviewer", "`/review`"):
        await pull.comment(words)
    await pull.comment("/review", user="helper[bot]", bot=True)
    await settled(pull)
    assert (len(pull.checks), said(pull)) == (1, [])


async def test_an_author_without_write_permission_has_only_some_commands(world):
    pull = await reviewed(world, {"a.py": "x  # BUG\n"}, author="sam", fork=True)
    for words in ("full", "pause", "resume", "model x", "accept fine", f"dismiss {id_of(pull.review_comments[0])} no"):
        assert "needs write permission" in await answer_to(pull, f"/review {words}")
    for words in ("help", "frobnicate", "only"):
        assert "`/review dismiss ID REASON`" in await answer_to(pull, f"/review {words}")
    assert len(pull.checks) == 1


async def test_only_narrows_a_run_and_continue_does_the_rest(world):
    pull = await reviewed(world, {"src/a b.py": "a\n", "src/c.py": "c\n", "lib/d.py": "d\n"}, draft=True)
    await pull.comment('/review only "src/a b.py" `lib/`')
    check = await pull.wait_for_check(2)
    assert (check["conclusion"], title(check)) == (
        "action_required",
        "Incomplete · No findings · 2 of 3 lines reviewed",
    )
    world.calls()
    await pull.press(check, "review")
    assert (await pull.wait_for_check(3))["conclusion"] == "success"
    assert [scope.path for seen in world.model.requests for scope in seen.scopes.values()] == ["src/c.py"]


async def test_cancel_stops_the_run(world):
    world.model.script = lambda seen: stall()
    pull = await world.repo().open_pull({"a.py": "a\n"})
    await until(lambda: world.model.requests)
    await pull.comment("/review cancel")
    check = await pull.wait_for_check()
    assert (check["conclusion"], "alice" in summary(check)) == ("cancelled", True)
    assert "No review is running" in await answer_to(pull, "/review cancel")
    world.model.script = reviewer
    await pull.press(check, "review")
    assert (await pull.wait_for_check(2))["conclusion"] == "success"


async def test_model_picks_one_of_the_operators_for_one_run(world):
    pull = await reviewed(world, {"a.py": "a\n"})
    assert "not one of this server's models" in await answer_to(pull, "/review model claude")
    await pull.comment("/review model claude-haiku-4-5")
    await pull.wait_for_check(2)
    await pull.push({"a.py": "b\n"})
    await pull.wait_for_check()
    assert [seen.model for seen in world.model.requests] == ["claude-haiku-4-5", "claude-sonnet-4-6"]


async def test_pause_and_resume(world):
    pull = await reviewed(world, {"a.py": "a\n"})
    await reaction_to(pull, "/review pause", user="maria")
    await pull.push({"a.py": "b\n"})
    check = await pull.wait_for_check()
    assert (check["conclusion"], "/review resume" in summary(check), world.calls()) == ("action_required", True, [])
    await pull.press(check, "resume", user="maria")
    check = await pull.wait_for_check(2)
    assert (check["conclusion"], "maria" in summary(check), world.calls()) == ("success", True, ["review"])


async def test_dismiss_needs_a_known_id_and_a_reason_and_lasts(world):
    pull = await reviewed(world, {"a.py": "x  # BUG\n"})
    name = id_of(pull.review_comments[0])
    assert "no finding `@octocat`" in await answer_to(pull, "/review dismiss @octocat why")
    assert "give a reason" in await answer_to(pull, f"/review dismiss {name}")
    await pull.comment(f"/review DISMISS `{name.upper()}` Known and wanted", user="maria")
    assert ((await pull.wait_for_check(2))["conclusion"], world.calls()) == ("success", [])
    await pull.push({"a.py": "import os\nx  # BUG\n"})
    check = await pull.wait_for_check()
    assert (check["conclusion"], "Known and wanted" in summary(check), world.calls()) == ("success", True, ["review"])
    assert len(pull.review_comments) == 1


async def test_a_dismissal_does_not_cover_a_graver_fault_on_the_same_line(world):
    pull = await reviewed(world, {"a.py": "x  # BUG medium\n"})
    await pull.comment(f"/review dismiss {id_of(pull.review_comments[0])} Wanted")
    await pull.wait_for_check(2)
    other = {"severity": "high", "title": "Floats lose cents", "trigger": "Large sums.", "impact": "Rounding drifts."}
    world.model.script = lambda seen: reviewer(seen, **other)
    await pull.comment("/review full")
    assert ((await pull.wait_for_check(3))["conclusion"], len(pull.review_comments)) == ("failure", 2)


async def test_accept_is_for_one_head_and_open_findings_still_block(world):
    pull = await reviewed(world, {"a.py": "x  # BUG\n", "tool.dat": b"\0"})
    await pull.comment("/review accept The tool is vetted", user="maria")
    assert (await pull.wait_for_check(2))["conclusion"] == "failure"
    await pull.comment(f"/review dismiss {id_of(pull.review_comments[0])} Wanted", user="maria")
    check = await pull.wait_for_check(3)
    assert (check["conclusion"], title(check).startswith("Accepted by maria"), world.calls()) == ("success", True, [])
    assert "The tool is vetted" in summary(check)
    await pull.push({"tool.dat": b"\0\1"})
    assert (await pull.wait_for_check())["conclusion"] == "action_required"


async def test_the_config_can_keep_authors_from_deciding_on_their_own_pull_requests(world):
    pull = await reviewed(world, {"a.py": "x  # BUG\n"}, {".github/diffproof.yml": "authors_may_decide: false"})
    dismissal = f"/review dismiss {id_of(pull.review_comments[0])} Wanted"
    for words in (dismissal, "/review accept Fine"):
        assert "no author" in await answer_to(pull, words)
    await pull.comment(dismissal, user="maria")
    assert (await pull.wait_for_check(2))["conclusion"] == "success"


async def test_the_check_warns_of_the_daily_limit_and_explains_it(tmp_path):
    async with running_world(tmp_path, "openai", max_daily_bytes=120_000) as world:
        repo = world.repo(private=False)
        stranger = await repo.open_pull(
            {"big.txt": "".join(f"line {n}\n" for n in range(2000))}, author="sam", fork=True
        )
        assert "people without write permission (24,000 bytes)" in summary(await stranger.wait_for_check())
        assert world.calls() == []
        checks = []
        for name in "abc":
            pull = await repo.open_pull({f"{name}.txt": "".join(f"{name} {n:040}\n" for n in range(900))})
            checks.append(await pull.wait_for_check())
        assert [check["conclusion"] for check in checks] == ["success", "success", "action_required"]
        assert ["% of this installation's daily limit" in summary(check) for check in checks[:2]] == [False, True]
        assert "DIFFPROOF_MAX_DAILY_BYTES" in summary(checks[2])
        assert sum(len(seen.body) for seen in world.model.requests) <= 120_000
