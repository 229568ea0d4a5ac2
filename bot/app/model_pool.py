"""The operator's models, and which of them review and verify a change."""

import os
from collections.abc import Iterable

from bot.app.settings import Settings
from bot.core.errors import UsageError
from bot.model.client import Client, connect
from bot.model.families import choose_verifier, coauthor_families
from bot.model.providers import PROVIDERS, split_name
from bot.review.inputs import Models
from bot.source.redaction import redact


class ModelPool:
    """Checks every model's settings when it is made. With `keyless`, for a dry run, a key may be missing."""

    def __init__(self, settings: Settings, keyless: bool = False) -> None:
        self._settings = settings
        names = [settings.model, settings.verifier_model, *settings.other_models.replace(",", " ").split()]
        self._clients = {name: self._connect(name, keyless) for name in names if name and settings.model}

    @property
    def names(self) -> list[str]:
        return list(self._clients)

    @property
    def clients(self) -> list[Client]:
        return list(self._clients.values())

    def named(self, typed: str) -> str | None:
        """The one model that a person means, who may leave out the provider. Never a guess."""
        exact = [name for name in self._clients if name.lower() == typed.lower()]
        bare = [name for name in self._clients if split_name(name)[1].lower() == typed.lower()]
        return next((found[0] for found in (exact, bare) if len(found) == 1), None)

    def for_change(self, commit_messages: Iterable[str], reviewer: str | None = None) -> Models | None:
        if reviewer and reviewer not in self._clients:
            raise UsageError(f"The model `{reviewer}` is no longer one of the operator's.", "Comment `/review`.")
        if not self._clients:
            return None
        reviewer = reviewer or self._settings.model
        others = [name for name in self._clients if name != reviewer]
        configured = self._settings.verifier_model or None
        verifier, independent = choose_verifier(reviewer, configured, others, coauthor_families(list(commit_messages)))
        return Models(self._clients[reviewer], self._clients[verifier], independent)

    async def aclose(self) -> None:
        for client in self._clients.values():
            await client.aclose()

    def _connect(self, name: str, keyless: bool) -> Client:
        """MODEL_URL, MODEL_KEY and MODEL_HEADERS go together, so a secret never reaches another provider's address."""
        settings, provider = self._settings, split_name(name)[0]
        shares = provider == split_name(settings.model)[0] or (settings.model_url and not _has_own_access(provider))
        shared = (settings.model_url, settings.model_key.get_secret_value(), settings.model_headers.get_secret_value())
        url, key, headers = shared if shares else ("", "", "")
        return connect(
            name,
            url=url,
            key="unused" if keyless else key,
            reasoning_effort=settings.reasoning_effort,
            headers=headers,
            prices=settings.model_prices,
            max_idle_seconds=settings.max_idle_seconds,
            redact=redact,
        )


def _has_own_access(provider: str) -> bool:
    """Whether a provider can be reached without the gateway at MODEL_URL."""
    row = PROVIDERS.get(provider)
    return provider == "ollama" or bool(row and (row.cloud_library or os.environ.get(row.key_variable or "")))
