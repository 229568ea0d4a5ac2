"""Extends gidgethub's client with our credentials, rate limiting and retries."""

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
from bot.github.connection import Connection, Credential, CredentialSource, resolve_on_same_host
from bot.github.errors import GitHubRefused, OutcomeUnknown, RateLimited
from bot.github.failures import NO_ANSWER, Failure
from bot.github.responses import GitHubObject, parse, parse_error_message
from bot.github.throttle import Throttle
from bot.network import UNTRUSTED_CERTIFICATE_REMEDY

Model = TypeVar("Model", bound=GitHubObject)
# Runs before each attempt, and can raise to stop the request from being sent.
Guard = Callable[[], Awaitable[object]]
# A request either changes nothing, makes a change that is safe to repeat, or creates something new each time.
Effect = Literal["read", "repeatable", "create"]
Response = tuple[int, Mapping[str, str], bytes]

API_VERSION = "2022-11-28"
# GitHub itself ends a request after 10 seconds; the rest is for a slow network.
TIMEOUT_SECONDS = 30
# A longer wait for a rate limit is left to the job queue, so that one installation cannot occupy every worker.
MAX_WAIT_SECONDS = 3
# The seconds before each retry: while GitHub is down, and while it does not yet accept a new token.
OUTAGE_WAITS = (0.5, 1.5, 4)
NEW_TOKEN_WAITS = (1, 3, 10, 30)
# How long the job queue is told to wait once those retries have failed.
_RETRY_LATER_SECONDS = 15
_EFFECT_BY_METHOD: dict[str, Effect] = {"GET": "read", "POST": "create"}
_REDIRECTS = (301, 302, 307, 308)
_MAX_REDIRECTS = 3
# aiohttp's own timeout is turned off. It swallows a cancellation that arrives at the same moment, which happens when
# a frozen process wakes.
_NO_TIMEOUT = aiohttp.ClientTimeout(total=None)


@dataclass
class _Retries:
    """The waits and retries that one request has not yet used."""

    wait_seconds_left: float = MAX_WAIT_SECONDS
    outage_waits: list[float] = field(default_factory=lambda: list(OUTAGE_WAITS))
    new_token_waits: list[float] = field(default_factory=lambda: list(NEW_TOKEN_WAITS))
    has_renewed: bool = False


class Api(GitHubAPI):
    """Sends requests to GitHub, and raises the errors of `bot.github.errors`.

    It handles one request at a time, so make one for each operation. `effect` overrides what the HTTP method implies.
    `guard` runs before each attempt, after any wait.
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
        # The latest attempt's credential and failure, which `_request` leaves for `handle_rate_limit_error`.
        self._credential: Credential | None = None
        self._failure = Failure(NO_ANSWER, "")

    async def read(self, model: type[Model], url: str, **variables: str | int) -> Model:
        """Gets one object.

        `url` is a URI template. Its `variables` are escaped, so that no value can change the rest of the address.
        """
        return parse(model, await self.getitem(url, _as_text(variables)))

    async def read_all(
        self, model: type[Model], url: str, key: str | None = None, **variables: str | int
    ) -> AsyncIterator[Model]:
        """Yields the items of a list, which some endpoints put under `key`. A page is fetched when it is reached."""
        separator = "&" if "?" in url else "?"
        async for item in self.getiter(f"{url}{separator}per_page=100", _as_text(variables), iterable_key=key):
            yield parse(model, item)

    async def sleep(self, seconds: float) -> None:
        await self._connection.sleep(seconds)

    async def manage_rate_limit(self, *, method: str, url: str) -> None:
        """Waits out a short rate limit, and counts a write against the installation's limit.

        gidgethub calls this before each attempt.
        """
        if wait := self._throttle.pause_left(self._connection.clock()):
            if wait > self._retries.wait_seconds_left:
                raise RateLimited(wait)
            self._retries.wait_seconds_left -= wait
            await self.sleep(wait)
        if self._effect_of(method) != "read":
            self._throttle.count_write(self._connection.clock())

    async def handle_rate_limit_error(self, *, method: str, url: str, exception: HTTPException, attempt: int) -> bool:
        """Prepares another attempt and returns True, or raises our own error.

        Despite its name, gidgethub calls this for failures of every kind.
        """
        failure, now = self._failure, self._connection.clock()
        if failure.is_outage:
            await self._wait_out_outage(failure, self._effect_of(method))
        elif failure.is_rate_limit:
            self._throttle.pause(now, failure.retry_after(now))
        elif failure.is_suspension:
            remedy = "An owner of the account can lift the suspension in the installation's settings."
            raise Unavailable("The App's installation is suspended.", remedy, _RETRY_LATER_SECONDS) from None
        elif not (self._credential and await self._recover_credential(failure, self._credential)):
            raise failure.refusal(f"{method} {URL(url).path.removeprefix('/api/v3')}") from None
        return True

    async def _request(self, method: str, url: str, headers: Mapping[str, str], body: bytes = b"") -> Response:
        """Makes one attempt.

        A failure is saved for `handle_rate_limit_error`, and gidgethub just sees status 502. Its own errors would drop
        GitHub's reasons, and it cannot handle a missing response, a proxy's page or a status like 520.
        """
        url = resolve_on_same_host(self.base_url, url)
        credential = await self._credentials() if self._credentials else None
        self._credential = credential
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
        self._throttle.reset_backoff()
        if credential:
            credential.propagating_until = 0
        return outcome

    async def _follow_redirects(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes
    ) -> Response | Failure:
        """Sends the request, and follows redirects on the same host.

        This is not left to aiohttp, which would turn a POST into a GET that looks like success.
        """
        for _ in range(_MAX_REDIRECTS + 1):
            outcome = await self._send(method, url, headers, body)
            if not (isinstance(outcome, Failure) and outcome.status in _REDIRECTS and "location" in outcome.headers):
                break
            url = resolve_on_same_host(url, outcome.headers["location"])
        return outcome

    async def _send(self, method: str, url: str, headers: Mapping[str, str], body: bytes) -> Response | Failure:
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
                    timeout=_NO_TIMEOUT,
                ) as response,
            ):
                raw, status = await response.read(), response.status
        except aiohttp.ClientConnectorCertificateError as error:
            raise _certificate_error(error) from None
        except (aiohttp.ClientError, TimeoutError) as error:
            # Only the error's type is kept, because aiohttp's errors include the request's headers.
            return Failure(NO_ANSWER, type(error).__name__)
        finally:
            if self._connection.on_request:
                self._connection.on_request(method, status, time.monotonic() - started)
        return _outcome_of((status, response.headers, raw), self._credential)

    def _effect_of(self, method: str) -> Effect:
        return self._effect or _EFFECT_BY_METHOD.get(method, "repeatable")

    async def _wait_out_outage(self, failure: Failure, effect: Effect) -> None:
        """Sleeps before a retry, or raises if none is left or the request is not safe to repeat."""
        retries, requested_wait = self._retries, failure.retry_after(self._connection.clock()) or 0
        if effect == "create" or not retries.outage_waits or requested_wait > retries.wait_seconds_left:
            error_class = OutcomeUnknown if effect == "create" else Unavailable
            raise error_class(
                f"GitHub is not answering properly ({failure.summary}).",
                "Try again later.",
                max(requested_wait, _RETRY_LATER_SECONDS),
            ) from None
        retries.wait_seconds_left -= requested_wait
        await self.sleep(max(requested_wait, retries.outage_waits.pop(0)))

    async def _recover_credential(self, failure: Failure, credential: Credential) -> bool:
        """Waits for a new token to become valid, or marks a rejected one for renewal. Returns whether to try again."""
        retries, status = self._retries, failure.status
        may_be_lag = status == 401 or (status == 403 and not failure.needs_more_than(credential.permissions))
        if may_be_lag and retries.new_token_waits and self._connection.clock() < credential.propagating_until:
            await self.sleep(retries.new_token_waits.pop(0))
            return True
        if status != 401:
            return False
        credential.rejected = True
        if retries.has_renewed or credential.kind == "user":
            raise _credential_error(credential, failure) from None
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
        message = parse_error_message(raw)
        if credential:
            message = message.replace(credential.secret, "[token]")
        return Failure(status, message, headers)
    try:
        json.loads(raw.decode())
    except ValueError:
        return Failure(NO_ANSWER, "the answer is not JSON")
    return status, {"content-type": "application/json", "link": headers.get("link", "")}, raw


def _credential_error(credential: Credential, failure: Failure) -> GitHubRefused | Unavailable:
    """Returns the error for a credential that GitHub rejects and that renewal cannot fix."""
    if credential.kind == "user":
        return GitHubRefused("Your GitHub sign-in has expired.", "Sign in again.", 401)
    if credential.kind == "installation":
        return Unavailable(
            "GitHub does not accept the token that it has issued.", "Try again later.", _RETRY_LATER_SECONDS
        )
    return GitHubRefused(
        f"GitHub does not accept the App's key ({failure.summary}).",
        "Check DIFFPROOF_APP_ID, the private key and this machine's clock.",
        401,
    )


def _certificate_error(error: aiohttp.ClientConnectorCertificateError) -> Unavailable:
    reason = getattr(error.certificate_error, "verify_message", None) or "it could not be verified"
    return Unavailable(
        f"The TLS certificate of {error.host} is not trusted ({reason.rstrip('.')}).",
        UNTRUSTED_CERTIFICATE_REMEDY,
        _RETRY_LATER_SECONDS,
    )
