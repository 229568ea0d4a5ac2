"""`diffproof review`, run as a person runs it."""

import asyncio
import os
import pty
import re

import pytest

from testkit.harness import COMMAND, diffproof, environment
from testkit.model import FakeModel, bad_key
from testkit.repo import GitRepo
from testkit.scripts import BUGGY_SHOP, SHOP, reviewer
from tests.source.helpers import github_token

pytestmark = pytest.mark.slow


@pytest.fixture
def repo(tmp_path):
    repo = GitRepo(tmp_path / "repo")
    repo.commit({"src/shop.py": SHOP})
    return repo


@pytest.fixture
async def model():
    async with FakeModel("compatible", script=reviewer) as model:
        yield model


@pytest.fixture
def review(repo, tmp_path):
    def run(*arguments, cwd=repo.path, data_dir=tmp_path / "data", **settings):
        return diffproof("review", *arguments, cwd=cwd, data_dir=data_dir, **settings)

    return run


async def test_the_working_tree_is_reviewed_and_left_as_it_was(repo, model, review):
    repo.write({"src/shop.py": BUGGY_SHOP, "untracked.py": "x = 1\n"})
    git_files = {file: file.read_bytes() for file in (repo.path / ".git").rglob("*") if file.is_file()}
    inside = {"data_dir": repo.path / "data", **model.env()}

    ran = await review(**inside)
    assert (ran.code, ran.err, "\x1b" in ran.out) == (1, "", False)
    assert all(part in ran.out for part in ("src/shop.py:8", "Tax is subtracted", "3 of 3 lines reviewed"))

    report = (await review("--format", "json", **inside)).json
    assert (report["schema_version"], report["verdict"], report["complete"]) == (1, "blocked", True)
    assert [(file["path"], file["reused"]) for file in report["files"]] == [("src/shop.py", 2), ("untracked.py", 1)]
    assert {"id", "path", "side", "start", "end", "severity", "title"} <= report["findings"][0].keys()
    assert (report["diagnostics"]["model_calls"], report["diagnostics"]["cost_usd"]) == (0, None)
    assert "Tax is subtracted" in (await review("--format", "markdown", **inside)).out
    assert len((await review("--format", "sarif", **inside)).json["runs"][0]["results"]) == 1
    assert (await review("--format", "HTML", **inside)).out.lower().startswith("<!doctype html>")
    assert git_files == {file: file.read_bytes() for file in (repo.path / ".git").rglob("*") if file.is_file()}


async def test_a_range_of_a_bare_repository_passes(repo, model, review, tmp_path):
    head = repo.commit({"a.py": "a\n"})
    repo.git("clone", "--quiet", "--bare", ".", tmp_path / "bare")
    ran = await review("--repo", tmp_path / "bare", "--base", "HEAD~1", "--head", head, "--format=json", **model.env())
    assert (ran.code, ran.json["verdict"], ran.json["head"]) == (0, "pass", head)


async def test_paths_count_from_the_current_folder_and_leave_the_rest_unreviewed(repo, model, review):
    repo.write({"src/a.py": "a\n", "b.py": "b\n"})
    ran = await review("a.py", "--format", "json", cwd=repo.path / "src", **model.env())
    assert (ran.code, [file["state"] for file in ran.json["files"]]) == (3, ["unreviewed", "reviewed"])


async def test_a_dry_run_needs_no_key_sends_nothing_and_shows_the_least_cost(repo, review):
    repo.write({"src/shop.py": BUGGY_SHOP})
    ran = await review("--dry-run", "--format", "json", model="anthropic:claude-sonnet-4-6")
    assert (ran.code, ran.json["files"][0]["unreviewed"], ran.json["diagnostics"]["model_calls"]) == (0, 2, 0)
    assert 0 < ran.json["estimate"]["least_cost_usd"] < 0.05
    ran = await review("--dry-run")
    assert (ran.code, "src/shop.py" in ran.out, "1 segment" in ran.out) == (0, True, True)


SLOW_IMPORTS = {
    "aiohttp",
    "alembic",
    "anthropic",
    "dbos",
    "genai_prices",
    "httpx2",
    "openai",
    "pydantic_ai",
    "sqlalchemy",
}


async def dry_run_imports(review, **settings):
    """Returns a dry run's report, and those of the slow packages that it imported."""
    ran = await review("--dry-run", "--format", "json", PYTHONPROFILEIMPORTTIME=1, **settings)
    packages = set(re.findall(r"^import time:.*\| +(\w+)", ran.err, re.MULTILINE))
    assert (ran.code, "bot" in packages) == (0, True)
    return ran.json, packages & SLOW_IMPORTS


async def test_a_dry_run_in_a_fresh_data_folder_imports_no_database_and_no_sdk(repo, review, tmp_path):
    repo.write({"src/shop.py": BUGGY_SHOP})
    report, imported = await dry_run_imports(review)
    assert (len(report["estimate"]["segments"]), imported) == (1, set())
    _, imported = await dry_run_imports(review, model="anthropic:claude-sonnet-4-6")
    # The price list is needed for the cost, and imports an HTTP client of its own accord.
    assert imported <= {"genai_prices", "httpx2"}
    assert not (tmp_path / "data").exists()


async def test_a_dry_run_counts_what_the_ledger_lets_it_reuse_and_loads_no_migrations(repo, model, review):
    repo.write({"src/shop.py": BUGGY_SHOP})
    await review(**model.env())
    report, imported = await dry_run_imports(review, **model.env())
    assert (report["files"][0]["reused"], report["estimate"]["segments"]) == (2, [])
    assert imported - {"genai_prices", "httpx2"} == {"sqlalchemy"}


async def test_with_no_model_the_other_checks_run_and_it_says_what_to_set(repo, review):
    repo.write({"a.py": "a\n"})
    ran = await review()
    assert (ran.code, "DIFFPROOF_MODEL" in ran.out) == (3, True)
    repo.write({"a.py": f'KEY = "{github_token()}"\n'})
    ran = await review()
    assert (ran.code, "a.py:1" in ran.out, github_token() in ran.out) == (1, True, False)


async def test_a_key_that_the_provider_refuses_exits_with_3(repo, model, review):
    repo.write({"a.py": "a\n"})
    model.script = lambda seen: bad_key()
    ran = await review(**model.env())
    assert (ran.code, "key" in ran.out, model.key in ran.out + ran.err) == (3, True, False)


@pytest.mark.parametrize(
    ("arguments", "settings", "named"),
    [
        (["--base", "nowhere"], {}, "nowhere"),
        (["HEAD~1"], {}, "--base"),
        (["--repo", ".."], {}, "not a git repository"),
        ([], {"model": "gpt-5"}, "PROVIDER:NAME"),
        ([], {"max_calls": "many"}, "DIFFPROOF_MAX_CALLS"),
    ],
)
async def test_a_mistake_exits_with_2_and_is_named(review, arguments, settings, named):
    ran = await review(*arguments, **settings)
    assert (ran.code, ran.out, named in ran.err, "Traceback" in ran.err) == (2, "", True, False)


async def test_settings_as_people_type_them_and_a_clean_checkout_get_a_hint(review):
    ran = await review("--format", "json", max_cost=1, max_run_bytes="2,000,000", service_host="10.0.0.1")
    assert ran.err == "diffproof: DIFFPROOF_MAX_COST is not a setting. Did you mean DIFFPROOF_MAX_COST_USD?\n"
    assert ran.json["diagnostics"]["limits"]["max_run_bytes"] == 2_000_000
    assert (ran.code, "--base HEAD~1" in ran.json["warnings"][0]["remedy"]) == (0, True)


async def test_a_mistake_in_the_config_exits_with_2(repo, review):
    repo.commit({".github/diffproof.yml": "ignor: [a]\n"})
    ran = await review()
    assert (ran.code, "`ignore`" in ran.err) == (2, True)


async def test_a_closed_pipe_is_not_taken_for_a_verdict(repo, tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    options = {"cwd": repo.path, "env": environment(tmp_path / "data", {}), "stderr": asyncio.subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(*COMMAND, "review", stdout=writing, **options)
    os.close(writing)
    assert ((await process.communicate())[1], process.returncode) == (b"", 141)


@pytest.mark.parametrize(("settings", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
async def test_a_terminal_shows_progress_and_colour_unless_asked_not_to(repo, model, tmp_path, settings, coloured):
    async def slowly(seen):
        await asyncio.sleep(1)
        return reviewer(seen)

    repo.write({"src/shop.py": BUGGY_SHOP})
    model.script = slowly
    screen, terminal = pty.openpty()
    env = environment(tmp_path / "data", {"TERM": "xterm", **model.env(), **settings})
    await asyncio.create_subprocess_exec(*COMMAND, "review", cwd=repo.path, env=env, stdout=terminal, stderr=terminal)
    os.close(terminal)
    shown = await asyncio.to_thread(read_until_closed, screen)
    assert ("0 of 2 lines" in shown, "Tax is subtracted" in shown, "31m" in shown) == (True, True, coloured)


def read_until_closed(screen):
    chunks = []
    with open(screen, "rb", buffering=0) as file:
        try:
            while chunk := file.read(4096):
                chunks.append(chunk)
        except OSError:
            pass
    return b"".join(chunks).decode()
