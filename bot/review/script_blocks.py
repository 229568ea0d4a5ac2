"""Writes a script and its outputs for the model."""

from bot.core.findings.reproduction import Execution, Reproduction, Script
from bot.core.markup import tag, truncate


def show_attempt(reproduction: Reproduction, max_bytes: int) -> str:
    """Writes a script with what it did on both sides. The script is never cut, so it may exceed `max_bytes`."""
    assert reproduction.script is not None
    sides = {"the base": reproduction.base, "the head": reproduction.head}
    outputs = [_show_output(execution, side, max_bytes // 2) for side, execution in sides.items() if execution]
    remark = ["The base seems to lack the code that the script uses."] if reproduction.code_is_new else []
    return "\n".join([_show_script(reproduction.script), *outputs, *remark])


def show_rerun(script: Script, execution: Execution, max_bytes: int) -> str:
    """Writes, for the verifier of an earlier finding, its script and what that does now."""
    if execution.result == "passed":
        remark = (
            "A script reproduced this on an earlier version, and it passes now. That is evidence of a fix, and no "
            "proof: the author controls the code that it runs. Check in the source that the fault itself is gone, and "
            "not only this script's case."
        )
    else:
        remark = "A script reproduced this on an earlier version, and it still fails in the same way."
    shown = truncate(script.text, max_bytes // 2)
    script_block = _show_script(script.model_copy(update={"text": shown}))
    return "\n".join([remark, script_block, _show_output(execution, "the head", max_bytes // 2)])


def _show_script(script: Script) -> str:
    return tag(
        "excerpt", script.text, why="the script", at=script.path, command=script.command_line, expects=script.expected
    )


def _show_output(execution: Execution, side: str, max_bytes: int) -> str:
    ending = f"stopped at the limit on {execution.limit}" if execution.limit else f"exit code {execution.exit_code}"
    # The end of an output says the most.
    return tag("excerpt", execution.output[-max(max_bytes, 1) :], why=f"its output on {side}", ended=ending)
