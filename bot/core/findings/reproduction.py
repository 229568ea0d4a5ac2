"""A finding's reproduction: a script, and what happened when it ran. `script_results.py` judges those results.

The fields are stored, and published in the report, under these names.
"""

import shlex
from typing import Literal, Self

from bot.core.value import Value

MAX_ATTEMPTS = 3
# Only `reproduced` proves anything. `unavailable` means that the attempts could not be made or finished.
ReproductionStatus = Literal["reproduced", "not_reproduced", "unavailable"]
SandboxLimit = Literal["time", "memory", "processes", "disk", "output"]
# What one execution shows. `other` is any failure but the predicted one.
Result = Literal["passed", "failed_as_predicted", "other"]


class Script(Value):
    """A standalone script. It is written at `path`, and `command` runs in the root of the tree."""

    path: str
    text: str
    command: tuple[str, ...]
    # Text that the output has if the script fails because of the fault.
    expected: str

    @property
    def command_line(self) -> str:
        return shlex.join(self.command)


class Execution(Value):
    """One run of a script on one commit."""

    commit: str
    result: Result
    # None if a limit stopped it.
    exit_code: int | None
    limit: SandboxLimit | None = None
    # Standard output and standard error together: redacted, and shortened in the middle.
    output: str = ""
    seconds: float = 0


class Reproduction(Value):
    """The latest attempt to reproduce a finding."""

    status: ReproductionStatus
    # Why it is not reproduced, or the verifier's reason for accepting the script.
    reason: str = ""
    attempts: int = 0
    script: Script | None = None
    base: Execution | None = None
    head: Execution | None = None
    # The base lacks the code that the script uses, so the failure on the head is all the proof.
    code_is_new: bool = False
    # For one that is reproduced: the script's run on the latest of the heads that were pushed since.
    latest: Execution | None = None

    def execution_at(self, commit: str) -> Execution | None:
        """Returns the script's last run, if that was on this commit."""
        last = self.latest or self.head
        return last if last and last.commit == commit else None

    def as_of(self, head: str) -> Self:
        """Returns it without a later run on any other head, which says nothing about this one."""
        return self.model_copy(update={"latest": None}) if self.latest and self.latest.commit != head else self

    @property
    def passes_now(self) -> bool:
        return self.latest is not None and self.latest.result == "passed"
