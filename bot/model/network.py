"""Builds the HTTP client that reaches a model's server."""

import socket
from typing import Any

import httpx2

from bot.network import proxy_for, tls_context

_KEEP_ALIVE_SECONDS = 30
# macOS calls the time before the first probe TCP_KEEPALIVE.
_KEEP_ALIVE_TIMERS = ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL")


def new_http_client(url: str) -> httpx2.AsyncClient:
    """Returns a client with TCP keep-alive, since networks drop a connection that is silent while a model thinks."""
    return httpx2.AsyncClient(
        follow_redirects=False,
        trust_env=False,
        proxy=proxy_for(url),
        verify=tls_context() or True,
        event_hooks={"request": [_trace_connections]},
    )


async def _trace_connections(request: httpx2.Request) -> None:
    """Asks to hear of new connections. A transport's socket options do not reach a connection through a proxy."""
    request.extensions["trace"] = _turn_on_keep_alive


async def _turn_on_keep_alive(event: str, details: dict[str, Any]) -> None:
    if not event.endswith(".connect_tcp.complete"):
        return
    connection = details["return_value"].get_extra_info("socket")
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name in _KEEP_ALIVE_TIMERS:
        if hasattr(socket, name):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), _KEEP_ALIVE_SECONDS)
