"""The errors of requests to GitHub.

A temporary failure is an `Unavailable`, and a permanent one is a `GitHubRefused`.
"""

from bot.core.errors import DiffproofError, Unavailable


class GitHubRefused(DiffproofError):
    """GitHub refused the request, and sending it again would not help."""

    def __init__(self, message: str, remedy: str = "", status: int = 0) -> None:
        super().__init__(message, remedy)
        self.status = status

    @property
    def is_auth_failure(self) -> bool:
        """Whether the App's key or the clock is wrong. The operator can fix that, so jobs wait rather than fail."""
        return self.status == 401

    def mentions(self, *phrases: str) -> bool:
        """Whether the message contains any of these lower-case phrases."""
        return any(phrase in self.message.lower() for phrase in phrases)


class NotFound(GitHubRefused):
    """GitHub did not find the object. If it is new, the replica that answered may not have it yet."""


class Unprocessable(GitHubRefused):
    """GitHub understood the request but cannot process it, as with a bad anchor or a diff that is too large."""


class OutcomeUnknown(Unavailable):
    """A write failed, but may have taken effect. Check whether it did before sending it again."""


class RateLimited(Unavailable):
    """GitHub has told the installation to wait."""

    def __init__(self, seconds: float) -> None:
        super().__init__("GitHub's rate limit has been reached.", f"Try again in {seconds:.0f} seconds.", seconds)


class WriteLimitReached(Unavailable):
    """A write was not sent, because the installation has made as many as GitHub allows in a minute."""

    def __init__(self, seconds: float) -> None:
        super().__init__("This minute's writes to GitHub are used up.", f"Try again in {seconds:.0f} seconds.", seconds)
