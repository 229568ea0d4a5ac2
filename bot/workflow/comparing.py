"""Compares two commits. GitHub is asked first, as that needs no fetch, and git where GitHub will not answer."""

from collections.abc import Iterator
from contextlib import contextmanager

from bot.app.logs import log
from bot.core.diff.comparison import Comparison, Parents
from bot.core.errors import Unavailable
from bot.github.errors import NotFound, RateLimited, Unprocessable
from bot.github.repository import Repository
from bot.server.runtime import Runtime


async def compare(runtime: Runtime, repository: Repository, base: str, head: str) -> Comparison:
    with _unless_github_fails():
        return await repository.compare(base, head)
    return await runtime.mirror_at(repository).compare(base, head)


async def history(runtime: Runtime, repository: Repository, base: str, head: str) -> Parents:
    """Returns the parents of every commit that the head has and the base lacks."""
    with _unless_github_fails():
        return await repository.history(base, head)
    return (await runtime.mirror_at(repository).compare(base, head)).parents


@contextmanager
def _unless_github_fails() -> Iterator[None]:
    """Ends the block if GitHub cannot compare. Too large a diff can fail with any status, or time out."""
    try:
        yield
    except RateLimited:
        raise
    except (NotFound, Unprocessable, Unavailable) as error:
        log.info("The commits are compared with git: %s", error.message)
