"""Runs a script on one side of a change, and says what that shows."""

from bot.core.diff.names import is_prose
from bot.core.diff.paths import is_test
from bot.core.errors import DiffproofError
from bot.core.findings.reproduction import Execution, Script
from bot.core.findings.script_results import result_of, unknown_names, words_in
from bot.review.change_source import ChangeSource
from bot.review.script_output import fit_to_show
from bot.sandbox.interface import Environment, SetupFailed
from bot.source.git.tree import Tree

MAX_SCRIPT_SECONDS = 60
# How many characters are kept of a long output's start, and of its end, where a failure usually is.
_KEPT_AT_START = 800
_KEPT_AT_END = 2000
_MOST_FILES_COMPARED = 200


async def execute(
    environment: Environment, script: Script, tree: Tree, source: ChangeSource, max_seconds: float = MAX_SCRIPT_SECONDS
) -> Execution:
    """Runs a script on a tree. Raises DiffproofError if the sandbox cannot start it."""
    raw = await environment.run(script, tree, max_seconds)
    output = await fit_to_show(raw.output, source)
    return Execution(
        commit=tree.commit,
        # Once redacted, a line that a traceback quotes would no longer be known as the script's own.
        result=result_of(script, raw.exit_code, raw.limit, raw.output),
        exit_code=raw.exit_code,
        limit=raw.limit,
        output=_shorten(output.rstrip()),
        seconds=round(raw.seconds, 2),
    )


async def output_of(error: DiffproofError, source: ChangeSource) -> str:
    """Returns what a failed set-up printed, fit to show. Any other error has no output."""
    return (await fit_to_show(error.output, source)).rstrip() if isinstance(error, SetupFailed) else ""


async def lacks_the_code(source: ChangeSource, path: str, script: Script, base: Execution) -> bool:
    """Whether the script for a finding in this file broke on the base because the code is new.

    That is so if the change adds the file, or a name that the script uses and the base does not know.
    """
    if base.result != "other" or base.limit:
        return False
    if path in source.changes and source.changes[path].status == "added":
        return True
    unknown = unknown_names(script, base.output)
    # A test or a note mentions names that the base has always had.
    code = [change for change in source.changes.values() if not (is_test(change.path) or is_prose(change.path))]
    for change in code[: _MOST_FILES_COMPARED if unknown else 0]:
        new, old = await source.text(change.path, "new"), await source.text(change.path, "old")
        words_before = words_in(change.old_path, *old.lines) if old else set()
        if new and unknown & (words_in(change.path, *new.lines) - words_before):
            return True
    return False


def _shorten(output: str) -> str:
    left_out = len(output) - _KEPT_AT_START - _KEPT_AT_END
    if left_out <= 0:
        return output
    return f"{output[:_KEPT_AT_START]}\n[{left_out:,} characters not shown]\n{output[-_KEPT_AT_END:]}"
