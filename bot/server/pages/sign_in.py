"""Signing in with GitHub. A session is an encrypted cookie, so it is valid on every host and across restarts."""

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
from bot.server.pages.responses import PageError, html_response, redirect, set_cookie
from bot.server.runtime import Runtime

CALLBACK_PATH = "/sign-in/callback"
_OWN_PAGE = re.compile(r"/(runs/[\w-]{1,100}(\.json|\?page=\d{1,9})?)?", re.ASCII)


@dataclass(frozen=True, slots=True)
class Viewer:
    """A person who has signed in, with their GitHub token."""

    login: str
    token: str = field(repr=False)
    github: SignIn

    async def can_read(self, repository_id: int) -> bool:
        return await self.github.can_read(self.token, repository_id)

    async def readable_repository_ids(self) -> set[str]:
        return set(map(str, await self.github.readable_repositories(self.token)))


@dataclass(frozen=True, slots=True)
class EncryptedCookie:
    """Values that the browser keeps for `seconds`, and can neither read nor change."""

    purpose: str
    seconds: int

    def read(self, settings: Settings, request: web.Request) -> dict[str, str] | None:
        """Returns the values, or None if the cookie is missing, expired or altered."""
        encrypted = request.cookies.get(self._name(settings), "").encode(errors="replace")
        try:
            return dict(json.loads(self.cipher(settings).decrypt(encrypted, ttl=self.seconds)))
        except InvalidToken:
            return None

    def write(self, settings: Settings, response: web.Response, **values: str) -> None:
        encrypted = self.cipher(settings).encrypt(json.dumps(values).encode()).decode()
        set_cookie(response, self._name(settings), encrypted, self.seconds, secure=_is_secure(settings))

    def clear(self, settings: Settings, response: web.Response) -> None:
        set_cookie(response, self._name(settings), "", 0, secure=_is_secure(settings))

    def cipher(self, settings: Settings) -> Fernet:
        """Returns a cipher whose key is derived from the client secret and the webhook secret.

        Every host has these secrets already. Changing either ends all sessions.
        """
        context = f"{self.purpose} {settings.webhook_secret.get_secret_value()}".encode()
        key = hmac.digest(settings.client_secret.get_secret_value().encode(), context, "sha256")
        return Fernet(base64.urlsafe_b64encode(key))

    def _name(self, settings: Settings) -> str:
        # The `__Host-` prefix keeps a sibling domain from setting this cookie.
        return f"{'__Host-' if _is_secure(settings) else ''}diffproof_{self.purpose}"


# GitHub's token for a user lasts eight hours.
SESSION_COOKIE = EncryptedCookie("session", 8 * 3600)
# What `begin` leaves for `finish`: the OAuth state, the PKCE verifier and, as `place`, the page to return to.
SIGN_IN_COOKIE = EncryptedCookie("sign_in", 600)
View = Callable[[Runtime, Viewer, web.Request], Awaitable[web.Response]]


async def require_viewer(runtime: Runtime, view: View, request: web.Request) -> web.Response:
    """Calls `view` for the signed-in viewer. Redirects to sign-in without a session, or if GitHub refuses its token."""
    github = _sign_in_client(runtime)
    if session := SESSION_COOKIE.read(runtime.settings, request):
        try:
            return await view(runtime, Viewer(session["login"], session["token"], github), request)
        except GitHubRefused as refusal:
            if refusal.status != 401:
                raise
    query = URL.build(query={"next": safe_return_path(request.path_qs, request.path)})
    return redirect(f"{runtime.settings.public_url}/sign-in{query}")


async def begin(runtime: Runtime, request: web.Request) -> web.Response:
    """Sends the browser to GitHub's sign-in page."""
    state, verifier = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
    response = redirect(
        _sign_in_client(runtime).authorize_url(_callback_url(runtime.settings.public_url, request), state, verifier)
    )
    return_path = safe_return_path(request.query.get("next", ""))
    SIGN_IN_COOKIE.write(runtime.settings, response, state=state, verifier=verifier, place=return_path)
    return response


async def finish(runtime: Runtime, request: web.Request) -> web.Response:
    """Handles the return from GitHub: exchanges the code for a token, and starts the session."""
    settings, github = runtime.settings, _sign_in_client(runtime)
    attempt = SIGN_IN_COOKIE.read(settings, request)
    if attempt is None or not matches_secret(attempt["state"], request.query.get("state", "")):
        text = "This sign-in has expired, or was not started in this browser. Cookies must be allowed."
        raise PageError(400, "Not signed in", text, ("Sign in again", f"{settings.public_url}/"))
    return_url = settings.public_url + attempt["place"]
    again = ("Sign in again", return_url)
    if "code" not in request.query:
        raise PageError(403, "Not signed in", "The sign-in was not authorised on GitHub.", again)
    try:
        token = await github.exchange_code(
            request.query["code"], _callback_url(settings.public_url, request), attempt["verifier"]
        )
        login = await github.fetch_login(token)
    except GitHubRefused as refusal:
        raise PageError(403, "Not signed in", refusal.message, again) from None
    response = redirect(return_url)
    SESSION_COOKIE.write(settings, response, login=login, token=token)
    SIGN_IN_COOKIE.clear(settings, response)
    return response


async def sign_out(runtime: Runtime, request: web.Request) -> web.Response:
    _require_sign_in_settings(runtime.settings)
    link = ("Sign in again", f"{runtime.settings.public_url}/")
    response = html_response(message_page("Signed out", "This browser no longer has access to the run pages.", link))
    # Another site's form comes without the cookie, and so signs nobody out.
    if SESSION_COOKIE.read(runtime.settings, request):
        SESSION_COOKIE.clear(runtime.settings, response)
    return response


def safe_return_path(*paths: str) -> str:
    """Returns the first path that is one of our own pages, or else the index."""
    return next(filter(_OWN_PAGE.fullmatch, paths), "/")


def matches_secret(secret: str, given: str) -> bool:
    """Compares in constant time. An empty secret matches nothing."""
    return bool(secret) and hmac.compare_digest(secret.encode(), given.encode(errors="replace"))


def _sign_in_client(runtime: Runtime) -> SignIn:
    settings = runtime.settings
    _require_sign_in_settings(settings)
    return SignIn(runtime.session, runtime.hosts, settings.client_id, settings.client_secret.get_secret_value())


def _require_sign_in_settings(settings: Settings) -> None:
    if not (settings.client_id and settings.client_secret.get_secret_value()):
        text = (
            "Runs are shown only to people who sign in with GitHub, and this server has no sign-in. "
            "Its operator can open the set-up link that it printed, or set `DIFFPROOF_CLIENT_ID` and "
            "`DIFFPROOF_CLIENT_SECRET`."
        )
        raise PageError(403, "Sign-in is not set up", text)


def _callback_url(public_url: str, request: web.Request) -> str:
    # The Host header is harmless here: GitHub returns only to an address that the App lists.
    return (public_url or f"{request.scheme}://{request.host}") + CALLBACK_PATH


def _is_secure(settings: Settings) -> bool:
    return settings.public_url.lower().startswith("https:")
