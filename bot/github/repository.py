"""The client for one repository, acting as one installation of the App."""

from bot.github.repository_checks import RepositoryChecks
from bot.github.repository_comments import RepositoryComments
from bot.github.repository_reads import RepositoryReads


class Repository(RepositoryReads, RepositoryChecks, RepositoryComments):
    """Reads and writes one repository's pull requests, checks and comments.

    Get one from `GitHubApp.repository`. Its methods raise `Unavailable` for a temporary failure, and `GitHubRefused`
    for a permanent one.
    """
