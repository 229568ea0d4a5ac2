"""The App's key, its installations and the tokens that act for them."""

import functools
import secrets
import time
from dataclasses import dataclass

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from .api import ApiError

LEVELS = {None: 0, "read": 1, "write": 2}


@functools.cache
def app_key():
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def app_pem():
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return app_key().private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()


def covers(permissions, name, level):
    return LEVELS[permissions.get(name)] >= LEVELS[level]


@dataclass(eq=False)
class Installation:
    id: int
    account: str
    permissions: dict  # the App's own dict, until a test gives it an older set
    suspended_at: str | None = None
    removed: bool = False

    @property
    def active(self):
        return not (self.removed or self.suspended_at)


@dataclass(eq=False)
class Token:
    """An installation's token, or with `login` a user's."""

    permissions: dict
    expires_at: float
    usable_at: float = 0
    installation: Installation | None = None
    repository_ids: set | None = None
    login: str | None = None

    def allows(self, need):
        return covers(self.permissions, *need.split(":"))

    def reaches(self, repo):
        if self.login:
            return not repo.private or (repo.installation.active and repo.permission(self.login) != "none")
        return repo.installation is self.installation and (not self.repository_ids or repo.id in self.repository_ids)

    @property
    def lagging(self):
        return time.time() < self.usable_at


def installation_token_text(app_id):
    return f"ghs_{app_id}_" + ".".join(secrets.token_urlsafe(size) for size in (27, 280 + secrets.randbelow(20), 64))


def live_token(github, text):
    token = github.tokens.get(text)
    if token is None or time.time() >= token.expires_at or (token.installation and token.installation.removed):
        raise ApiError(401, "Bad credentials")
    if token.installation and token.installation.suspended_at:
        raise ApiError(403, "This installation has been suspended")
    return token


def authenticate_token(github, header):
    scheme, _, text = header.partition(" ")
    if scheme.lower() not in ("token", "bearer"):
        raise ApiError(401, "Requires authentication")
    token = live_token(github, text)
    if token.lagging:
        raise ApiError(401, "Bad credentials")
    return token


def authenticate_app(github, header):
    scheme, _, text = header.partition(" ")
    try:
        unchecked = {"verify_exp": False, "verify_iat": False}
        claims = jwt.decode(text, app_key().public_key(), algorithms=["RS256"], options=unchecked)
    except jwt.InvalidTokenError:
        claims = None
    if claims is None or scheme.lower() != "bearer":
        raise ApiError(401, "A JSON web token could not be decoded")
    now, issued, expires = time.time(), claims.get("iat"), claims.get("exp")
    if str(claims.get("iss")) not in (str(github.app_id), github.client_id):
        raise ApiError(401, "'Issuer' claim ('iss') must name this App")
    if not isinstance(issued, int) or issued > now:
        raise ApiError(401, "'Issued at' claim ('iat') must be an Integer representing a time in the past")
    if not isinstance(expires, int) or expires <= now:
        raise ApiError(401, "'Expiration time' claim ('exp') must be a numeric value representing a future time")
    if expires > now + 600:
        raise ApiError(401, "'Expiration time' claim ('exp') is too far in the future")
