"""Turns what was typed into the set-up forms into changes of settings, or into a UsageError that says what is wrong."""

import os
import re
from collections.abc import Mapping
from ipaddress import ip_address

from pydantic import SecretStr
from yarl import URL

from bot.app.settings import Settings, in_environment, variable_of
from bot.core.errors import UsageError
from bot.github.hosts import Hosts
from bot.model.providers import PROVIDERS, split_name

Form = Mapping[str, str]
_HOST = re.compile(r"[\w.:-]+", re.ASCII)


def app_changes(form: Form, settings: Settings) -> dict[str, str]:
    github = Hosts.of(str(_address(_text(form, "github_url") or "github.com", "GitHub's address"))).web
    public = _address(_text(form, "public_url"), "The public address")
    if github == "https://github.com" and _is_local(public.host or ""):
        raise UsageError(
            "GitHub cannot reach that address, which exists only on this machine or its network.",
            "Give an address on the internet, such as a tunnel's.",
        )
    changes = {"public_url": str(public).rstrip("/").removesuffix("/webhook")}
    if github != Hosts.of(settings.github_url).web:
        changes["github_url"] = github
    return _effective(changes, settings)


def organization_of(form: Form) -> str:
    """Takes the name, @name or the organisation's address."""
    name = _text(form, "organization").rstrip("/").rpartition("/")[2].removeprefix("@")
    if not re.fullmatch(r"[\w-]{0,100}", name, re.ASCII):
        raise UsageError("That is not the name of an organisation.", "Write it as it stands in the organisation's URL.")
    return name


def model_changes(form: Form, settings: Settings) -> dict[str, str]:
    provider, name, url, key = (_text(form, field) for field in ("provider", "name", "model_url", "model_key"))
    if provider not in PROVIDERS or not name:
        raise UsageError("The model is missing.", "Choose a provider, and give the model's name.")
    if split_name(name)[0] == provider:
        name = split_name(name)[1]
    url = url.rstrip("/")
    row, headers = PROVIDERS[provider], _text(form, "model_headers")
    from_environment = url and (row.cloud_library or os.environ.get(row.key_variable or ""))
    if url != settings.model_url and not key and (settings.model_key.get_secret_value() or from_environment):
        raise UsageError(
            "A key that this server already has is never sent to a new address.", "Type the key for this address."
        )
    has_moved = url != settings.model_url or (not url and split_name(settings.model)[0] not in ("", provider))
    if has_moved and not headers and settings.model_headers.get_secret_value():
        raise UsageError(
            "Headers that this server already has are never sent to a new address.",
            "Type the headers for this address.",
        )
    secrets = {field: value for field, value in (("model_key", key), ("model_headers", headers)) if value}
    changes = {"model": f"{provider}:{name}", "model_url": url} | secrets
    return _effective(changes, settings)


def _effective(changes: dict[str, str], settings: Settings) -> dict[str, str]:
    """The environment wins over the file, so what it sets can only be left as it is."""
    current = {field: value.get_secret_value() if isinstance(value, SecretStr) else value for field, value in settings}
    for field, value in changes.items():
        if in_environment(field) and value != current[field]:
            raise UsageError(
                f"The server's environment sets `{variable_of(field)}` to something else.",
                "Leave that field as it was, or unset the variable and start the server again.",
            )
    return {field: value for field, value in changes.items() if not in_environment(field)}


def _text(form: Form, field: str) -> str:
    value = form.get(field, "").strip()
    if len(value) > 4096 or not value.isprintable():
        raise UsageError("A field is too long, or holds a line break or an invisible character.", "Type it again.")
    return value


def _address(text: str, what: str) -> URL:
    mistake = UsageError(f"{what} is not a web address.", "Write it as `https://HOST`, with no user name or query.")
    try:
        url = URL(text if "://" in text else f"https://{text}")
    except ValueError:
        raise mistake from None
    extras = url.user or url.password or url.query_string or url.fragment
    if url.scheme not in ("http", "https") or not _HOST.fullmatch(url.raw_host or "") or extras:
        raise mistake
    return url


def _is_local(host: str) -> bool:
    try:
        return not ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local"))
