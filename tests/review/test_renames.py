"""Files that were only renamed are shown as lists, with the lines that still use their old paths."""

import pytest

from bot.review import renames
from testkit.scripts import finding, module, record, reviewer
from tests.review.project import in_turn
from tests.source.helpers import github_token

pytestmark = pytest.mark.slow


def files_in(folder, count):
    return {f"{folder}/part_{number}.py": f"value = {number}\n" for number in range(count)}


def move(project, count=3, before=None, after=None):
    """Moves `count` files from shop/legacy to shop/core."""
    old = files_in("shop/legacy", count)
    project.change(old | (before or {}), dict.fromkeys(old) | files_in("shop/core", count) | (after or {}))


def shown(project):
    return "\n".join(scope.text for seen in project.requests for scope in seen.scopes.values())


async def test_600_renames_take_one_call_and_each_is_accounted_for(project):
    move(project, 600)
    report = await project.review()
    assert (report.verdict, project.stages) == ("pass", ["review"])
    assert [file.state for file in report.files] == ["reviewed"] * 600
    assert all(f" {path}\n" in shown(project) for path in files_in("shop/core", 600))
    assert {file.state for file in (await project.review()).files} == {"reused"}
    assert project.requests == []


async def test_an_unfinished_list_leaves_all_its_files_unreviewed(project):
    move(project)
    report = await project.review(max_calls=0)
    assert [file.state for file in report.files] == ["unreviewed"] * 3
    assert report.problems[0].text.startswith("3 files not fully reviewed")


async def test_a_dry_run_would_send_every_listed_file(project):
    move(project)
    (segment,) = (await project.review(dry_run=True)).estimate.segments
    assert segment.paths == tuple(files_in("shop/core", 3))


async def test_a_run_for_one_file_reviews_its_list(project):
    move(project)
    assert (await project.review(only=("shop/core/part_2.py",))).files[2].state == "reviewed"


async def test_a_rename_with_anything_else_is_not_listed(project):
    edited, vendored = module("edited", 3), module("vendored", 1)
    move(
        project,
        before={"a.py": edited, "run.sh": "echo\n", "vendor/v.py": vendored, "own.py": "own\n"},
        after={"a.py": None, "run.sh": None, "vendor/v.py": None, "own.py": None}
        | {"b.py": edited + "x = 1\n", "go.sh": "echo\n", "v.py": vendored, "vendor/own.py": "own\n"},
    )
    (project.repo.path / "go.sh").chmod(0o755)
    project.repo.commit()
    await project.review()
    scopes = {scope.path: scope for scope in project.requests[0].scopes.values()}
    assert scopes.keys() == {"b.py", "go.sh", "v.py", "vendor/own.py", "shop/core/part_0.py"}
    assert "+ x = 1" in scopes["b.py"].text and "+ def vendored_0" in scopes["v.py"].text
    assert "100755" in scopes["go.sh"].attributes["note"]


async def test_each_list_is_sent_with_the_rules_of_its_files(project):
    move(project, before={"z/AGENTS.md": "Never move these.", "z/a.txt": "a\n"}, after={"z/a.txt": None, "z/b": "a\n"})
    await project.review()
    assert b"Never move these." in project.requests[0].body


async def test_findings_on_a_listed_file_and_on_a_stale_reference_are_verified_with_the_list(project):
    stale = "from shop.legacy.part_1 import value"
    move(project, before={"app.py": f"import os\n{stale}\n"})
    claims = [finding("app.py", 2, stale, title="The import fails"), finding("shop/core/part_2.py", 0, "")]
    project.model.script = in_turn(lambda seen: record(seen, claims))
    report = await project.review()
    assert f"app.py:2: {stale}" in shown(project)
    assert [(each.path, each.start) for each in report.findings] == [("app.py", 2), ("shop/core/part_2.py", 0)]
    assert project.requests[1].opening.count("[moved from shop/legacy/ to shop/core/]") >= 1
    assert (await project.review()).verdict == "blocked"
    assert project.requests == []


async def test_a_reference_that_comes_with_the_base_voids_the_result_but_a_moved_one_does_not(project):
    move(project, before={"a.md": "See shop/legacy/part_0.py\n"})
    await project.review()
    project.rebase_onto({"a.md": "Title\n\nSee shop/legacy/part_0.py\n"})
    await project.review()
    assert project.requests == []
    project.rebase_onto({"job.yml": "run: python shop/legacy/part_2.py\n"})
    await project.review()
    assert "job.yml:1: run: python shop/legacy/part_2.py" in shown(project)


async def test_taking_back_one_rename_reviews_the_code_that_used_the_new_path(project):
    move(project, after={"app.py": "from shop.core.part_2 import value\n", "big.py": module("big", 30)})
    await project.review()
    project.repo.commit({"shop/core/part_2.py": None, "shop/legacy/part_2.py": "value = 2\n"})
    await project.review()
    assert "+ from shop.core.part_2 import value" in shown(project)
    assert "no longer part of the change: renamed from shop/legacy/part_2.py" in project.requests[0].opening


async def test_references_are_redacted_and_come_from_no_ignored_file(project):
    token = github_token(1)
    files = {"a.sh": f"TOKEN={token} shop/legacy/part_0.py\n", "private.txt": "shop/legacy/part_1.py\n"}
    move(project, before=files | {".github/diffproof.yml": "ignore: [private.txt]"})
    await project.review()
    assert "a.sh:1: TOKEN=[REDACTED] shop/legacy" in shown(project)
    assert "private.txt:" not in shown(project) and token.encode() not in project.requests[0].body


async def test_a_search_that_reaches_its_bound_says_so_and_still_notices_a_new_reference(project, monkeypatch):
    monkeypatch.setattr(renames, "_MOST_FILES", 1)
    project.model.script = reviewer
    move(project, before={"a.txt": "shop/legacy/part_0.py\n" * 500, "b.txt": "shop/legacy\n"})
    await project.review()
    assert "was not finished" in shown(project) and "more such lines are not shown" in shown(project)
    project.rebase_onto({"c.txt": "shop/legacy/part_1.py\n"})
    await project.review()
    assert project.stages == ["review"]
