"""The check says where the model saw something other than a file's own bytes."""

import json

import pytest

from testkit.scripts import BUGGY_SHOP, SHOP, reviewer, verdicts
from tests.review.test_exclusions import LFS_POINTER
from tests.source.helpers import github_token
from tests.workflow.reading import summary

pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="module")]


def all_of(check):
    return summary(check) + (check["output"].get("text") or "")


async def test_the_check_names_pointers_escapes_and_direction_overrides(world):
    pull = await world.repo({"tool": b"\0\1"}).open_pull({"tool": None, "a.bin": LFS_POINTER, "a.py": "# \u202e\n"})
    check = await pull.wait_for_check()
    assert check["conclusion"] == "success"
    for part in ("only the Git LFS pointer was seen", "shown with escapes", "`a.py` adds direction overrides"):
        assert part in all_of(check)


async def test_findings_on_lines_that_github_does_not_show_block_from_the_check(world):
    key = github_token()
    before = {"wide.py": SHOP.encode("utf-16"), "vendor/t.py": BUGGY_SHOP}
    after = {"wide.py": BUGGY_SHOP.encode("utf-16"), "vendor/t.py": None, "t.py": BUGGY_SHOP, f"{key}.py": "a  # BUG\n"}
    pull = await world.repo(before).open_pull(after)

    check = await pull.wait_for_check()

    assert check["conclusion"] == "failure"
    assert all(place in all_of(check) for place in ("wide.py:8", "t.py:8", "[REDACTED]"))
    assert key not in json.dumps([check["output"], pull.review_comments, pull.issue_comments]) + world.server.log


async def test_a_refutation_lapses_with_the_tests_that_it_rested_on(world):
    def trusts_the_tests(seen):
        if seen.stage == "verdicts":
            return verdicts(seen, "refuted" if "all 9 passed" in seen.text else "supported")
        return reviewer(seen)

    world.model.script, repo = trusts_the_tests, world.repo()
    head = repo.commit(None, {"a.py": "x = 1  # BUG\n"})
    repo.add_ci_result(head, "tests", "success", "all 9 passed")
    pull = await repo.open_pull(head=head)
    assert (await pull.wait_for_check())["conclusion"] == "success"
    head = repo.commit(None, {"notes.md": "Hello\n"}, head)
    repo.add_ci_result(head, "tests", "failure", "test_x failed")
    await pull.force_push(head)
    assert (await pull.wait_for_check())["conclusion"] == "failure"
