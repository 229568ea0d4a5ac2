"""What the reviewer, the planner and synthesis are given besides the changed lines, and what that means for reuse."""

from testkit.scripts import module

SMALL_REQUESTS = {"max_request_bytes": 16 * 1024}


def function(name):
    return f"def {name}():\n" + "".join(f"    {name}_step{number}()\n" for number in range(30))


TWO_FUNCTIONS = f"{function('pack')}\n\n{function('send')}"


async def test_the_scope_has_its_whole_function_and_is_reviewed_again_when_the_base_changes_that(project):
    project.change({"a.py": TWO_FUNCTIONS}, {"a.py": TWO_FUNCTIONS.replace("pack_step2()", "wrap()")})
    report = await project.review()
    (scope,) = project.requests[0].scopes.values()
    assert "31       pack_step29()" in scope.text
    assert "send" not in scope.text
    assert report.files[0].reviewed == 2

    edited = TWO_FUNCTIONS.replace("send_step20()", "post()")
    project.rebase_onto({"a.py": edited})
    await project.review()
    assert project.stages == []

    project.rebase_onto({"a.py": edited.replace("    pack_step20()\n", "")})
    await project.review()
    assert project.stages == ["review"]


async def test_the_planner_gets_commit_subjects_and_imports(project):
    project.change({}, {f"{name}.py": module(name, 3) for name in "abcdef"})
    project.repo.commit({"g.py": "from a import a_0\n"}, message="Round half up\n\nA long story.")
    await project.review(**SMALL_REQUESTS)
    plan = project.requests[0]
    assert plan.stage == "plan"
    assert "Round half up" in plan.opening
    assert "A long story" not in plan.opening
    assert "g.py imports a.py" in plan.opening


async def test_synthesis_gets_the_maintainers_rules(project):
    project.change({".github/diffproof.yml": "instructions: Money is in cents.\n"}, {"big.py": module("big", 20)})
    await project.review(**SMALL_REQUESTS)
    (synthesis,) = (seen for seen in project.requests if "reviewed in parts" in seen.system)
    assert "Money is in cents." in synthesis.system
