"""The pages' addresses, and what a person sees when a request fails."""

from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler
from sqlalchemy.exc import SQLAlchemyError

from bot.app.logs import log
from bot.core.errors import DiffproofError, Unavailable
from bot.render.html import message_page, render_template
from bot.server.pages import runs, sign_in
from bot.server.pages.responses import Refusal, add_headers, page
from bot.server.pages.setup import Setup
from bot.server.runtime import Runtime


def add_pages(app: web.Application, runtime: Runtime, setup: Setup) -> None:
    app.on_response_prepare.append(add_headers)
    viewed = {
        "/": runs.index,
        r"/runs/{id:[\w-]+}.json": runs.run_json,
        r"/runs/{id:[\w-]+}": runs.run,
    }
    routes: list[tuple[str, str, Handler]] = [
        *(("GET", path, partial(sign_in.for_viewer, runtime, view)) for path, view in viewed.items()),
        ("GET", "/sign-in", partial(sign_in.begin, runtime)),
        ("GET", sign_in.CALLBACK_PATH, partial(sign_in.finish, runtime)),
        ("POST", "/sign-out", partial(sign_in.sign_out, runtime)),
        ("GET", "/setup", setup.show),
        ("POST", "/setup/app", setup.take_app),
        ("GET", "/setup/confirm", setup.confirm),
        ("GET", "/setup/created", setup.created),
        ("POST", "/setup/model", setup.take_model),
        ("GET", "/installed", _installed),
    ]
    for method, path, handler in routes:
        app.router.add_route(method, path, partial(_explaining, handler))


async def _installed(request: web.Request) -> web.Response:
    """Where GitHub sends anyone who installs the App. It says nothing that is particular to this server."""
    return page(render_template("setup/installed.html"))


async def _explaining(handler: Handler, request: web.Request) -> web.StreamResponse:
    try:
        return await handler(request)
    except Refusal as refusal:
        return refusal.response
    except DiffproofError as error:
        text = f"{error.message} {error.remedy}"
        return page(message_page("That did not work", text), 503 if isinstance(error, Unavailable) else 400)
    except SQLAlchemyError:
        log.exception("A page could not be read from the database")
        return page(message_page("That did not work", "The database is not answering. Try again later."), 503)
