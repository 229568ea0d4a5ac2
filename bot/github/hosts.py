"""Every GitHub address, derived from the web root alone."""

from dataclasses import dataclass
from typing import Self

from yarl import URL

from bot.core.errors import UsageError


@dataclass(frozen=True, slots=True)
class Hosts:
    web: str
    rest: str
    graphql: str

    @classmethod
    def of(cls, web_url: str) -> Self:
        """Takes the address as people paste it: with no scheme, or that of the API."""
        root = _root(web_url.strip())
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


def _root(text: str) -> URL:
    # The address is not repeated, as it may hold a password.
    mistake = UsageError(
        "DIFFPROOF_GITHUB_URL is not the web address of a GitHub host.",
        "Set it to an address such as https://github.com or https://github.example.com, with no path or user name.",
    )
    try:
        url = URL(text if "://" in text else f"https://{text}")
        root = url.origin()
    except ValueError:
        raise mistake from None
    if url.scheme not in ("http", "https") or url.user or url.password or url.path.strip("/") not in ("", "api/v3"):
        raise mistake
    return root
