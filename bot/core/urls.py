"""Validates the addresses that an operator types: GitHub's, the model's, the proxy's and this server's."""

from collections.abc import Collection
from urllib.parse import SplitResult, urlsplit

WEB_SCHEMES = ("http", "https")


def parse_url(text: str, schemes: Collection[str] = WEB_SCHEMES) -> SplitResult | None:
    """Returns the parts of an address, or None unless it has one of the `schemes`, a host, and a valid port or none.

    The caller decides whether a user name, a path or a query is allowed, and words the error. That error should not
    repeat the address, which may contain a password.
    """
    try:
        parts = urlsplit(text)
        _ = parts.port  # Raises ValueError unless it is absent or a number from 0 to 65535.
    except ValueError:
        return None
    return parts if parts.scheme in schemes and parts.hostname else None


def with_default_scheme(text: str, scheme: str) -> str:
    """Adds the scheme to an address that was typed without one."""
    return text if "://" in text else f"{scheme}://{text}"


def has_web_scheme(text: str) -> bool:
    """Whether the text starts with http:// or https://. The rest of it is not checked."""
    return text.lower().startswith(tuple(f"{scheme}://" for scheme in WEB_SCHEMES))
