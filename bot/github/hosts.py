"""Derives all of GitHub's addresses from its web root."""

from dataclasses import dataclass
from typing import Self

from yarl import URL

from bot.core.errors import UsageError
from bot.core.urls import parse_url, with_default_scheme


@dataclass(frozen=True, slots=True)
class Hosts:
    """The base addresses of one GitHub: its web site, its REST API and its GraphQL API."""

    web: str
    rest: str
    graphql: str

    @classmethod
    def from_url(cls, web_url: str) -> Self:
        """Returns the addresses for github.com, a ghe.com tenant or an Enterprise Server.

        It also accepts what people paste by mistake: an address with no scheme, or the API's address.
        """
        root = _web_root(web_url.strip())
        host = root.raw_host or ""
        if host in ("github.com", "www.github.com", "api.github.com"):
            web = "github.com"
        elif host.endswith(".ghe.com"):
            web = ".".join(host.split(".")[-3:])
        else:
            return cls(str(root), f"{root}/api/v3", f"{root}/api/graphql")
        return cls(f"https://{web}", f"https://api.{web}", f"https://api.{web}/graphql")

    def git_url(self, full_name: str) -> str:
        return f"{self.web}/{full_name}.git"


def parse_web_url(text: str) -> URL | None:
    """Returns a typed address in normal form, or None unless it is an http or https URL with no user or password.

    An address with no scheme gets https.
    """
    try:
        url = URL(with_default_scheme(text, "https"))
        is_valid = parse_url(str(url.origin())) is not None
    except ValueError:
        return None
    return url if is_valid and not (url.user or url.password) else None


def _web_root(text: str) -> URL:
    url = parse_web_url(text)
    if url is None or url.path.strip("/") not in ("", "api/v3"):
        # The address is not repeated, because it may contain a password.
        raise UsageError(
            "DIFFPROOF_GITHUB_URL is not the web address of a GitHub host.",
            "Set it to an address such as https://github.com or https://github.example.com, with no path or user name.",
        )
    return url.origin()
