import shutil

import pytest

from bot.core.config.limits import Limits
from bot.core.errors import UsageError
from bot.source.git.local import open_local
from testkit.repo import GitRepo
from tests.source.helpers import by_path, github_token


@pytest.fixture(autouse=True)
def no_user_config(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def feature(repo):
    """On a branch that adds b, while main has moved on."""
    repo.commit({"a": "1\n", "sub/s": "s\n", ".gitignore": "*.log\n"})
    repo.git("branch", "feature")
    repo.commit({"on-main": "m\n"})
    repo.git("switch", "feature")
    repo.commit({"b": "2\n"}, message=f"Add b\n\n{github_token()}")
    return repo


def open_change(path, base=None, head=None, whole=False, data_dir=None):
    return open_local(path, base=base, head=head, whole=whole, data_dir=data_dir or path / "data", limits=Limits())


async def statuses(path, **options):
    async with open_change(path, **options) as local:
        return {change.path: change.status for change in local.snapshot.changes}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


async def test_a_clean_tree_is_head_against_its_merge_base(feature):
    async with open_change(feature.path / "sub") as local:
        assert local.snapshot.new.commit == feature.git("rev-parse", "HEAD")
        assert local.snapshot.rules.commit == feature.git("rev-parse", "main")
        assert list(by_path(local.snapshot)) == ["b"]
        assert (local.branch, local.messages) == ("feature", ("Add b\n\n[REDACTED]",))


@pytest.mark.parametrize("split_index", ["true", "false"])
async def test_the_working_tree_is_read_and_nothing_is_changed_or_run(feature, tmp_path, split_index):
    feature.git("config", "core.splitIndex", split_index)
    feature.write({"staged": "s1\n", "intended": "i\n"})
    feature.git("add", "staged")
    feature.git("add", "--intent-to-add", "intended")
    feature.write({"a": "x\n", "sub/s": None, "-new *": "n\n", "x.log": "ignored\n", "data/db": "ours\n"})
    hook = feature.path / ".git/hooks/post-index-change"
    feature.write({hook: f"#!/bin/sh\ntouch {tmp_path}/ran\n"})
    hook.chmod(0o755)
    feature.git("config", "core.fsmonitor", hook)
    before = contents(feature.path)
    added = dict.fromkeys(["b", "staged", "intended", "-new *"], "added")
    assert await statuses(feature.path) == added | {"a": "modified", "sub/s": "deleted"}
    assert contents(feature.path) == before
    assert not (tmp_path / "ran").exists()


async def test_the_same_content_has_the_same_id(feature):
    ids = []
    for content in ("x\n", "y\n", "x\n"):
        feature.write({"a": content, "data/db": str(ids)})
        async with open_change(feature.path) as local:
            ids.append(local.snapshot.new.commit)
    assert ids[0] == ids[2] != ids[1]


async def test_the_data_folder_is_left_out_even_if_committed(feature):
    feature.commit({"data/.env": "needle\n", "database": "d\n"})
    async with open_change(feature.path, head="HEAD") as local:
        assert list(by_path(local.snapshot)) == ["b", "database"]
        assert await local.snapshot.new.text("data/.env") is None
        assert await local.snapshot.new.files_containing(["needle"]) == []


async def test_a_filter_is_not_run_and_what_it_would_hide_is_not_read(feature, tmp_path):
    feature.git("config", "filter.crypt.clean", f"touch {tmp_path}/ran")
    feature.git("config", "filter.crypt.required", "true")
    feature.write({".gitattributes": "*.key filter=crypt\n", "a.key": "plain\n"})
    async with open_change(feature.path) as local:
        assert "filter crypt" in by_path(local.snapshot)["a.key"].unreadable
        assert await local.snapshot.new.text("a.key") is None
    assert not (tmp_path / "ran").exists()


async def test_converted_line_endings_are_no_change(feature):
    feature.git("config", "core.autocrlf", "true")
    feature.write({"a": "1\r\n"})
    assert await statuses(feature.path) == {"b": "added"}


async def test_files_and_folders_that_swap_kinds(feature):
    feature.write({"a": None, "a/inner": "i\n"})
    shutil.rmtree(feature.path / "sub")
    (feature.path / "sub").symlink_to("a")
    expected = {"a": "deleted", "a/inner": "added", "b": "added", "sub": "added", "sub/s": "deleted"}
    assert await statuses(feature.path) == expected


async def test_nested_repositories(feature):
    GitRepo(feature.path / "unborn").write({"x": "x\n"})
    GitRepo(feature.path / "nested").commit({"x": "x\n"})
    async with open_change(feature.path) as local:
        assert {c.path: c.new_mode for c in local.snapshot.changes} == {"b": "100644", "nested": "160000"}


async def test_files_outside_a_sparse_checkout_are_not_deleted(feature):
    feature.git("sparse-checkout", "set", "--sparse-index", "elsewhere")
    feature.write({"c": "3\n"})
    assert await statuses(feature.path) == {"b": "added", "c": "added"}


async def test_a_merge_in_progress_shows_its_conflicts_and_not_the_trunk(feature):
    feature.commit({"on-main": "ours\n"})
    feature.git("switch", "main")
    feature.commit({"theirs": "t\n"})
    feature.git("switch", "feature")
    with pytest.raises(RuntimeError):
        feature.git("merge", "main")
    async with open_change(feature.path) as local:
        assert list(by_path(local.snapshot)) == ["b", "on-main"]
        assert (await local.snapshot.new.text("on-main")).lines[0].startswith("<" * 7)


async def test_linked_worktree_and_bare_clone(feature, tmp_path):
    feature.git("worktree", "add", "-b", "other", tmp_path / 'li:n"ked é')
    feature.git("clone", "--bare", ".", tmp_path / 'ba:r"e é')
    (tmp_path / 'li:n"ked é/c').write_text("3\n")
    async with open_change(feature.path) as first, open_change(tmp_path / 'li:n"ked é') as second:
        assert (first.git_folder, "other") == (second.git_folder, second.branch)
        assert list(by_path(second.snapshot)) == ["b", "c"]
    assert await statuses(tmp_path / 'ba:r"e é') == {"b": "added"}


async def test_an_unborn_branch_and_a_whole_audit(repo):
    assert await statuses(repo.path) == {}
    repo.write({"a": "1\n"})
    assert await statuses(repo.path) == {"a": "added"}
    head = repo.commit()
    repo.git("branch", "--move", "odd")
    async with open_change(repo.path, whole=True) as local:
        assert (list(by_path(local.snapshot)), local.snapshot.rules.commit) == (["a"], head)
    with pytest.raises(UsageError, match="No trunk"):
        await statuses(repo.path)


async def test_a_sha256_repository(repo):
    shutil.rmtree(repo.path / ".git")
    repo.git("init", "--object-format=sha256", "--initial-branch=main")
    repo.commit({"a": "1\n"})
    repo.write({"a": "2\n"})
    assert await statuses(repo.path) == {"a": "modified"}


async def test_a_partial_clone_fetches_nothing(feature, tmp_path):
    feature.commit({"a": "changed\n"})
    feature.git("config", "uploadpack.allowFilter", "true")
    feature.git("clone", "--filter=blob:none", feature.path.as_uri(), tmp_path / "partial")
    before = contents(tmp_path / "partial")
    async with open_change(tmp_path / "partial", base="origin/main") as local:
        assert {c.path: c.unreadable for c in local.snapshot.changes} == {"a": "missing from this clone", "b": None}
    assert contents(tmp_path / "partial") == before
    feature.git("clone", "--filter=tree:0", feature.path.as_uri(), tmp_path / "treeless")
    with pytest.raises(UsageError, match="lacks objects"):
        await statuses(tmp_path / "treeless", base="origin/main")


async def test_no_common_history(feature, tmp_path):
    feature.git("clone", "--depth=1", "--no-single-branch", feature.path.as_uri(), tmp_path / "shallow")
    with pytest.raises(UsageError, match="shallow"):
        await statuses(tmp_path / "shallow", base="origin/main")
    feature.git("switch", "--orphan", "alone")
    feature.commit({"z": "z\n"})
    with pytest.raises(UsageError, match="no common history"):
        await statuses(feature.path)


@pytest.mark.parametrize("revision", ["--output=x", "-h", "absent", "", "^main", "main..feature", "main:a"])
async def test_a_bad_revision(feature, revision):
    for option in ("base", "head"):
        with pytest.raises(UsageError, match="names no commit"):
            await statuses(feature.path, **{option: revision})


async def test_not_a_repository(tmp_path):
    (tmp_path / "plain").mkdir()
    for name, message in (("plain", "not a git repository"), ("absent", "not a folder")):
        with pytest.raises(UsageError, match=message):
            await statuses(tmp_path / name)
