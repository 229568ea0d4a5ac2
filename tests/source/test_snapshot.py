import asyncio
import os
import random

import pytest

from bot.core.diff.change import Edit
from bot.core.diff.text import Text
from bot.core.errors import SourceError
from bot.source.git import tree as tree_module
from bot.source.git.edits import PatchReader
from tests.source.helpers import by_path, github_token, lose_object, numbered, open_snapshot

AWKWARD_LINES = [
    *(b"", b"a", b"b", b"}", b"  x", b"-- a/1", b"++ b/1", b"@@ -1 +1 @@", b"diff --git a/0 b/0", b"\\ No newline"),
    *(b"Binary files a and b differ", b"crlf\r", b"lone\rreturn", b"form\x0cfeed", b"caf\xe9", "a\u2028b".encode()),
]


def random_lines(rng, max_count):
    return [rng.choice([*AWKWARD_LINES, b"unique %d" % rng.getrandbits(30)]) for _ in range(rng.randint(0, max_count))]


def join_lines(rng, lines):
    return b"\n".join(lines) + rng.choice([b"\n", b"\n", b""])


@pytest.mark.parametrize("seed", range(6))
async def test_edits_rebuild_the_new_text_and_counts_match_git(repo, seed):
    rng = random.Random(seed)
    files = {f"d{number % 3}/f {number}": random_lines(rng, rng.choice([3, 60, 900])) for number in range(40)}
    base = repo.commit({path: join_lines(rng, lines) for path, lines in files.items()})
    for path, lines in files.items():
        for _ in range(rng.randint(0, 6)):
            at = rng.randint(0, len(lines))
            lines[at : at + rng.randint(0, 5)] = random_lines(rng, 5)
        content, moved = join_lines(rng, lines), {path: None}
        repo.write(rng.choice([{path: content}, {path: content}, moved, moved | {f"new/{path}": content}]))
    head = repo.commit({"added": join_lines(rng, random_lines(rng, 9))})
    fields, expected = iter(repo.git("diff", "--numstat", "-z", base, head).split("\0")[:-1]), {}
    for record in fields:
        added, deleted, path = record.split("\t")
        expected[(path, path) if path else (next(fields), next(fields))] = (int(added), int(deleted))

    async with open_snapshot(repo, base, head) as snapshot:
        assert {(c.old_path, c.path): (c.added, c.deleted) for c in snapshot.changes} == expected
        assert list(by_path(snapshot)) == sorted(by_path(snapshot))
        for change in snapshot.changes:
            old = await snapshot.old.text(change.old_path) or Text()
            new = await snapshot.new.text(change.path) or Text()
            rebuilt, position = [], 1
            for edit in change.edits:
                rebuilt += old.between(position, edit.old.start - 1)
                assert edit.new.start == len(rebuilt) + 1
                rebuilt += [new.lines[number - 1] for number in edit.new]
                position = edit.old.stop
            assert (*rebuilt, *old.lines[position - 1 :]) == new.lines


def test_a_patch_reads_the_same_in_chunks_of_any_size():
    patch = b"diff --git a/7 b/7\n--- a/7\n+++ b/7\n@@ -2,2 +2,2 @@ def f():\n a\n-" + b"x" * 999 + b"\n+y\n"
    for size in (1, 7, 500, 5000):
        reader = PatchReader()
        for start in range(0, len(patch), size):
            reader.feed(patch[start : start + size])
        reader.end_edit()
        assert reader.files == {7: [Edit(range(3, 4), range(3, 4))]}


async def test_any_name_is_listed_read_and_searched(repo):
    names = ["a b", 'q"uote', "é", "-rf", "new\nline", "tab\t", ":(glob)*", "back\\slash", os.fsdecode(b"caf\xe9")]
    base, head = repo.commit(), repo.commit({name: f"needle {number}\n" for number, name in enumerate(names)})
    shown = [*names[:-1], "caf\\xe9"]
    async with open_snapshot(repo, base, head) as snapshot:
        assert list(by_path(snapshot)) == sorted(shown) == await snapshot.new.files_containing(["needle"])
        assert [(await snapshot.new.text(name)).lines for name in shown] == [(f"needle {n}",) for n in range(9)]


async def test_one_name_cannot_hide_another(repo):
    head = repo.commit({os.fsdecode(b"a\xe9"): "evil\n", "a\\xe9": "good\n"})
    with pytest.raises(SourceError, match="told apart"):
        async with open_snapshot(repo, None, head):
            pass


async def test_modes_links_submodules_and_type_changes(repo):
    base = repo.commit({"run": "x\n", "becomes-link": "one\ntarget", "becomes-module": "1\n2\n", "moved": numbered(9)})
    repo.write({"becomes-link": None, "becomes-module": None, "moved": None, "there": numbered(9), "empty": ""})
    (repo.path / "run").chmod(0o755)
    (repo.path / "becomes-link").symlink_to("target")
    (repo.path / "link").symlink_to("run")
    repo.git("add", "--all")
    for name in ("module", "becomes-module"):
        repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},{name}")
    repo.git("commit", "-m", "Kinds")
    async with open_snapshot(repo, base, "HEAD") as snapshot:
        assert {c.path: (c.status, c.new_mode, c.added, c.deleted, c.unreadable) for c in snapshot.changes} == {
            "run": ("modified", "100755", 0, 0, None),
            "becomes-link": ("modified", "120000", 0, 1, None),
            "becomes-module": ("modified", "160000", 1, 2, None),
            "link": ("added", "120000", 1, 0, None),
            "module": ("added", "160000", 1, 0, None),
            "there": ("renamed", "100644", 0, 0, None),
            "empty": ("added", "100644", 0, 0, None),
        }
        assert (await snapshot.new.text("link")).lines == ("run",)
        assert (await snapshot.new.text("module")).lines == (f"Subproject commit {'1' * 40}",)


async def test_unreadable_files_do_not_stop_the_others(repo):
    base = repo.commit({"big": numbered(500), "lost": "1\n", "old": numbered(20, "x"), "bin": b"\0a", "was": b"\0w"})
    head = repo.commit(
        {"big": numbered(502), "huge": numbered(900, "h") + "end", "lost": "x 2\n", "lost-new": "x 3\n", "bin": b"\0b"}
        | {"old": None, "new": numbered(21, "x"), "was": None, "now": b"\0w", "bulk": b"\0" * 5000}
    )
    lose_object(repo, f"{head}:lost")
    lose_object(repo, f"{head}:lost-new")
    async with open_snapshot(repo, base, head, max_file_bytes=1000) as snapshot:
        assert {c.path: ((c.unreadable or "")[:7], c.added, len(c.edits)) for c in snapshot.changes} == {
            "big": ("too lar", 2, 0),
            "huge": ("too lar", 901, 0),
            "bulk": ("too lar", 0, 0),
            "lost": ("missing", 0, 0),
            "lost-new": ("missing", 0, 0),
            "bin": ("binary ", 0, 0),
            "now": ("", 0, 0),
            "new": ("", 1, 1),
        }
        assert [await snapshot.new.text(path) for path in ("big", "lost", "bin", "absent")] == [None] * 4
        assert await snapshot.new.files_containing(["x ", "line"]) == ["new"]


async def test_no_setting_of_the_repository_affects_the_diff(repo, tmp_path):
    base = repo.commit({"a.py": "one\n", ".gitattributes": "*.py -diff\n"})
    head = repo.commit({"a.py": "one\nevil\n"})
    repo.write({".git/info/attributes": "*.py diff=x\n* binary\n"})
    for key in ("diff.external", "diff.x.textconv"):
        repo.git("config", key, f"touch {tmp_path}/ran")
    repo.git("replace", repo.git("rev-parse", f"{head}:a.py"), repo.git("rev-parse", f"{base}:a.py"))
    async with open_snapshot(repo, base, head) as snapshot:
        assert snapshot.changes[0].edits == (Edit(range(2, 2), range(2, 3)),)
        assert (await snapshot.new.text("a.py")).lines == ("one", "evil")
        assert await snapshot.new.files_containing(["evil"]) == ["a.py"]
    assert not (tmp_path / "ran").exists()


async def test_too_many_files_are_refused_and_a_rename_counts_once(repo):
    base = repo.commit({f"a{n}": f"{n}\n" for n in range(3)})
    head = repo.commit({f"a{n}": None for n in range(3)} | {f"b{n}": f"{n}\n" for n in range(3)})
    async with open_snapshot(repo, base, head, max_files=3) as snapshot:
        assert len(snapshot.changes) == 3
    with pytest.raises(SourceError, match="limit is 2"):
        async with open_snapshot(repo, base, head, max_files=2):
            pass


async def test_no_base_is_the_empty_tree_and_no_change_is_empty(repo):
    head = repo.commit({"a": "1\n"})
    async with open_snapshot(repo, None, head) as snapshot:
        assert snapshot.old.commit == repo.git("mktree", input=b"")
        assert [change.status for change in snapshot.changes] == ["added"]
        assert await snapshot.old.files_containing(["1"]) == []
    async with open_snapshot(repo, head, head) as snapshot:
        assert snapshot.changes == ()


async def test_search_takes_needles_literally_and_has_a_deadline(repo, monkeypatch):
    head = repo.commit({"a": "parse(x.*)\n--all\n", "b": "parser\n"})
    async with open_snapshot(repo, None, head) as snapshot:
        search = snapshot.new.files_containing
        assert await search(["parse"]) == ["a", "b"]
        assert await search(["parse"], whole_word=True) == ["a"]
        assert await search([".*"]) == await search(["--all", "absent"]) == await search([")\n--all"]) == ["a"]
        assert await search([]) == await search(["", "\n"]) == []
        monkeypatch.setattr(tree_module, "SEARCH_SECONDS", 0)
        with pytest.raises(SourceError, match="did not finish"):
            await search(["parse"])


async def test_text_is_redacted_and_data_is_not(repo):
    head = repo.commit({"a": github_token()})
    async with open_snapshot(repo, None, head) as snapshot:
        assert (await snapshot.new.text("a")).lines == ("[REDACTED]",)
        assert await snapshot.new.data("a") == github_token().encode()


async def test_cancelled_reads_never_hand_one_file_to_the_reader_of_another(repo):
    files = {f"f{number}": b"%d," % number * 200_000 for number in range(8)}
    head, rng = repo.commit(files), random.Random(1)
    async with open_snapshot(repo, None, head) as snapshot:
        for _ in range(15):
            reads = {path: asyncio.create_task(snapshot.new.data(path)) for path in files}
            for path in rng.sample(list(files), 4):
                await asyncio.sleep(rng.random() / 500)
                reads.pop(path).cancel()
            assert all([await read == files[path] for path, read in reads.items()])
