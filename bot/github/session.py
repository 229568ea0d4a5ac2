"""Opens the HTTP session for GitHub, with the operator's proxy and certificate authorities."""

import ssl

import aiohttp
from aiohttp import ClientHandlerType, ClientRequest, ClientResponse, ClientSession, TCPConnector
from aiohttp_socks import ProxyConnectionError, ProxyConnector, ProxyError, ProxyTimeoutError

from bot.github.hosts import Hosts
from bot.network import proxy_for, tls_context


def open_session(hosts: Hosts) -> ClientSession:
    """Returns a session that the caller must close.

    It does not use aiohttp's `trust_env`, which would replace our token with a password from `~/.netrc`.
    """
    proxy, tls = proxy_for(hosts.rest), tls_context() or True
    if proxy and proxy.startswith("socks5h:"):
        connector = ProxyConnector.from_url(proxy.replace("socks5h:", "socks5:", 1), rdns=True, ssl=tls)
        return ClientSession(connector=connector, middlewares=[_as_client_errors])
    return ClientSession(connector=TCPConnector(ssl=tls), proxy=proxy)


async def _as_client_errors(request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
    """Turns the errors of a SOCKS connection into those that aiohttp raises for any other."""
    try:
        return await send(request)
    except ssl.SSLCertVerificationError as error:
        raise aiohttp.ClientConnectorCertificateError(request.connection_key, error) from None
    except (ProxyError, ProxyConnectionError, ProxyTimeoutError, EOFError) as error:
        raise aiohttp.ClientProxyConnectionError(request.connection_key, OSError(str(error))) from None
