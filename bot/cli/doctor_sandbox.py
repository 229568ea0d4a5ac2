"""The check of `diffproof doctor` that tries the sandbox."""

from bot.app.settings import Settings
from bot.cli.doctor_results import Result, Results
from bot.sandbox.interface import SandboxUnavailable
from bot.sandbox.sandbox import Sandbox

_NONE_LISTED = "DIFFPROOF_REPRODUCE_REPOSITORIES lists no repository"


async def check_sandbox(settings: Settings) -> Results:
    """A sandbox that does not work is a failure only if the operator has listed a repository for it."""
    listed = settings.reproduce_repositories
    try:
        await Sandbox(settings.environments, settings.max_environment_bytes).check()
    except SandboxUnavailable as error:
        if listed:
            raise
        text = f"{error.message} Only the command line's reproductions need it, as {_NONE_LISTED}."
        yield Result("Sandbox", text, error.remedy, is_warning=True)
    else:
        yield Result(
            "Sandbox", f"It works, and may run the code of {listed}." if listed else f"It works. {_NONE_LISTED}."
        )
