"""A session is an encrypted cookie, so it is valid on every host and across restarts, until it is signed out of."""

import base64
import hashlib
import hmac
import json
import re
import secrets
import time
from dataclasses import asdict, dataclass, field

from aiohttp import web
from cryptography.fernet import Fernet, InvalidToken

from bot.app.settings import Settings
from bot.server.pages.responses import set_cookie
from bot.server.runtime import Runtime
from bot.store.sessions import end_sessions, has_ended

# An ended session is remembered this much longer than its cookie lasts, since the clocks of hosts may differ.
_CLOCK_MARGIN_SECONDS = 3600


@dataclass(frozen=True, slots=True)
class EncryptedValues:
    """Values that a browser carries for `seconds`, and can neither read nor change."""

    purpose: str
    seconds: int

    def encrypt(self, settings: Settings, **values: str) -> str:
        return self.cipher(settings).encrypt(json.dumps(values).encode()).decode()

    def decrypt(self, settings: Settings, text: str) -> dict[str, str] | None:
        """Returns the values, or None if the text is empty, expired or altered."""
        try:
            return dict(json.loads(self.cipher(settings).decrypt(text.encode(errors="replace"), ttl=self.seconds)))
        except InvalidToken:
            return None

    def cipher(self, settings: Settings) -> Fernet:
        """Returns a cipher whose key is derived from the client secret and the webhook secret.

        Every host has these secrets already. Changing either ends all sessions.
        """
        context = f"{self.purpose} {settings.webhook_secret.get_secret_value()}".encode()
        key = hmac.digest(settings.client_secret.get_secret_value().encode(), context, "sha256")
        return Fernet(base64.urlsafe_b64encode(key))


# GitHub's token for a user lasts eight hours.
SESSION_COOKIE = EncryptedValues("session", 8 * 3600)


@dataclass(frozen=True, slots=True)
class Session:
    id: str
    login: str
    token: str = field(repr=False)


async def current_session(runtime: Runtime, request: web.Request) -> Session | None:
    """Returns the request's session, or None if it has none, or one that has expired or was signed out of."""
    session = _read_cookie(runtime.settings, request)
    return session if session and not await has_ended(runtime.database, session.id) else None


async def start_session(runtime: Runtime, request: web.Request, response: web.Response, login: str, token: str) -> None:
    """Sets the session's cookie, and a second one whose name holds the session's id.

    Tabs that sign in at the same moment each start a session, and overwrite each other's first cookie. The second
    cookies all stay, so that one sign-out finds every session. A later sign-in keeps the id, and so adds no cookie.
    """
    replaced = await current_session(runtime, request)
    session = Session(replaced.id if replaced else secrets.token_urlsafe(16), login, token)
    encrypted = SESSION_COOKIE.encrypt(runtime.settings, **asdict(session))
    write_cookie(runtime.settings, response, "session", encrypted, SESSION_COOKIE.seconds)
    write_cookie(runtime.settings, response, f"session_{session.id}", "1", SESSION_COOKIE.seconds)


async def close_session(runtime: Runtime, request: web.Request, response: web.Response) -> None:
    """Ends all sessions of this browser, for every copy of their cookies. This does not depend on GitHub."""
    # Another site's form comes without the cookie, and so signs nobody out.
    if session := await current_session(runtime, request):
        ids = {session.id, *_ids_in_cookie_names(runtime.settings, request)}
        await end_sessions(runtime.database, ids, time.time() + SESSION_COOKIE.seconds + _CLOCK_MARGIN_SECONDS)
        for name in (*(f"session_{each}" for each in ids), "session"):
            write_cookie(runtime.settings, response, name, "", 0)


def cookie_name(settings: Settings, name: str) -> str:
    # The `__Host-` prefix keeps a sibling domain from setting the cookie.
    return f"{'__Host-' if _is_secure(settings) else ''}diffproof_{name}"


def write_cookie(settings: Settings, response: web.Response, name: str, value: str, seconds: int) -> None:
    set_cookie(response, cookie_name(settings, name), value, seconds, secure=_is_secure(settings))


def _read_cookie(settings: Settings, request: web.Request) -> Session | None:
    values = SESSION_COOKIE.decrypt(settings, request.cookies.get(cookie_name(settings, "session"), ""))
    if values is None:
        return None
    # Earlier versions wrote no id. Each sign-in has a token of its own, whose hash serves as one.
    session_id = values.get("id") or hashlib.sha256(values["token"].encode()).hexdigest()
    return Session(session_id, values["login"], values["token"])


def _ids_in_cookie_names(settings: Settings, request: web.Request) -> list[str]:
    pattern = re.compile(cookie_name(settings, "session_") + r"([\w-]{22,64})", re.ASCII)
    return [found[1] for name in request.cookies if (found := pattern.fullmatch(name))]


def _is_secure(settings: Settings) -> bool:
    return settings.public_url.lower().startswith("https:")
