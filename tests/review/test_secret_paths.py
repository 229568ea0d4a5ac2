"""A key in a file's path goes nowhere, and the file is reviewed all the same."""

import hashlib

from bot.core.config.schema import CONFIG_PATH
from testkit.model import call
from tests.review.project import in_turn
from tests.source.helpers import github_token, open_snapshot, random_text

FIRST, SECOND, THIRD = (github_token(seed) for seed in range(3))


async def test_a_key_in_a_path_reaches_no_model_no_report_and_no_ledger(project):
    before = {f"old/{THIRD}.txt": "needle\n", f"{THIRD}/moved.py": "a\n"}
    after = {f"keys/{FIRST}.py": "x = 1  # BUG\n", f"keys/{SECOND}.py": "y = 2\n"}
    project.change(before, after | {f"{THIRD}/moved.py": None, "moved.py": "a\n"})
    requests = [{"kind": "find", "query": "old/"}, {"kind": "search", "query": "needle"}]
    project.model.script = in_turn(lambda seen: call("retrieve", {"requests": requests}))

    report = await project.review(paths=("keys", f"keys/{FIRST}.py", "moved.py"))

    assert [file.state for file in report.files] == ["reviewed"] * 3
    assert any(each.origin == "model" and each.path.startswith("keys/[REDACTED]") for each in report.findings)
    assert project.requests[1].last.count("old/[REDACTED]") == 2
    stored = [file.read_bytes() for file in project.settings["data_dir"].rglob("*") if file.is_file()]
    everything = b"".join([report.model_dump_json().encode(), *(seen.body for seen in project.requests), *stored])
    assert not any(key.encode() in everything for key in (FIRST, SECOND, THIRD))


async def test_rules_match_the_path_as_the_repository_has_it(project):
    rules = {CONFIG_PATH: "ignore: ['ghp_*.log']", f"{SECOND}/.gitattributes": "made.py linguist-generated\n"}
    project.change(rules, {f"{FIRST}.log": "withheld\n", f"{SECOND}/made.py": "a\n", "a.py": "b\n"})
    search = {"kind": "search", "query": "withh", "path": ".log"}
    project.model.script = in_turn(lambda seen: call("retrieve", {"requests": [search]}))
    report = await project.review()
    assert [file.state for file in report.files] == ["excluded", "excluded", "reviewed"]
    assert "withheld" not in project.requests[-1].text


async def test_ordinary_paths_keep_their_names(project):
    hashed = hashlib.sha256(b"asset").hexdigest()
    paths = [
        f"static/api-key.{hashed[:20]}.js",
        f"cache/{hashed}",
        f"token/{random_text(32)}.json",
        f"secret_{hashed[:32]}.sql",
    ]
    project.change({}, {path: f"{number}\n" for number, path in enumerate(paths)})
    assert [file.path for file in (await project.review()).files] == sorted(paths)


async def test_only_a_key_that_no_path_contained_before_counts_as_added(project):
    base = project.repo.commit({f"{FIRST}/edited": "1\n", f"gone-{THIRD}": "2\n"})
    files = {f"{FIRST}/edited": "3\n", f"{FIRST}/added": "4\n", f"gone-{THIRD}": None, f"new-{SECOND}": "5\n"}
    async with open_snapshot(project.repo, base, project.repo.commit(files)) as snapshot:
        assert [change.path[:14] for change in snapshot.changes if change.adds_secret_in_path] == ["new-[REDACTED]"]
