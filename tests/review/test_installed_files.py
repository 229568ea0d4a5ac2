"""The `retrieve` tool in the files that a set-up command installed."""

import os
import re

import pytest

from bot.core.config.limits import Limits
from bot.review import search
from bot.review.retrieval import Retriever, tool_for
from tests.review.sources import open_source
from tests.source.helpers import github_token

pytestmark = pytest.mark.slow

SITE = ".venv/lib/python3.11/site-packages"
API = f"{SITE}/fetcher/api.py"
PAD = "node_modules/.pnpm/pad@1.0.0/node_modules/pad/index.js"
TRACKED = {
    "src/app.py": "import fetcher\n\ndef get():\n    return fetcher.get(timeout=backoff())\n",
    "tests/test_fetcher.py": "timeout = 1\n",
}
INSTALLED = {
    API: "def get(timeout=None):\n    return 'fetched'\n\ndef backoff():\n    return 2\n",
    f"{SITE}/other/api.py": "def get(timeout=5):\n    return backoff()\n",
    f"{SITE}/one_file.py": "timeout = 'one'\n",
    PAD: "export function pad(text) {\n  return ' ' + text;\n}\n",
    "src/_version.py": "VERSION = '1.2'\n",
}


def install(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def retriever_for(source, folder=None):
    retriever = Retriever(source, Limits())
    if folder:
        retriever.use_installed(folder)
    return retriever


async def ask(retriever, kind, **request):
    return await retriever.serve({"requests": [{"kind": kind, **request}]}, 32_000)


def paths_of(result):
    return re.findall(r'<excerpt path="([^"]*)"', result.text)


@pytest.fixture
def folder(tmp_path):
    folder = install(tmp_path / "installed", INSTALLED)
    (folder / "node_modules/pad").symlink_to(".pnpm/pad@1.0.0/node_modules/pad")
    return folder


@pytest.fixture
async def source(tmp_path):
    async with open_source(tmp_path / "repo", TRACKED) as source:
        yield source


async def test_what_each_request_reaches(source, folder):
    retriever = retriever_for(source, folder)
    for kind, request, expected in [
        ("read", {"path": API}, [API]),
        ("read", {"path": f"./{API}", "side": "old"}, [API]),
        ("read", {"path": "fetcher/api.py"}, [API]),
        ("read", {"path": "fetcher"}, []),
        ("read", {"path": "node_modules/pad/index.js"}, [PAD]),
        ("search", {"query": "timeout"}, ["src/app.py", "tests/test_fetcher.py"]),
        ("search", {"query": "timeout", "path": "*.py"}, ["src/app.py", "tests/test_fetcher.py"]),
        ("search", {"query": "timeout", "path": "fetcher"}, ["tests/test_fetcher.py", API]),
        ("search", {"query": "timeout", "path": "**/fetcher/*.py"}, [API]),
        ("search", {"query": "timeout", "path": "One-File"}, [f"{SITE}/one_file.py"]),
        ("search", {"query": "(?i)DEF GET", "regex": True, "path": ".venv", "exclude": "other"}, [API]),
        ("search", {"query": "text", "path": "node_modules/pad"}, [PAD]),
        ("search", {"query": "text", "path": "node_modules/pad/*.js"}, [PAD]),
        ("search", {"query": "VERSION", "path": "src"}, ["src/_version.py"]),
        ("symbol", {"query": "get"}, ["src/app.py"]),
        ("symbol", {"query": "get", "path": "fetcher"}, [API]),
        ("symbol", {"query": "fetcher.get"}, [API, "src/app.py"]),
        ("symbol", {"query": "backoff"}, [API, "src/app.py"]),
        ("symbol", {"query": "pad"}, [PAD]),
    ]:
        result = await ask(retriever, kind, **request)
        assert paths_of(result) == expected, request
        installed = [path for path in expected if path not in TRACKED]
        assert result.text.count("cannot be cited") == len(installed)
        assert all(excerpt.path in TRACKED for excerpt in result.read)
        assert len(result.lookups) == 1


async def test_find_lists_tracked_files_first(source, folder):
    retriever = retriever_for(source, folder)
    found = await ask(retriever, "find", query="fetcher")
    assert found.text.splitlines()[1:] == ["tests/test_fetcher.py", API, "[2 paths match]"]
    assert PAD in (await ask(retriever, "find", query="node_modules/pad/*")).text


async def test_the_model_hears_of_them_only_if_there_are_any(source, folder):
    with_them, without = retriever_for(source, folder), retriever_for(source)
    assert without.tool == tool_for(Limits())
    assert "Installed" in with_them.tool.description
    assert "package's name" in (await ask(with_them, "search", query="fetched")).text
    assert "package" not in (await ask(without, "search", query="fetched")).text


async def test_a_tracked_file_wins(source, folder):
    install(folder, {"changed.py": "generated = 1\n"})
    retriever = retriever_for(source, folder)
    assert "x = 1" in (await ask(retriever, "read", path="changed.py")).text
    assert not paths_of(await ask(retriever, "search", query="generated", path="changed.py"))
    assert "generated" in (await ask(retriever, "read", path="changed.py", side="old")).text


async def test_nothing_outside_the_folder_is_read(source, folder, tmp_path):
    outside = install(tmp_path / "outside", {"note.py": "canary = 1\n"})
    (folder / "node_modules/file.py").symlink_to(outside / "note.py")
    (folder / "node_modules/away").symlink_to("../../outside")
    (folder / "node_modules/loop").symlink_to("loop")
    (folder / "node_modules/up").symlink_to("..")
    os.mkfifo(folder / "node_modules/pipe.py")
    retriever = retriever_for(source, folder)
    inside = ("file.py", "away/note.py", "away", "loop", "pipe.py", "up/../outside/note.py", "a\0b", "a" * 4000)
    for path in ("../outside/note.py", str(outside / "note.py"), *(f"node_modules/{each}" for each in inside)):
        assert "no readable file" in (await ask(retriever, "read", path=path)).text
        for kind in ("search", "symbol"):
            assert not paths_of(await ask(retriever, kind, query="canary", path=path))
    assert not paths_of(await ask(retriever, "search", query="canary", path="node_modules"))
    assert "[0 paths match]" in (await ask(retriever, "find", query="note")).text


async def test_text_is_decoded_and_redacted(source, folder):
    token = github_token()
    files = {"key.py": f"KEY = '{token}'\n", "wide.py": "wide = 1\r\n".encode("utf-16"), "lib.so": b"\0wide"}
    install(folder / "vendor", {**files, f"{token}.txt": "named\n", "huge.js": "wide" * 3_000_000})
    retriever = retriever_for(source, folder)
    assert "KEY = '[REDACTED]'" in (await ask(retriever, "read", path="vendor/key.py")).text
    assert not paths_of(await ask(retriever, "search", query=token[:12], path="vendor"))
    assert paths_of(await ask(retriever, "search", query="wide", path="vendor")) == ["vendor/wide.py"]
    assert token not in (await ask(retriever, "find", query="vendor/")).text


async def test_ignore_holds_by_any_path(tmp_path, folder):
    (folder / "alias").symlink_to(f"{SITE}/fetcher")
    async with open_source(tmp_path / "repo", TRACKED, ignore=["fetcher/", "/node_modules/pad/"]) as source:
        retriever = retriever_for(source, folder)
        for path in (API, "alias/api.py", "fetcher/api.py", PAD, "node_modules/pad/index.js"):
            assert not paths_of(await ask(retriever, "read", path=path))
            assert not paths_of(await ask(retriever, "search", query="return", path=path))
        assert not paths_of(await ask(retriever, "symbol", query="pad"))


@pytest.mark.parametrize("build", ["build/lib", "packages/a/build/lib.linux-x86_64-cpython-311"])
async def test_the_copy_of_an_ignored_file_that_setuptools_builds_is_ignored(tmp_path, folder, build):
    install(folder, {f"{build}/shop/{name}.py": "margin = 3\n" for name in ("prices", "cart")})
    async with open_source(tmp_path / "repo", {"shop/prices.py": "margin = 3\n"}, ignore=["shop/prices.py"]) as source:
        result = await ask(retriever_for(source, folder), "search", query="margin", path=build)
        assert paths_of(result) == [f"{build}/shop/cart.py"]


async def test_an_installed_copy_of_an_ignored_file_is_ignored(tmp_path, folder):
    async with open_source(tmp_path / "repo", {"src/fetcher/api.py": INSTALLED[API]}, ignore=["/src/"]) as source:
        result = await ask(retriever_for(source, folder), "search", query="def get", path=".venv")
        assert paths_of(result) == [f"{SITE}/other/api.py"]


async def test_minified_lines_and_bad_patterns_are_bounded(source, folder, monkeypatch):
    monkeypatch.setattr(search, "MATCH_SECONDS", 0.2)
    install(folder, {"node_modules/min/min.js": "a" * 300_000 + "needle" + ";b" * 300_000})
    retriever = retriever_for(source, folder)
    hit = await ask(retriever, "search", query="needle", path="min")
    assert "needle" in hit.text and len(hit.text) < 600
    assert len((await ask(retriever, "read", path="min/min.js")).text) < 1000
    assert "unfinished" in (await ask(retriever, "search", query="^(a+)+$", regex=True, path="min")).text
    assert "not valid" in (await ask(retriever, "search", query="a(", regex=True, path="min")).text


@pytest.mark.parametrize(
    ("kind", "asked"),
    [
        ("read", {"path": API, "start": 301, "count": 2}),
        ("search", {"query": "fetched", "path": "fetcher"}),
        ("symbol", {"query": "fetcher.get"}),
    ],
)
async def test_a_look_up_holds_while_its_answer_is_the_same(source, tmp_path, kind, asked):
    text = "\n" * 300 + INSTALLED[API] + "\n" * 300
    first, rebuilt = (install(tmp_path / name, {API: text}) for name in ("first", "rebuilt"))
    upgraded = install(tmp_path / "upgraded", {API: text.replace("'fetched'", "'fetched!'")})
    (lookup,) = (await ask(retriever_for(source, first), kind, **asked)).lookups
    assert await retriever_for(source, rebuilt).has_same_answer(lookup)
    assert not await retriever_for(source, upgraded).has_same_answer(lookup)
    assert not await retriever_for(source).has_same_answer(lookup)
