"""A bare client of the fake, for tests that must not depend on Diffproof's own."""

import json
import time
from dataclasses import dataclass
from typing import Any

import aiohttp
import jwt


@dataclass
class Answer:
    status: int
    headers: Any
    text: str

    @property
    def json(self):
        return json.loads(self.text)


def app_jwt(github, **claims):
    now = int(time.time())
    return jwt.encode(
        {"iss": str(github.app_id), "iat": now - 60, "exp": now + 540} | claims, github.private_key, "RS256"
    )


async def send(method, url, body=None, token=None, headers=None, **options):
    """Sends one request, on a connection of its own. Redirects are not followed."""
    headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
    async with aiohttp.request(method, url, json=body, headers=headers, allow_redirects=False, **options) as response:
        return Answer(response.status, response.headers, await response.text())


async def mint(repo, **narrowing):
    """Asks for an installation token, which `narrowing` can limit to some repositories or permissions."""
    url = f"{repo.github.api_url}/app/installations/{repo.installation_id}/access_tokens"
    return await send("POST", url, narrowing, app_jwt(repo.github))


async def as_app(repo, **narrowing):
    """Returns a function that calls a path below the repository, or a whole address, with a new token."""
    token = (await mint(repo, **narrowing)).json["token"]

    async def call(method, path="", body=None, **options):
        return await send(method, path if "://" in path else repo.api_url + path, body, token, **options)

    call.token = token
    return call
