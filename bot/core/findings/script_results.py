"""Decides what a script's output proves."""

import re

from bot.core.findings.reproduction import Execution, Result, SandboxLimit, Script

# The environment has the default branch's dependencies. So a module that is missing says nothing about a change.
_IMPORT_ERROR = re.compile(
    r"^[E \t]*(?:ModuleNotFoundError|ImportError)\b"
    r"|Cannot find (?:module|package)\b|MODULE_NOT_FOUND|does not provide an export named|Failed to resolve import"
    r"|cannot load such file|NoClassDefFoundError|ClassNotFoundException",
    re.MULTILINE,
)
# How interpreters and argument parsers say that they do not know a name.
_UNKNOWN_NAME = re.compile(
    r"no (?:attribute|module|such)|not (?:defined|found|provide|a function|a constructor)|cannot (?:import|find|load)"
    r"|unexpected keyword|unrecognized|invalid choice|unknown|undefined|uninitialized constant",
    re.IGNORECASE,
)
# A shell's exit codes for a program that cannot be started or found.
_NOT_STARTED = (126, 127)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def result_of(script: Script, exit_code: int | None, limit: SandboxLimit | None, output: str) -> Result:
    """Says whether a script passed, failed in the way that it predicts, or did anything else."""
    if limit or exit_code is None:
        return "other"
    if exit_code == 0:
        return "passed"
    message = without_echo(script, output)
    if exit_code in _NOT_STARTED or _IMPORT_ERROR.search(message):
        return "other"
    return "failed_as_predicted" if _has_expected(message, script) else "other"


def without_echo(script: Script, output: str) -> str:
    """Removes from an output the script's own lines, and the arguments of its command that have the expected text.

    A traceback quotes the line that failed, so it would show an assertion's message whatever the error was.
    """
    output = _COLOUR.sub("", output)
    own_lines = {line.strip() for line in script.text.splitlines()} - {script.expected}
    output = "\n".join(line for line in output.splitlines() if line.strip() not in own_lines)
    # Test runners put line numbers and marks before what they quote. Node's puts `error: ` before a message in quotes.
    for line in sorted({*own_lines, *script.command} - {script.expected}, key=len, reverse=True):
        if _has_expected(line, script):
            output = re.sub(f"(?<!error: ){re.escape(line)}", "", output)
    return output


def unknown_names(script: Script, output: str) -> set[str]:
    """Returns the script's words that an output says do not exist."""
    complaints = filter(_UNKNOWN_NAME.search, without_echo(script, output).splitlines())
    return words_in(*complaints) & words_in(script.text, *script.command)


def words_in(*texts: str) -> set[str]:
    return set(re.findall(r"\w+", "\n".join(texts)))


def why_not_proved(script: Script, base: Execution | None, head: Execution, code_is_new: bool) -> str:
    """Returns why these executions do not show the fault, or "" if they do."""
    if head.result == "passed":
        return "The script passes on the head."
    if head.result == "other":
        return f"On the head, the script {_describe_failure(script, head)}, which proves nothing."
    assert base is not None
    if base.result == "failed_as_predicted":
        return "The script fails on the base too, which proves nothing."
    if base.result == "other" and not code_is_new:
        return f"On the base, the script {_describe_failure(script, base)}, so nothing shows that it can pass."
    return ""


def _describe_failure(script: Script, execution: Execution) -> str:
    if execution.limit:
        return f"was stopped at the limit on {execution.limit}"
    if execution.exit_code in _NOT_STARTED:
        return "could not be started"
    if _IMPORT_ERROR.search(without_echo(script, execution.output)):
        return "ended in an import error"
    return "failed without the expected text"


def _has_expected(text: str, script: Script) -> bool:
    """Spacing does not matter. The model's record is redacted, so a placeholder in it stands for any text."""
    parts = [" ".join(part.split()) for part in script.expected.split("[REDACTED]") if part.strip()]
    rest = " ".join(text.split())
    for part in parts:
        _, found, rest = rest.partition(part)
        if not found:
            return False
    return bool(parts)
