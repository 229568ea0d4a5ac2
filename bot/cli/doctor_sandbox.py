"""The check of `diffproof doctor` that tries the sandbox."""

from bot.app.local_sandbox import new_sandbox
from bot.app.settings import Settings
from bot.cli.doctor_results import Result, Results
from bot.sandbox.interface import SandboxUnavailable

_NONE_LISTED = "DIFFPROOF_REPRODUCE_REPOSITORIES lists no repository"


async def check_sandbox(settings: Settings) -> Results:
    """A sandbox that does not work is a failure only if the operator has listed a repository for it."""
    listed = settings.reproduce_repositories
    try:
        await new_sandbox(settings).check()
    except SandboxUnavailable as error:
        if listed:
            raise
        text = f"{error.message} {_NONE_LISTED}, so a server does not need it."
        yield Result("Sandbox", text, error.remedy, is_warning=True)
    else:
        yield Result(
            "Sandbox", f"It works, and may run the code of {listed}." if listed else f"It works. {_NONE_LISTED}."
        )
