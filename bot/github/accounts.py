"""What is done for a person in a browser: creating the App from its manifest, and signing in."""

import base64
import hashlib
from dataclasses import dataclass, field

import aiohttp
from yarl import URL

from bot.github.client import Client, path
from bot.github.errors import GitHubRefused
from bot.github.hosts import Hosts
from bot.github.wire import Credential, Wire


@dataclass(frozen=True, slots=True)
class CreatedApp:
    """GitHub shows these secrets only once. If it made no webhook secret, use `GitHubApp.set_webhook_secret`."""

    id: int
    slug: str
    html_url: str
    client_id: str
    client_secret: str = field(repr=False)
    private_key: str = field(repr=False)
    webhook_secret: str | None = field(repr=False)


def manifest_url(hosts: Hosts, state: str, organization: str = "") -> str:
    """Where the browser posts the manifest."""
    owner = path("/organizations/{name}", name=organization) if organization else ""
    return hosts.web + owner + path("/settings/apps/new{?state}", state=state)


async def convert_manifest(session: aiohttp.ClientSession, hosts: Hosts, code: str) -> CreatedApp:
    url = path("/app-manifests/{code}/conversions", code=code)
    # Every refusal is worded here, as the address holds the code, which is worth the App's key.
    answer = await Client(Wire(session, hosts)).request("POST", url, tolerate=range(300, 500))
    if not answer.ok:
        raise GitHubRefused(
            f"GitHub did not hand over the new App ({answer.summary}). Its code works once, for an hour.",
            "Start the set-up again, and delete the App if GitHub has already created it.",
            answer.status,
        )
    app = answer.data
    return CreatedApp(
        id=app["id"],
        slug=app["slug"],
        html_url=app["html_url"],
        client_id=app["client_id"],
        client_secret=app["client_secret"],
        private_key=app["pem"],
        webhook_secret=app.get("webhook_secret"),
    )


class SignIn:
    """The OAuth web flow. `state` and `verifier` are new for each sign-in, such as `secrets.token_urlsafe(32)`."""

    def __init__(self, session: aiohttp.ClientSession, hosts: Hosts, client_id: str, client_secret: str) -> None:
        self._wire = Wire(session, hosts)
        self._client_id = client_id
        self._client_secret = client_secret

    def authorize_url(self, redirect_uri: str, state: str, verifier: str) -> str:
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
        query = {"client_id": self._client_id, "redirect_uri": redirect_uri, "state": state}
        query |= {"code_challenge": challenge, "code_challenge_method": "S256"}
        return str(URL(f"{self._wire.hosts.web}/login/oauth/authorize").with_query(query))

    async def exchange(self, code: str, redirect_uri: str, verifier: str) -> str:
        """The user's token."""
        body = {"client_id": self._client_id, "client_secret": self._client_secret}
        body |= {"code": code, "redirect_uri": redirect_uri, "code_verifier": verifier}
        answer = await Client(self._wire).request("POST", f"{self._wire.hosts.web}/login/oauth/access_token", body)
        # Even a refusal has status 200.
        if not (token := answer.data.get("access_token")):
            cause = answer.data.get("error_description") or answer.data.get("error")
            raise GitHubRefused(f"GitHub refused the sign-in: {cause}", "Sign in again.", 401)
        return str(token)

    async def login(self, token: str) -> str:
        return str((await self._as_user(token).get("/user"))["login"])

    async def can_read(self, token: str, repository_id: int) -> bool:
        return (await self._as_user(token).request("GET", f"/repositories/{repository_id}", tolerate=(403, 404))).ok

    async def readable_repositories(self, token: str) -> set[int]:
        """Those of the App's installations in which the user has a role: being public is not enough."""
        client, ids = self._as_user(token), set()
        async for installation in client.each("/user/installations", "installations"):
            if not installation.get("suspended_at"):
                listed = client.each(f"/user/installations/{installation['id']}/repositories", "repositories")
                ids |= {repository["id"] async for repository in listed}
        return ids

    def _as_user(self, token: str) -> Client:
        async def credential() -> Credential:
            return Credential("user", token)

        return Client(self._wire, credential)
