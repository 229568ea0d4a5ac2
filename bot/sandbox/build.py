"""Builds an environment: runs the set-up command on a tree, and keeps what that adds."""

import asyncio
import os
import shutil
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from bot.core.diff.change import SUBMODULE_MODE
from bot.sandbox import folders, limits
from bot.sandbox.bubblewrap import Job
from bot.sandbox.interface import RawResult, SetupFailed
from bot.sandbox.process import run_job
from bot.source.git.export import export_tree
from bot.source.git.tree import Tree
from bot.source.redaction import redact

MAX_TREE_BYTES = 2_000_000_000
_SHOWN_LINES = 40
_SHOWN_CHARACTERS = 4000
_COMMAND_FILE = "/tmp/setup.sh"
# Installers such as husky and setuptools-scm fail outside a repository. This one has one commit, and is not kept.
# The arguments are its submodules, which `git add` would take for empty folders.
_RUN_IN_A_REPOSITORY = f"""{{
    git init && git add --all --force
    for submodule; do git update-index --add --cacheinfo "$submodule"; done
    git -c user.name=sandbox -c user.email=sandbox@localhost -c maintenance.auto=false commit --quiet --message Set-up
}} > /dev/null 2>&1
exec "$(command -v bash || echo sh)" -e {_COMMAND_FILE}
"""
_REMEDY = "Correct `reproduce.setup` in the config. It runs in a fresh copy of the tree, without root or credentials."


async def set_up(folder: Path, setup: str, tree: Tree, private: Sequence[Path], max_seconds: float) -> None:
    """Fills an empty folder with `tree`, for the untracked files that the command leaves, and `home`.

    Raises SetupFailed if the command fails.
    """
    deadline = time.monotonic() + max_seconds
    tracked = await export_tree(tree, folder / "tree", MAX_TREE_BYTES)
    for name in ("home", "tmp", "shm"):
        (folder / name).mkdir()
    await folders.hand_over(*folder.iterdir())
    submodules = [f"{each.mode},{each.blob},{path}" for path, each in tracked.items() if each.mode == SUBMODULE_MODE]
    command = ("sh", "-c", _RUN_IN_A_REPOSITORY, "sh", *submodules) if setup.strip() else ("true",)
    job = Job(command, _COMMAND_FILE, setup, limits.SETUP, folder, tracked=None)
    result = await run_job(job, private, deadline - time.monotonic())
    if result.exit_code != 0:
        raise await asyncio.to_thread(_failure, result)
    await folders.make_accessible(folder)
    for name in ("tmp", "shm", "tree/.git"):
        await folders.delete(folder / name)
    await asyncio.to_thread(_remove_tracked, folder / "tree", tracked)


def _failure(result: RawResult) -> SetupFailed:
    lines = redact(result.output).splitlines()[-_SHOWN_LINES:]
    output = "\n".join(lines)[-_SHOWN_CHARACTERS:]
    if result.limit:
        message = f"The set-up command was stopped at the limit on {result.limit}."
        return SetupFailed(message, "Make `reproduce.setup` in the config install or build less.", output)
    return SetupFailed(f"The set-up command failed with exit code {result.exit_code}.", _REMEDY, output)


def _remove_tracked(root: Path, tracked: Collection[Path]) -> None:
    """Removes the tracked files, Python's compiled copies of them, and the folders that are then empty.

    Each side brings its own files, so one that it has deleted must not show from below.
    """
    parents = {parent for path in tracked for parent in path.parents}
    # The command may have replaced a folder with a link.
    real = {parent for parent in parents if os.path.realpath(root / parent) == str(root / parent)}
    for path in tracked:
        if path.parent in real:
            with suppress(OSError):
                (root / path).unlink()
    for parent in sorted(real, reverse=True):
        shutil.rmtree(root / parent / "__pycache__", ignore_errors=True)
        if parent.parts:
            with suppress(OSError):
                (root / parent).rmdir()
