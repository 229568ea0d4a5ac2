"""The set-up page: creates the App, saves the model's settings, and then closes.

Whoever can use it decides where code is sent. So it answers only the browser that exchanged the printed token for a
cookie, and each of its forms has a CSRF token derived from that cookie.
"""

import asyncio
import hashlib
import json
import secrets
import time
from contextlib import aclosing

from aiohttp import web

from bot.app.logs import log
from bot.app.model_pool import ModelPool
from bot.app.settings import in_environment, load_settings
from bot.core.errors import DiffproofError, UsageError
from bot.github.accounts import convert_manifest, manifest_url
from bot.model.providers import PROVIDERS, split_name
from bot.render.html import render_template
from bot.server.pages import forms
from bot.server.pages.manifest import build_manifest
from bot.server.pages.responses import PageError, html_response, redirect, set_cookie
from bot.server.pages.saving import save_settings
from bot.server.pages.setup_progress import SetupProgress
from bot.server.pages.sign_in import matches_secret
from bot.server.pages.trial import try_model
from bot.server.runtime import Runtime

_COOKIE_NAME = "diffproof_setup"
_COOKIE_SECONDS = 24 * 3600
_DEFAULT_PORT = 3000
_APP_SETTINGS = ("app_id", "private_key", "private_key_file", "webhook_secret", "client_id", "client_secret")


class Setup:
    """The request handlers of the set-up page, in the order in which a browser reaches them."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._progress_file = runtime.settings.data_dir / "setup.json"
        self._progress = SetupProgress.load(self._progress_file)
        self._token = ""
        self._app_lock = asyncio.Lock()

    @property
    def is_open(self) -> bool:
        """Whether the page can be used: the server has no App, or has the one that an unfinished set-up created."""
        settings = self._runtime.settings
        if any(map(in_environment, _APP_SETTINGS)):
            return False
        if settings.app_id or settings.private_key.get_secret_value() or settings.private_key_file:
            return bool(settings.app_id) and settings.app_id == self._progress.app_id
        return True

    def new_token_path(self) -> str:
        """Returns a path with a new token, which lets one browser in. Any earlier token stops working."""
        self._token = secrets.token_urlsafe(24)
        return f"/setup?token={self._token}"

    async def show_current_step(self, request: web.Request) -> web.Response:
        """Lets in a browser that has the token. After that, shows the App form or, once the App exists, the model's."""
        if self.is_open and matches_secret(self._token, request.query.get("token", "")):
            return self._exchange_token_for_cookie(request)
        self._require_access(request)
        if "token" in request.query:
            return redirect("/setup")
        settings, progress = self._runtime.settings, self._progress
        if self._runtime.has_app:
            await self._send_pending_webhook_secret()
            provider, name = split_name(settings.model)
            return self._model_page(request, {"provider": provider, "name": name, "model_url": settings.model_url})
        form = {
            "public_url": settings.public_url,
            "github_url": self._runtime.hosts.web,
            "organization": progress.organization,
            "write_contents": "on" if progress.write_contents else "",
        }
        return self._app_page(request, form)

    async def submit_app_form(self, request: web.Request) -> web.Response:
        """Saves the addresses and the choices for the new App."""
        form = await self._read_form(request)
        async with self._app_lock:
            if self._runtime.has_app:
                return redirect("/setup")
            try:
                organization = forms.read_organization(form)
                self._save_and_apply_settings(forms.app_changes(form, self._runtime.settings))
            except UsageError as error:
                return self._app_page(request, form, error)
            # Behind a proxy, only the browser knows the scheme.
            origin = request.headers.get("Origin", "")
            self._update_progress(
                origin=origin if origin.startswith("http") else f"{request.scheme}://{request.host}",
                state=secrets.token_urlsafe(24),
                organization=organization,
                write_contents=bool(form.get("write_contents")),
            )
        return redirect("/setup/confirm")

    async def show_confirmation(self, request: web.Request) -> web.Response:
        """Shows the App's permissions, with a form that sends its manifest to GitHub."""
        self._require_access(request)
        progress, hosts = self._progress, self._runtime.hosts
        if self._runtime.has_app or not progress.state:
            return redirect("/setup")
        manifest = build_manifest(
            self._runtime.settings.public_url,
            f"{progress.origin}/setup/created",
            progress.organization or _digest(progress.state)[:6],
            progress.write_contents,
        )
        html = render_template(
            "setup/confirm.html",
            manifest=manifest,
            manifest_json=json.dumps(manifest),
            organization=progress.organization,
            github_url=hosts.web,
            target=manifest_url(hosts, progress.state, progress.organization),
        )
        return html_response(html, form_target=hosts.web)

    async def save_created_app(self, request: web.Request) -> web.Response:
        """Handles the return from GitHub: exchanges the code for the new App's credentials, and saves them."""
        self._require_access(request)
        async with self._app_lock:
            if self._runtime.has_app:
                return redirect("/setup")
            if not matches_secret(self._progress.state, request.query.get("state", "")) or not request.query.get(
                "code"
            ):
                text = "This answer from GitHub does not belong to the set-up that is under way."
                raise PageError(400, "The App was not taken", text, ("Back to set-up", "/setup"))
            # GitHub gives out the key only once, so first make sure that the settings can be saved.
            self._save_and_apply_settings({})
            app = await convert_manifest(self._runtime.session, self._runtime.hosts, request.query["code"])
            self._update_progress(
                state="", app_id=str(app.id), app_url=app.html_url, owes_secret=not app.webhook_secret
            )
            credentials = {
                "app_id": str(app.id),
                "private_key": app.private_key,
                "webhook_secret": app.webhook_secret or secrets.token_hex(32),
                "client_id": app.client_id,
                "client_secret": app.client_secret,
            }
            save_settings(self._runtime.settings.env_file, credentials)
            self._runtime.configure(load_settings())
        log.info("Set-up created the App %s", app.html_url)
        return redirect("/setup")

    async def submit_model_form(self, request: web.Request) -> web.Response:
        """Tests the model with one request. If it answers, saves its settings and closes the set-up."""
        form = await self._read_form(request)
        if not self._runtime.has_app:
            return redirect("/setup")
        await self._send_pending_webhook_secret()
        try:
            changes = forms.model_changes(form, load_settings())
            new_settings = load_settings(changes)
            async with aclosing(ModelPool(new_settings)) as pool:
                trial = await try_model(pool.clients[0], new_settings.limits)
            # The call took time, in which another request may have finished the set-up.
            self._require_access(request)
            self._save_and_apply_settings(changes)
        except DiffproofError as error:
            return self._model_page(request, form, error)
        install_url = f"{self._progress.app_url}/installations/new"
        self._progress_file.unlink(missing_ok=True)
        self._progress, self._token = SetupProgress(), ""
        log.info("Set-up is finished. Install the App at %s", install_url)
        html = render_template(
            "setup/install.html",
            trial=trial,
            model=new_settings.model,
            env_file=str(new_settings.env_file),
            install_url=install_url,
        )
        response = html_response(html)
        response.del_cookie(_COOKIE_NAME, path="/setup")
        return response

    def _exchange_token_for_cookie(self, request: web.Request) -> web.Response:
        cookie, response = secrets.token_urlsafe(32), redirect("/setup")
        self._update_progress(browser=_digest(cookie), expires=time.time() + _COOKIE_SECONDS)
        self._token = ""
        secure = request.secure or request.headers.get("X-Forwarded-Proto") == "https"
        set_cookie(response, _COOKIE_NAME, cookie, _COOKIE_SECONDS, secure=secure, path="/setup")
        return response

    def _require_access(self, request: web.Request) -> None:
        """Raises PageError unless the set-up is open and the request has its cookie."""
        if not self.is_open:
            text = "This server has its App. `diffproof doctor` checks the settings, and says how to install the App."
            raise PageError(404, "Set-up is closed", text)
        progress = self._progress
        if (
            not matches_secret(progress.browser, _digest(request.cookies.get(_COOKIE_NAME, "")))
            or time.time() > progress.expires
        ):
            text = (
                "Open the link that the server printed when it started. A link works once, in one browser. "
                "For a new one, start the server again: nothing is lost."
            )
            raise PageError(403, "Set-up needs its link", text)

    async def _read_form(self, request: web.Request) -> dict[str, str]:
        """Returns the posted fields, after checking the cookie and the CSRF token."""
        self._require_access(request)
        form = {name: value for name, value in (await request.post()).items() if isinstance(value, str)}
        if not matches_secret(_csrf_token(request), form.get("proof", "")):
            raise PageError(403, "Nothing was changed", "This form is not the set-up page's.", ("Back", "/setup"))
        return form

    async def _send_pending_webhook_secret(self) -> None:
        """Gives GitHub our webhook secret, if it created the App without one."""
        if self._progress.owes_secret:
            await self._runtime.app.set_webhook_secret(self._runtime.settings.webhook_secret.get_secret_value())
            self._update_progress(owes_secret=False)

    def _save_and_apply_settings(self, changes: dict[str, str]) -> None:
        settings = load_settings(changes)
        save_settings(settings.env_file, changes)
        self._runtime.configure(settings)

    def _update_progress(self, **changes: object) -> None:
        progress = self._progress.model_copy(update=changes)
        progress.save(self._progress_file)
        self._progress = progress

    def _app_page(self, request: web.Request, form: forms.Form, error: DiffproofError | None = None) -> web.Response:
        socket = request.get_extra_info("sockname")
        return _form_page(request, "setup/app.html", form, error, port=socket[1] if socket else _DEFAULT_PORT)

    def _model_page(self, request: web.Request, form: forms.Form, error: DiffproofError | None = None) -> web.Response:
        has_key = bool(self._runtime.settings.model_key.get_secret_value())
        return _form_page(request, "setup/model.html", form, error, providers=list(PROVIDERS), has_key=has_key)


def _form_page(
    request: web.Request, template: str, form: forms.Form, error: DiffproofError | None, **values: object
) -> web.Response:
    html = render_template(template, form=form, error=error, proof=_csrf_token(request), fixed=in_environment, **values)
    return html_response(html, 400 if error else 200)


def _csrf_token(request: web.Request) -> str:
    return _digest(f"form {request.cookies[_COOKIE_NAME]}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
