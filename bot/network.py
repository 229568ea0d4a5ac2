"""Reads the proxy and the certificate authorities from the environment, for GitHub, git and the model alike.

Each HTTP library interprets these variables differently, so none of them is allowed to read them itself.
"""

import os
import ssl
from ipaddress import ip_address, ip_network
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from bot.core.errors import UsageError
from bot.core.urls import parse_url, with_default_scheme

# In each list, the first variable that is set is used.
_CA_FILE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO")
_CA_FOLDER_VARIABLES = ("SSL_CERT_DIR", "GIT_SSL_CAPATH")
VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY", *_CA_FILE_VARIABLES, *_CA_FOLDER_VARIABLES)
_DEFAULT_PROXY_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}
UNTRUSTED_CERTIFICATE_REMEDY = (
    "If a private authority or a proxy signs it, set SSL_CERT_FILE to that authority's certificate."
)


def proxy_for(url: str) -> str | None:
    """Returns the address of the proxy through which a URL is reached, or None for a direct connection."""
    target, proxies = urlsplit(url), getproxies_environment()
    kind = target.scheme if target.scheme in proxies else "all"
    if kind not in proxies or _is_exempt(target.hostname or "", target.port, proxies.get("no", "")):
        return None
    return _normalize_proxy(proxies[kind].strip(), f"{kind.upper()}_PROXY")


def ca_file() -> Path | None:
    """Returns the file of certificate authorities that the operator names, if any."""
    return _first_path(_CA_FILE_VARIABLES)


def ca_folder() -> Path | None:
    """Returns the folder of certificate authorities that the operator names, if any."""
    return _first_path(_CA_FOLDER_VARIABLES)


def tls_context() -> ssl.SSLContext | None:
    """Returns a context that trusts the operator's authorities and the system's, or None if the operator names none."""
    file, folder = ca_file(), ca_folder()
    if not (file or folder):
        return None
    context = ssl.create_default_context()
    # Python 3.13 refuses many private authorities that git accepts, because they lack an extension.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    try:
        context.load_verify_locations(file, folder)
    except OSError as error:
        variable = next(name for name in (*_CA_FILE_VARIABLES, *_CA_FOLDER_VARIABLES) if os.environ.get(name))
        cause = "it holds no certificate in PEM form" if isinstance(error, ssl.SSLError) else error.strerror
        raise UsageError(
            f"{variable} ({file or folder}) cannot be used: {cause}.",
            "Name a file of certificates that each start with -----BEGIN CERTIFICATE-----.",
        ) from None
    return context


def _first_path(variables: tuple[str, ...]) -> Path | None:
    for name in variables:
        if value := os.environ.get(name):
            return Path(value).expanduser().absolute()
    return None


def _is_exempt(host: str, port: int | None, no_proxy: str) -> bool:
    """Whether NO_PROXY lists a host by its name, its domain, its address or a network that contains the address."""
    entries = [entry.removeprefix("*.") for entry in no_proxy.replace(",", " ").split()]
    if "*" in entries or any(_is_in_network(host, entry) for entry in entries):
        return True
    return bool(proxy_bypass_environment(f"{host}:{port}" if port else host, {"no": ",".join(entries)}))


def _is_in_network(host: str, network: str) -> bool:
    try:
        return ip_address(host) in ip_network(network.strip("[]"), strict=False)
    except ValueError:
        return False


def _normalize_proxy(address: str, variable: str) -> str:
    """Returns a proxy's address with its scheme and port, or raises UsageError.

    `socks5` becomes `socks5h`, so that the proxy looks up host names, as an HTTP proxy does.
    """
    proxy = parse_url(with_default_scheme(address, "http"), schemes=_DEFAULT_PROXY_PORTS)
    if proxy is None:
        raise _invalid_proxy(variable)
    scheme = "socks5h" if proxy.scheme == "socks5" else proxy.scheme
    port = proxy.port or _DEFAULT_PROXY_PORTS[proxy.scheme]
    host = proxy.hostname or ""
    if ":" in host:  # An IPv6 address.
        host = f"[{host}]"
    try:
        # Git would take an `@` in a password for the start of the host, and show the rest in its error.
        login = ":".join(quote(unquote(part), safe="") for part in (proxy.username, proxy.password) if part)
    except UnicodeError:
        raise _invalid_proxy(variable) from None
    return f"{scheme}://{login}@{host}:{port}" if login else f"{scheme}://{host}:{port}"


def _invalid_proxy(variable: str) -> UsageError:
    # The address is not repeated, because it may contain a password.
    return UsageError(
        f"{variable} is not the address of an HTTP or SOCKS5 proxy.",
        "Write it as http://HOST:PORT or socks5://HOST:PORT, with any special character of a password percent-encoded.",
    )
