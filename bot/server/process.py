"""`diffproof serve` and `diffproof worker`: start-up, routes, and a clean stop."""

import asyncio
import gc
import signal
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

from aiohttp import web
from prometheus_client import start_http_server
from sqlalchemy.exc import SQLAlchemyError
from yarl import URL

from bot.app.logs import log, log_as_json, log_context
from bot.app.settings import Settings, load_settings
from bot.core.errors import UsageError
from bot.sandbox.interface import SandboxUnavailable
from bot.server import maintenance, webhook
from bot.server.own_command import full_command
from bot.server.pages.routes import add_pages
from bot.server.pages.setup import Setup
from bot.server.runtime import Runtime, open_runtime
from bot.source import redaction
from bot.store import workers
from bot.workflow.events import handle_event
from bot.workflow.jobs import Job
from bot.workflow.runner import advance

_HAND_OVER_SECONDS = 4
_UNHEALTHY_AFTER_SECONDS = 10
_SETTINGS_SECONDS = 2


async def serve(settings: Settings, host: str, port: int | None) -> None:
    """Runs the process until SIGTERM or Ctrl-C. With no port, it is a worker and takes no deliveries."""
    log_as_json()
    if port is None and not settings.database_url.get_secret_value().startswith("postgres"):
        raise UsageError(
            "A worker shares a server's jobs through PostgreSQL, and none is set.",
            "Set DIFFPROOF_DATABASE_URL. With SQLite, `diffproof serve` does all the work itself.",
        )
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with AsyncExitStack() as stack:
        runtime = await stack.enter_async_context(open_runtime(settings))
        await asyncio.to_thread(redaction.warm_up)
        if settings.reproduce_repositories:
            await _check_sandbox(runtime)
        await stack.enter_async_context(running_jobs(runtime))
        setup, address = Setup(runtime), None
        try:
            if settings.metrics_port:
                start_http_server(settings.metrics_port, host)
            if port is not None:
                address = await stack.enter_async_context(_listening(application(runtime, setup), host, port))
        except OSError as error:
            raise UsageError(f"Cannot listen on {host}: {error.strerror}.", "Choose another port.") from None
        for chore in maintenance.start_maintenance(runtime, receives_deliveries=port is not None):
            stack.callback(chore.cancel)
        stack.callback(asyncio.create_task(_warm_up(runtime)).cancel)
        stack.callback(asyncio.create_task(_await_settings(runtime)).cancel)
        _warn_of_missing_settings(runtime)
        if address and (setup.is_open or setup.access.has_new_address):
            _print_setup_link(address, runtime.settings.public_url, setup)
        log.info("To check this server, run: %s", full_command("doctor"))
        log.info("Ready")
        await stop.wait()
        log.info("Stopping")


async def _check_sandbox(runtime: Runtime) -> None:
    try:
        await runtime.sandbox.check()
    except SandboxUnavailable as error:
        log.warning("No finding can be reproduced, so reviews only read. %s %s", error.message, error.remedy)
    else:
        log.info("The sandbox works")


async def _warm_up(runtime: Runtime) -> None:
    """Imports the providers' SDKs. That takes seconds, which neither a delivery nor the first review should wait."""
    for client in runtime.models.clients:
        await client.warm_up()
    # What is loaded by now is never freed. Scanning it in each full collection would delay the answers to deliveries.
    gc.freeze()


async def _await_settings(runtime: Runtime) -> None:
    """Reloads the settings until they are complete, since another process's set-up page may save them."""
    seen = runtime.settings
    while not (runtime.has_app and runtime.models.names):
        await asyncio.sleep(_SETTINGS_SECONDS)
        # Someone may be half way through editing the file.
        with suppress(UsageError):
            if (saved := load_settings()) not in (seen, runtime.settings):
                seen = saved
                runtime.configure(saved)
                log.info("Took new settings from %s", saved.env_file)


def application(runtime: Runtime, setup: Setup) -> web.Application:
    app = web.Application(client_max_size=webhook.MAX_BODY_BYTES)
    app.router.add_post("/webhook", partial(webhook.receive, runtime))
    app.router.add_get("/healthz", partial(_health, runtime))
    add_pages(app, runtime, setup)
    return app


async def _health(runtime: Runtime, request: web.Request) -> web.Response:
    try:
        async with asyncio.timeout(3):
            await runtime.runs.count_unfinished()
        database = True
    except (SQLAlchemyError, OSError):
        database = False
    worker = time.monotonic() - runtime.last_healthy < _UNHEALTHY_AFTER_SECONDS
    state = {"database": database, "worker": worker, "configured": runtime.has_app and bool(runtime.models.names)}
    return web.json_response(state, status=200 if database and worker else 503)


@asynccontextmanager
async def running_jobs(runtime: Runtime) -> AsyncIterator[None]:
    """Runs jobs for as long as the block lasts."""

    async def handle(job: Job) -> Sequence[Job]:
        if job.queue == "events":
            return await handle_event(runtime.services, job)
        return await advance(runtime.services, job)

    shared = not runtime.database.file
    if shared:
        # Before the first job is taken, or a crash in between would leave it with an unknown worker.
        await workers.record_heartbeat(runtime.database, runtime.worker_id)
    await runtime.queue.start(handle)
    try:
        await maintenance.check_health(runtime)
        yield
    finally:
        await runtime.queue.stop(_HAND_OVER_SECONDS)
        if shared:
            with suppress(SQLAlchemyError):
                await workers.unregister(runtime.database, runtime.worker_id)


@asynccontextmanager
async def _listening(app: web.Application, host: str, port: int) -> AsyncIterator[str]:
    """Serves the app, and yields the address at which a browser on this machine finds it."""
    # No access log: the addresses of set-up and sign-in carry secrets.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
        port = runner.addresses[0][1]
        log.info("Listening on http://%s:%d", host, port)
        yield str(URL.build(scheme="http", host="localhost" if host in ("", "0.0.0.0", "::") else host, port=port))
    finally:
        await runner.cleanup()


def _print_setup_link(address: str, public_url: str, setup: Setup) -> None:
    path = setup.access.new_token_path()
    if setup.is_open:
        cause, purpose = "Set-up is not finished", "set up Diffproof"
    else:
        cause, purpose = "The public address has changed", "give GitHub the new address"
    with log_context(link=address + path):
        log.warning("%s. Open the link", cause)
    # The token must not be sent to an address that may be someone else's.
    is_usable = public_url not in ("", address) and setup.may_lead_here(public_url)
    elsewhere = f"\n  or {public_url}{path}" if is_usable else ""
    print(f"\nTo {purpose}, open this link. It works once.\n\n  {address}{path}{elsewhere}\n", flush=True)


def _warn_of_missing_settings(runtime: Runtime) -> None:
    settings = runtime.settings
    if missing := settings.missing_app_variables():
        log.warning(
            "No GitHub App is configured. Set %s, in the environment or in %s", ", ".join(missing), settings.env_file
        )
    if not settings.model:
        log.warning("No model is set, so no review can pass. Set DIFFPROOF_MODEL and DIFFPROOF_MODEL_KEY")
