"""The App's JWT, and the installation tokens that it buys."""

import time
from collections.abc import Mapping

import jwt
from cachetools import TLRUCache

from bot.core.errors import UsageError
from bot.github.api import Api
from bot.github.connection import Connection, Credential
from bot.github.errors import GitHubRefused, NotFound, Unprocessable
from bot.github.locks import Locks
from bot.github.replies import InstallationToken, parse
from bot.github.throttle import Throttle

# GitHub allows ten minutes; a minute at either end is left for clocks that differ.
_JWT_BACKDATED = 60
_JWT_LIFE = 540
_JWT_REUSED = 300
# Whoever is handed a token, such as a long git fetch, has this many seconds to use it.
_TOKEN_MARGIN = 600
_TOKEN_SETTLES = 60


class AppKey:
    def __init__(self, app_id: int, private_key: str) -> None:
        self._app_id = app_id
        self._private_key = private_key
        self._signed: Credential | None = None

    async def credential(self) -> Credential:
        now = int(time.time())
        if self._signed is None or self._signed.rejected or now >= self._signed.renew_at:
            self._signed = Credential("app", self._sign(now), renew_at=now + _JWT_REUSED)
        return self._signed

    def _sign(self, now: int) -> str:
        claims = {"iss": str(self._app_id), "iat": now - _JWT_BACKDATED, "exp": now + _JWT_LIFE}
        try:
            return jwt.encode(claims, self._private_key, algorithm="RS256")
        except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
            raise UsageError(
                "The App's private key is not an RSA private key in PEM form.",
                "Generate one in the App's settings, and set DIFFPROOF_PRIVATE_KEY_FILE to the file.",
            ) from None


class Tokens:
    """Each token reaches one repository, so a leaked one opens no other."""

    def __init__(self, connection: Connection, key: AppKey, throttle: Throttle) -> None:
        self._connection = connection
        self._key = key
        self._throttle = throttle
        self._locks = Locks()
        self._cache: TLRUCache[tuple[int, int], Credential] = TLRUCache(
            4096, ttu=lambda _key, token, _now: token.renew_at, timer=connection.clock
        )

    async def credential(self, installation: int, repository_id: int) -> Credential:
        key = (installation, repository_id)
        async with self._locks.of(key):
            token = self._cache.get(key)
            if token is None or token.rejected:
                token = self._cache[key] = await self.mint(installation, {"repository_ids": [repository_id]})
            return token

    async def mint(self, installation: int, narrowed_to: Mapping[str, object]) -> Credential:
        """Asks for a new token. gidgethub's own helper for that cannot narrow one."""
        # Asking twice does no harm: a token whose answer was lost just expires.
        api = Api(self._connection, self._key.credential, self._throttle, effect="read")
        try:
            reply = await api.post(f"/app/installations/{installation}/access_tokens", data=narrowed_to)
        except NotFound:
            raise GitHubRefused("The App has been uninstalled from this account.", "Install it again.", 404) from None
        except Unprocessable:
            raise GitHubRefused(
                "The repository is gone, or the App no longer has access to it.",
                "Add the repository to the App's installation.",
                422,
            ) from None
        issued, now = parse(InstallationToken, reply), self._connection.clock()
        expires = issued.expires_at.timestamp()
        return Credential(
            "installation",
            issued.token,
            issued.permissions,
            renew_at=expires - min(_TOKEN_MARGIN, (expires - now) / 2),
            settling_until=now + _TOKEN_SETTLES,
        )
