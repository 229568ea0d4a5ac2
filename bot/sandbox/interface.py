"""What a review needs of the sandbox."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from bot.core.errors import DiffproofError
from bot.core.findings.reproduction import SandboxLimit, Script
from bot.source.git.tree import Tree


class SandboxUnavailable(DiffproofError):
    """The sandbox does not work on this host, or could not start. Nothing was run without it."""


class SetupFailed(DiffproofError):
    """The set-up command failed. `output` is the redacted end of what it printed."""

    def __init__(self, message: str, remedy: str, output: str) -> None:
        super().__init__(message, remedy)
        self.output = output


@dataclass(frozen=True, slots=True)
class RawResult:
    """How a command ended. `output` is standard output and standard error together, and is not yet redacted."""

    # None if a limit stopped it.
    exit_code: int | None
    limit: SandboxLimit | None
    output: str
    seconds: float


class Environment(Protocol):
    """A tree after its set-up command. It is not pruned while it is open."""

    @property
    def installed(self) -> Path:
        """The folder with the untracked files that the command left in the tree. Its links may point anywhere."""

    @property
    def description(self) -> str:
        """A few lines for the model: the set-up command, what it left, and which interpreters there are."""

    async def run(self, script: Script, tree: Tree, max_seconds: float) -> RawResult:
        """Runs a script on a scratch copy with this tree's files. Raises DiffproofError if it cannot be started."""


# Opens the environment for a tree, and sets it up within some seconds if it is not cached. Raises DiffproofError.
OpenEnvironment = Callable[[Tree, float], AbstractAsyncContextManager[Environment]]
