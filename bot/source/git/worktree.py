"""Records a working tree as a commit, in an index and an object folder of our own."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.core.diff.change import SUBMODULE_MODE
from bot.core.errors import UsageError
from bot.source.git.process import Git, GitError, borrow_objects, decode_path, split_fields
from bot.source.redaction import redact

# A larger file is hashed but not copied.
_MAX_COPIED_BYTES = 256 * 1024 * 1024
_SETTINGS = {
    "core.splitIndex": "false",
    "core.untrackedCache": "false",
    "core.safecrlf": "false",
    "core.compression": "1",
    "core.looseCompression": "1",
    "core.fsync": "none",
}
_SIGNATURE = "Diffproof <> 0 +0000"


@dataclass(frozen=True, slots=True)
class RecordedTree:
    """A working tree as a commit. `withheld` gives, by path, why a file's content was left out of the objects."""

    commit: str
    withheld: dict[bytes, str]
    # The submodules whose own working tree differs from their commit. No commit of this repository can record that.
    edited_submodules: tuple[bytes, ...] = ()


async def record_working_tree(git: Git, head: str | None, scratch: Path, hidden_folder: str | None) -> RecordedTree:
    """Records the working tree as a commit in `scratch`, or returns `head` if nothing differs from it.

    `git` must run at the top of the working tree, and `scratch` must contain an object folder that borrows the
    repository's. Files in `hidden_folder` are not staged.
    """
    with suppress(FileNotFoundError):
        # The copy keeps the index's time, by which git tells the entries that it may trust.
        shutil.copy2(await git.rev_parse_path("--git-path", "index"), scratch / "index")
    filters = await _filter_names(git)
    filters_off = {}
    for name in filters:
        filters_off[f"filter.{name}.clean"] = ""
        filters_off[f"filter.{name}.process"] = ""
        filters_off[f"filter.{name}.required"] = "false"
    git = git.with_settings(
        _SETTINGS | filters_off, GIT_INDEX_FILE=str(scratch / "index"), GIT_OBJECT_DIRECTORY=str(scratch / "objects")
    )
    try:
        withheld = await _stage_all(git, filters, hidden_folder)
        tree = await git.output("write-tree", "--missing-ok")
        edited = tuple(
            [path for path in await _list_submodules(git) if await _has_edits(git.folder, path, hidden_folder)]
        )
    except GitError as error:
        cause = next((line for line in error.stderr.splitlines() if line.startswith("error:")), error.message)
        raise UsageError(
            f"The working tree cannot be read: {redact(cause)}",
            "Fix or ignore that file, or review a commit with --head.",
        ) from None
    if head and tree == await git.output("rev-parse", f"{head}^{{tree}}"):
        return RecordedTree(head, {}, edited)
    body = f"tree {tree}\nauthor {_SIGNATURE}\ncommitter {_SIGNATURE}\n\nWorking tree\n"
    commit = await git.output("hash-object", "-t", "commit", "-w", "--stdin", stdin=body.encode())
    return RecordedTree(commit, withheld, edited)


async def _list_submodules(git: Git) -> list[bytes]:
    entries = split_fields(await git.run("ls-files", "-z", "--stage"))
    return [entry.partition(b"\t")[2] for entry in entries if entry.startswith(SUBMODULE_MODE.encode())]


async def _has_edits(top: Path, submodule: bytes, hidden_folder: str | None) -> bool:
    """Whether a submodule that is checked out has uncommitted edits or new files, at any depth.

    It is recorded like any other working tree, because `git status` would run its filters.
    """
    folder, prefix = top / os.fsdecode(submodule), f"{decode_path(submodule)}/"
    if not (folder / ".git").exists():
        return False
    git = Git.as_user(folder)
    if (await git.rev_parse_path("--show-toplevel")).resolve() != folder.resolve():
        return False
    head = await git.resolve_commit("HEAD")
    hidden_within = hidden_folder.removeprefix(prefix) if hidden_folder and hidden_folder.startswith(prefix) else None
    with TemporaryDirectory(prefix="diffproof-") as name:
        scratch = Path(name)
        borrow_objects(scratch / "objects", await git.rev_parse_path("--git-path", "objects"))
        recorded = await record_working_tree(git, head, scratch, hidden_within)
    return recorded.commit != head or bool(recorded.edited_submodules)


async def _stage_all(git: Git, filters: set[str], hidden_folder: str | None) -> dict[bytes, str]:
    """Stages what `git add --all` would, without running a filter or entering a submodule.

    Returns the files whose content was withheld, with the reasons.
    """
    fields = split_fields(await git.run("diff-files", "-z", "--name-status", "--ignore-submodules=dirty"))
    # The fields alternate between a status and a path.
    tracked = dict(zip(fields[1::2], fields[::2], strict=True))
    await _update_index(git, [path for path, status in tracked.items() if status == b"D"], "--force-remove")
    untracked = split_fields(await git.run("ls-files", "-z", "--others", "--exclude-standard"))
    paths = [path for path, status in tracked.items() if status != b"D"] + untracked
    paths = [path for path in paths if not (hidden_folder and decode_path(path).startswith(hidden_folder))]
    files = [path for path in paths if not path.endswith(b"/")]
    withheld = await _find_withheld(git, files, filters)
    await _update_index(git, [path for path in files if path not in withheld], "--add", "--remove", "--replace")
    await _update_index(git, list(withheld), "--add", "--remove", "--replace", "--info-only")
    for nested in (path for path in paths if path.endswith(b"/")):
        # A nested repository counts as a submodule. One without commits has nothing to record.
        with suppress(GitError):
            await _update_index(git, [nested[:-1]], "--add", "--replace")
    return withheld


async def _find_withheld(git: Git, paths: Sequence[bytes], filters: set[str]) -> dict[bytes, str]:
    """Returns the files whose content must not be copied, with the reasons."""
    reasons = {}
    for path in paths:
        with suppress(OSError):
            if (size := (git.folder / os.fsdecode(path)).lstat().st_size) > _MAX_COPIED_BYTES:
                reasons[path] = f"too large ({size:,} bytes)"
    if filters and paths:
        # A filter may encrypt: what lies in the working tree is then not meant to leave it.
        fields = split_fields(await git.run("check-attr", "-z", "--stdin", "filter", stdin=_join_fields(paths)))
        # The fields come in threes: the path, the attribute and its value.
        for path, name in zip(fields[::3], map(os.fsdecode, fields[2::3]), strict=True):
            if name in filters:
                reasons[path] = f"stored through the git filter {name}, which is not run; commit it first"
    return reasons


async def _filter_names(git: Git) -> set[str]:
    """Returns the names of the configured filters that git would run when it stages a file."""
    keys = await git.run("config", "-z", "--name-only", "--get-regexp", r"^filter\..*\.(clean|process)$", ok=(0, 1))
    return {os.fsdecode(key).removeprefix("filter.").rpartition(".")[0] for key in split_fields(keys)}


async def _update_index(git: Git, paths: Sequence[bytes], *options: str) -> None:
    if paths:
        await git.run("update-index", *options, "-z", "--stdin", stdin=_join_fields(paths))


def _join_fields(paths: Sequence[bytes]) -> bytes:
    return b"".join(path + b"\0" for path in paths)
