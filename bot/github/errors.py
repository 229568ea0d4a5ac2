"""How a request to GitHub fails, besides `Unavailable`."""

from bot.core.errors import DiffproofError, Unavailable


class GitHubRefused(DiffproofError):
    """GitHub said no, and asking again will not help."""

    def __init__(self, message: str, remedy: str = "", status: int = 0) -> None:
        super().__init__(message, remedy)
        self.status = status


class OutcomeUnknown(Unavailable):
    """A write failed, yet may have taken effect. Read back before sending it again."""
