"""Large inputs: the work stays in proportion, and the time limit covers it."""

import asyncio
import random
from unittest.mock import Mock

import pytest

from bot.context import index
from bot.core.diff import name_index
from bot.core.diff.line_search import LineSearch, normalize_spaces
from bot.review import pipeline, time_limit
from tests.review.project import problems

pytestmark = pytest.mark.slow


async def test_a_file_too_large_for_the_cache_is_parsed_once(project, monkeypatch):
    outline_of = Mock(wraps=index.outline_of)
    monkeypatch.setattr(index, "outline_of", outline_of)
    monkeypatch.setattr(index.Outline, "size", 10**10, raising=False)
    project.change({"a.py": ""}, {"data.csv": "".join(f"{number},once\n" for number in range(5000))})
    report = await project.review()
    assert (report.verdict, outline_of.call_count) == ("pass", 1)
    assert sum(len(seen.scopes) for seen in project.requests) > 10


async def test_results_are_reused_though_the_names_of_their_scopes_were_not_kept(project, monkeypatch):
    project.change({"a.py": ""}, {"data.csv": "".join(f"row{number},kept\n" for number in range(2000))})
    await project.review()
    monkeypatch.setattr(name_index, "_SCOPES_KEPT", 1)
    assert ((await project.review()).verdict, project.stages) == ("pass", [])


async def test_a_file_of_a_million_short_lines_is_unreviewed_and_the_rest_is_reviewed(project):
    project.change({"a.py": "a = 1\n"}, {"a.py": "a = 2\n", "digits": "0\n1\n" * 500_000})
    report = await project.review()
    assert {file.path: file.state for file in report.files} == {"a.py": "reviewed", "digits": "unreviewed"}
    assert "too many lines for one review" in problems(report)


@pytest.mark.parametrize("step", ["prepare", "run_checks_and_add_earlier_findings", "reuse_results"])
@pytest.mark.parametrize("dry_run", [False, True])
async def test_the_time_limit_covers_work_that_calls_no_model(project, monkeypatch, step, dry_run):
    monkeypatch.setattr(time_limit, "GRACE_SECONDS", 0)
    monkeypatch.setattr(pipeline, step, lambda *_: asyncio.sleep(600))
    project.change({"a.py": "a = 1\n"}, {"a.py": "a = 2\n"})
    report = await project.review(max_seconds=3, dry_run=dry_run)
    assert report.verdict == "incomplete"
    assert "broken off at its time limit of 3 seconds" in problems(report)


@pytest.mark.parametrize("seed", range(20))
def test_a_line_search_finds_what_a_pass_over_the_lines_would(seed):
    chance = random.Random(seed)
    lines = ["".join(chance.choices("ab ", k=chance.randint(0, 5))) for _ in range(chance.randint(0, 30))]
    plain, search = list(map(normalize_spaces, lines)), LineSearch(lines)
    for word in ("a", "ab", "a b"):
        near = chance.randint(0, 35)
        containing = [number for number, line in enumerate(plain, 1) if word in line]
        equal = [number for number, line in enumerate(plain, 1) if word == line]
        assert search.lines_with(word, near=near, limit=99) == containing
        assert search.lines_with(f"\n{word}\n", near=near, limit=99) == equal
        above, below = [n for n in containing if n < near], [n for n in containing if n >= near]
        assert search.lines_with(word, near=near, limit=2) == above[-2:] + below[:2]
