"""The set-up page: creates the App, takes the model, and closes.

Whoever can use it decides where code is sent. So it answers only the browser that traded the printed token for a
cookie, and each of its forms carries a value made from that cookie.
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
from bot.server.pages.manifest import manifest_for
from bot.server.pages.progress import Progress
from bot.server.pages.responses import Refusal, page, redirect, set_cookie
from bot.server.pages.saving import save_settings
from bot.server.pages.sign_in import is_same
from bot.server.pages.trial import try_model
from bot.server.runtime import Runtime

COOKIE = "diffproof_setup"
_COOKIE_SECONDS = 24 * 3600
_APP_FIELDS = ("app_id", "private_key", "private_key_file", "webhook_secret", "client_id", "client_secret")


class Setup:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._file = runtime.settings.data_dir / "setup.json"
        self._progress = Progress.load(self._file)
        self._token = ""
        self._creating = asyncio.Lock()

    @property
    def is_open(self) -> bool:
        """Only for a server with no App, or with the one that an unfinished set-up created."""
        settings = self._runtime.settings
        if any(map(in_environment, _APP_FIELDS)):
            return False
        if settings.app_id or settings.private_key.get_secret_value() or settings.private_key_file:
            return bool(settings.app_id) and settings.app_id == self._progress.app_id
        return True

    def invitation(self) -> str:
        """The path that admits one browser."""
        self._token = secrets.token_urlsafe(24)
        return f"/setup?token={self._token}"

    async def show(self, request: web.Request) -> web.Response:
        if self.is_open and is_same(self._token, request.query.get("token", "")):
            return self._admit(request)
        self._guard(request)
        if "token" in request.query:
            return redirect("/setup")
        settings, progress = self._runtime.settings, self._progress
        if self._runtime.has_app:
            await self._hand_over_secret()
            provider, name = split_name(settings.model)
            return self._model_page(request, {"provider": provider, "name": name, "model_url": settings.model_url})
        form = {
            "public_url": settings.public_url,
            "github_url": self._runtime.hosts.web,
            "organization": progress.organization,
            "write_contents": "on" if progress.write_contents else "",
        }
        return self._app_page(request, form)

    async def take_app(self, request: web.Request) -> web.Response:
        form = await self._form(request)
        async with self._creating:
            if self._runtime.has_app:
                return redirect("/setup")
            try:
                organization = forms.organization_of(form)
                self._apply(forms.app_changes(form, self._runtime.settings))
            except UsageError as mistake:
                return self._app_page(request, form, mistake)
            # Behind a proxy, only the browser knows the scheme.
            origin = request.headers.get("Origin", "")
            self._note(
                origin=origin if origin.startswith("http") else f"{request.scheme}://{request.host}",
                state=secrets.token_urlsafe(24),
                organization=organization,
                write_contents=bool(form.get("write_contents")),
            )
        return redirect("/setup/confirm")

    async def confirm(self, request: web.Request) -> web.Response:
        self._guard(request)
        progress, hosts = self._progress, self._runtime.hosts
        if self._runtime.has_app or not progress.state:
            return redirect("/setup")
        manifest = manifest_for(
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
        return page(html, form_target=hosts.web)

    async def created(self, request: web.Request) -> web.Response:
        self._guard(request)
        async with self._creating:
            if self._runtime.has_app:
                return redirect("/setup")
            if not is_same(self._progress.state, request.query.get("state", "")) or not request.query.get("code"):
                text = "This answer from GitHub does not belong to the set-up that is under way."
                raise Refusal(400, "The App was not taken", text, ("Back to set-up", "/setup"))
            # GitHub hands the key over only once, so first prove that it can be saved.
            self._apply({})
            app = await convert_manifest(self._runtime.session, self._runtime.hosts, request.query["code"])
            self._note(state="", app_id=str(app.id), app_url=app.html_url, owes_secret=not app.webhook_secret)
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

    async def take_model(self, request: web.Request) -> web.Response:
        form = await self._form(request)
        if not self._runtime.has_app:
            return redirect("/setup")
        await self._hand_over_secret()
        try:
            changes = forms.model_changes(form, load_settings())
            wanted = load_settings(changes)
            async with aclosing(ModelPool(wanted)) as pool:
                trial = await try_model(pool.clients[0], wanted.limits)
            # The call took time, in which another request may have finished the set-up.
            self._guard(request)
            self._apply(changes)
        except DiffproofError as failure:
            return self._model_page(request, form, failure)
        install_url = f"{self._progress.app_url}/installations/new"
        self._file.unlink(missing_ok=True)
        self._progress, self._token = Progress(), ""
        log.info("Set-up is finished. Install the App at %s", install_url)
        values = {"model": wanted.model, "env_file": str(wanted.env_file), "install_url": install_url}
        response = page(render_template("setup/install.html", trial=trial, **values))
        response.del_cookie(COOKIE, path="/setup")
        return response

    def _admit(self, request: web.Request) -> web.Response:
        cookie, response = secrets.token_urlsafe(32), redirect("/setup")
        self._note(browser=_digest(cookie), expires=time.time() + _COOKIE_SECONDS)
        self._token = ""
        secure = request.secure or request.headers.get("X-Forwarded-Proto") == "https"
        set_cookie(response, COOKIE, cookie, _COOKIE_SECONDS, secure=secure, path="/setup")
        return response

    def _guard(self, request: web.Request) -> None:
        if not self.is_open:
            text = "This server has its App. `diffproof doctor` checks the settings, and says how to install the App."
            raise Refusal(404, "Set-up is closed", text)
        progress = self._progress
        if not is_same(progress.browser, _digest(request.cookies.get(COOKIE, ""))) or time.time() > progress.expires:
            text = (
                "Open the link that the server printed when it started. A link works once, in one browser. "
                "For a new one, start the server again: nothing is lost."
            )
            raise Refusal(403, "Set-up needs its link", text)

    async def _form(self, request: web.Request) -> dict[str, str]:
        self._guard(request)
        form = {name: value for name, value in (await request.post()).items() if isinstance(value, str)}
        if not is_same(_form_proof(request), form.get("proof", "")):
            raise Refusal(403, "Nothing was changed", "This form is not the set-up page's.", ("Back", "/setup"))
        return form

    async def _hand_over_secret(self) -> None:
        if self._progress.owes_secret:
            await self._runtime.app.set_webhook_secret(self._runtime.settings.webhook_secret.get_secret_value())
            self._note(owes_secret=False)

    def _apply(self, changes: dict[str, str]) -> None:
        settings = load_settings(changes)
        save_settings(settings.env_file, changes)
        self._runtime.configure(settings)

    def _note(self, **changes: object) -> None:
        progress = self._progress.model_copy(update=changes)
        progress.save(self._file)
        self._progress = progress

    def _app_page(self, request: web.Request, form: forms.Form, error: DiffproofError | None = None) -> web.Response:
        socket = request.get_extra_info("sockname")
        return _form_page(request, "setup/app.html", form, error, port=socket[1] if socket else 3000)

    def _model_page(self, request: web.Request, form: forms.Form, error: DiffproofError | None = None) -> web.Response:
        has_key = bool(self._runtime.settings.model_key.get_secret_value())
        return _form_page(request, "setup/model.html", form, error, providers=list(PROVIDERS), has_key=has_key)


def _form_page(
    request: web.Request, template: str, form: forms.Form, error: DiffproofError | None, **values: object
) -> web.Response:
    html = render_template(template, form=form, error=error, proof=_form_proof(request), fixed=in_environment, **values)
    return page(html, 400 if error else 200)


def _form_proof(request: web.Request) -> str:
    return _digest(f"form {request.cookies[COOKIE]}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
