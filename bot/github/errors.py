"""How a request to GitHub fails. What may pass is an `Unavailable`, and what will not is a `GitHubRefused`."""

from bot.core.errors import DiffproofError, Unavailable


class GitHubRefused(DiffproofError):
    """GitHub said no."""

    def __init__(self, message: str, remedy: str = "", status: int = 0) -> None:
        super().__init__(message, remedy)
        self.status = status

    @property
    def is_about_our_key(self) -> bool:
        """Whether the App's key or the clock is wrong. The operator can mend that, so work waits for it."""
        return self.status == 401

    def says(self, *phrases: str) -> bool:
        return any(phrase in self.message.lower() for phrase in phrases)


class NotFound(GitHubRefused):
    """GitHub does not show it. If it is new, the replica that answered may not have it yet."""


class Unprocessable(GitHubRefused):
    """GitHub understood the request and will not carry it out, as with a bad anchor or a diff that is too large."""


class OutcomeUnknown(Unavailable):
    """A write failed, yet may have taken effect. Read back before sending it again."""


class RateLimited(Unavailable):
    """GitHub has told the installation to wait."""

    def __init__(self, seconds: float) -> None:
        super().__init__("GitHub's rate limit has been reached.", f"Try again in {seconds:.0f} seconds.", seconds)


class WritesUsedUp(Unavailable):
    """We held a write back, because the installation has made as many as GitHub allows in a minute."""

    def __init__(self, seconds: float) -> None:
        super().__init__("This minute's writes to GitHub are used up.", f"Try again in {seconds:.0f} seconds.", seconds)
