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
    """A client for each of the operator's models. It is empty if DIFFPROOF_MODEL is not set.

    Creating it raises UsageError for a mistake in any model's settings. With `keyless`, a key may be missing.
    """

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

    def find_name(self, typed: str) -> str | None:
        """Returns the full name of the model that a person typed, or None unless exactly one matches.

        The person may leave out the provider.
        """
        exact = [name for name in self._clients if name.lower() == typed.lower()]
        bare = [name for name in self._clients if split_name(name)[1].lower() == typed.lower()]
        for found in (exact, bare):
            if len(found) == 1:
                return found[0]
        return None

    def choose_models(self, commit_messages: Iterable[str], reviewer: str | None = None) -> Models | None:
        """Chooses the reviewer and the verifier of a change. Returns None if no model is set.

        The commit messages tell which model families helped to write the change.
        """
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
        settings = self._settings
        url = key = headers = ""
        # These three go together, so that a secret never reaches another provider's address.
        if _uses_main_endpoint(settings, split_name(name)[0]):
            url = settings.model_url
            key = settings.model_key.get_secret_value()
            headers = settings.model_headers.get_secret_value()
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


def dry_run_pool(settings: Settings) -> ModelPool:
    """Returns a pool that needs no key, and has a placeholder model if none is set.

    A dry run only measures requests, and their sizes do not depend on the model.
    """
    return ModelPool(settings.model_copy(update={"model": settings.model or "ollama:none"}), keyless=True)


def _uses_main_endpoint(settings: Settings, provider: str) -> bool:
    """Returns whether MODEL_URL, MODEL_KEY and MODEL_HEADERS apply to this provider's models."""
    if provider == split_name(settings.model)[0]:
        return True
    return bool(settings.model_url) and not _has_own_access(provider)


def _has_own_access(provider: str) -> bool:
    """Returns whether a provider can be reached without the gateway at MODEL_URL."""
    row = PROVIDERS.get(provider)
    return provider == "ollama" or bool(row and (row.cloud_library or os.environ.get(row.key_variable or "")))
