"""Makes Google's library fetch tokens with the operator's proxy and certificate authorities.

This is a module of its own because it imports optional dependencies.
"""

from typing import Any

from google.auth.transport.requests import Request
from requests import PreparedRequest, Response, Session
from requests.adapters import HTTPAdapter

from bot.network import proxy_for, tls_context


def new_transport() -> Request:
    """Returns a transport for google-auth.

    Only HTTPS is changed. The library uses plain HTTP for the machine's metadata server, and that is left alone.
    """
    session = Session()
    session.mount("https://", _Adapter())
    return Request(session)


class _Adapter(HTTPAdapter):
    def send(self, request: PreparedRequest, *arguments: Any, **options: Any) -> Response:
        proxy = proxy_for(request.url or "")
        options["proxies"] = {"https": proxy} if proxy else {}
        return super().send(request, *arguments, **options)

    def build_connection_pool_key_attributes(self, *arguments: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*arguments, **options)
        context = tls_context()
        return host, pool | {"ssl_context": context} if context else pool
