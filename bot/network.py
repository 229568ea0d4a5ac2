"""Reads the proxy and the certificate authorities from the environment, for GitHub, git and the model alike.

Each HTTP library has its own idea of these variables, so none of them is left to read the environment itself.
"""

import os
import ssl
from ipaddress import ip_address, ip_network
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from bot.core.errors import UsageError

# The first of these that is set names the file of authorities.
_AUTHORITY_FILES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO")
_AUTHORITY_FOLDERS = ("SSL_CERT_DIR", "GIT_SSL_CAPATH")
VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY", *_AUTHORITY_FILES, *_AUTHORITY_FOLDERS)
TRUST_REMEDY = "If a private authority or a proxy signs it, set SSL_CERT_FILE to that authority's certificate."


def proxy_for(url: str) -> str | None:
    """Returns the address of the proxy through which a URL is reached, or None for a direct connection."""
    target, proxies = urlsplit(url), getproxies_environment()
    kind = target.scheme if target.scheme in proxies else "all"
    if kind not in proxies or _is_exempt(target.hostname or "", target.port, proxies.get("no", "")):
        return None
    return _checked_proxy(proxies[kind].strip(), f"{kind.upper()}_PROXY")


def authority_file() -> Path | None:
    """Returns the file of certificate authorities that the operator names, if any."""
    return _first_path(_AUTHORITY_FILES)


def authority_folder() -> Path | None:
    return _first_path(_AUTHORITY_FOLDERS)


def tls_context() -> ssl.SSLContext | None:
    """Returns a context that trusts the operator's authorities beside the system's, or None if they name none."""
    file, folder = authority_file(), authority_folder()
    if not (file or folder):
        return None
    context = ssl.create_default_context()
    # Python 3.13 refuses many private authorities for a missing extension, which git accepts.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    try:
        context.load_verify_locations(file, folder)
    except OSError as error:
        variable = next(name for name in (*_AUTHORITY_FILES, *_AUTHORITY_FOLDERS) if os.environ.get(name))
        cause = "it holds no certificate in PEM form" if isinstance(error, ssl.SSLError) else error.strerror
        raise UsageError(
            f"{variable} ({file or folder}) cannot be used: {cause}.",
            "Name a file of certificates that each start with -----BEGIN CERTIFICATE-----.",
        ) from None
    return context


def _first_path(variables: tuple[str, ...]) -> Path | None:
    named = next((value for name in variables if (value := os.environ.get(name))), None)
    return Path(named).expanduser().absolute() if named else None


def _is_exempt(host: str, port: int | None, no_proxy: str) -> bool:
    """Whether NO_PROXY lists a host: by its name, its domain, its address or a network that holds the address."""
    entries = [entry.removeprefix("*.") for entry in no_proxy.replace(",", " ").split()]
    if "*" in entries or any(_is_in_network(host, entry) for entry in entries):
        return True
    return bool(proxy_bypass_environment(f"{host}:{port}" if port else host, {"no": ",".join(entries)}))


def _is_in_network(host: str, network: str) -> bool:
    try:
        return ip_address(host) in ip_network(network.strip("[]"), strict=False)
    except ValueError:
        return False


def _checked_proxy(address: str, variable: str) -> str:
    """Returns a proxy's address in full. A SOCKS proxy is left to look up host names, as the other kinds are."""
    try:
        proxy = urlsplit(address if "://" in address else f"http://{address}")
        scheme = {"http": "http", "https": "https", "socks5": "socks5h", "socks5h": "socks5h"}.get(proxy.scheme)
        port = proxy.port or {"http": 80, "https": 443}.get(proxy.scheme, 1080)
        if scheme and proxy.hostname:
            host = f"[{proxy.hostname}]" if ":" in proxy.hostname else proxy.hostname
            # Git would take an `@` in a password for the start of the host, and show the rest in its error.
            login = ":".join(quote(unquote(part), safe="") for part in (proxy.username, proxy.password) if part)
            return f"{scheme}://{login}@{host}:{port}" if login else f"{scheme}://{host}:{port}"
    except ValueError:
        pass
    # The address is not repeated, as it may hold a password.
    raise UsageError(
        f"{variable} is not the address of an HTTP or SOCKS5 proxy.",
        "Write it as http://HOST:PORT or socks5://HOST:PORT, with any special character of a password percent-encoded.",
    )
