"""What all requests about one repository share: its name, its token and its installation's throttle."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeVar

from bot.github.api import Api, Effect, Guard
from bot.github.connection import Connection, CredentialSource
from bot.github.errors import OutcomeUnknown
from bot.github.recent import RecentWrites
from bot.github.throttle import Throttle
from bot.github.values import (
    Identity,
)

T = TypeVar("T")

# The seconds to wait before checking whether a failed write took effect. GitHub may finish a request after it has
# returned an error, and a replica shows the result later still.
READ_BACK_WAITS = (4, 8)


@dataclass(eq=False)
class RepositoryAccess:
    """The fields of `Repository`, and the means of making a request that its parts use."""

    installation: int
    id: int
    full_name: str
    recent: RecentWrites = field(repr=False)
    _app_id: int = field(repr=False)
    _identity: Callable[[], Awaitable[Identity]] = field(repr=False)
    _connection: Connection = field(repr=False)
    _credentials: CredentialSource = field(repr=False)
    _throttle: Throttle = field(repr=False)

    async def token(self) -> str:
        """Returns a token for git. Call this before each use, because tokens are renewed ahead of their expiry."""
        return (await self._credentials()).secret

    def has_writes_to_spare(self) -> bool:
        """Whether the installation is far enough below its limit on writes to make an optional one."""
        return self._throttle.has_writes_to_spare(self._connection.clock())

    async def retry_unknown_outcome(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Runs `attempt`, and runs it again after a wait if a write in it had an unknown outcome.

        Before it writes again, `attempt` must check whether the earlier write took effect.
        """
        for wait in READ_BACK_WAITS:
            try:
                return await attempt()
            except OutcomeUnknown:
                await self._connection.sleep(wait)
        return await attempt()

    @property
    def _url(self) -> str:
        return f"/repos/{self.full_name}"

    def _api(self, guard: Guard | None = None, *, effect: Effect | None = None) -> Api:
        return Api(self._connection, self._credentials, self._throttle, effect=effect, guard=guard)
