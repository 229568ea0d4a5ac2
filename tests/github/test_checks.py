import pytest

from bot.core.errors import Unavailable
from bot.github.values import Button, CheckState, CiResult, LatestCheck
from tests.github.samples import post

RUNNING = CheckState("in_progress", title="Reviewing", summary="0 lines so far")
DONE = CheckState("completed", "success", "No findings", "All reviewed")


async def create(repository, pull, state=RUNNING, external_id="1:run"):
    return await repository.create_check("Diffproof", pull.head, external_id, "https://bot.example/runs/1", state)


async def test_an_update_replaces_all_that_was_shown(repository, pull):
    id = await create(repository, pull)
    button = Button("Continue", "Review the rest", "review")
    await repository.update_check(id, CheckState("completed", "action_required", "Half", "é" * 70_000, "x", (button,)))
    assert pull.checks[0]["actions"] == [
        {"label": "Continue", "description": "Review the rest", "identifier": "review"}
    ]
    await repository.update_check(id, DONE)
    [check] = pull.checks
    assert (check["conclusion"], check["actions"], check["output"]["text"]) == ("success", [], "")


async def test_a_check_is_found_behind_a_later_one_of_its_name(repository, pull):
    id = await create(repository, pull)
    await create(repository, pull, external_id="2:other")
    assert await repository.find_check("Diffproof", pull.head, "1:run") == id
    assert await repository.find_check("Diffproof", pull.head, "1:never") is None


@pytest.mark.parametrize("state", [RUNNING, DONE], ids=["running", "done"])
@pytest.mark.parametrize(("status", "after_effect"), [(502, True), (None, True), (502, False)])
async def test_a_failed_request_makes_no_second_check(github, repository, pull, state, status, after_effect):
    github.fail("POST", "/check-runs$", status, after_effect=after_effect)
    id = await create(repository, pull, state)
    assert [check["id"] for check in pull.checks] == [id]


async def test_an_outage_after_a_failed_request_makes_no_second_check(github, app, repo, repository, pull):
    github.fail("POST", "/check-runs$", after_effect=True)
    fault = github.fail("GET", "/check-runs$", times=99)
    with pytest.raises(Unavailable):
        await create(repository, pull)
    fault.times = 0
    id = await create(app.repository(repo.installation_id, repo.id, repo.full_name), pull, DONE)
    assert [(check["id"], check["conclusion"]) for check in pull.checks] == [(id, "success")]


async def test_a_completed_check_is_not_taken_for_the_new_one(github, repository, pull):
    await create(repository, pull, DONE)
    github.fail("POST", "/check-runs$")
    await create(repository, pull)
    assert [check["status"] for check in pull.checks] == ["completed", "in_progress"]


async def test_the_latest_check_is_known_before_a_replica_lists_it(github, repository, pull):
    await create(repository, pull, DONE)
    with github.lagging(60):
        id = await create(repository, pull)
        assert await repository.latest_check("Diffproof", pull.head) == LatestCheck(id, None)


async def test_ci_results_are_the_finished_ones_of_other_apps(repository, repo, pull):
    await create(repository, pull, DONE)
    repo.add_ci_result(pull.head, "tests", "success")
    repo.add_ci_result(pull.head, "tests", "failure", "2 failed")
    repo.add_ci_result(pull.head, "lint", None)
    assert await repository.ci_results(pull.head) == [CiResult("tests", "failure", "2 failed")]


async def test_a_clean_review_takes_few_requests(github, repository, repo, pull):
    issue = repo.create_issue("A bug")
    await repository.pull(1)
    id = await create(repository, pull)
    await repository.token()
    await repository.compare("main", pull.head)
    await repository.issue(issue)
    await repository.ci_results(pull.head)
    await repository.update_check(id, RUNNING)
    await repository.pull(1)
    await post(repository, pull, [])
    await repository.update_check(id, DONE)
    assert len(github.requests) == 9
