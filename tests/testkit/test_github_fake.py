"""The fake's credentials, git, reading, faults and webhooks."""

import asyncio
import hmac
import time

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from testkit.github import Executable, FakeGitHub, Submodule, Symlink, contract
from testkit.github.client import app_jwt, as_app, mint, send
from testkit.github.git import ENVIRONMENT


@pytest.fixture
async def github(tmp_path):
    async with FakeGitHub(tmp_path / "github") as github:
        yield github


@pytest.fixture
def repo(github):
    return github.create_repo("acme/shop", files={"a.py": "one\ntwo\n", "old.py": "kept\n", "link": "file\n"})


@pytest.fixture
async def received(github):
    deliveries = []

    async def receive(request):
        deliveries.append((request.headers, await request.read()))
        return web.Response(status=202)

    app = web.Application()
    app.router.add_post("/webhook", receive)
    async with TestServer(app) as server:
        github.webhook_url = str(server.make_url("/webhook"))
        yield deliveries


async def git(folder, *arguments):
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.STDOUT}
    env = ENVIRONMENT | {"GIT_TERMINAL_PROMPT": "0"}
    process = await asyncio.create_subprocess_exec("git", *arguments, cwd=folder, env=env, **pipes)
    output, _ = await process.communicate()
    return process.returncode, output.decode()


def remote(repo, token):
    return repo.clone_url.replace("//", f"//x-access-token:{token}@")


async def test_the_apps_jwt_is_checked(github):
    now, url = int(time.time()), f"{github.api_url}/app"
    assert (await send("GET", url, token=app_jwt(github, iss=github.client_id))).json["id"] == github.app_id
    for claims in ({"exp": now + 700}, {"exp": now - 1}, {"iat": now + 30}, {"iss": "1"}):
        assert (await send("GET", url, token=app_jwt(github, **claims))).status == 401
    assert (await send("GET", url, token=app_jwt(github)[:-8] + "A" * 8)).status == 401


async def test_a_token_reaches_only_what_it_was_narrowed_to(github, repo):
    sibling, foreign = github.create_repo("acme/other"), github.create_repo("globex/shop")
    api = await as_app(repo, repositories=["shop"], permissions={"contents": "read"})
    assert len(api.token) > 500
    assert [(await api("GET", one.api_url)).status for one in (repo, sibling, foreign)] == [200, 404, 404]
    refused = await api("GET", "/pulls")
    assert (refused.status, refused.headers["X-Accepted-GitHub-Permissions"]) == (403, "pull_requests=read")
    assert (await mint(repo, permissions={"contents": "write"})).status == 422
    assert (await mint(repo, repository_ids=[foreign.id])).status == 422


async def test_tokens_expire_lag_and_end_with_their_installation(github, repo):
    api = await as_app(repo)
    github.expire_tokens()
    assert (await api("GET")).status == 401
    github.token_lag = 60
    assert (await (await as_app(repo))("GET")).status == 401
    await github.suspend()
    assert (await mint(repo)).status == 403
    await github.uninstall()
    assert (await mint(repo)).status == 404
    removed = repo.installation_id
    assert (await github.install("acme")).id == repo.installation_id != removed
    assert [delivery.action for delivery in github.deliveries] == ["suspend", "deleted", "created"]


async def test_headers_paging_and_renames(repo):
    api = await as_app(repo)
    assert (await api("GET", skip_auto_headers=["User-Agent"])).status == 403
    assert (await api("GET", headers={"X-GitHub-Api-Version": "2020-01-01"})).status == 400
    await repo.open_pull(files={f"{number}.py": "x\n" for number in range(130)})
    first = await api("GET", "/pulls/1/files?per_page=500")
    following = first.headers["Link"].split(">")[0][1:]
    assert (len(first.json), len((await api("GET", following)).json)) == (100, 30)

    old = repo.api_url
    repo.rename("store")
    moved = await api("GET", old)
    assert (moved.status, (await api("GET", moved.headers["Location"])).json["full_name"]) == (301, "acme/store")
    assert (await api("POST", f"{old}/issues/1/comments", {"body": "x"})).status == 307


@pytest.mark.parametrize("protocol", [0, 2])
async def test_git_serves_a_deleted_forks_commits_shallow_and_filtered(repo, tmp_path, protocol):
    pull = await repo.open_pull(files={"a.py": "first\n"}, fork=True)
    first = pull.head
    await pull.push({"a.py": "second\n"})
    pull.delete_fork()
    api = await as_app(repo)
    await git(tmp_path, "init", "--bare", "clone")
    clone, version = tmp_path / "clone", ("-c", f"protocol.version={protocol}")
    await git(clone, "remote", "add", "origin", remote(repo, api.token))
    assert (await git(clone, *version, "fetch", "--depth=1", "--filter=blob:none", "origin", first))[0] == 0
    assert "?" in (await git(clone, "rev-list", "--objects", "--missing=print", first))[1]
    assert await git(clone, "rev-list", "--count", first) == (0, "1\n")
    assert (await git(clone, *version, "show", f"{first}:a.py"))[1].endswith("first\n")
    assert pull.head in (await git(clone, *version, "ls-remote", "origin", "refs/pull/1/head"))[1]
    assert (await api("GET", "/pulls/1")).json["head"]["repo"] is None
    repo.forget(pull.head)
    assert "not our ref" in (await git(clone, *version, "fetch", "origin", pull.head))[1]


async def test_git_checks_its_token(github, repo, tmp_path):
    narrow, good = await as_app(repo, permissions={"checks": "write"}), await as_app(repo)
    foreign = await as_app(github.create_repo("globex/shop"))
    urls = [repo.clone_url, *(remote(repo, token) for token in ("wrong", narrow.token, foreign.token))]
    for url, status in zip(urls, [401, 401, 403, 404], strict=True):
        assert (await git(tmp_path, "ls-remote", url))[0] != 0
        assert github.git_requests[-1].status == status
    with github.outage():
        assert "503" in (await git(tmp_path, "ls-remote", remote(repo, good.token)))[1]


async def test_files_of_every_kind(repo):
    odd = '-é "q"\n.py'
    files = {"a.py": Executable("one\ntwo\n"), "old.py": None, "new.py": "kept\n", "link": Symlink("a.py")}
    await repo.open_pull(files=files | {odd: b"caf\xe9\r\n", "image": b"\0\1", "sub": Submodule("1" * 40)})
    listed = (await (await as_app(repo))("GET", "/pulls/1/files")).json
    assert {file["filename"]: (file["status"], "patch" in file, file["changes"]) for file in listed} == {
        odd: ("added", True, 1),
        "a.py": ("modified", False, 0),
        "image": ("added", False, 0),
        "link": ("changed", True, 2),
        "new.py": ("renamed", False, 0),
        "sub": ("added", True, 1),
    }


async def test_base_sha_goes_stale_and_compare_knows_the_merge_base(repo):
    api, start = await as_app(repo), repo.branches["main"]
    pull = await repo.open_pull(files={"a.py": "changed\n"})
    tip = repo.commit("main", {"b.py": "b\n"})
    assert (await api("GET", f"/compare/main...{pull.head}")).json["merge_base_commit"]["sha"] == start
    await pull.rebase()
    assert (await api("GET", f"/compare/main...{pull.head}")).json["merge_base_commit"]["sha"] == tip
    shown = (await api("GET", "/pulls/1")).json
    assert (shown["base"]["sha"], shown["body"], shown["changed_files"]) == (start, None, 1)
    orphan = repo.commit("lone/branch", {"c.py": "c\n"}, parent=False)
    assert "No common ancestor" in (await api("GET", "/compare/main...lone%2Fbranch")).json["message"]
    assert (await api("GET", f"/commits/{orphan}/pulls")).json == []
    merged = await pull.merge()
    assert [one["number"] for one in (await api("GET", f"/commits/{merged}/pulls")).json] == [1]


async def test_an_imported_repository_borrows_its_objects(github, repo):
    head = repo.commit("topic", {"a.py": "changed\n"})
    imported = github.import_repo("acme/big", repo.git.path, repo.branches["main"])
    pull = await imported.open_pull(head=head)
    assert pull.json()["changed_files"] == 1
    assert imported.git.text("count-objects").startswith("0 objects")


async def test_faults(github, repo):
    api, pull = await as_app(repo), await repo.open_pull(files={"a.py": "changed\n"})
    comment = ("POST", "/issues/1/comments", {"body": "Hello"})
    github.fail("POST", "/comments$", status=500)
    github.fail("POST", "/comments$", after_effect=True)
    github.rate_limit()
    github.secondary_rate_limit(status=429)
    assert [(await api(*comment)).status for _ in range(4)] == [500, 502, 403, 429]
    assert len(pull.issue_comments) == 1
    github.drop_connection(after_effect=True)
    with pytest.raises(aiohttp.ClientConnectionError):
        await api(*comment)
    assert len(pull.issue_comments) == 2
    github.write_limit = (1, 60)
    assert [(await api(*comment)).status for _ in range(2)] == [201, 403]


def test_random_faults_follow_their_seed(tmp_path):
    def draw(seed):
        github = FakeGitHub(tmp_path)
        github.random_faults(0.3, seed)
        return [github.next_fault("GET", "/app") for _ in range(100)]

    assert draw(1) == draw(1) != draw(2)
    assert 50 < draw(1).count(None) < 90


async def test_each_action_sends_its_signed_webhook(github, repo, received):
    repo.commit("release")
    pull = await repo.open_pull(files={"a.py": "changed\n"}, fork=True, draft=True)
    await pull.mark_ready()
    await pull.push({"b.py": "b\n"})
    await pull.retarget("release")
    await pull.edit(body="Why")
    await pull.label("skip")
    await pull.unlabel("skip", deliver=False)
    unsent = pull.last_delivery
    await pull.comment("/review")
    await pull.rerun_suite()
    await pull.enter_merge_queue()
    await pull.close()
    await github.redeliver(unsent)
    await (await as_app(repo))("POST", "/issues/1/comments", {"body": "Done"})
    await github.wait_for_deliveries()

    assert " ".join(delivery.action for delivery in github.deliveries if delivery.ok) == (
        "opened ready_for_review synchronize edited edited labeled created rerequested checks_requested closed "
        "unlabeled created"
    )
    assert github.deliveries[7].payload["check_suite"]["pull_requests"] == []
    assert github.deliveries[-1].payload["sender"]["type"] == "Bot"
    assert len(received) == 12
    for headers, body in received:
        digest = hmac.new(github.webhook_secret.encode(), body, "sha256").hexdigest()
        assert headers["X-Hub-Signature-256"] == f"sha256={digest}"


async def test_missed_deliveries_are_listed_and_sent_again_under_their_guid(github, repo, received):
    address, github.webhook_url = github.webhook_url, None
    await repo.open_pull(files={"a.py": "changed\n"})
    url, token = f"{github.api_url}/app/hook/deliveries", app_jwt(github)
    newest = await send("GET", f"{url}?per_page=1", token=token)
    older = await send("GET", newest.headers["Link"].split(">")[0][1:], token=token)
    assert [one["event"] for one in newest.json + older.json] == ["pull_request", "check_suite"]
    assert (await send("GET", f"{url}?status=failure", token=token)).json == []

    github.webhook_url = address
    assert (await send("POST", f"{url}/{newest.json[0]['id']}/attempts", token=token)).status == 202
    await github.wait_for_deliveries()
    assert received[0][0]["X-GitHub-Delivery"] == newest.json[0]["guid"]
    assert (github.deliveries[-1].ok, github.deliveries[-1].redelivery) == (True, True)


@pytest.mark.skipif(not contract.DESCRIPTION.exists(), reason="GitHub's OpenAPI description is not beside the checkout")
async def test_a_request_outside_the_description_fails_the_test(tmp_path):
    with pytest.raises(AssertionError, match=r"(?s)unknown query parameter stat.*unknown field sumary"):
        async with FakeGitHub(tmp_path) as github:
            repo = github.create_repo("acme/shop")
            api = await as_app(repo)
            await api("GET", "/pulls?stat=open")
            await api("POST", "/check-runs", {"name": "x", "head_sha": repo.branches["main"], "sumary": "x"})
