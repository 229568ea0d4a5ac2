"""`diffproof reproduce`: prints a finding's script, runs it again, and says what that shows."""

import textwrap

from bot.app.local_reproduction import ReproduceRequest, find_finding, run_again, script_of
from bot.app.settings import Settings
from bot.core.findings.reproduction import Execution, Result, Script
from bot.core.findings.script_results import why_not_proved
from bot.render.reproduction import is_reproduced
from bot.render.sanitize import escape_invisible, escape_to_one_line

_EXIT_CODES: dict[Result, int] = {"passed": 0, "failed_as_predicted": 1, "other": 3}


async def reproduce_and_print(settings: Settings, request: ReproduceRequest) -> int:
    """Returns the exit code: 1 while the script fails as predicted, 0 once it passes, and 3 for anything else."""
    found = await find_finding(settings, request)
    finding, script = found.finding, script_of(found.finding)
    print(escape_to_one_line(f"Finding {finding.id} in {finding.path}: {finding.title}"))
    if finding.reproduction and finding.reproduction.status != "reproduced":
        print(escape_to_one_line(f"The review did not prove it with this script. {finding.reproduction.reason}"))
    _print_block(f"Script ({script.path})", script.text)
    _print_block("Command", script.command_line)
    execution = await run_again(settings, request, script, found.base)
    _print_block("Output", execution.output.rstrip() or "(none)")
    print()
    print(escape_to_one_line(_outcome(script, execution, request.head or "the working tree")))
    if not is_reproduced(finding):
        print("This script never proved the fault, so that says nothing about the finding.")
        return _EXIT_CODES["other"]
    return _EXIT_CODES[execution.result]


def _print_block(heading: str, text: str) -> None:
    """Prints text behind a bar, so that none of its lines can be taken for one of ours."""
    quoted = textwrap.indent(escape_invisible(text).rstrip("\n"), "│ ", lambda _: True)
    print(f"\n{escape_to_one_line(heading)}\n{quoted}", flush=True)


def _outcome(script: Script, execution: Execution, where: str) -> str:
    if execution.result == "passed":
        return f"On {where}, the script passes."
    if execution.result == "failed_as_predicted":
        return f"On {where}, the script fails as predicted."
    return why_not_proved(script, None, execution, code_is_new=False)
