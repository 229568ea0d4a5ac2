"""The providers, and what a model's name and settings say about where its calls go."""

import os
import re
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from bot.core.errors import UsageError

Wire = Literal["messages", "responses", "chat"]

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


@dataclass(frozen=True, slots=True)
class Provider:
    """`key_variable` is None where no key is needed; `prices` is the provider's id in genai-prices."""

    wire: Wire
    url: str | None = None
    key_variable: str | None = None
    prices: str | None = None
    # Added to an address that names only a host.
    path: str = ""
    # pydantic-ai cannot tell from a name here whether the model reasons, so the operator's effort is always sent.
    opaque_names: bool = False


PROVIDERS = {
    "anthropic": Provider("messages", "https://api.anthropic.com", "ANTHROPIC_API_KEY", "anthropic"),
    "openai": Provider("responses", "https://api.openai.com/v1", "OPENAI_API_KEY", "openai"),
    "compatible": Provider("chat", opaque_names=True),
    "azure": Provider("responses", None, "AZURE_OPENAI_API_KEY", "azure", path="/openai/v1", opaque_names=True),
    "deepseek": Provider("chat", "https://api.deepseek.com", "DEEPSEEK_API_KEY", "deepseek"),
    "gemini": Provider(
        "chat", "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY", "google", opaque_names=True
    ),
    "ollama": Provider("chat", "http://localhost:11434/v1", path="/v1", opaque_names=True),
    "openrouter": Provider("chat", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "openrouter"),
    "together": Provider("chat", "https://api.together.xyz/v1", "TOGETHER_API_KEY", "together"),
    "fireworks": Provider("chat", "https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY", "fireworks"),
    "cerebras": Provider("chat", "https://api.cerebras.ai/v1", "CEREBRAS_API_KEY", "cerebras"),
}

# What the SDK appends by itself, and people often paste with the address.
_APPENDED: dict[Wire, str] = {
    "messages": r"/v1(/messages)?$",
    "responses": r"/(responses|chat/completions)$",
    "chat": r"/chat/completions$",
}


@dataclass(frozen=True, slots=True)
class Endpoint:
    provider: str
    model: str
    url: str
    effort: str | None
    key: str | None = field(repr=False)

    @property
    def name(self) -> str:
        return f"{self.provider}:{self.model}"

    @property
    def wire(self) -> Wire:
        return PROVIDERS[self.provider].wire

    @property
    def breaks_special_tokens(self) -> bool:
        """Hosts of open models may read <|im_start|> in source as the start of a turn, unless it is broken up."""
        return self.provider not in ("anthropic", "openai")


def split_name(name: str) -> tuple[str, str]:
    provider, _, model = name.partition(":")
    return provider.strip().lower(), model.strip()


def resolve(name: str, url: str | None, key: str | None, effort: str | None) -> Endpoint:
    provider, model = split_name(name)
    if provider not in PROVIDERS:
        raise UsageError(
            f"The model {name!r} does not start with a known provider.",
            f"Write it as PROVIDER:NAME. The providers are {', '.join(PROVIDERS)}.",
        )
    if not model:
        raise UsageError(f"The model {name!r} has no name after its provider.", f"Write it as {provider}:NAME.")
    return Endpoint(provider, model, _address(provider, url), _effort(effort), _key(provider, key))


def _address(provider: str, given: str | None) -> str:
    row = PROVIDERS[provider]
    url = (given or "").strip() or row.url
    remedy = f"Set DIFFPROOF_MODEL_URL to the server's base address, such as https://HOST{row.path or '/v1'}."
    if not url:
        raise UsageError(f"The provider {provider}: has no address of its own.", remedy)
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    # The address is never repeated in a message: it may hold a secret.
    if not valid or " " in url or not url.isprintable():
        raise UsageError("The model's address is not an http or https URL.", remedy)
    if "@" in parts.netloc or parts.query:
        raise UsageError(
            "The model's address holds a user name, a password or a query.",
            f"{remedy} A key goes in DIFFPROOF_MODEL_KEY.",
        )
    path = re.sub(_APPENDED[row.wire], "", parts.path.rstrip("/"))
    return f"{parts.scheme}://{parts.netloc}{path or row.path}"


def _effort(given: str | None) -> str | None:
    effort = (given or "").strip().lower()
    if effort and effort not in EFFORTS:
        raise UsageError(
            f"{given!r} is not a reasoning effort.",
            f"Set DIFFPROOF_REASONING_EFFORT to one of {', '.join(EFFORTS)}, or leave it out.",
        )
    return effort or None


def _key(provider: str, given: str | None) -> str | None:
    variable = PROVIDERS[provider].key_variable
    key = (given or "").strip()
    if variable and not key:
        key = os.environ.get(variable, "").strip()
        if not key:
            raise UsageError(f"The provider {provider}: needs a key.", f"Set DIFFPROOF_MODEL_KEY or {variable}.")
    if not (key.isascii() and key.isprintable()):
        raise UsageError("The model's key holds characters that no key has.", "Copy it again from the provider.")
    return key or None
