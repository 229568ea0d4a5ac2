"""Requests to GitHub. Every wait and retry is decided here."""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from gidgethub import sansio
from yarl import URL

from bot.core.errors import Unavailable
from bot.github.answers import Answer
from bot.github.errors import GitHubRefused, OutcomeUnknown
from bot.github.throttle import Throttle, rate_limited
from bot.github.wire import Credential, Wire, on_same_host

T = TypeVar("T")
Guard = Callable[[], Awaitable[object]]
# What sending a request twice does: nothing at all, the same again, or something new.
Effect = Literal["read", "repeatable", "create"]

# A longer wait for a rate limit is left to the job queue, which holds no worker meanwhile.
PATIENCE: ContextVar[float] = ContextVar("patience", default=65)
OUTAGE_WAITS = (0.5, 1.5, 4)
SETTLING_WAITS = (1, 3, 10, 30)
READ_BACK_WAITS = (1, 3, 8)
_MOST_LIMITS = 4
_AFTER_OUTAGE = 15
_EFFECTS: dict[str, Effect] = {"GET": "read", "POST": "create"}


def path(template: str, **values: str | int) -> str:
    """Fills a URI template, so that no value can pass for more of the address."""
    return sansio.format_url(template, {name: str(value) for name, value in values.items()}, base_url="/")


@dataclass
class _Tries:
    """What one request has left."""

    patience: float = field(default_factory=PATIENCE.get)
    limits: int = _MOST_LIMITS
    outage: list[float] = field(default_factory=lambda: list(OUTAGE_WAITS))
    settling: list[float] = field(default_factory=lambda: list(SETTLING_WAITS))
    renewed: bool = False


class Client:
    def __init__(
        self,
        wire: Wire,
        credential: Callable[[], Awaitable[Credential]] | None = None,
        throttle: Throttle | None = None,
    ) -> None:
        self.wire = wire
        self._credential = credential
        self._throttle = throttle or Throttle()

    async def request(
        self,
        method: str,
        url: str,
        body: object = None,
        *,
        effect: Effect | None = None,
        tolerate: Collection[int] = (),
        guard: Guard | None = None,
    ) -> Answer:
        """A success, or a refusal whose status is in `tolerate`. `guard` runs after any wait, before each attempt."""
        url = self.wire.hosts.rest + url if url.startswith("/") else url
        effect = effect or _EFFECTS.get(method, "repeatable")
        tries = _Tries()
        while True:
            if wait := self._throttle.reserve(self.wire.clock(), write=effect != "read", patience=tries.patience):
                tries.patience -= wait
                await self.wire.sleep(wait)
            credential = await self._credential() if self._credential else None
            if guard:
                await guard()
            answer = await self.wire.send(method, url, body, credential)
            if answer.ok:
                self._throttle.succeeded()
                if credential:
                    credential.settling_until = 0
                return answer
            if await self._recover(answer, effect, credential, tries):
                continue
            if answer.status in tolerate:
                return answer
            raise answer.refusal(f"{method} {URL(url).path.removeprefix('/api/v3')}")

    async def _recover(self, answer: Answer, effect: Effect, credential: Credential | None, tries: _Tries) -> bool:
        """Whether to send the request again. Raises `Unavailable` for what may pass, but not soon."""
        now = self.wire.clock()
        if answer.broken:
            asked = answer.asked_wait(now) or 0
            if effect == "create" or not tries.outage or asked > tries.patience:
                raise (OutcomeUnknown if effect == "create" else Unavailable)(
                    f"GitHub is not answering properly ({answer.summary}).",
                    "Try again later.",
                    max(asked, _AFTER_OUTAGE),
                )
            tries.patience -= asked
            await self.wire.sleep(max(asked, tries.outage.pop(0)))
            return True
        if answer.limited:
            wait = self._throttle.hold(now, answer.asked_wait(now))
            if not tries.limits:
                raise rate_limited(wait)
            tries.limits -= 1
            return True
        if answer.suspended:
            remedy = "An owner of the account can lift the suspension in the installation's settings."
            raise Unavailable("The App's installation is suspended.", remedy, _AFTER_OUTAGE)
        return credential is not None and await self._recover_credential(answer, credential, tries)

    async def _recover_credential(self, answer: Answer, credential: Credential, tries: _Tries) -> bool:
        doubtful = answer.status == 401 or (answer.status == 403 and not answer.asks_more_than(credential.permissions))
        if doubtful and tries.settling and self.wire.clock() < credential.settling_until:
            await self.wire.sleep(tries.settling.pop(0))
            return True
        if answer.status != 401:
            return False
        if credential.kind == "user":
            raise GitHubRefused("Your GitHub sign-in has expired.", "Sign in again.", 401)
        credential.rejected = True
        if not tries.renewed:
            tries.renewed = True
            return True
        if credential.kind == "installation":
            raise Unavailable("GitHub does not accept the token that it has issued.", "Try again later.", _AFTER_OUTAGE)
        raise GitHubRefused(
            f"GitHub does not accept the App's key ({answer.summary}).",
            "Check DIFFPROOF_APP_ID, the private key and this machine's clock.",
            401,
        )

    async def get(self, url: str) -> Any:
        return (await self.request("GET", url)).data

    async def each(self, url: str, key: str | None = None, **query: str | int) -> AsyncIterator[Any]:
        """The items of a list, which some endpoints put under `key`. A page is fetched only when it is reached."""
        page: str | None = str(URL(self.wire.hosts.rest + url, encoded=True).with_query(per_page=100, **query))
        while page:
            answer = await self.request("GET", page)
            for item in answer.data[key] if key else answer.data:
                yield item
            page = answer.next_page and on_same_host(page, answer.next_page, answer.status)

    async def graphql(self, query: str, **variables: object) -> Any:
        """For queries, and for mutations that do no harm when repeated."""
        effect: Effect = "repeatable" if query.startswith("mutation") else "read"
        body = {"query": query, "variables": variables}
        answer = await self.request("POST", self.wire.hosts.graphql, body, effect=effect)
        if answer.data.get("errors"):
            raise answer.refusal("a GraphQL request")
        return answer.data["data"]

    async def until_sure(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Repeats an attempt whose write had an unknown outcome. It must look for its work before it writes again."""
        for wait in READ_BACK_WAITS:
            try:
                return await attempt()
            except OutcomeUnknown:
                # GitHub may go on with a request after it has given up answering.
                await self.wire.sleep(wait)
        return await attempt()
