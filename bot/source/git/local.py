"""Opens a change in a repository on this machine. The repository is only ever read."""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.core.config.globs import is_selected
from bot.core.config.limits import Limits
from bot.core.diff.change import FileChange
from bot.core.diff.comparison import MAX_MESSAGES
from bot.core.errors import UsageError
from bot.source.git.objects import open_objects
from bot.source.git.path_names import safe_name
from bot.source.git.process import Git, GitError, borrow_objects, decode_path
from bot.source.git.snapshot import Snapshot, read_snapshot
from bot.source.git.worktree import RecordedTree, record_working_tree
from bot.source.redaction import redact

_SUBMODULE_EDITED = "the submodule has uncommitted edits, which are no part of this repository"
_SUBMODULE_REMEDY = "Review them with `diffproof review --repo SUBMODULE`, and commit or stash them there."
TRUNK_NAMES = ("main", "master", "trunk", "develop")
_TRUNKS = (
    "refs/remotes/origin/HEAD",
    *(f"refs/{namespace}/{name}" for name in TRUNK_NAMES for namespace in ("heads", "remotes/origin")),
)


@dataclass(frozen=True, slots=True)
class LocalChange:
    """A local change, and what git knows about it."""

    snapshot: Snapshot
    # The common git folder, which linked worktrees share.
    git_folder: str
    branch: str
    # The redacted messages of the commits under review, oldest first.
    messages: tuple[str, ...]
    # The paths that were named, from the top of the repository.
    paths: tuple[str, ...]
    merge_bases: tuple[str, ...]


@asynccontextmanager
async def open_local(
    repo: Path,
    *,
    base: str | None,
    head: str | None,
    whole: bool,
    data_dir: Path,
    limits: Limits,
    paths: Sequence[str] = (),
) -> AsyncIterator[LocalChange]:
    """Opens the change from the merge base of `base` and `head` to `head`.

    `head` defaults to the working tree, and `base` to the trunk. With `whole`, every file counts as added; if there are
    `paths`, only those do. The snapshot can be read until the context ends.
    """
    git, has_work_tree, prefix = await _open_repository(repo)
    named_paths = tuple(_path_from_top(path, git.folder, prefix) for path in paths)
    hidden_folder = _data_folder_within(git.folder, data_dir) if has_work_tree else None
    uses_work_tree = has_work_tree and head is None
    if uses_work_tree:
        # This is None on a branch that has no commit yet.
        tip = await git.resolve_commit("HEAD")
    else:
        tip = await _require_commit(git, "HEAD" if head is None else head)
    # The base commit, from which the rules of the review are read.
    rules: str | None
    if base is not None:
        rules = await _require_commit(git, base)
    elif whole:
        rules = tip
    else:
        rules = await _find_trunk(git, required=tip is not None)
    merge_bases = () if whole or rules is None else await _find_merge_bases(git, rules, tip, uses_work_tree)
    old = merge_bases[0] if merge_bases else None

    with TemporaryDirectory(prefix="diffproof-") as name:
        scratch = Path(name)
        borrow_objects(scratch / "objects", await git.rev_parse_path("--git-path", "objects"))
        if tip and not uses_work_tree:
            new = RecordedTree(tip, withheld={})
        else:
            new = await record_working_tree(git, tip, scratch, hidden_folder)
        object_format = await git.output("rev-parse", "--show-object-format")
        async with open_objects(scratch / "objects", object_format, limits, hidden_folder) as objects:
            within = named_paths if whole else ()
            try:
                snapshot = await read_snapshot(objects, base=old, head=new.commit, rules=rules, within=within)
            except GitError as error:
                raise UsageError(
                    f"This clone lacks objects that the review needs ({error.message}).",
                    "In a partial clone, run `git diff` on the same range to fetch them; otherwise run `git fsck`.",
                ) from None
            yield LocalChange(
                snapshot=_with_edited_submodules(_with_withheld_reasons(snapshot, new), new, within),
                git_folder=_printable(str((await git.rev_parse_path("--git-common-dir")).resolve())),
                branch=_printable(await _branch_name(git, head)),
                messages=await _commit_messages(git, rules, tip) if old and rules and tip else (),
                paths=named_paths,
                merge_bases=merge_bases,
            )


async def find_clone(repo: Path) -> tuple[str, str]:
    """Returns a repository's `LocalChange.git_folder`, and the name under which its user commits."""
    git, _, _ = await _open_repository(repo)
    user = await git.output("config", "--default", "the user of this clone", "--get", "user.name")
    return _printable(str((await git.rev_parse_path("--git-common-dir")).resolve())), _printable(user)


async def has_commit(repo: Path, revision: str) -> bool:
    return bool(revision) and await Git.as_user(repo).resolve_commit(revision) is not None


async def remote_urls(repo: Path) -> list[str]:
    settings = await Git.as_user(repo).output("config", "--get-regexp", r"^remote\..*\.url$", ok=(0, 1))
    return [line.partition(" ")[2] for line in settings.splitlines()]


async def _open_repository(repo: Path) -> tuple[Git, bool, str]:
    """Returns git at the top of the repository, whether that has a working tree, and `repo` relative to the top."""
    remedy = "Run the command inside a repository, or name one with --repo."
    if not repo.is_dir():
        raise UsageError(f"{repo} is not a folder.", remedy)
    git = Git.as_user(repo)
    try:
        answer = await git.output("rev-parse", "--is-inside-work-tree", "--show-prefix")
    except GitError as error:
        if "safe.directory" in error.stderr:
            raise UsageError(f"{repo} belongs to another user.", "Add it to git's safe.directory setting.") from None
        if "not a git repository" in error.stderr:
            raise UsageError(f"{repo} is not a git repository.", remedy) from None
        raise UsageError(f"{repo} cannot be opened: {error.message}", remedy) from None
    inside, _, prefix = answer.partition("\n")
    if inside != "true":
        return git, False, ""
    return Git.as_user(await git.rev_parse_path("--show-toplevel")), True, prefix


def _path_from_top(path: str, top: Path, prefix: str) -> str:
    """Returns the name, from the top of the repository, of a path that was given in the folder `prefix`."""
    relative = os.path.relpath(os.path.realpath(path), top) if os.path.isabs(path) else os.path.normpath(prefix + path)
    return safe_name(_printable(relative))


def _data_folder_within(top: Path, data_dir: Path) -> str | None:
    """Returns our data folder relative to the repository, with a final slash, or None if it lies outside."""
    top, data_dir = top.resolve(), data_dir.resolve()
    if data_dir == top:
        raise UsageError("The data folder is the repository itself.", "Set DIFFPROOF_DATA_DIR to another folder.")
    return _printable(f"{data_dir.relative_to(top).as_posix()}/") if data_dir.is_relative_to(top) else None


async def _require_commit(git: Git, revision: str) -> str:
    if commit := await git.resolve_commit(revision):
        return commit
    raise UsageError(
        f"{revision!r} names no commit in this repository.", "Give one branch, tag or commit, and fetch it if need be."
    )


async def _find_trunk(git: Git, *, required: bool) -> str | None:
    """Returns the commit of the repository's main branch, going by the usual names."""
    for name in _TRUNKS:
        if commit := await git.resolve_commit(name):
            return commit
    if required:
        raise UsageError(
            f"No trunk was found: there is no origin/HEAD, {', '.join(TRUNK_NAMES)}.", "Name the base with --base."
        )
    return None


async def _find_merge_bases(git: Git, base: str, tip: str | None, uses_work_tree: bool) -> tuple[str, ...]:
    parents = [tip] if tip else []
    # In the middle of a merge the working tree descends from both sides.
    if uses_work_tree and (merge_head := await git.resolve_commit("MERGE_HEAD")):
        parents.append(merge_head)
    if parents and (found := await git.output("merge-base", "--all", base, *parents, ok=(0, 1))):
        return tuple(found.split())
    if await git.output("rev-parse", "--is-shallow-repository") == "true":
        raise UsageError(
            "The base and the head have no common history in this shallow clone.", "Run `git fetch --unshallow`."
        )
    raise UsageError(
        "The base and the head have no common history.", "Name another base with --base, or review all with --all."
    )


async def _branch_name(git: Git, head: str | None) -> str:
    if head not in (None, "HEAD", "@"):
        return str(head)
    name = await git.output("symbolic-ref", "--quiet", "HEAD", ok=(0, 1))
    return name.removeprefix("refs/heads/") or "HEAD"


async def _commit_messages(git: Git, base: str, tip: str) -> tuple[str, ...]:
    options = ("-z", "--format=%B", "--encoding=UTF-8", "--no-show-signature", f"--max-count={MAX_MESSAGES}")
    log = (await git.run("log", *options, "--reverse", f"{base}..{tip}", "--")).decode(errors="replace")
    messages = [message.strip() for message in log.split("\0") if message.strip()]
    return await asyncio.to_thread(lambda: tuple(map(redact, messages)))


def _with_withheld_reasons(snapshot: Snapshot, recorded: RecordedTree) -> Snapshot:
    """Gives each file that was left out of the recorded working tree its true reason, in place of "missing"."""
    withheld = {snapshot.new.names.name_of(path): reason for path, reason in recorded.withheld.items()}
    changes = []
    for change in snapshot.changes:
        if change.unreadable and change.path in withheld:
            change = replace(change, unreadable=withheld[change.path])
        changes.append(change)
    return replace(snapshot, changes=tuple(changes))


def _with_edited_submodules(snapshot: Snapshot, recorded: RecordedTree, within: tuple[str, ...]) -> Snapshot:
    """Makes each submodule with edits of its own an unreviewed change, whether or not its commit has moved."""
    changes = {change.path: change for change in snapshot.changes}
    for path in map(snapshot.new.names.name_of, recorded.edited_submodules):
        if (entry := snapshot.new.entries.get(path)) and is_selected(within, path):
            same_commit = FileChange(path, path, "modified", entry.mode, entry.mode, entry.blob, entry.blob)
            change = changes.get(path, same_commit)
            changes[path] = replace(change, edits=(), unreadable=_SUBMODULE_EDITED, remedy=_SUBMODULE_REMEDY)
    return replace(snapshot, changes=tuple(changes[path] for path in sorted(changes)))


def _printable(name: str) -> str:
    """Returns a name from the file system with its undecodable bytes written as escapes."""
    return decode_path(os.fsencode(name))
