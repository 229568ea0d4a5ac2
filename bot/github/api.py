"""gidgethub's client, with our credentials, pacing and retries in its hooks."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Literal, TypeVar

import aiohttp
from gidgethub import HTTPException
from gidgethub.aiohttp import GitHubAPI
from yarl import URL

from bot.core.errors import Unavailable
from bot.github.connection import Connection, Credential, CredentialSource, on_same_host
from bot.github.errors import GitHubRefused, OutcomeUnknown, RateLimited
from bot.github.failures import NO_ANSWER, Failure
from bot.github.replies import Reply, complaint_in, parse
from bot.github.throttle import Throttle
from bot.network import TRUST_REMEDY

Model = TypeVar("Model", bound=Reply)
Guard = Callable[[], Awaitable[object]]
# What sending a request twice does: nothing at all, the same again, or something new.
Effect = Literal["read", "repeatable", "create"]
Response = tuple[int, Mapping[str, str], bytes]

API_VERSION = "2022-11-28"
# GitHub itself ends a request after 10 seconds; the rest is for a slow network.
TIMEOUT_SECONDS = 30
# A longer wait for a rate limit is left to the job queue, so that one installation cannot occupy every worker.
PATIENCE_SECONDS = 3
OUTAGE_WAITS = (0.5, 1.5, 4)
SETTLING_WAITS = (1, 3, 10, 30)
_AFTER_OUTAGE = 15
_EFFECTS: dict[str, Effect] = {"GET": "read", "POST": "create"}
_REDIRECTS = (301, 302, 307, 308)
_MOST_REDIRECTS = 3
# aiohttp's own timer swallows a cancellation that comes together with it, as both do when a frozen process wakes.
_NO_TIMER = aiohttp.ClientTimeout(total=None)


@dataclass
class _Retries:
    """What one request has left."""

    patience: float = PATIENCE_SECONDS
    outage: list[float] = field(default_factory=lambda: list(OUTAGE_WAITS))
    settling: list[float] = field(default_factory=lambda: list(SETTLING_WAITS))
    has_renewed: bool = False


class Api(GitHubAPI):
    """Sends one request at a time, and raises the errors of `bot.github.errors`. Make one for each operation.

    `effect` overrides what the method implies. `guard` runs before each attempt, after any wait.
    """

    def __init__(
        self,
        connection: Connection,
        credentials: CredentialSource | None = None,
        throttle: Throttle | None = None,
        *,
        effect: Effect | None = None,
        guard: Guard | None = None,
        base_url: str = "",
    ) -> None:
        super().__init__(connection.session, "Diffproof", base_url=base_url or connection.hosts.rest)
        self._connection = connection
        self._credentials = credentials
        self._throttle = throttle or Throttle()
        self._effect = effect
        self._guard = guard
        self._retries = _Retries()
        self._credential: Credential | None = None
        self._failure = Failure(NO_ANSWER, "")

    async def read(self, model: type[Model], url: str, **variables: str | int) -> Model:
        """Gets one object. `url` is a URI template, so that no value can pass for more of the address."""
        return parse(model, await self.getitem(url, _as_text(variables)))

    async def read_all(
        self, model: type[Model], url: str, key: str | None = None, **variables: str | int
    ) -> AsyncIterator[Model]:
        """Yields the items of a list, which some endpoints put under `key`. A page is fetched when it is reached."""
        async for item in self.getiter(
            f"{url}{'&' if '?' in url else '?'}per_page=100", _as_text(variables), iterable_key=key
        ):
            yield parse(model, item)

    async def sleep(self, seconds: float) -> None:
        await self._connection.sleep(seconds)

    async def manage_rate_limit(self, *, method: str, url: str) -> None:
        """Waits out a short rate limit, and counts a write against the installation's minute."""
        if wait := self._throttle.held_for(self._connection.clock()):
            if wait > self._retries.patience:
                raise RateLimited(wait)
            self._retries.patience -= wait
            await self.sleep(wait)
        if self._effect_of(method) != "read":
            self._throttle.count_write(self._connection.clock())

    async def handle_rate_limit_error(self, *, method: str, url: str, exception: HTTPException, attempt: int) -> bool:
        """Prepares another attempt, or raises our own error. gidgethub calls this for failures of every kind."""
        failure, now = self._failure, self._connection.clock()
        if failure.is_outage:
            await self._wait_out_outage(failure, self._effect_of(method))
        elif failure.is_rate_limit:
            self._throttle.hold(now, failure.asked_wait(now))
        elif failure.is_suspension:
            remedy = "An owner of the account can lift the suspension in the installation's settings."
            raise Unavailable("The App's installation is suspended.", remedy, _AFTER_OUTAGE) from None
        elif not (self._credential and await self._recover_credential(failure, self._credential)):
            raise failure.refusal(f"{method} {URL(url).path.removeprefix('/api/v3')}") from None
        return True

    async def _request(self, method: str, url: str, headers: Mapping[str, str], body: bytes = b"") -> Response:
        """Makes one attempt. A failure is kept for the hook, and gidgethub is told only that there was one.

        Its own errors drop GitHub's reasons, and it cannot take a missing answer, a proxy's page or a status like 520.
        """
        url = on_same_host(self.base_url, url)
        self._credential = credential = await self._credentials() if self._credentials else None
        if self._guard:
            await self._guard()
        headers = {**headers, "x-github-api-version": API_VERSION}
        if credential:
            headers["authorization"] = credential.authorization
        outcome = await self._follow_redirects(method, url, headers, body)
        if isinstance(outcome, Failure):
            self._failure = outcome
            return HTTPStatus.BAD_GATEWAY, {}, b""
        self._retries = _Retries()
        self._throttle.succeeded()
        if credential:
            credential.settling_until = 0
        return outcome

    async def _follow_redirects(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes
    ) -> Response | Failure:
        """Follows redirects itself, because aiohttp would turn a POST into a GET that looks like success."""
        for _ in range(_MOST_REDIRECTS + 1):
            outcome = await self._exchange(method, url, headers, body)
            if not (isinstance(outcome, Failure) and outcome.status in _REDIRECTS and "location" in outcome.headers):
                break
            url = on_same_host(url, outcome.headers["location"])
        return outcome

    async def _exchange(self, method: str, url: str, headers: Mapping[str, str], body: bytes) -> Response | Failure:
        started, status = time.monotonic(), NO_ANSWER
        try:
            async with (
                asyncio.timeout(TIMEOUT_SECONDS),
                self._session.request(
                    method,
                    URL(url, encoded=True),
                    headers=headers,
                    data=body or None,
                    allow_redirects=False,
                    timeout=_NO_TIMER,
                ) as response,
            ):
                raw, status = await response.read(), response.status
        except aiohttp.ClientConnectorCertificateError as error:
            raise _untrusted(error) from None
        except (aiohttp.ClientError, TimeoutError) as error:
            # Only the kind: aiohttp's errors carry the request's headers.
            return Failure(NO_ANSWER, type(error).__name__)
        finally:
            if self._connection.on_request:
                self._connection.on_request(method, status, time.monotonic() - started)
        return _outcome_of((status, response.headers, raw), self._credential)

    def _effect_of(self, method: str) -> Effect:
        return self._effect or _EFFECTS.get(method, "repeatable")

    async def _wait_out_outage(self, failure: Failure, effect: Effect) -> None:
        retries, asked = self._retries, failure.asked_wait(self._connection.clock()) or 0
        if effect == "create" or not retries.outage or asked > retries.patience:
            raise (OutcomeUnknown if effect == "create" else Unavailable)(
                f"GitHub is not answering properly ({failure.summary}).", "Try again later.", max(asked, _AFTER_OUTAGE)
            ) from None
        retries.patience -= asked
        await self.sleep(max(asked, retries.outage.pop(0)))

    async def _recover_credential(self, failure: Failure, credential: Credential) -> bool:
        """Gives a new token time to settle, or has a rejected one renewed. Returns whether to try again."""
        retries, status = self._retries, failure.status
        is_doubtful = status == 401 or (status == 403 and not failure.asks_more_than(credential.permissions))
        if is_doubtful and retries.settling and self._connection.clock() < credential.settling_until:
            await self.sleep(retries.settling.pop(0))
            return True
        if status != 401:
            return False
        credential.rejected = True
        if retries.has_renewed or credential.kind == "user":
            raise _rejected(credential, failure) from None
        retries.has_renewed = True
        return True


def _as_text(variables: Mapping[str, str | int]) -> dict[str, str]:
    return {name: str(value) for name, value in variables.items()}


def _outcome_of(response: Response, credential: Credential | None) -> Response | Failure:
    """Returns a success in a form that gidgethub can decode, or else the failure."""
    status, headers, raw = response
    if status in (202, 204):
        return status, {}, b""
    if status not in (200, 201):
        complaint = complaint_in(raw)
        return Failure(status, complaint.replace(credential.secret, "[token]") if credential else complaint, headers)
    try:
        json.loads(raw.decode())
    except ValueError:
        return Failure(NO_ANSWER, "the answer is not JSON")
    return status, {"content-type": "application/json", "link": headers.get("link", "")}, raw


def _rejected(credential: Credential, failure: Failure) -> GitHubRefused | Unavailable:
    if credential.kind == "user":
        return GitHubRefused("Your GitHub sign-in has expired.", "Sign in again.", 401)
    if credential.kind == "installation":
        return Unavailable("GitHub does not accept the token that it has issued.", "Try again later.", _AFTER_OUTAGE)
    return GitHubRefused(
        f"GitHub does not accept the App's key ({failure.summary}).",
        "Check DIFFPROOF_APP_ID, the private key and this machine's clock.",
        401,
    )


def _untrusted(error: aiohttp.ClientConnectorCertificateError) -> Unavailable:
    reason = getattr(error.certificate_error, "verify_message", None) or "it could not be verified"
    return Unavailable(
        f"The TLS certificate of {error.host} is not trusted ({reason.rstrip('.')}).",
        TRUST_REMEDY,
        _AFTER_OUTAGE,
    )
