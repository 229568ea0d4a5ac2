import pytest

from bot.core.config import CONFIG_PATH
from bot.source.checks import run_checks
from bot.source.rules import read_config, read_rules
from tests.source.helpers import between, github_token, numbered

CONFLICT = f"{'<' * 7} HEAD\nours\n{'=' * 7}\ntheirs\n{'>' * 7} topic\n"
SECRET = f'key = "{github_token()}"\n'


async def check(repo, before, after):
    async with between(repo, repo.commit(before), repo.commit(after)) as snapshot:
        changed = [change.path for change in snapshot.changes]
        return await run_checks(snapshot, await read_rules(snapshot.rules, await read_config(snapshot.rules), changed))


def places(findings):
    return [(finding.origin, finding.path, finding.start) for finding in findings]


async def test_an_added_secret_is_reported_once_and_without_its_value(repo):
    files = {"a.py": "x\n" + SECRET * 2, "vendor/b.js": "y" * 9000 + f" {SECRET}", "fixtures/c": SECRET}
    findings = await check(repo, {CONFIG_PATH: "allow_secrets: fixtures/"}, files)
    assert places(findings) == [("secret", "a.py", 2), ("secret", "vendor/b.js", 1)]
    assert (findings[0].severity, findings[0].quote) == ("high", 'key = "[REDACTED]"')
    assert "[REDACTED]" in findings[1].quote and len(findings[1].quote) <= 400
    assert github_token() not in str(findings)


async def test_a_change_cannot_allow_its_own_secret(repo):
    assert places(await check(repo, {}, {CONFIG_PATH: "allow_secrets: a", "a": SECRET})) == [("secret", "a", 1)]


async def test_a_secret_that_the_file_had_is_not_reported(repo):
    after = {"a": None, "b": numbered(20) + "  " + SECRET}
    assert await check(repo, {"a": SECRET + numbered(20)}, after) == []


async def test_an_id_follows_the_value_and_not_the_line(repo):
    contents = (SECRET, "\n\n" + SECRET, SECRET.replace(github_token(), github_token(1)))
    first, moved, other = [(await check(repo, {"a": ""}, {"a": content}))[0].id for content in contents]
    assert first == moved != other and len(first) == 6


async def test_each_conflict_is_one_finding(repo):
    files = {"a": CONFLICT * 2, "half": f"x\n{'>' * 7} topic\n", "uv.lock": CONFLICT, "kept": CONFLICT + "more\n"}
    files |= {"doc.rst": "".join(f"Heading\n{mark * 7}\n\n" for mark in "=<>"), "cases/c": CONFLICT}
    findings = await check(repo, {"kept": CONFLICT, CONFIG_PATH: "ignore: cases"}, files)
    assert [place[1:] for place in places(findings)] == [("a", 1), ("a", 6), ("half", 2), ("uv.lock", 1)]
    assert len({finding.id for finding in findings}) == 4


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ({CONFIG_PATH: "mode: advisory\nblock-on: low\n"}, [(CONFIG_PATH, 2)]),
        ({CONFIG_PATH: "documents:\n- d.md\n- new.md\n"}, [(CONFIG_PATH, 3)]),
        ({"d.md": None}, [("d.md", 0)]),
        ({"d.md": None, "e.md": "design\n"}, [("e.md", 0)]),
        ({"d.md": None, "e.md": "design\n", CONFIG_PATH: "documents: e.md"}, []),
        ({"d.md": None, CONFIG_PATH: None}, []),
        ({CONFIG_PATH: "documents: [d.md, long-gone.md]\ndrafts: true"}, []),
        ({"other": "x\n"}, []),
    ],
)
async def test_a_change_that_breaks_the_config(repo, after, expected):
    findings = await check(repo, {CONFIG_PATH: "documents: [d.md, long-gone.md]", "d.md": "design\n"}, after)
    assert places(findings) == [("config", *place) for place in expected]
