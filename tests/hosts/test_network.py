"""Proxies, private authorities and other settings of a host, tested through the real command."""

import os
import subprocess
from contextlib import AsyncExitStack
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from bot.core.errors import UsageError
from bot.network import VARIABLES, proxy_for
from testkit.github import FakeGitHub
from testkit.harness import Server, diffproof, free_port, running_world
from testkit.model import FakeModel
from testkit.network import PASSWORD, Network
from testkit.repo import GitRepo

pytestmark = pytest.mark.slow


@pytest.fixture
async def site(tmp_path):
    """GitHub and the model, both behind TLS under a private authority."""
    async with AsyncExitStack() as stack:
        network = await stack.enter_async_context(Network(tmp_path))
        github = await stack.enter_async_context(FakeGitHub(tmp_path / "github"))
        model = await stack.enter_async_context(FakeModel())
        github.webhook_url = f"http://127.0.0.1:{free_port()}/webhook"
        repo = github.create_repo("acme/shop", {"a.py": "a = 1\n"})
        addresses = {
            "DIFFPROOF_GITHUB_URL": await network.behind_tls(github.url),
            "DIFFPROOF_MODEL_URL": await network.behind_tls(model.url),
        }
        settings, data_dir = github.env() | model.env() | addresses, tmp_path / "data"
        data_dir.mkdir()

        async def doctor(**variables):
            return await diffproof("doctor", "acme/shop", data_dir=data_dir, cwd=tmp_path, **settings, **variables)

        ports = {urlsplit(address).port for address in addresses.values()}
        yield SimpleNamespace(
            network=network, github=github, repo=repo, settings=settings, data_dir=data_dir, doctor=doctor, ports=ports
        )


@pytest.mark.parametrize(
    ("variable", "scheme"), [("https_proxy", "http"), ("HTTPS_PROXY", "https"), ("ALL_PROXY", "socks5")]
)
async def test_a_review_goes_through_the_proxy_and_trusts_the_authority_of_the_env_file(site, variable, scheme):
    network = site.network
    (site.data_dir / ".env").write_text(f"{variable}={network.proxy_url(scheme)}\nSSL_CERT_FILE={network.authority}\n")
    # Compose passes empty variables on.
    async with Server(site.data_dir, **site.settings, HTTPS_PROXY="", SSL_CERT_FILE="") as server:
        site.github.webhook_url = f"{server.url}/webhook"
        pull = await site.repo.open_pull({"a.py": "a = 2\n"})
        assert (await pull.wait_for_check())["conclusion"] == "success"
        assert PASSWORD not in server.log
    assert set(network.tunnels) == site.ports
    assert len(network.tunnels) >= 4, "git opens a connection of its own each time"


async def test_no_proxy_is_obeyed_by_all(site):
    proxy = site.network.proxy_url("socks5")
    ran = await site.doctor(ALL_PROXY=proxy, NO_PROXY="example.com, localhost", SSL_CERT_FILE=site.network.authority)
    assert (ran.code, site.network.tunnels) == (0, []), ran.out


@pytest.mark.parametrize("scheme", ["", "http", "socks5"])
async def test_an_unknown_authority_is_named_as_the_cause(site, scheme):
    ran = await site.doctor(HTTPS_PROXY=site.network.proxy_url(scheme) if scheme else "")
    assert ran.out.count("FAIL") == ran.out.count("SSL_CERT_FILE") == 3, ran.out + ran.err


async def test_git_names_an_unknown_authority(site, tmp_path):
    (tmp_path / "other").mkdir()
    ran = await site.doctor(SSL_CERT_FILE=site.network.authority, GIT_SSL_CAINFO=Network(tmp_path / "other").authority)
    assert "The git server's certificate is not trusted" in ran.out


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_proxy_that_refuses_is_a_plain_failure(site, scheme):
    ran = await site.doctor(HTTPS_PROXY=site.network.proxy_url(scheme, "mistyped"))
    assert (ran.code, ran.out.count("FAIL"), ran.err) == (1, 3, ""), ran.out
    assert "mistyped" not in ran.out


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"ALL_PROXY": "socks4://user:hidden@127.0.0.1:1"}, "ALL_PROXY is not the address"),
        ({"SSL_CERT_FILE": "missing.pem"}, "missing.pem) cannot be used: No such file"),
        ({"SSL_CERT_FILE": __file__}, "holds no certificate"),
    ],
)
async def test_a_bad_variable_is_named(site, variables, cause):
    ran = await site.doctor(**variables)
    assert (ran.code, ran.out.count(cause), ran.err) == (1, 3, ""), ran.out
    assert "hidden" not in ran.out


async def test_a_netrc_file_is_not_read(tmp_path):
    (tmp_path / ".netrc").write_text("machine 127.0.0.1 login alice password personal\ndefault login a password b\n")
    async with running_world(tmp_path, HOME=tmp_path) as world:
        pull = await world.repo({"a.py": "a = 1\n"}).open_pull({"a.py": "a = 2\n"})
        assert (await pull.wait_for_check())["conclusion"] == "success"


@pytest.mark.parametrize(
    ("variables", "url", "proxy"),
    [
        ({"HTTPS_PROXY": "proxy:3128"}, "https://a.example", "http://proxy:3128"),
        ({"HTTPS_PROXY": "http://proxy/"}, "https://a.example", "http://proxy:80"),
        ({"HTTPS_PROXY": "http://me:a@b%40c@[::1]:8"}, "https://a.example", "http://me:a%40b%40c@[::1]:8"),
        ({"HTTPS_PROXY": "proxy:3128"}, "http://a.example", None),
        ({"https_proxy": "p:1", "ALL_PROXY": "socks5://q"}, "https://a.example", "http://p:1"),
        ({"ALL_PROXY": "socks5://q"}, "http://a.example", "socks5h://q:1080"),
        ({"ALL_PROXY": "p:1", "NO_PROXY": "*.example"}, "https://a.example:8443", None),
        ({"ALL_PROXY": "p:1", "NO_PROXY": "ample"}, "https://a.example", "http://p:1"),
        ({"ALL_PROXY": "p:1", "NO_PROXY": "x, 10.0.0.0/8"}, "http://10.1.2.3:11434", None),
        ({"ALL_PROXY": "p:1", "NO_PROXY": "::1"}, "http://[::1]:11434", None),
        ({"ALL_PROXY": "p:1", "NO_PROXY": "a.example:81"}, "http://a.example:82", "http://p:1"),
        ({"ALL_PROXY": "ftp://p", "NO_PROXY": "x,*"}, "https://a.example", None),
    ],
)
def test_which_proxy_serves(monkeypatch, variables, url, proxy):
    monkeypatch.setattr(os, "environ", variables)
    assert proxy_for(url) == proxy


def test_a_proxy_with_an_unencoded_password_is_refused_without_showing_it(monkeypatch):
    monkeypatch.setattr(os, "environ", {VARIABLES[0]: "http://user:pass/word@proxy:1"})
    with pytest.raises(UsageError, match=r"^HTTPS_PROXY is not the address of an HTTP or SOCKS5 proxy\.$"):
        proxy_for("https://a.example")


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a folder to another user")
@pytest.mark.parametrize(
    "variables",
    [
        {"GIT_CONFIG_PARAMETERS": "'user.name'='A B' 'safe.directory'='*'"},
        {"GIT_CONFIG_COUNT": 2}
        | {"GIT_CONFIG_KEY_0": "safe.directory", "GIT_CONFIG_VALUE_0": "*"}
        | {"GIT_CONFIG_KEY_1": "safe.directory", "GIT_CONFIG_VALUE_1": "/elsewhere"},
    ],
)
async def test_safe_directory_counts_in_gits_variables(tmp_path, variables):
    repo = GitRepo(tmp_path / "repo")
    repo.commit({"a.py": "a = 1\n"})
    (repo.path / "a.py").write_text("a = 2\n")
    subprocess.run(["chown", "-R", "12345", repo.path], check=True)  # noqa: ASYNC221
    options = {"data_dir": tmp_path / "data", "cwd": repo.path, "HOME": tmp_path}
    assert "belongs to another user" in (await diffproof("review", "--dry-run", **options)).err
    ran = await diffproof("review", "--dry-run", "--format", "json", **options, **variables)
    assert [file["path"] for file in ran.json["files"]] == ["a.py"]
