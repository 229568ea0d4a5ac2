"""How a request to GitHub fails, besides `Unavailable`."""

from bot.core.errors import DiffproofError, Unavailable


class GitHubRefused(DiffproofError):
    """GitHub said no, and asking again will not help."""

    def __init__(self, message: str, remedy: str = "", status: int = 0) -> None:
        super().__init__(message, remedy)
        self.status = status

    @property
    def is_about_our_key(self) -> bool:
        """A wrong key or clock is the operator's to mend, and work that waits until then is not lost."""
        return self.status == 401


class OutcomeUnknown(Unavailable):
    """A write failed, yet may have taken effect. Read back before sending it again."""
