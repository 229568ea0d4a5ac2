"""An environment that a review has open."""

import asyncio
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from bot.core.errors import DiffproofError
from bot.core.findings.reproduction import Script
from bot.sandbox import folders, host, limits
from bot.sandbox.bubblewrap import Job
from bot.sandbox.build import MAX_TREE_BYTES
from bot.sandbox.interface import RawResult
from bot.sandbox.process import run_job
from bot.source.git.export import export_tree
from bot.source.git.tree import Tree
from bot.source.redaction import redact

_PROGRAMS = (
    *("python", "python3", "pytest", "node", "npm", "tsx", "vitest", "jest", "mocha", "deno", "bun"),
    *("ruby", "php", "perl", "java", "go", "cargo", "dotnet", "gcc", "g++", "make", "git", "bash"),
)
_MAX_NAMES = 30


@dataclass(slots=True)
class CachedEnvironment:
    """Implements `Environment`. Each commit is exported once, into `scratch`, and scripts only read it."""

    description: str
    folder: Path
    scratch: Path
    private: Sequence[Path]
    turns: asyncio.Semaphore
    _exported: set[str] = field(default_factory=set)
    _export_lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def installed(self) -> Path:
        return self.folder / "tree"

    async def run(self, script: Script, tree: Tree, max_seconds: float) -> RawResult:
        _validate(script)
        job = Job(script.command, script.path, script.text, limits.SCRIPT, self.folder, await self._export(tree))
        async with self.turns:
            return await run_job(job, self.private, max_seconds)

    async def _export(self, tree: Tree) -> Path:
        target = self.scratch / tree.commit
        async with self._export_lock:
            if tree.commit not in self._exported:
                # An earlier attempt may have failed halfway.
                await folders.delete(target)
                await export_tree(tree, target, MAX_TREE_BYTES)
                await folders.hand_over(target)
                self._exported.add(tree.commit)
        return target


def _validate(script: Script) -> None:
    path = PurePosixPath(script.path)
    if not path.parts or path.is_absolute() or ".." in path.parts:
        raise DiffproofError("A script's path must name a file inside the tree.")
    words = "".join([script.path, *script.command])
    if not script.command or "\0" in words or words.encode(errors="replace").decode() != words:
        raise DiffproofError("A script needs a command, and neither that nor its path may have a NUL or broken text.")


def describe(setup: str, folder: Path) -> str:
    """Tells the model what a script can count on."""
    left = sorted(name.encode(errors="replace").decode() for name in os.listdir(folder / "tree"))
    lines = [
        f"Set-up command: {setup.strip() or 'none'}",
        f"It left untracked files at or under: {', '.join(left[:_MAX_NAMES]) or 'nothing'}",
        "Whatever it built or copied from the source is the same on both sides. Only tracked files differ.",
        f"Programs on the PATH include: {', '.join(filter(None, (_locate(name, folder) for name in _PROGRAMS)))}",
        f"The tree is at {host.TREE}, without .git. It and /tmp are writable. The only network is localhost.",
    ]
    return redact("\n".join(lines))


def _locate(program: str, folder: Path) -> str | None:
    """Returns the path in the sandbox at which a program is found, if any."""
    for place in host.PATH.split(":"):
        if place in host.SYSTEM_PATH.split(":"):
            is_there = shutil.which(program, path=place) and host.is_shown(Path(place, program))
        else:
            inside = place.replace(host.TREE, "tree").replace(host.HOME, "home")
            is_there = os.path.lexists(folder / inside / program)
        if is_there:
            return f"{place}/{program}"
    return None
