"""Failures that a person can act on."""


class DiffproofError(Exception):
    """An error with a `message` that says what happened, and a `remedy` that says what to do.

    Both are safe to show: they contain no source and no secrets.
    """

    def __init__(self, message: str, remedy: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.remedy = remedy


class UsageError(DiffproofError):
    """A mistake in a command, a setting or the repository's config."""


class SourceError(DiffproofError):
    """The change cannot be read, and trying again will not help."""


class Unavailable(DiffproofError):
    """Something that we depend on is down or asks us to wait. The same work may succeed later."""

    def __init__(self, message: str, remedy: str = "", retry_after: float | None = None) -> None:
        super().__init__(message, remedy)
        self.retry_after = retry_after


class LimitReached(DiffproofError):
    """A budget does not allow the next call. `limit` is the name of its setting."""

    def __init__(self, limit: str, message: str, remedy: str = "") -> None:
        super().__init__(message, remedy)
        self.limit = limit


class RunRevoked(Exception):
    """Another worker now owns this run, so this worker may neither write nor post."""
