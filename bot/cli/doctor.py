"""`diffproof doctor`: checks all that a review depends on, and gives the remedy for each failure."""

import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.app.model_pool import ModelPool
from bot.app.settings import Settings
from bot.app.storage import ensure_job_queue_access, open_storage
from bot.cli.doctor_policy import check_policy, check_settings
from bot.cli.doctor_results import Result, Results
from bot.cli.doctor_sandbox import check_sandbox
from bot.core.config.effective import as_effective
from bot.core.config.owner import is_policy_repository
from bot.core.config.reader import parse_config
from bot.core.config.schema import CONFIG_PATH, Config
from bot.core.errors import DiffproofError, UsageError
from bot.core.model import ModelError
from bot.github.app import GitHubApp
from bot.github.hosts import Hosts
from bot.github.session import open_session
from bot.github.values import Delivery, HookConfig, Identity, Installation
from bot.render.sanitize import escape_to_one_line
from bot.render.setting_sources import describe_sources
from bot.server.pages.manifest import read_manifest
from bot.server.pages.sign_in import CALLBACK_PATH
from bot.server.pages.trial import try_model
from bot.server.runtime import connect_app
from bot.source.config_file import is_clone_of_policy, read_config
from bot.source.git.mirror import Mirror
from bot.source.git.process import Git, GitError
from bot.source.redaction import redact
from bot.store.runs import Runs

OLDEST_GIT = (2, 39)
# Each level includes those before it.
_PERMISSION_LEVELS = ("", "read", "write", "admin")
_MISNAMED_CONFIGS = (".github/diffproof.yaml", "diffproof.yml", ".diffproof.yml")
_ON_GITHUB = "in the App's settings on GitHub"


async def diagnose(settings: Settings, repository: str | None) -> int:
    """Runs and prints every check. Returns the exit code: 1 if any failed, and otherwise 0."""
    source = f"the environment and {settings.env_file}"
    if not settings.env_file.exists():
        source = f"the environment alone; there is no {settings.env_file}"
    _print_result(Result("Settings", f"From {source}."))
    failures = 0
    checks = {
        "Git": _check_git(),
        "Database": _check_database(settings),
        "App": _check_app(settings, with_policies=repository is None),
        "Model": _check_models(settings),
        "Sandbox": check_sandbox(settings),
        "Config": _check_local_config() if repository is None else _check_config_on_github(settings, repository),
    }
    for subject, check in checks.items():
        async for result in _with_errors_as_results(subject, check):
            _print_result(result)
            if result.is_failure:
                failures += 1
    print(f"\n{failures} to fix." if failures else "\nAll is well.")
    return 1 if failures else 0


async def _with_errors_as_results(subject: str, check: Results) -> Results:
    """Yields a check's results. An error ends the check with a failure, so that the other checks still run."""
    try:
        async for result in check:
            yield result
    except DiffproofError as error:
        yield Result(subject, error.message, error.remedy or "Correct it, and run this again.")


def _print_result(result: Result) -> None:
    if result.is_failure:
        mark = "FAIL"
    elif result.is_warning:
        mark = "warn"
    else:
        mark = "ok"
    print(f"{mark:<5} {result.subject:<13} {escape_to_one_line(result.text)}", flush=True)
    if result.remedy:
        print(f"{'':<19} {escape_to_one_line(result.remedy)}", flush=True)


async def _check_git() -> Results:
    version = await Git.as_user(Path()).output("--version")
    major_and_minor = tuple(map(int, re.findall(r"\d+", version)[:2]))
    remedy = "Install git {}.{} or later.".format(*OLDEST_GIT) if major_and_minor < OLDEST_GIT else ""
    yield Result("Git", f"{version}.", remedy)


async def _check_database(settings: Settings) -> Results:
    async with open_storage(settings) as database:
        await ensure_job_queue_access(database)
        unfinished = sum((await Runs(database).count_unfinished()).values())
        kind = f"SQLite in {database.file}" if database.file else "PostgreSQL"
        yield Result("Database", f"{kind}. Unfinished runs: {unfinished}.")


@asynccontextmanager
async def _open_app(settings: Settings) -> AsyncIterator[GitHubApp]:
    if missing := settings.missing_app_variables():
        raise UsageError(
            f"No GitHub App is configured: {', '.join(missing)} not set.",
            "Start the server and open the link that it prints, or set them. The `review` command needs no App.",
        )
    async with open_session(Hosts.from_url(settings.github_url)) as session:
        yield connect_app(session, settings)


async def _check_app(settings: Settings, with_policies: bool) -> Results:
    async with _open_app(settings) as app:
        identity = await app.identity()
        yield Result("App", f"GitHub accepts the key of {identity.html_url}.")
        yield judge_permissions(identity)
        yield judge_events(identity)
        installations = await app.installations()
        for result in judge_installations(identity, installations):
            yield result
        yield judge_webhook(await app.hook_config(), settings.public_url)
        yield judge_deliveries(await app.recent_deliveries())
        yield judge_pages(settings)
        for installation in installations:
            if with_policies and not installation.suspended:
                result, _ = await check_policy(settings, app, installation.id, installation.account)
                yield result


def _missing_permissions(granted: Mapping[str, str]) -> str:
    """Returns the permissions that a review needs and that are not granted, as text. It is empty if there are none."""
    missing = []
    for name, level in read_manifest()["default_permissions"].items():
        sufficient = _PERMISSION_LEVELS[_PERMISSION_LEVELS.index(level) :]
        if granted.get(name) not in sufficient:
            missing.append(f"{name}: {level}")
    return ", ".join(missing)


def judge_permissions(identity: Identity) -> Result:
    if missing := _missing_permissions(identity.permissions):
        remedy = f"Add that {_ON_GITHUB}, under Permissions & events, and approve it in each installation."
        return Result("Permissions", f"The App lacks {missing}.", remedy)
    resolves = identity.permissions["contents"] == "write"
    threads = "" if resolves else " Threads are not resolved, which would need contents: write."
    return Result("Permissions", f"All that a review needs.{threads}")


def judge_events(identity: Identity) -> Result:
    if missing := [event for event in read_manifest()["default_events"] if event not in identity.events]:
        remedy = f"Subscribe {_ON_GITHUB}, under Permissions & events."
        return Result("Events", f"The App is not sent {', '.join(missing)}.", remedy)
    return Result("Events", "All that a review needs.")


def judge_installations(identity: Identity, installations: Sequence[Installation]) -> list[Result]:
    if not installations:
        return [Result("Installation", "There is none.", f"Install the App at {identity.html_url}/installations/new")]
    return [_judge_installation(installation) for installation in installations]


def _judge_installation(installation: Installation) -> Result:
    account, url = installation.account, installation.html_url
    if installation.suspended:
        return Result("Installation", f"Suspended on {account}.", f"Lift the suspension at {url}")
    if missing := _missing_permissions(installation.permissions):
        return Result("Installation", f"{account} has not granted {missing}.", f"Approve it at {url}")
    return Result("Installation", f"On {account}.")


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
    """Judges by the newest attempt, which is the first in the list."""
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
    """Checks that the run pages have either all of their settings or none."""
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


async def _check_models(settings: Settings) -> Results:
    if not settings.model:
        raise UsageError("No model is set.", "Set DIFFPROOF_MODEL to PROVIDER:NAME, and DIFFPROOF_MODEL_KEY.")
    async with aclosing(ModelPool(settings)) as pool:
        for model in pool.clients:
            try:
                probe = await try_model(model, settings.limits)
            except ModelError as error:
                yield Result("Model", error.message, error.remedy)
            else:
                unpriced = " It has no known price, so only calls and bytes are limited; set DIFFPROOF_MODEL_PRICES."
                text = probe.text + (unpriced if model.cost(1, 1) is None else "")
                yield Result("Model", text, probe.remedy, probe.is_warning)


async def _check_local_config() -> Results:
    try:
        top = await Git.as_user(Path()).rev_parse_path("--show-toplevel")
    except (GitError, UsageError):
        yield Result("Config", "Not checked: run this in a repository, or name one as OWNER/NAME.")
        return
    config = Config()
    try:
        if (top / CONFIG_PATH).exists():
            config = parse_config((top / CONFIG_PATH).read_bytes(), is_policy=await is_clone_of_policy(top))
    except OSError as error:
        raise UsageError(f"{top / CONFIG_PATH} cannot be read: {error.strerror}.", "Make it a readable file.") from None
    except UsageError as mistake:
        raise UsageError(redact(mistake.message), redact(mistake.remedy)) from None
    yield _judge_config(str(top), [path for path in (CONFIG_PATH, *_MISNAMED_CONFIGS) if (top / path).exists()])
    for text in describe_sources(as_effective(config).sources):
        yield Result("Config", text)


async def _check_config_on_github(settings: Settings, name: str) -> Results:
    """Checks the config on a repository's default branch, and its owner's policy.

    It fetches as a review does, so it also proves that git can reach the repository.
    """
    async with _open_app(settings) as app:
        repository = await app.find_repository(name)
        branch = await repository.default_branch()
        with TemporaryDirectory(prefix="diffproof-") as scratch:
            url = app.hosts.git_url(repository.full_name)
            own, found = Config(), []
            mirror = Mirror(Path(scratch) / "mirror", url, repository.token, max_fetch_bytes=settings.max_fetch_bytes)
            for commit in (await mirror.tips([branch])).values():
                async with mirror.tree(commit, settings.limits) as tree:
                    own = await read_config(tree, is_policy=is_policy_repository(repository.full_name))
                    found = [path for path in (CONFIG_PATH, *_MISNAMED_CONFIGS) if path in tree.entries]
        yield _judge_config(f"{repository.full_name} ({branch})", found)
        async for result in check_settings(settings, app, repository, own):
            yield result


def _judge_config(location: str, found: Sequence[str]) -> Result:
    """Judges which config files exist. The caller has already checked that the real one is valid."""
    if CONFIG_PATH in found:
        return Result("Config", f"{CONFIG_PATH} in {location} is valid.")
    if found:
        return Result("Config", f"{found[0]} in {location} is never read.", f"Rename it to {CONFIG_PATH}.")
    return Result("Config", f"{location} has no {CONFIG_PATH}, so it overrides no default.")
