"""The fake's reviews, threads and checks."""

import random

import pytest

from testkit.github import FakeGitHub
from testkit.github.client import as_app

LINES = [f"line {number}\n" for number in range(1, 41)]
THREADS = """query($owner: String!, $name: String!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: 1) { reviewThreads(first: 1, after: $after) {
    pageInfo { hasNextPage endCursor }
    nodes { id isResolved first: comments(first: 1) { nodes { fullDatabaseId author { login } } } }
  } } } }"""
RESOLVE = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { isResolved } } }"


def changed(*numbers):
    return "".join(f"new {number}\n" if number in numbers else line for number, line in enumerate(LINES, 1))


@pytest.fixture
async def pull(tmp_path):
    """Its hunks in a.py are lines 2-16 (two, joined over one line) and 27-33."""
    async with FakeGitHub(tmp_path) as github:
        repo = github.create_repo("acme/shop", files={"a.py": changed(), "gone.py": "x\n", "old.py": "same\n"})
        files = {"a.py": changed(5, 13, 30), "gone.py": None, "old.py": None, "new.py": "same\n", "added.py": "y\n"}
        yield await repo.open_pull(files=files)


@pytest.fixture
async def api(pull):
    return await as_app(pull.repo)


def review(api, *anchors, **fields):
    comments = [{"path": "a.py", "body": "Wrong"} | anchor for anchor in anchors]
    return api("POST", "/pulls/1/reviews", {"event": "COMMENT", "comments": comments} | fields)


async def test_anchors_within_the_patch_are_accepted(pull, api):
    anchors = [{"line": 9}, {"start_line": 2, "line": 16}, {"path": "gone.py", "line": 1, "side": "LEFT"}]
    assert (await review(api, *anchors, {"position": 5})).status == 200
    assert [comment["line"] for comment in pull.review_comments] == [9, 16, 1, 5]
    on_file = {"commit_id": pull.head, "path": "new.py", "body": "Why?", "subject_type": "file"}
    assert (await api("POST", "/pulls/1/comments", on_file)).json["line"] == 1


async def test_one_bad_anchor_refuses_the_whole_review(pull, api):
    pull.github.refuse_anchor("a.py", 6)
    for anchor, message in [
        ({"line": 17}, "Line could not be resolved"),
        ({"line": 6}, "Line could not be resolved"),
        ({"path": "gone.py", "line": 1}, "Line could not be resolved"),
        ({"path": "added.py", "line": 1, "side": "LEFT"}, "Line could not be resolved"),
        ({"path": "new.py", "line": 1}, "Line could not be resolved"),
        ({"path": "other.py", "line": 1}, "Path could not be resolved"),
        ({"start_line": 8, "line": 5}, "Start position could not be resolved"),
        ({"start_line": 5, "line": 5}, "must precede the end line"),
        ({"start_line": 5, "line": 30}, "same hunk"),
        ({"subject_type": "file"}, "Field is not defined"),
        ({}, "position (Expected value to not be null)"),
        ({"line": 5, "body": "x" * 65_537}, "Body is too long"),
    ]:
        answer = await review(api, {"line": 5}, anchor)
        assert (answer.status, message in answer.json["errors"][0]) == (422, True), anchor
    assert (await review(api)).json["errors"] == [""]
    assert "GitObjectID" in (await review(api, {"line": 5}, commit_id=pull.head[:7])).text
    assert "not part of the pull request" in (await review(api, {"line": 5}, commit_id="1" * 40)).text
    assert pull.reviews == pull.review_comments == []


async def test_a_draft_blocks_until_it_is_deleted(pull, api):
    draft = await api("POST", "/pulls/1/reviews", {"comments": [{"path": "a.py", "line": 5, "body": "x"}]})
    assert (draft.json["state"], pull.review_comments) == ("PENDING", [])
    assert "one pending review" in (await review(api, {"line": 5})).text
    await api("DELETE", f"/pulls/1/reviews/{draft.json['id']}")
    submitted = await review(api, {"line": 5})
    assert "non-pending" in (await api("DELETE", f"/pulls/1/reviews/{submitted.json['id']}")).text
    assert len(pull.review_comments) == 1


async def test_replies_edits_and_reactions(pull, api):
    await review(api, {"line": 5})
    [first] = pull.review_comments
    reply = await pull.reply(first, "Is it?")
    assert (await api("POST", f"/pulls/1/comments/{reply['id']}/replies", {"body": "Yes"})).status == 422
    assert (await api("POST", f"/pulls/1/comments/{first['id']}/replies", {"body": "Yes"})).status == 201
    await api("PATCH", f"/pulls/comments/{first['id']}", {"body": "Fixed"})
    assert [comment["body"] for comment in pull.thread(reply)] == ["Fixed", "Is it?", "Yes"]
    reaction = ("POST", f"/pulls/comments/{reply['id']}/reactions", {"content": "eyes"})
    assert [(await api(*reaction)).status for _ in range(2)] == [201, 200]
    assert pull.reactions(reply) == ["eyes"]


async def test_a_comment_follows_its_line_or_goes_outdated(pull, api):
    await review(api, {"line": 5}, {"line": 13}, {"line": 30})
    rng = random.Random(1)
    for _ in range(12):
        lines = [line for line in changed(5, 13, 30).splitlines(keepends=True) if rng.random() > 0.2]
        for number in range(4):
            lines.insert(rng.randrange(len(lines)), f"inserted {number}\n")
        await pull.push({"a.py": "".join(lines)})
        for comment in pull.review_comments:
            text = f"new {comment['original_line']}\n"
            assert comment["line"] == (lines.index(text) + 1 if text in lines else None)


async def test_threads_are_paged_and_resolving_needs_contents_write(pull, api):
    async def ask(api, query, **variables):
        return (await api("POST", f"{pull.github.url}/api/graphql", {"query": query, "variables": variables})).json

    async def threads(**variables):
        answer = await ask(api, THREADS, owner="acme", name="shop", **variables)
        return answer["data"]["repository"]["pullRequest"]["reviewThreads"]

    await review(api, {"line": 5}, {"line": 30})
    comment = pull.review_comments[1]
    last = await threads(after=(await threads())["pageInfo"]["endCursor"])
    [thread] = last["nodes"]
    assert not last["pageInfo"]["hasNextPage"]
    assert thread["first"]["nodes"] == [{"fullDatabaseId": str(comment["id"]), "author": {"login": "diffproof"}}]
    assert "doesn't exist" in str(await ask(api, THREADS.replace("isResolved", "done"), owner="acme", name="shop"))

    assert (await ask(api, RESOLVE, id=thread["id"]))["errors"][0]["type"] == "FORBIDDEN"
    pull.github.permissions["contents"] = "write"
    writer = await as_app(pull.repo)
    assert (await ask(writer, RESOLVE, id=comment["node_id"]))["errors"][0]["type"] == "NOT_FOUND"
    assert not pull.is_resolved(comment)
    await ask(writer, RESOLVE, id=thread["id"])
    assert pull.is_resolved(comment)


async def test_a_check_has_limits(pull, api):
    button = {"label": "Continue", "description": "Go on", "identifier": "continue"}
    for fields in (
        {"output": {"title": "t", "summary": "é" * 33_000}},
        {"output": {"summary": "s"}},
        {"status": "completed"},
        {"conclusion": "stale"},
        {"details_url": None},
        {"head_sha": pull.head[:7]},
        {"actions": [button] * 4},
        {"actions": [button | {"description": "x" * 41}]},
    ):
        assert (await api("POST", "/check-runs", {"name": "n", "head_sha": pull.head} | fields)).status == 422, fields
    assert pull.checks == []
    pull.github.violations.clear()


async def test_a_check_completes_once_and_is_listed(pull, api):
    pull.repo.add_ci_result(pull.head, "tests", "failure", "1 failed")
    run = (await api("POST", "/check-runs", {"name": "Diffproof", "head_sha": pull.head})).json
    with pytest.raises(AssertionError, match="queued"):
        await pull.wait_for_check(timeout=0)
    button = {"label": "Continue", "description": "Go on", "identifier": "continue"}
    await api("PATCH", f"/check-runs/{run['id']}", {"conclusion": "action_required", "actions": [button]})
    await api("PATCH", f"/check-runs/{run['id']}", {"status": "in_progress"})
    check = await pull.wait_for_check(timeout=0)
    await pull.press(check, "continue")
    assert pull.last_delivery.payload["check_run"]["pull_requests"][0]["number"] == 1
    with pytest.raises(AssertionError, match="buttons"):
        await pull.press(check, "full")

    await api("POST", "/check-runs", {"name": "Diffproof", "head_sha": pull.head})
    queries = ("", "filter=all", "filter=all&check_name=tests", f"app_id={pull.github.app_id}")
    listed = [await api("GET", f"/commits/{pull.head}/check-runs?{query}") for query in queries]
    assert [answer.json["total_count"] for answer in listed] == [2, 3, 1, 1]
