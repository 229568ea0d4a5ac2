"""The set-up page: creates the App, and saves the model's settings. After that it can change only the public address.

One step runs at a time, and each ends in a redirect to the step that is then due. So a double click or a reload
repeats nothing.
"""

import asyncio
import json
import secrets
from contextlib import aclosing

from aiohttp import web

from bot.app.logs import log
from bot.app.model_pool import ModelPool
from bot.app.settings import in_environment, load_settings
from bot.core.errors import DiffproofError, UsageError
from bot.github.accounts import convert_manifest, manifest_url
from bot.github.owners import is_personal_account
from bot.model.providers import PROVIDERS, split_name
from bot.render.html import render_template
from bot.server.own_command import full_command, installation_kind
from bot.server.pages import forms
from bot.server.pages.address_check import AddressCheck
from bot.server.pages.manifest import build_manifest, settings_by_hand, settings_url
from bot.server.pages.responses import PageError, html_response, redirect
from bot.server.pages.saving import save_settings
from bot.server.pages.setup_access import SetupAccess, csrf_token, digest
from bot.server.pages.setup_progress import ProgressFile
from bot.server.pages.sign_in import matches_secret
from bot.server.pages.trial import try_model
from bot.server.runtime import Runtime

_DEFAULT_PORT = 3000


class AddressNotReached(UsageError):
    """The public address failed its check. The form then offers to use it anyway."""

    def __init__(self, address: str) -> None:
        super().__init__(
            f"A request to `{address}` did not arrive at this server.",
            "Check the spelling, and that the proxy or tunnel runs, has a valid certificate and does not redirect.",
        )
        self.address = address


class Setup:
    """The request handlers of the set-up page, in the order in which a browser reaches them."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._progress = ProgressFile(runtime.settings)
        self.access = SetupAccess(runtime, self._progress)
        self.address_check = AddressCheck()
        self._lock = asyncio.Lock()
        # The model form that failed last, and why.
        self._model_failure: tuple[forms.Form, DiffproofError] | None = None

    @property
    def is_open(self) -> bool:
        return self.access.is_open

    def may_lead_here(self, address: str) -> bool:
        """Once set-up has been given an address, only one that has passed its check is trusted."""
        progress = self._progress.read()
        return not progress.app_address or progress.confirms(address)

    async def show_current_step(self, request: web.Request) -> web.Response:
        """Lets in a browser that has the token. After that, shows the step that is due."""
        if "token" in request.query:
            return self.access.exchange_token(request)
        self.access.require(request)
        async with self._lock:
            settings, progress = self._runtime.settings, self._progress.read()
            if not self._runtime.has_app:
                form = {
                    "public_url": settings.public_url,
                    "github_url": self._runtime.hosts.web,
                    "organization": progress.organization,
                    "write_contents": "on" if progress.write_contents else "",
                }
                return self._page(request, "app", form)
            await self._send_pending_webhook_secret()
            if self.access.has_new_address:
                return redirect("/setup/address")
            return self._model_page(request) if self.is_open else self._install_page(request)

    async def submit_app_form(self, request: web.Request) -> web.Response:
        """Checks the public address, and saves it with the choices for the new App."""
        form = await self.access.read_form(request)
        async with self._lock:
            runtime, before = self._runtime, self._progress.read()
            if runtime.has_app:
                return redirect("/setup")
            try:
                owner = forms.read_organization(form)
                changes = forms.app_changes(form, runtime.settings)
                address = load_settings(changes).public_url
                is_confirmed = await self._check_address(address, form)
                self._save_and_apply_settings(changes)
            except UsageError as error:
                return self._page(request, "app", form, error)
            # Behind a proxy, only the browser knows the scheme.
            origin = request.headers.get("Origin", "")
            # With the same answers, a page of GitHub's that is open in another tab still works.
            is_repeat = before.state and (before.app_address, before.organization) == (address, owner)
            self._progress.update(
                origin=origin if origin.startswith("http") else f"{request.scheme}://{request.host}",
                state=before.state if is_repeat else secrets.token_urlsafe(24),
                organization=owner,
                is_personal=bool(owner) and await is_personal_account(runtime.session, runtime.hosts, owner),
                write_contents=bool(form.get("write_contents")),
                app_address=address,
                confirmed_address=address if is_confirmed else "",
                trial=None,
                has_moved=False,
            )
        return redirect("/setup/confirm")

    async def show_confirmation(self, request: web.Request) -> web.Response:
        """Shows the App's permissions, with a form that sends its manifest to GitHub."""
        self.access.require(request)
        progress, hosts = self._progress.read(), self._runtime.hosts
        if self._runtime.has_app or not progress.state:
            return redirect("/setup")
        manifest = build_manifest(
            self._runtime.settings.public_url,
            f"{progress.origin}/setup/created",
            progress.organization or digest(progress.state)[:6],
            progress.write_contents,
        )
        html = render_template(
            "setup/confirm.html",
            manifest=manifest,
            manifest_json=json.dumps(manifest),
            progress=progress,
            address=self._runtime.settings.public_url,
            github_url=hosts.web,
            target=manifest_url(hosts, progress.state, progress.owning_organization),
        )
        return html_response(html, form_target=hosts.web)

    async def save_created_app(self, request: web.Request) -> web.Response:
        """Handles the return from GitHub: exchanges the code for the new App's credentials, and saves them."""
        self.access.require(request)
        async with self._lock:
            if self._runtime.has_app:
                return redirect("/setup")
            is_expected = matches_secret(self._progress.read().state, request.query.get("state", ""))
            if not is_expected or not request.query.get("code"):
                text = "This answer from GitHub does not belong to the set-up that is under way."
                raise PageError(400, "The App was not taken", text, ("Back to set-up", "/setup"))
            # GitHub gives out the key only once, so first make sure that the settings can be saved.
            self._save_and_apply_settings({})
            app = await convert_manifest(self._runtime.session, self._runtime.hosts, request.query["code"])
            self._progress.update(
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
        """Tests the model with one request. If it answers, saves its settings and finishes the set-up."""
        form = await self.access.read_form(request)
        async with self._lock:
            # Each showing of the form has its own `attempt`, so only a double click sends the same form twice.
            has_just_failed = self._model_failure is not None and self._model_failure[0] == form
            if self._runtime.has_app and self.is_open and not has_just_failed:
                try:
                    await self._test_and_save_model(request, form)
                    self._model_failure = None
                except DiffproofError as error:
                    self._model_failure = (form, error)
        return redirect("/setup")

    async def show_address_form(self, request: web.Request) -> web.Response:
        self.access.require(request)
        if not self._runtime.has_app:
            return redirect("/setup")
        return self._page(request, "address", {"public_url": self._runtime.settings.public_url})

    async def submit_address_form(self, request: web.Request) -> web.Response:
        """Checks a corrected public address, saves it, and points the App's webhook at it."""
        form = await self.access.read_form(request)
        async with self._lock:
            if not self._runtime.has_app:
                return redirect("/setup")
            before = self._progress.read()
            try:
                changes = forms.address_changes(form, self._runtime.settings)
                address = load_settings(changes).public_url
                is_confirmed = await self._check_address(address, form)
                await self._change_address(changes)
            except DiffproofError as error:
                return self._page(request, "address", form, error)
            self._progress.update(
                app_address=address,
                confirmed_address=address if is_confirmed else "",
                has_moved=before.has_moved or before.app_address not in ("", address),
            )
        log.info("The public address is %s", address)
        return redirect("/setup")

    async def _check_address(self, address: str, form: forms.Form) -> bool:
        """Returns whether the address was seen to lead here. Raises unless it was, or the person wants it anyway."""
        if form.get("use_anyway") == address:
            return False
        if not await self.address_check.leads_here(address):
            raise AddressNotReached(address)
        return True

    async def _change_address(self, changes: dict[str, str]) -> None:
        """Saves the address, and then gives it to GitHub. If that fails, saves the old one again.

        The file comes first because it can be changed back while GitHub is down.
        """
        settings = load_settings(changes)
        undo = {name: getattr(self._runtime.settings, name) for name in changes}
        save_settings(settings.env_file, changes)
        try:
            await self._runtime.app.set_webhook_url(f"{settings.public_url}/webhook")
        except DiffproofError:
            save_settings(settings.env_file, undo)
            raise
        self._runtime.configure(settings)

    async def _test_and_save_model(self, request: web.Request, form: forms.Form) -> None:
        await self._send_pending_webhook_secret()
        changes = forms.model_changes(form, load_settings())
        settings = load_settings(changes)
        async with aclosing(ModelPool(settings)) as pool:
            trial = await try_model(pool.clients[0], settings.limits)
        # The call took time, in which another browser may have been let in.
        self.access.require(request)
        self._save_and_apply_settings(changes)
        progress = self._progress.read()
        self._progress.update(trial=trial, app_address=progress.app_address or settings.public_url)
        log.info("Set-up is finished. Install the App at %s/installations/new", progress.app_url)

    async def _send_pending_webhook_secret(self) -> None:
        """Gives GitHub our webhook secret, if it created the App without one."""
        if self._progress.read().owes_secret:
            await self._runtime.app.set_webhook_secret(self._runtime.settings.webhook_secret.get_secret_value())
            self._progress.update(owes_secret=False)

    def _save_and_apply_settings(self, changes: dict[str, str]) -> None:
        settings = load_settings(changes)
        save_settings(settings.env_file, changes)
        self._runtime.configure(settings)

    def _model_page(self, request: web.Request) -> web.Response:
        settings = self._runtime.settings
        provider, name = split_name(settings.model)
        saved = {"provider": provider, "name": name, "model_url": settings.model_url}
        form, error = self._model_failure or (saved, None)
        has_key = bool(settings.model_key.get_secret_value())
        attempt = secrets.token_hex(8)
        return self._page(request, "model", form, error, providers=list(PROVIDERS), has_key=has_key, attempt=attempt)

    def _install_page(self, request: web.Request) -> web.Response:
        settings = self._runtime.settings
        return self._page(request, "install", {}, model=settings.model, env_file=str(settings.env_file))

    def _page(
        self, request: web.Request, name: str, form: forms.Form, error: DiffproofError | None = None, **values: object
    ) -> web.Response:
        progress, address = self._progress.read(), self._runtime.settings.public_url
        html = render_template(
            f"setup/{name}.html",
            form=form,
            error=error,
            proof=csrf_token(request),
            fixed=in_environment,
            progress=progress,
            is_open=self.is_open,
            address=address,
            unreached=error.address if isinstance(error, AddressNotReached) else "",
            by_hand=settings_by_hand(address),
            app_settings_url=settings_url(self._runtime.hosts, progress.app_url, progress.owning_organization),
            has_other_processes=not self._runtime.database.file,
            doctor=full_command("doctor"),
            port=_tunnel_port(request),
            **values,
        )
        return html_response(html, 400 if error else 200)


def _tunnel_port(request: web.Request) -> int:
    """Returns the port to point a tunnel at. Only the browser knows the one that a container has outside."""
    if installation_kind() == "image":
        return request.url.explicit_port or _DEFAULT_PORT
    socket = request.get_extra_info("sockname")
    return int(socket[1]) if socket else _DEFAULT_PORT
