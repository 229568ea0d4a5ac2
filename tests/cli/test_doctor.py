import os
import re
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest

from bot.app.settings import load_settings
from bot.cli.doctor import diagnose, judge_deliveries, judge_webhook
from bot.core.config.schema import CONFIG_PATH
from bot.github.values import Delivery, HookConfig
from testkit.github import FakeGitHub
from testkit.harness import diffproof, environment, free_port
from testkit.model import FakeModel, RateLimit, Window
from testkit.repo import GitRepo

pytestmark = pytest.mark.slow


@pytest.fixture
async def world(tmp_path, monkeypatch, capsys):
    async with AsyncExitStack() as stack:
        github = await stack.enter_async_context(FakeGitHub(tmp_path / "github"))
        model = await stack.enter_async_context(FakeModel())
        github.webhook_url = f"http://127.0.0.1:{free_port()}/webhook"
        repo = github.create_repo("acme/shop", {CONFIG_PATH: "block_on: medium\n"}, default_branch="trunk")
        monkeypatch.chdir(tmp_path)

        async def doctor(repository=None, **settings):
            monkeypatch.setattr(os, "environ", environment(tmp_path / "data", github.env() | model.env() | settings))
            code, out = await diagnose(load_settings(), repository), capsys.readouterr().out
            failures = dict(re.findall(r"^FAIL +(\w+(?: pages)?) +(.*\n +\S.*)", out, re.MULTILINE))
            assert code == bool(failures), out
            return SimpleNamespace(out=out, failures=failures)

        yield SimpleNamespace(github=github, model=model, repo=repo, doctor=doctor)


async def test_all_is_well(world):
    seen = await world.doctor("acme/shop", verifier_model="anthropic:another")
    assert seen.failures == {}
    assert "acme/shop (trunk) is valid" in seen.out
    assert [request.model for request in world.model.requests] == [world.model.name.partition(":")[2], "another"]


async def test_a_low_rate_limit_is_a_warning(world):
    world.model.rate_limit = RateLimit(30_000)
    seen = await world.doctor("acme/shop")
    assert seen.failures == {}
    assert re.search(r"^warn +Model .*\n.*tokens per minute", seen.out, re.MULTILINE)


async def test_one_run_gives_every_failure_its_remedy(world):
    github = world.github
    github.permissions["checks"] = "read"
    github.events.remove("issue_comment")
    await github.deliver("ping", {})
    world.repo.commit("trunk", {CONFIG_PATH: "\nblok_on: high\n"})
    broken = {"DIFFPROOF_MODEL_KEY": "wrong", "database_url": "mysql://x", "client_id": "only"}
    failures = (await world.doctor("acme/shop", **broken)).failures
    expected = {
        "Database": "postgresql://",
        "Permissions": "checks: write",
        "Events": "issue_comment",
        "Installation": "Approve it",
        "Deliveries": "tunnel",
        "Run pages": "DIFFPROOF_CLIENT_SECRET",
        "Model": "refused the key",
        "Config": "line 2",
    }
    assert failures.keys() == expected.keys()
    for subject, words in expected.items():
        assert words in failures[subject]


@pytest.mark.parametrize(
    ("settings", "subject", "words"),
    [
        ({"DIFFPROOF_APP_ID": "1"}, "App", "does not accept the App's key"),
        ({"DIFFPROOF_PRIVATE_KEY": "text"}, "App", "PEM"),
        ({"DIFFPROOF_WEBHOOK_SECRET": ""}, "App", "DIFFPROOF_WEBHOOK_SECRET"),
        ({"DIFFPROOF_MODEL": "nameless"}, "Model", "PROVIDER:NAME"),
        ({"DIFFPROOF_MODEL": ""}, "Model", "No model is set"),
        ({"PATH": "/nowhere"}, "Git", "Install git"),
    ],
)
async def test_a_broken_setting_fails_its_own_check_alone(world, settings, subject, words):
    failures = (await world.doctor(**settings)).failures
    assert list(failures) == [subject]
    assert words in failures[subject]


async def test_a_window_that_cuts_a_full_request_is_a_failure(world):
    world.model.window = Window(8192)
    assert "DIFFPROOF_MAX_REQUEST_BYTES to 24576" in (await world.doctor()).failures["Model"]
    assert (await world.doctor(max_request_bytes=24576)).failures == {}


async def test_an_app_that_is_not_installed(world):
    await world.github.uninstall(deliver=False)
    failures = (await world.doctor("acme/shop")).failures
    assert "/installations/new" in failures["Installation"]
    assert "not installed on acme/shop" in failures["Config"]


async def test_the_repository_in_the_current_folder(world, tmp_path, monkeypatch):
    repo = GitRepo(tmp_path / "here")
    repo.write({".github/diffproof.yaml": "mode: advisory\n"})
    monkeypatch.chdir(repo.path / ".github")
    assert "Rename it" in (await world.doctor()).failures["Config"]
    repo.write({CONFIG_PATH: "mode: advisry\n"})
    assert "`advisory`" in (await world.doctor()).failures["Config"]
    repo.write({CONFIG_PATH: "mode: advisory\n"})
    assert (await world.doctor()).failures == {}


def test_deliveries_are_judged_by_the_newest():
    def attempt(code):
        return Delivery(id=1, guid="g", delivered_at="2026-01-01T00:00Z", event="ping", status="", status_code=code)

    assert "DIFFPROOF_WEBHOOK_SECRET" in judge_deliveries([attempt(401), attempt(202)]).remedy
    assert judge_deliveries([attempt(202), attempt(401)]).remedy == ""


@pytest.mark.parametrize(("url", "has_secret"), [("", True), ("https://a.b", True), ("https://a.b/webhook", False)])
def test_a_webhook_needs_its_path_and_a_secret(url, has_secret):
    assert judge_webhook(HookConfig(url=url, content_type="json", has_secret=has_secret), "https://a.b").remedy


async def test_the_command_names_the_line_of_a_broken_env_file(tmp_path):
    (tmp_path / ".env").write_text("\nDIFFPROOF_MODEL openai:m\n")
    ran = await diffproof("doctor", data_dir=tmp_path)
    assert ran.code != 0
    assert f"{tmp_path / '.env'}, line 2, is not NAME=value" in ran.out + ran.err
