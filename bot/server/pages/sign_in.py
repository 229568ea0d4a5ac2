"""Signing in with GitHub. A session is an encrypted cookie, so it holds on every host and across restarts."""

import base64
import hmac
import json
import re
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from aiohttp import web
from cryptography.fernet import Fernet, InvalidToken
from yarl import URL

from bot.app.settings import Settings
from bot.github.accounts import SignIn
from bot.github.errors import GitHubRefused
from bot.render.html import message_page
from bot.server.pages.responses import Refusal, page, redirect, set_cookie
from bot.server.runtime import Runtime

CALLBACK_PATH = "/sign-in/callback"
_PLACE = re.compile(r"/(runs/[\w-]{1,100}(\.json|\?page=\d{1,9})?)?", re.ASCII)


@dataclass(frozen=True, slots=True)
class Viewer:
    login: str
    token: str = field(repr=False)
    github: SignIn

    async def can_read(self, repository_id: int) -> bool:
        return await self.github.can_read(self.token, repository_id)

    async def repositories(self) -> set[str]:
        return set(map(str, await self.github.readable_repositories(self.token)))


@dataclass(frozen=True, slots=True)
class SealedCookie:
    """Values that the browser keeps for `seconds`, and can neither read nor change."""

    purpose: str
    seconds: int

    def read(self, settings: Settings, request: web.Request) -> dict[str, str] | None:
        sealed = request.cookies.get(self._name(settings), "").encode(errors="replace")
        try:
            return dict(json.loads(self.cipher(settings).decrypt(sealed, ttl=self.seconds)))
        except InvalidToken:
            return None

    def write(self, settings: Settings, response: web.Response, **values: str) -> None:
        sealed = self.cipher(settings).encrypt(json.dumps(values).encode()).decode()
        set_cookie(response, self._name(settings), sealed, self.seconds, secure=_is_secure(settings))

    def clear(self, settings: Settings, response: web.Response) -> None:
        set_cookie(response, self._name(settings), "", 0, secure=_is_secure(settings))

    def cipher(self, settings: Settings) -> Fernet:
        """Every host has these secrets already, and changing either ends all sessions."""
        context = f"{self.purpose} {settings.webhook_secret.get_secret_value()}".encode()
        key = hmac.digest(settings.client_secret.get_secret_value().encode(), context, "sha256")
        return Fernet(base64.urlsafe_b64encode(key))

    def _name(self, settings: Settings) -> str:
        # The prefix keeps a sibling domain from planting one.
        return f"{'__Host-' if _is_secure(settings) else ''}diffproof_{self.purpose}"


# GitHub's token for a user lasts eight hours.
SESSION = SealedCookie("session", 8 * 3600)
ATTEMPT = SealedCookie("sign_in", 600)
View = Callable[[Runtime, Viewer, web.Request], Awaitable[web.Response]]


async def for_viewer(runtime: Runtime, view: View, request: web.Request) -> web.Response:
    github = _github(runtime)
    if session := SESSION.read(runtime.settings, request):
        try:
            return await view(runtime, Viewer(session["login"], session["token"], github), request)
        except GitHubRefused as refusal:
            if refusal.status != 401:
                raise
    query = URL.build(query={"next": safe_place(request.path_qs, request.path)})
    return redirect(f"{runtime.settings.public_url}/sign-in{query}")


async def begin(runtime: Runtime, request: web.Request) -> web.Response:
    state, verifier = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
    response = redirect(_github(runtime).authorize_url(_callback(runtime, request), state, verifier))
    place = safe_place(request.query.get("next", ""))
    ATTEMPT.write(runtime.settings, response, state=state, verifier=verifier, place=place)
    return response


async def finish(runtime: Runtime, request: web.Request) -> web.Response:
    settings, github = runtime.settings, _github(runtime)
    attempt = ATTEMPT.read(settings, request)
    if attempt is None or not is_same(attempt["state"], request.query.get("state", "")):
        text = "This sign-in has expired, or was not started in this browser. Cookies must be allowed."
        raise Refusal(400, "Not signed in", text, ("Sign in again", f"{settings.public_url}/"))
    again = ("Sign in again", settings.public_url + attempt["place"])
    if "code" not in request.query:
        raise Refusal(403, "Not signed in", "The sign-in was not authorised on GitHub.", again)
    try:
        token = await github.exchange(request.query["code"], _callback(runtime, request), attempt["verifier"])
        login = await github.login(token)
    except GitHubRefused as refusal:
        raise Refusal(403, "Not signed in", refusal.message, again) from None
    response = redirect(settings.public_url + attempt["place"])
    SESSION.write(settings, response, login=login, token=token)
    ATTEMPT.clear(settings, response)
    return response


async def sign_out(runtime: Runtime, request: web.Request) -> web.Response:
    _github(runtime)
    link = ("Sign in again", f"{runtime.settings.public_url}/")
    response = page(message_page("Signed out", "This browser no longer has access to the run pages.", link))
    # Another site's form comes without the cookie, and so signs nobody out.
    if SESSION.read(runtime.settings, request):
        SESSION.clear(runtime.settings, response)
    return response


def safe_place(*wishes: str) -> str:
    """The first that is one of our own pages, or else the index."""
    return next(filter(_PLACE.fullmatch, wishes), "/")


def is_same(secret: str, given: str) -> bool:
    return bool(secret) and hmac.compare_digest(secret.encode(), given.encode(errors="replace"))


def _github(runtime: Runtime) -> SignIn:
    settings = runtime.settings
    if not (settings.client_id and settings.client_secret.get_secret_value()):
        text = (
            "Runs are shown only to people who sign in with GitHub, and this server has no sign-in. "
            "Its operator can open the set-up link that it printed, or set `DIFFPROOF_CLIENT_ID` and "
            "`DIFFPROOF_CLIENT_SECRET`."
        )
        raise Refusal(403, "Sign-in is not set up", text)
    return SignIn(runtime.session, runtime.hosts, settings.client_id, settings.client_secret.get_secret_value())


def _callback(runtime: Runtime, request: web.Request) -> str:
    # The Host header is harmless here: GitHub returns only to an address that the App lists.
    return (runtime.settings.public_url or f"{request.scheme}://{request.host}") + CALLBACK_PATH


def _is_secure(settings: Settings) -> bool:
    return settings.public_url.lower().startswith("https:")
