"""GitHub holds every layer of a stack to the rules of the stack's base, and so to that branch's check."""

import math

import pytest

from tests.workflow.reading import id_of, settled

pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="module")]
BUG, CLEAN, MORE = {"a.py": "x = 1  # BUG\n"}, {"b.py": "y = 1\n"}, {"c.py": "z = 1\n"}


async def stack_of(world, *changes, base="main"):
    repo, layers = world.repo(private=False), []
    repo.commit("release", {"VERSION": "1\n"})
    for files in changes:
        layers.append(await repo.open_pull(files, base=layers[-1].branch if layers else base))
    await world.server.wait_until_idle()
    await repo.stack(*layers)
    return layers


async def conclusion_at(world, repo, head, name="Diffproof"):
    """The conclusion that a required check of this name goes by, once nothing more is to come."""
    await world.server.wait_until_idle()
    checks = [check for check in repo.checks if (check["head_sha"], check["name"]) == (head, name)]
    return checks[-1]["conclusion"] if checks else None


@pytest.mark.parametrize(("base", "name"), [("main", "Diffproof"), ("release", "Diffproof (release)")])
async def test_each_layer_and_its_queue_commit_have_the_check_of_the_stacks_base_at_no_cost(world, base, name):
    layers = await stack_of(world, CLEAN, MORE, {"d.py": "w = 1\n"}, base=base)
    repo, group = layers[0].repo, None
    for layer in layers:
        assert await conclusion_at(world, repo, layer.head, name) == "success"
        group = await layer.enter_merge_queue(behind=group)
        assert await conclusion_at(world, repo, group, name) == "success"
    assert world.calls() == ["review"] * 3


async def test_a_push_to_a_layer_is_reviewed_against_the_layer_below(world):
    lower, upper = await stack_of(world, BUG, CLEAN)
    await upper.push(MORE)
    assert [await conclusion_at(world, upper.repo, each.head) for each in (lower, upper)] == ["failure", "success"]
    assert [check["name"] for check in upper.checks] == ["Diffproof"]


@pytest.mark.parametrize("squash", [False, True])
async def test_a_queue_commit_answers_for_the_layers_below_even_if_it_names_only_the_top(world, squash):
    lower, _, top = await stack_of(world, BUG, CLEAN, MORE)
    await world.server.wait_until_idle()
    group = await top.enter_merge_queue(squash=squash)
    assert await conclusion_at(world, top.repo, group) == "failure"
    await lower.comment(f"/review dismiss {id_of(lower.review_comments[0])} Wanted")
    assert await conclusion_at(world, top.repo, group) == "success"


async def test_a_queue_commit_does_not_pass_if_the_layer_below_is_closed(world):
    lower, upper = await stack_of(world, BUG, CLEAN)
    await lower.close()
    await world.server.wait_until_idle()
    assert await conclusion_at(world, upper.repo, await upper.enter_merge_queue()) == "action_required"


async def test_a_layer_that_is_retargeted_answers_for_all_that_it_now_brings(world):
    _, upper = await stack_of(world, BUG, CLEAN)
    assert await conclusion_at(world, upper.repo, upper.head) == "success"
    upper.repo.unstack(upper)
    await upper.retarget("main")
    assert await conclusion_at(world, upper.repo, upper.head) == "failure"


@pytest.mark.parametrize("retarget", [False, True])
async def test_a_layer_that_leaves_its_stack_loses_the_pass_for_the_stacks_base(world, retarget):
    _, upper = await stack_of(world, BUG, CLEAN)
    await world.server.wait_until_idle()
    upper.repo.unstack(upper)
    await (upper.retarget("release") if retarget else upper.label("later"))
    assert await conclusion_at(world, upper.repo, upper.head) == "cancelled"
    own = await conclusion_at(world, upper.repo, upper.head, f"Diffproof ({upper.base})")
    assert own == ("failure" if retarget else "success")


@pytest.mark.parametrize("options", [{}, {"author": "sam", "fork": True}])
async def test_a_layers_pass_does_not_serve_a_pull_request_that_takes_its_head_straight_to_the_base(world, options):
    _, upper = await stack_of(world, BUG, CLEAN)
    await world.server.wait_until_idle()
    direct = await upper.repo.open_pull(head=upper.head, **options)
    assert await conclusion_at(world, upper.repo, upper.head) == "failure"
    before = len(upper.checks)
    await upper.comment("/review")
    await settled(upper)
    assert await conclusion_at(world, upper.repo, upper.head) == "failure"
    assert "success" not in [check["conclusion"] for check in upper.checks[before:]]
    await direct.close()
    assert await conclusion_at(world, upper.repo, upper.head) == "success"


async def test_a_merged_layer_keeps_its_pass(world):
    lower, upper = await stack_of(world, CLEAN, MORE)
    await world.server.wait_until_idle()
    await upper.merge()
    await lower.merge()
    assert await conclusion_at(world, upper.repo, upper.head) == "success"


@pytest.mark.parametrize("both_are_queued", [False, True])
async def test_a_queue_commit_that_holds_an_older_form_of_the_layer_below_does_not_pass(world, both_are_queued):
    lower, upper = await stack_of(world, BUG | MORE, CLEAN)
    await world.server.wait_until_idle()
    await lower.push({"a.py": None})
    assert await conclusion_at(world, lower.repo, lower.head) == "success"
    ahead = await lower.enter_merge_queue(squash=True) if both_are_queued else None
    group = await upper.enter_merge_queue(behind=ahead, squash=both_are_queued)
    assert "BUG" in upper.repo.git.text("show", f"{group}:a.py")
    assert await conclusion_at(world, upper.repo, group) == "action_required"


async def test_the_layers_are_found_by_their_branches_in_a_list_that_names_no_stack(world):
    layers = await stack_of(world, CLEAN, MORE, {"d.py": "w = 1\n"})
    await world.server.wait_until_idle()
    listed = [{name: part for name, part in pull.listed_json().items() if name != "stack"} for pull in layers]
    top = layers[-1]
    world.github.fail("GET", f"{top.repo.full_name}/pulls$", 200, math.inf, body=listed)
    assert await conclusion_at(world, top.repo, await top.enter_merge_queue()) == "success"
