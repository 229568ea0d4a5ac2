"""Lists the providers, and turns a model's name and settings into an `Endpoint`."""

import os
import re
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Literal
from urllib.parse import urlsplit

from bot.core.errors import UsageError
from bot.core.urls import parse_url

# The request format: Anthropic's Messages, OpenAI's Responses, or OpenAI's Chat Completions.
ApiProtocol = Literal["messages", "responses", "chat"]

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
MAX_IDLE_SECONDS = 300


@dataclass(frozen=True, slots=True)
class Provider:
    """One provider's protocol and defaults."""

    protocol: ApiProtocol
    # The default address. None if the operator or the cloud's region must give it.
    url: str | None = None
    # The usual environment variable for the key. None if no key is needed.
    key_variable: str | None = None
    # The provider's id in genai-prices.
    prices: str | None = None
    # Added to an address that names only a host.
    path: str = ""
    # Whether pydantic-ai cannot tell from a model's name if it reasons. The operator's effort is then always sent.
    opaque_names: bool = False
    # The library that finds a cloud's own credentials, which can replace a key. It is an optional dependency.
    cloud_library: str | None = None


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
    "bedrock": Provider("messages", None, "AWS_BEARER_TOKEN_BEDROCK", "aws", "/anthropic", cloud_library="botocore"),
    "vertex": Provider("messages", None, None, "google", "/v1", cloud_library="google.auth"),
}

# The ends of paths that the SDK appends by itself, and that people often paste with the address.
_SDK_PATH_SUFFIX: dict[ApiProtocol, str] = {
    "messages": r"/v1(/messages)?$",
    "responses": r"/(responses|chat/completions)$",
    "chat": r"/chat/completions$",
}
_HEADER = re.compile(r"([\w-]+)\s*:\s*([!-~][ -~]*)", re.ASCII)
_BODY_HEADERS = ("content-length", "content-type", "content-encoding", "transfer-encoding")
_MIN_PATH_SECRET_CHARACTERS = 16


@dataclass(frozen=True, slots=True)
class Endpoint:
    """One model's validated settings: where its calls go, and with what key, headers and reasoning effort."""

    provider: str
    model: str
    url: str
    effort: str | None
    key: str | None = field(repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    max_idle_seconds: float = MAX_IDLE_SECONDS
    # Where Bedrock or Vertex AI runs the model, and the Google Cloud project that pays.
    region: str = ""
    project: str = ""

    @property
    def name(self) -> str:
        return f"{self.provider}:{self.model}"

    @property
    def protocol(self) -> ApiProtocol:
        return PROVIDERS[self.provider].protocol

    @property
    def secrets(self) -> list[str]:
        """The settings that no message may repeat.

        A long part of the URL's path counts, because some gateways put a secret there.
        """
        in_path = [part for part in urlsplit(self.url).path.split("/") if len(part) >= _MIN_PATH_SECRET_CHARACTERS]
        return [self.key or "", *self.headers.values(), *in_path]

    @property
    def breaks_special_tokens(self) -> bool:
        """Whether special tokens in our text are broken up before sending.

        A host of open models might otherwise read <|im_start|> in source code as the start of a turn.
        """
        return self.protocol != "messages" and self.provider != "openai"


def split_name(name: str) -> tuple[str, str]:
    """Splits `provider:model` into its two parts."""
    provider, _, model = name.partition(":")
    return provider.strip().lower(), model.strip()


def resolve(
    name: str,
    url: str | None,
    key: str | None,
    effort: str | None,
    headers: str = "",
    max_idle_seconds: float = MAX_IDLE_SECONDS,
) -> Endpoint:
    """Validates a model's settings and fills in the provider's defaults. Raises UsageError for a mistake."""
    provider, model = split_name(name)
    if provider not in PROVIDERS:
        raise UsageError(
            f"The model {name!r} does not start with a known provider.",
            f"Write it as PROVIDER:NAME. The providers are {', '.join(PROVIDERS)}.",
        )
    if not model:
        raise UsageError(f"The model {name!r} has no name after its provider.", f"Write it as {provider}:NAME.")
    region, project, cloud_url = _cloud_settings(provider)
    address = _resolve_url(provider, (url or "").strip() or cloud_url)
    return Endpoint(
        provider,
        model,
        address,
        _parse_effort(effort),
        _resolve_key(provider, key),
        _parse_headers(headers),
        max_idle_seconds,
        region,
        project,
    )


def _cloud_settings(provider: str) -> tuple[str, str, str]:
    """Returns the region, project and address from a cloud's usual variables. All are empty for other providers."""
    if provider == "bedrock":
        region = _cloud_variable(provider, "AWS_REGION", "AWS_DEFAULT_REGION")
        return region, "", f"https://bedrock-mantle.{region}.api.aws"
    if provider == "vertex":
        region = _cloud_variable(provider, "GOOGLE_CLOUD_LOCATION", default="global")
        hosts = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}
        host = hosts.get(region, f"{region}-aiplatform")
        return region, _cloud_variable(provider, "GOOGLE_CLOUD_PROJECT"), f"https://{host}.googleapis.com"
    return "", "", ""


def _cloud_variable(provider: str, *names: str, default: str = "") -> str:
    """Returns the first of these environment variables that is set, after checking its form."""
    value = next(filter(None, (os.environ.get(name, "").strip() for name in names)), default)
    if not re.fullmatch(r"[a-z0-9-]+", value):
        raise UsageError(
            f"The provider {provider}: needs {names[0]}, in lower-case letters, digits and hyphens.",
            f"Set {names[0]} in the environment or in `.env`.",
        )
    return value


def _parse_headers(given: str) -> dict[str, str]:
    lines = filter(None, map(str.strip, given.replace("\\n", "\n").split("\n")))
    headers = {}
    for number, line in enumerate(lines, 1):
        header = _HEADER.fullmatch(line)
        if not header or header[1].lower() in _BODY_HEADERS:
            raise UsageError(
                f"Header {number} in DIFFPROOF_MODEL_HEADERS is not one that can be sent.",
                "Write each as `Name: value` in ASCII, with \\n between two. The body's own headers cannot be set.",
            )
        headers[header[1].lower()] = header[2]
    return headers


def _resolve_url(provider: str, given: str | None) -> str:
    """Returns the base URL for the SDK, from the operator's address or else the provider's default."""
    defaults = PROVIDERS[provider]
    url = (given or "").strip() or defaults.url
    remedy = f"Set DIFFPROOF_MODEL_URL to the server's base address, such as https://HOST{defaults.path or '/v1'}."
    if not url:
        raise UsageError(f"The provider {provider}: has no address of its own.", remedy)
    parts = parse_url(url)
    # The address is never repeated in a message, because it may contain a secret.
    if parts is None or parts.port == 0 or " " in url or not url.isprintable():
        raise UsageError("The model's address is not an http or https URL.", remedy)
    if "@" in parts.netloc or parts.query:
        raise UsageError(
            "The model's address holds a user name, a password or a query.",
            f"{remedy} A key goes in DIFFPROOF_MODEL_KEY.",
        )
    path = parts.path.rstrip("/")
    if provider != "vertex":  # Its client adds no version.
        path = re.sub(_SDK_PATH_SUFFIX[defaults.protocol], "", path)
    return f"{parts.scheme}://{parts.netloc}{path or defaults.path}"


def _parse_effort(given: str | None) -> str | None:
    effort = (given or "").strip().lower()
    if effort and effort not in EFFORTS:
        raise UsageError(
            f"{given!r} is not a reasoning effort.",
            f"Set DIFFPROOF_REASONING_EFFORT to one of {', '.join(EFFORTS)}, or leave it out.",
        )
    return effort or None


def _resolve_key(provider: str, given: str | None) -> str | None:
    """Returns the operator's key or else the one in the provider's variable, or None if no key is needed."""
    variable, library = PROVIDERS[provider].key_variable, PROVIDERS[provider].cloud_library
    key = (given or "").strip() or os.environ.get(variable or "", "").strip()
    if not key and library and not _is_installed(library):
        raise UsageError(
            f"The provider {provider}: needs a key, or a library that is not installed.",
            f"Install Diffproof with its extra, as `diffproof[{provider}]`, or set DIFFPROOF_MODEL_KEY.",
        )
    if not key and variable and not library:
        raise UsageError(f"The provider {provider}: needs a key.", f"Set DIFFPROOF_MODEL_KEY or {variable}.")
    if not (key.isascii() and key.isprintable()):
        raise UsageError("The model's key holds characters that no key has.", "Copy it again from the provider.")
    return key or None


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # Its parent package is missing too.
        return False
