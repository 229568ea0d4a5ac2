"""One repository, as one installation of the App may use it."""

from bot.github.checks import Checks
from bot.github.posting import Posting
from bot.github.reading import Reading
from bot.github.threads import Threads


class Repository(Reading, Checks, Posting, Threads):
    """Made by `GitHubApp.repository`. What may pass later raises `Unavailable`, and what will not `GitHubRefused`."""
