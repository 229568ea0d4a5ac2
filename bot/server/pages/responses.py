"""Builds pages, redirects and cookies, and adds the security headers that go with every response."""

from aiohttp import web

from bot.render.html import CONTENT_SECURITY_POLICY, content_security_policy, message_page

_SECURITY_HEADERS = {
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class PageError(Exception):
    """Ends a request with a page that says why. `link` is a label and an address."""

    def __init__(self, status: int, title: str, text: str, link: tuple[str, str] | None = None) -> None:
        super().__init__(title)
        self.response = html_response(message_page(title, text, link), status)


def html_response(html: str, status: int = 200, form_target: str | None = None) -> web.Response:
    """Returns a page. `form_target` is another origin to which its forms may be sent."""
    headers = {"Content-Security-Policy": content_security_policy(form_target)} if form_target else None
    return web.Response(text=html, content_type="text/html", status=status, headers=headers)


def redirect(url: str) -> web.Response:
    return web.Response(status=303, headers={"Location": url})


def set_cookie(response: web.Response, name: str, value: str, seconds: int, *, secure: bool, path: str = "/") -> None:
    # Lax, because the browser must send the cookie when GitHub redirects it back here.
    response.set_cookie(name, value, max_age=seconds, path=path, secure=secure, httponly=True, samesite="Lax")


async def add_security_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name, value in _SECURITY_HEADERS.items():
        response.headers.setdefault(name, value)
