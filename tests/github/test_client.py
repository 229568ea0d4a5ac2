import asyncio
import ssl
import subprocess
import traceback

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from bot.core.errors import Unavailable
from bot.github.app import GitHubApp
from bot.github.errors import GitHubRefused, RateLimited, WriteLimitReached
from bot.github.hosts import Hosts
from bot.github.throttle import WRITES_PER_MINUTE, Throttle
from bot.github.values import CheckState
from testkit.github import FakeGitHub
from tests.github.samples import finding, post, requests_to, visible_bodies

pytestmark = pytest.mark.slow

RUNNING = CheckState("in_progress", title="Reviewing", summary="So far")
PULL = r"/pulls/1$"


def about(*seconds):
    return pytest.approx(list(seconds), abs=2.5)


async def test_every_request_names_the_api_version_and_is_measured(github, session, hosts, repo, pull):
    seen = []
    app = GitHubApp(session, hosts, str(github.app_id), github.private_key, on_request=lambda *call: seen.append(call))
    await app.repository(repo.installation_id, repo.id, repo.full_name).pull(1)
    assert [(method, status, seconds > 0) for method, status, seconds in seen] == [
        ("POST", 201, True),
        ("GET", 200, True),
    ]
    assert {request.headers["X-GitHub-Api-Version"] for request in github.requests} == {"2022-11-28"}


async def test_a_token_is_restricted_to_its_repository_and_minted_once(github, app, repo, repository):
    same = [app.repository(repo.installation_id, repo.id, repo.full_name) for _ in range(8)]
    [token] = set(await asyncio.gather(*(one.token() for one in same)))
    assert github.tokens[token].repository_ids == {repo.id}
    other = github.create_repo("acme/other")
    assert await app.repository(other.installation_id, other.id, other.full_name).token() != token
    assert len(github.tokens) == 2


async def test_a_token_is_renewed_well_before_it_expires(repository, clock):
    token = await repository.token()
    clock.ahead = 45 * 60
    assert await repository.token() == token
    clock.ahead = 51 * 60
    assert await repository.token() != token


async def test_a_token_that_ended_early_is_renewed_once_for_all(github, repository, pull, clock):
    await repository.pull(1)
    github.expire_tokens()
    await asyncio.gather(*(repository.pull(1) for _ in range(5)))
    assert (len(github.tokens), clock.sleeps) == (2, [])


@pytest.mark.parametrize("status", [401, 403])
async def test_a_fresh_token_is_given_time(github, repository, pull, clock, status):
    github.fail("POST", "/check-runs$", status, times=2, body={"message": "Bad credentials"})
    await repository.create_check("Diffproof", pull.head, "1:a", None, RUNNING)
    assert (len(github.tokens), clock.sleeps, len(pull.checks)) == (1, [1, 3], 1)


async def test_a_token_that_never_works_is_an_outage(github, repository, pull):
    github.token_lag = 999
    with pytest.raises(Unavailable, match="token"):
        await repository.pull(1)
    assert len(github.tokens) == 2


async def test_a_missing_permission_is_named_at_once(github, repository, pull, clock):
    github.permissions["checks"] = "read"
    with pytest.raises(GitHubRefused) as refused:
        await repository.create_check("Diffproof", pull.head, "1:a", None, RUNNING)
    assert (refused.value.status, clock.sleeps) == (403, [])
    assert "checks: write" in refused.value.remedy


@pytest.mark.parametrize("has_token", [False, True])
async def test_a_suspension_is_temporary_and_an_uninstall_is_permanent(github, repository, pull, has_token):
    if has_token:
        await repository.pull(1)
    await github.suspend(deliver=False)
    with pytest.raises(Unavailable, match="suspended"):
        await repository.pull(1)
    await github.unsuspend(deliver=False)
    await repository.pull(1)
    await github.uninstall(deliver=False)
    with pytest.raises(GitHubRefused, match="uninstalled"):
        await repository.pull(1)


async def test_a_repository_outside_the_installation(app, repo):
    with pytest.raises(GitHubRefused, match="no longer has access"):
        await app.repository(repo.installation_id, 1, "acme/gone").token()


@pytest.mark.parametrize(
    ("status", "body"), [(500, None), (520, "<h1>Oops</h1>"), (200, "<h1>Proxy</h1>"), (None, None)]
)
async def test_reads_are_retried_briefly(github, repository, pull, clock, status, body):
    github.fail("GET", PULL, status, times=2, body=body)
    assert (await repository.pull(1)).head == pull.head
    clock.sleeps.clear()
    github.fail("GET", PULL, status, times=99, body=body)
    with pytest.raises(Unavailable) as error:
        await repository.pull(1)
    assert error.value.retry_after > 0
    assert 0 < sum(clock.sleeps) < 10


async def test_a_stalled_request_times_out(github, repository, pull, monkeypatch):
    await repository.token()
    monkeypatch.setattr("bot.github.api.TIMEOUT_SECONDS", 0.02)
    github.latency = 0.2
    with pytest.raises(Unavailable, match="Timeout"):
        await repository.pull(1)


@pytest.mark.parametrize("status", [403, 429])
async def test_a_short_rate_limit_is_waited_out(github, repository, pull, clock, status):
    github.secondary_rate_limit("GET", PULL, retry_after=2, status=status)
    await repository.pull(1)
    assert clock.sleeps == about(2)


@pytest.mark.parametrize("status", [403, 429])
@pytest.mark.parametrize(
    ("limit", "options", "seconds"),
    [
        ("rate_limit", {"reset_in": 20}, 21),
        ("secondary_rate_limit", {"retry_after": 7}, 7),
        ("secondary_rate_limit", {"retry_after": None}, 60),
    ],
)
async def test_a_long_rate_limit_is_left_to_the_queue(github, repository, pull, clock, status, limit, options, seconds):
    getattr(github, limit)("GET", PULL, status=status, **options)
    with pytest.raises(RateLimited) as error:
        await repository.pull(1)
    assert ([error.value.retry_after], clock.sleeps) == (about(seconds), [])


async def test_a_long_rate_limit_pauses_that_installation_only(github, app, repository, repo, pull, clock):
    github.rate_limit("GET", PULL, reset_in=1800)
    for one in (repository, app.repository(repo.installation_id, repo.id, repo.full_name)):
        with pytest.raises(Unavailable) as error:
            await one.pull(1)
        assert [error.value.retry_after] == about(1801)
    assert (len(requests_to(github, "GET")), clock.sleeps) == (1, [])
    other = github.create_repo("globex/site")
    assert await app.repository(other.installation_id, other.id, other.full_name).issue(1) is None
    clock.ahead = 1805
    await repository.pull(1)


async def test_a_limit_that_stays_is_not_asked_about_for_long(github, repository, pull, clock):
    github.secondary_rate_limit("GET", PULL, retry_after=1, times=99)
    with pytest.raises(RateLimited):
        await repository.pull(1)
    assert len(requests_to(github, "GET")) == 4


async def test_a_limit_that_names_no_time_is_given_longer_and_longer(github, repository, pull, clock):
    github.secondary_rate_limit("GET", PULL, retry_after=None, times=99)
    for seconds in (60, 120, 240):
        with pytest.raises(RateLimited) as error:
            await repository.pull(1)
        assert [error.value.retry_after] == about(seconds)
        clock.ahead += seconds


async def test_a_full_minute_refuses_writes_without_waiting_and_allows_reads(app, repository, pull, clock):
    id = await repository.create_check("Diffproof", pull.head, "1:a", None, RUNNING)
    assert repository.has_writes_to_spare()
    for _ in range(WRITES_PER_MINUTE - 1):
        await repository.update_check(id, RUNNING)
    await repository.pull(1)
    with pytest.raises(WriteLimitReached):
        await repository.update_check(id, RUNNING)
    assert (clock.sleeps, repository.has_writes_to_spare()) == ([], False)
    clock.ahead = app.reserve_write_slot(repository.installation)
    assert 30 < clock.ahead <= 61
    await repository.update_check(id, RUNNING)


def test_a_backlog_goes_at_the_full_pace_and_no_faster_with_few_tries():
    throttle, due, written, tries = Throttle(), [1000.0] * 800, [], 0
    while due:
        now, tries = due.pop(0), tries + 1
        try:
            throttle.count_write(now)
            written.append(now)
        except WriteLimitReached:
            due.append(now + throttle.reserve_write_slot(now))
    assert all(later - first > 60 for first, later in zip(written, written[WRITES_PER_MINUTE:], strict=False))
    assert written[-1] - written[0] < 62 * 800 / WRITES_PER_MINUTE
    assert tries < 2.1 * 800


async def test_a_certificate_that_is_not_trusted_is_named_with_its_remedy(github, session, tmp_path, clock):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1"]
    await asyncio.to_thread(
        subprocess.run, [*command, "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = Server(web.Application())
    await server.start_server(ssl=context)
    hosts = Hosts.from_url(f"https://127.0.0.1:{server.port}")
    try:
        with pytest.raises(Unavailable, match=r"certificate of 127.0.0.1 is not trusted \(self.signed") as error:
            await GitHubApp(session, hosts, github.app_id, github.private_key, sleep=clock.sleep).identity()
    finally:
        await server.close()
    assert "SSL_CERT_FILE" in error.value.remedy
    assert clock.sleeps == []


@pytest.mark.parametrize("body", [{"errors": {"field": "a", "code": "b"}}, {"errors": [None, 7]}, ["odd"], "<p>No</p>"])
@pytest.mark.parametrize("status", [304, 422, 499])
async def test_a_refusal_of_any_shape_is_a_refusal(github, repository, pull, status, body):
    github.fail("GET", PULL, status, body=body)
    with pytest.raises(GitHubRefused) as refused:
        await repository.pull(1)
    assert refused.value.status == status


async def test_a_reply_needs_only_what_we_use(github, repository, repo):
    base = {"ref": "main", "repo": {"id": repo.id, "full_name": "acme/shop", "default_branch": "main"}}
    least = {"number": 1, "head": {"sha": "abc", "repo": None}, "base": base, "stack": None, "new": [1]}
    github.fail("GET", PULL, 200, body=least)
    pull = await repository.pull(1)
    assert (pull.head, pull.author, pull.from_fork, pull.stack_base) == ("abc", "ghost", True, "")
    github.fail("GET", PULL, 200, body=least | {"head": {}})
    with pytest.raises(Unavailable, match=r"no valid head\.sha"):
        await repository.pull(1)


@pytest.mark.parametrize("status", [301, 302, 307])
async def test_a_redirect_keeps_a_post_a_post(github, repository, repo, pull, status):
    moved = {"Location": f"{github.api_url}/repositories/{repo.id}/issues/1/comments"}
    github.fail("POST", "/repos/.*/comments$", status, headers=moved)
    await repository.comment_once(1, "Hello", once="a")
    assert visible_bodies(pull.issue_comments) == ["Hello"]


async def test_a_renamed_repository_keeps_working(repository, repo, pull):
    repo.rename("store")
    assert list(await post(repository, pull, [finding("a")])) == ["a"]
    assert (await repository.pull(1)).repository == repository.full_name == "acme/store"


async def test_another_repository_under_the_old_name_is_not_mistaken_for_it(github, repository, repo, pull):
    repo.rename("store")
    await github.create_repo("acme/shop", private=False).open_pull({"a": "1\n"}, deliver=False)
    assert (await repository.pull(1)).head == pull.head


async def test_a_redirect_loop_ends(github, repository, pull):
    github.fail("GET", PULL, 301, times=99, headers={"Location": pull.api_url})
    with pytest.raises(GitHubRefused):
        await repository.pull(1)
    assert len(requests_to(github, "GET")) == 4


@pytest.mark.parametrize(("status", "header", "form"), [(307, "Location", "{}"), (200, "Link", '<{}>; rel="next"')])
async def test_a_token_follows_no_redirect_or_link_to_another_host(
    github, repository, pull, tmp_path, status, header, form
):
    async with FakeGitHub(tmp_path / "other") as other:
        headers = {header: form.format(f"{other.api_url}/user")}
        github.fail("GET", "/check-runs$", status, headers=headers, body={"check_runs": []})
        with pytest.raises(GitHubRefused, match="another address"):
            await repository.ci_results(pull.head)
        assert other.requests == []


@pytest.mark.parametrize("status", [400, 500])
async def test_a_token_reaches_no_message(github, repository, pull, status):
    token = await repository.token()
    github.fail("GET", PULL, status, times=99, body={"message": f"Bad header: token {token}"})
    with pytest.raises((GitHubRefused, Unavailable), match="Bad header") as error:
        await repository.pull(1)
    assert token[:40] not in "".join(traceback.format_exception(error.value)) + repr(repository)
