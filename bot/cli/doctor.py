"""`diffproof doctor`: checks all that a review depends on, and gives the remedy for each failure."""

import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.app.model_pool import ModelPool
from bot.app.settings import Settings
from bot.app.storage import ensure_may_keep_jobs, open_storage
from bot.core.config.schema import CONFIG_PATH, parse_config
from bot.core.errors import DiffproofError, UsageError
from bot.core.model import ModelError
from bot.github.app import GitHubApp
from bot.github.hosts import Hosts
from bot.github.session import open_session
from bot.github.values import Delivery, HookConfig, Identity, Installation
from bot.render.sanitize import visible_line
from bot.server.pages.manifest import read_manifest
from bot.server.pages.sign_in import CALLBACK_PATH
from bot.server.pages.trial import try_model
from bot.server.runtime import connect_app
from bot.source.git.mirror import Mirror
from bot.source.git.process import Git, GitError
from bot.source.redaction import redact
from bot.source.rules import read_config
from bot.store.runs import Runs

OLDEST_GIT = (2, 39)
_LEVELS = ("", "read", "write", "admin")
_MISNAMED = (".github/diffproof.yaml", "diffproof.yml", ".diffproof.yml")
_ON_GITHUB = "in the App's settings on GitHub"


@dataclass(frozen=True, slots=True)
class Result:
    """It is a failure if it has a remedy, and is no mere warning."""

    subject: str
    text: str
    remedy: str = ""
    is_warning: bool = False


Results = AsyncIterator[Result]


async def examine(settings: Settings, repository: str | None) -> int:
    source = f"the environment and {settings.env_file}"
    if not settings.env_file.exists():
        source = f"the environment alone; there is no {settings.env_file}"
    _print(Result("Settings", f"From {source}."))
    failures = 0
    checks = {
        "Git": _git(),
        "Database": _database(settings),
        "App": _app(settings),
        "Model": _models(settings),
        "Config": _config_here() if repository is None else _config_on_github(settings, repository),
    }
    for subject, check in checks.items():
        async for result in _to_the_end(subject, check):
            _print(result)
            failures += bool(result.remedy) and not result.is_warning
    print(f"\n{failures} to fix." if failures else "\nAll is well.")
    return int(failures > 0)


async def _to_the_end(subject: str, check: Results) -> Results:
    try:
        async for result in check:
            yield result
    except DiffproofError as error:
        yield Result(subject, error.message, error.remedy or "Correct it, and run this again.")


def _print(result: Result) -> None:
    mark = "warn" if result.is_warning else "FAIL" if result.remedy else "ok"
    print(f"{mark:<5} {result.subject:<13} {visible_line(result.text)}", flush=True)
    if result.remedy:
        print(f"{'':<19} {visible_line(result.remedy)}", flush=True)


async def _git() -> Results:
    version = await Git.as_user(Path()).line("--version")
    is_old = tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT
    yield Result("Git", f"{version}.", "Install git {}.{} or later.".format(*OLDEST_GIT) if is_old else "")


async def _database(settings: Settings) -> Results:
    async with open_storage(settings) as database:
        await ensure_may_keep_jobs(database)
        unfinished = sum((await Runs(database).count_unfinished()).values())
        kind = f"SQLite in {database.file}" if database.file else "PostgreSQL"
        yield Result("Database", f"{kind}. Unfinished runs: {unfinished}.")


@asynccontextmanager
async def _connected(settings: Settings) -> AsyncIterator[GitHubApp]:
    if missing := settings.missing_for_app():
        raise UsageError(
            f"No GitHub App is configured: {', '.join(missing)} not set.",
            "Run `diffproof serve` and open the link that it prints, or set them. `diffproof review` needs no App.",
        )
    async with open_session(Hosts.of(settings.github_url)) as session:
        yield connect_app(session, settings)


async def _app(settings: Settings) -> Results:
    async with _connected(settings) as app:
        identity = await app.identity()
        yield Result("App", f"GitHub accepts the key of {identity.html_url}.")
        yield judge_permissions(identity)
        yield judge_events(identity)
        for result in judge_installations(identity, await app.installations()):
            yield result
        yield judge_webhook(await app.hook_config(), settings.public_url)
        yield judge_deliveries(await app.recent_deliveries())
        yield judge_pages(settings)


def _lacking(granted: Mapping[str, str]) -> str:
    needed = read_manifest()["default_permissions"].items()
    return ", ".join(
        f"{name}: {level}" for name, level in needed if granted.get(name) not in _LEVELS[_LEVELS.index(level) :]
    )


def judge_permissions(identity: Identity) -> Result:
    if lacking := _lacking(identity.permissions):
        remedy = f"Add that {_ON_GITHUB}, under Permissions & events, and approve it in each installation."
        return Result("Permissions", f"The App lacks {lacking}.", remedy)
    resolves = identity.permissions["contents"] == "write"
    threads = "" if resolves else " Threads are not resolved, which would need contents: write."
    return Result("Permissions", f"All that a review needs.{threads}")


def judge_events(identity: Identity) -> Result:
    if missing := [event for event in read_manifest()["default_events"] if event not in identity.events]:
        remedy = f"Subscribe {_ON_GITHUB}, under Permissions & events."
        return Result("Events", f"The App is not sent {', '.join(missing)}.", remedy)
    return Result("Events", "All that a review needs.")


def judge_installations(identity: Identity, installations: Sequence[Installation]) -> list[Result]:
    def judge(one: Installation) -> Result:
        if one.suspended:
            return Result("Installation", f"Suspended on {one.account}.", f"Lift the suspension at {one.html_url}")
        if lacking := _lacking(one.permissions):
            return Result("Installation", f"{one.account} has not granted {lacking}.", f"Approve it at {one.html_url}")
        return Result("Installation", f"On {one.account}.")

    nowhere = Result("Installation", "There is none.", f"Install the App at {identity.html_url}/installations/new")
    return list(map(judge, installations)) or [nowhere]


def judge_webhook(hook: HookConfig, public_url: str) -> Result:
    wanted = f"{public_url or 'https://HOST'}/webhook"
    if not hook.url.endswith("/webhook"):
        text = f"GitHub posts to {hook.url or 'no address'}, which is not this server's /webhook."
        return Result("Webhook", text, f"Turn the webhook on {_ON_GITHUB}, with the address {wanted}")
    if not hook.has_secret:
        remedy = f"Enter the value of DIFFPROOF_WEBHOOK_SECRET {_ON_GITHUB}."
        return Result("Webhook", "GitHub has no secret to sign with, so every delivery is refused.", remedy)
    # The pages may well have another address than the webhook.
    elsewhere = f" The pages are elsewhere, at {public_url}." if public_url and hook.url != wanted else ""
    return Result("Webhook", f"GitHub posts to {hook.url}.{elsewhere}")


def judge_deliveries(attempts: Sequence[Delivery]) -> Result:
    """The newest attempt, which comes first, tells how things stand."""
    if not attempts:
        return Result("Deliveries", "GitHub has sent none in the last three days.")
    last, failed = attempts[0], sum(not attempt.ok for attempt in attempts)
    if last.ok:
        return Result("Deliveries", f"The last one arrived. Of the last {len(attempts)}, {failed} failed.")
    remedies = {
        401: f"Make DIFFPROOF_WEBHOOK_SECRET the same as the webhook secret {_ON_GITHUB}.",
        503: "Look for the cause in the log of the server, and of any proxy before it.",
    }
    unreachable = "Check that the server and its proxy or tunnel are running, and that the webhook's address is theirs."
    remedy = f"{remedies.get(last.status_code, unreachable)} The server asks for missed events again by itself."
    return Result(
        "Deliveries", f"The last one failed at {last.delivered_at:%Y-%m-%d %H:%M} UTC: {last.status}.", remedy
    )


def judge_pages(settings: Settings) -> Result:
    given = {
        "DIFFPROOF_CLIENT_ID": settings.client_id,
        "DIFFPROOF_CLIENT_SECRET": settings.client_secret.get_secret_value(),
        "DIFFPROOF_PUBLIC_URL": settings.public_url,
    }
    missing = " and ".join(name for name, value in given.items() if not value)
    if not any(given.values()):
        return Result("Run pages", "Off, as no sign-in is set.")
    if missing:
        return Result("Run pages", "Checks cannot link to a page that opens.", f"Set {missing}.")
    return Result("Run pages", f"On. The App's callback address must be {settings.public_url}{CALLBACK_PATH}.")


async def _models(settings: Settings) -> Results:
    if not settings.model:
        raise UsageError("No model is set.", "Set DIFFPROOF_MODEL to PROVIDER:NAME, and DIFFPROOF_MODEL_KEY.")
    async with aclosing(ModelPool(settings)) as pool:
        for model in pool.clients:
            try:
                trial = await try_model(model, settings.limits)
            except ModelError as error:
                yield Result("Model", error.message, error.remedy)
            else:
                unpriced = " It has no known price, so only calls and bytes are limited; set DIFFPROOF_MODEL_PRICES."
                text = trial.text + (unpriced if model.cost(1, 1) is None else "")
                yield Result("Model", text, trial.remedy, trial.is_warning)


async def _config_here() -> Results:
    try:
        top = await Git.as_user(Path()).path("--show-toplevel")
    except (GitError, UsageError):
        yield Result("Config", "Not checked: run this in a repository, or name one as OWNER/NAME.")
        return
    try:
        if (top / CONFIG_PATH).exists():
            parse_config((top / CONFIG_PATH).read_bytes())
    except OSError as error:
        raise UsageError(f"{top / CONFIG_PATH} cannot be read: {error.strerror}.", "Make it a readable file.") from None
    except UsageError as mistake:
        raise UsageError(redact(mistake.message), redact(mistake.remedy)) from None
    yield _judge_config(str(top), [path for path in (CONFIG_PATH, *_MISNAMED) if (top / path).exists()])


async def _config_on_github(settings: Settings, name: str) -> Results:
    """Fetches as a review does, so it also proves that git can reach the repository."""
    async with _connected(settings) as app:
        repository = await app.find_repository(name)
        branch = await repository.default_branch()
        with TemporaryDirectory(prefix="diffproof-") as scratch:
            url, found = app.hosts.git_url(repository.full_name), []
            mirror = Mirror(Path(scratch) / "mirror", url, repository.token, max_fetch_bytes=settings.max_fetch_bytes)
            for commit in (await mirror.tips([branch])).values():
                async with mirror.tree(commit, settings.limits) as tree:
                    await read_config(tree)
                    found = [path for path in (CONFIG_PATH, *_MISNAMED) if path in tree.entries]
    yield _judge_config(f"{repository.full_name} ({branch})", found)


def _judge_config(place: str, found: Sequence[str]) -> Result:
    if CONFIG_PATH in found:
        return Result("Config", f"{CONFIG_PATH} in {place} is valid.")
    if found:
        return Result("Config", f"{found[0]} in {place} is never read.", f"Rename it to {CONFIG_PATH}.")
    return Result("Config", f"{place} has no {CONFIG_PATH}, so the defaults hold.")
