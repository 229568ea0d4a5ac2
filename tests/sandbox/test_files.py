"""Which files a script sees: a side's tracked files over what set-up left."""

import hashlib

import pytest

from bot.core.errors import DiffproofError, SourceError
from bot.core.findings.reproduction import Script
from bot.sandbox import environment as environment_module
from bot.sandbox.sandbox import Sandbox
from bot.source.git.export import export_tree
from testkit.sandbox import needs_sandbox
from tests.sandbox.helpers import python, shell

pytestmark = [pytest.mark.slow, needs_sandbox]


async def test_a_side_is_laid_over_what_set_up_left_at_the_same_path(project):
    base = await project.commit({"src/pkg/a.py": "base\n", "src/pkg/gone.py": "", "old/b.py": "", "becomes/c": ""})
    project.repo.git("rm", "-r", "becomes")
    head = await project.commit({"src/pkg/a.py": "head\n", "src/pkg/gone.py": None, "old/b.py": None, "becomes": ""})
    setup = "pwd > src/pkg/_version.py; echo edited > src/pkg/a.py; touch becomes/made; python3 -m compileall old"
    script = shell("pwd; cat src/pkg/_version.py src/pkg/a.py; find . -mindepth 1 | sort")
    async with project.environment(base, setup) as environment:
        on_head, on_base = [(await environment.run(script, side, 30)).output.split() for side in (head, base)]
        installed = [path.name for path in environment.installed.rglob("*") if path.is_file()]
    files = ["./becomes", "./repro.sh", "./src", "./src/pkg", "./src/pkg/_version.py", "./src/pkg/a.py"]
    assert on_head == ["/work", "/work", "head", *files]
    assert {"base", "./old/b.py", "./src/pkg/gone.py", "./becomes/made"} <= set(on_base)
    assert sorted(installed) == ["_version.py", "made"]


async def test_files_have_their_true_names_bytes_modes_and_links(project):
    files = {
        "utf16.txt": "text\r\n".encode("utf-16"),
        "crlf.txt": b"\xef\xbb\xbf$Format:%H$ $Id$\r\n",
        "large.bin": bytes(range(256)) * 50_000,
        "caf\udce9\u200b\n.txt": b"",
        "tool": b"#!/bin/sh\necho ran\n",
    }
    project.repo.write(files)
    (project.repo.path / "tool").chmod(0o755)
    (project.repo.path / "link").symlink_to("tool")
    commit = project.repo.commit()
    project.repo.write({".gitattributes": "* export-ignore export-subst ident eol=crlf\n"})
    project.repo.git("add", ".gitattributes")
    project.repo.git("update-index", "--add", "--cacheinfo", f"160000,{commit},module")
    tree = await project.tree(project.repo.git("commit-tree", "-m", "More", project.repo.git("write-tree")))
    text = f"""import hashlib, os
print(*[hashlib.sha256(open(name, "rb").read()).hexdigest() for name in {list(files)!r}])
print(os.readlink("link"), os.listdir("module"), os.access("crlf.txt", os.X_OK))
os.system("./link")"""
    async with project.environment(tree) as environment:
        output = (await environment.run(python(text), tree, 30)).output
    hashes = [hashlib.sha256(content).hexdigest() for content in files.values()]
    assert output.split() == [*hashes, "tool", "[]", "False", "ran"]


async def test_installed_programs_are_on_the_path_and_described(project):
    folders = ".venv/bin venv/bin node_modules/.bin ~/.local/bin"
    setup = f"set -- pytest jest mocha bun; for d in {folders}; do mkdir -p $d; echo echo $1 > $d/$1; chmod +x $d/$1; shift; done"  # noqa: E501
    tree = await project.commit()
    async with project.environment(tree, setup) as environment:
        result = await environment.run(shell("pytest; jest; mocha; bun; echo $NO_COLOR"), tree, 30)
    assert result.output.split() == ["pytest", "jest", "mocha", "bun", "1"]
    assert "/work/.venv/bin/pytest, " in environment.description
    assert "/home/sandbox/.local/bin/bun, " in environment.description
    assert ".venv, node_modules, venv" in environment.description


async def test_set_up_runs_in_a_repository_that_is_not_kept(project):
    result = await project.run(shell("cat listed; ls -A"), setup="git ls-tree --name-only HEAD > listed")
    assert result.output.split() == ["a.txt", "a.txt", "listed", "repro.sh"]


async def test_set_up_can_fetch_a_submodule(project):
    repo = project.repo
    library = repo.commit({"lib.txt": "library\n"})
    repo.git("bundle", "create", "lib.bundle", "HEAD")
    repo.commit({"lib.txt": None, ".gitmodules": '[submodule "lib"]\npath = my lib\nurl = /work/lib.bundle\n'})
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{library},my lib")
    tree = await project.tree(repo.git("commit-tree", "-m", "More", repo.git("write-tree")))
    async with project.environment(tree, "git -c protocol.file.allow=always submodule update --init") as environment:
        assert (await environment.run(shell("cat 'my lib/lib.txt'"), tree, 30)).output == "library\n"


async def test_the_output_can_be_opened_by_name(project):
    result = await project.run(shell("echo a > /dev/stderr; echo b > /dev/stdout"), setup="echo c > /dev/stderr")
    assert result.output == "a\nb\n"


async def test_a_data_folder_may_be_a_link(project, tmp_path):
    (tmp_path / "link").symlink_to(project.data)
    project.sandbox = Sandbox(tmp_path / "link/environments", 10**9)
    base, head = await project.commit({"gone": ""}), await project.commit({"gone": None})
    async with project.environment(base) as environment:
        assert (await environment.run(shell("ls"), head, 30)).output == "repro.sh\n"


async def test_python_writes_utf8_in_order_and_has_no_input(project):
    result = await project.run(python("import sys\nprint('é')\nprint('ü', file=sys.stderr)\nprint(sys.stdin.read())"))
    assert result.output == "é\nü\n\n"


async def test_a_program_that_is_missing_has_the_shells_exit_code(project):
    result = await project.run(Script(path="-a b/c.txt", text="x" * 500_000, command=("missing",), expected=""))
    assert (result.exit_code, result.limit) == (127, None)


@pytest.mark.parametrize("path", ["", ".", "/tmp/a.sh", "../a.sh", "a/../../b.sh", "a\0.sh", "\ud800.sh"])
async def test_a_script_path_outside_the_tree_is_refused(project, path):
    with pytest.raises(DiffproofError, match="path"):
        await project.run(Script.model_construct(path=path, text="", command=("true",)))


async def test_links_in_the_tree_or_from_set_up_never_lead_to_the_host(project, tmp_path):
    outside = tmp_path / "outside"
    (outside / "__pycache__").mkdir(parents=True)
    (outside / "canary").write_text("untouched")
    before = [(path, path.stat()) for path in (outside, *outside.iterdir())]
    (project.repo.path / "folder").symlink_to(outside)
    (project.repo.path / "file").symlink_to(outside / "canary")
    tree = await project.commit({"swapped/canary": "tracked"})
    async with project.environment(tree, f"rm -r swapped; ln -s {outside} swapped; ln -s {outside} made") as opened:
        paths = ("file", "folder/canary", "made/canary")
        results = [await opened.run(shell("cat swapped/canary", path), tree, 30) for path in paths]
    await project.sandbox.remove("acme/shop")
    assert [result.exit_code for result in results] == [0, 126, 126]
    assert results[0].output == "tracked"
    assert [(path, path.stat()) for path, _ in before] == before


def raw_tree(repo, *entries):
    """Writes a tree object without git's checks."""
    content = b"".join(f"{mode} {name}\0".encode() + bytes.fromhex(target) for mode, name, target in entries)
    return repo.git("hash-object", "-w", "-t", "tree", "--literally", "--stdin", input=content)


@pytest.mark.parametrize("kind", ["parent", "absolute", "link and folder"])
async def test_a_malformed_tree_writes_nothing_outside(project, tmp_path, kind):
    repo, outside = project.repo, tmp_path / "outside"
    outside.mkdir()
    blob = repo.git("hash-object", "-w", "--stdin", input=bytes(outside))
    inner = raw_tree(repo, ("100644", "canary", blob))
    entries = {
        "parent": [("40000", "..", raw_tree(repo, ("40000", "outside", inner)))],
        "absolute": [("100644", f"{outside}/canary", blob)],
        "link and folder": [("120000", "a", blob), ("40000", "a", inner)],
    }[kind]
    tree = await project.tree(repo.git("commit-tree", "-m", "Malformed", raw_tree(repo, *entries)))
    with pytest.raises(SourceError, match=r"git forbids|cannot be written"):
        await export_tree(tree, tmp_path / "export", 10**6)
    assert list(outside.iterdir()) == []


async def test_a_tree_that_is_too_large_is_not_written(project, tmp_path):
    with pytest.raises(SourceError, match="too large"):
        await export_tree(await project.commit({"a": "x" * 20_000}), tmp_path / "export", 10_000)
    assert not (tmp_path / "export").exists()


async def test_a_commit_is_exported_once_for_all_scripts(project, monkeypatch):
    exported = []

    async def counting(tree, *rest):
        exported.append(tree.commit)
        return await export_tree(tree, *rest)

    monkeypatch.setattr(environment_module, "export_tree", counting)
    base, head = await project.commit({"a": "1"}), await project.commit({"a": "2"})
    async with project.environment(base) as environment:
        outputs = [(await environment.run(shell("cat a"), side, 30)).output for side in (base, head, base, head)]
    assert (outputs, exported) == (["1", "2", "1", "2"], [base.commit, head.commit])
    assert len(project.kept()) == 1
