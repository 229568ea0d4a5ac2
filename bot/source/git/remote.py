"""Runs git against a server: how the token is sent, what is retried, and what each failure means."""

import asyncio
import base64
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from bot import network
from bot.core.errors import SourceError, Unavailable
from bot.source.git.process import Git, GitError, GitTimeout, inherited_variables

# GitHub can refuse a token for some seconds after it issued it.
REFUSAL_WAITS = (1.0, 3.0, 6.0)
_SETTINGS = {
    "protocol.version": "2",
    "http.followRedirects": "false",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "120",
}
_COMMIT_GONE = re.compile(r"not our ref|unadvertised object|couldn't find remote ref|no such remote ref")
_REFUSED = re.compile(
    r"Authentication failed|could not read Username|error: 40[134]|HTTP 40[134]|repository .*not found"
)
_REDIRECTED = re.compile(r"error: 30\d|HTTP 30\d")
_UNTRUSTED = re.compile(r"certificate|Problem with the SSL CA cert", re.IGNORECASE)
_OUTAGE = re.compile(
    r"unable to access|RPC failed|early EOF|unexpected disconnect|remote error|not valid:|protocol error|"
    r"expected flush|invalid server response|Could not read from remote|hung up"
)
_DAMAGE = re.compile(r"corrupt|bad object|inflate|unresolved delta|not a git repository|shallow line")


@dataclass(frozen=True, slots=True)
class Remote:
    """A repository on a git server. `token` is called before each attempt."""

    url: str
    token: Callable[[], Awaitable[str]]

    async def run(self, git: Git, *args: str, seconds: float) -> bytes:
        """Runs a git command that contacts the server, and retries it if the token is refused.

        Raises GitError only where the fault may lie in our own repository, and otherwise Unavailable or SourceError.
        """
        waits = list(REFUSAL_WAITS)
        while True:
            token = await self.token()
            credentials = base64.b64encode(f"x-access-token:{token}".encode()).decode()
            try:
                return await _with_credentials(git, self.url, credentials).run(*args, seconds=seconds)
            except GitTimeout as error:
                raise Unavailable(error.message, "Check the connection to the git server.") from None
            except GitError as error:
                stderr = error.stderr.replace(credentials, "...").replace(token or credentials, "...")
            if not (waits and _REFUSED.search(stderr)):
                raise _classify_error(GitError(args[0], stderr))
            await asyncio.sleep(waits.pop(0))


def _with_credentials(git: Git, url: str, credentials: str) -> Git:
    """Returns git set up to reach the server, with the token, the proxy and the certificate authorities."""
    settings = _SETTINGS | {"http.extraHeader": f"Authorization: Basic {credentials}"}
    network_settings = {
        "http.proxy": network.proxy_for(url),
        "http.sslCAInfo": network.ca_file(),
        "http.proxySSLCAInfo": network.ca_file(),
        "http.sslCAPath": network.ca_folder(),
    }
    settings |= {key: str(value) for key, value in network_settings.items() if value}
    # Git's own variables win over these settings, for an operator who gives git its own certificate authorities.
    return git.with_settings(
        settings, GIT_ALLOW_PROTOCOL="https:http:file", **inherited_variables("GIT_SSL_CAINFO", "GIT_SSL_CAPATH")
    )


def _classify_error(error: GitError) -> Exception:
    """Returns the error to raise for a failed command: the same GitError if the server is not the cause."""
    if _COMMIT_GONE.search(error.stderr):
        return SourceError(
            "A commit of this change is no longer in the repository.", "Push again, or review the current head."
        )
    if _REFUSED.search(error.stderr):
        return Unavailable(
            "The git server refused the token.",
            "Check that the App is installed on the repository, and may read its contents.",
        )
    if _REDIRECTED.search(error.stderr):
        return Unavailable(
            "The git server answered with a redirect, which is not followed.",
            "Check DIFFPROOF_GITHUB_URL, and whether the repository has moved.",
        )
    if _UNTRUSTED.search(error.stderr):
        return Unavailable(
            f"The git server's certificate is not trusted ({error.message}).", network.UNTRUSTED_CERTIFICATE_REMEDY
        )
    if _OUTAGE.search(error.stderr) and not _DAMAGE.search(error.stderr):
        return Unavailable(f"The git server is not available ({error.message}).", "Try again later.")
    return error
