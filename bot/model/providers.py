"""The providers, and what a model's name and settings say about where its calls go."""

import os
import re
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Literal
from urllib.parse import urlsplit

from bot.core.errors import UsageError

Wire = Literal["messages", "responses", "chat"]

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
MAX_IDLE_SECONDS = 300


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
    # The library that finds a cloud's own credentials, which serve in place of a key. An extra installs it.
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

# What the SDK appends by itself, and people often paste with the address.
_APPENDED: dict[Wire, str] = {
    "messages": r"/v1(/messages)?$",
    "responses": r"/(responses|chat/completions)$",
    "chat": r"/chat/completions$",
}
_HEADER = re.compile(r"([\w-]+)\s*:\s*([!-~][ -~]*)", re.ASCII)
_HEADERS_OF_THE_BODY = ("content-length", "content-type", "content-encoding", "transfer-encoding")


@dataclass(frozen=True, slots=True)
class Endpoint:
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
    def wire(self) -> Wire:
        return PROVIDERS[self.provider].wire

    @property
    def secrets(self) -> list[str]:
        """The settings that no message may repeat. A gateway's address may hold a secret as a long part of its path."""
        in_path = [part for part in urlsplit(self.url).path.split("/") if len(part) >= 16]
        return [self.key or "", *self.headers.values(), *in_path]

    @property
    def breaks_special_tokens(self) -> bool:
        """Hosts of open models may read <|im_start|> in source as the start of a turn, unless it is broken up."""
        return self.wire != "messages" and self.provider != "openai"


def split_name(name: str) -> tuple[str, str]:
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
    provider, model = split_name(name)
    if provider not in PROVIDERS:
        raise UsageError(
            f"The model {name!r} does not start with a known provider.",
            f"Write it as PROVIDER:NAME. The providers are {', '.join(PROVIDERS)}.",
        )
    if not model:
        raise UsageError(f"The model {name!r} has no name after its provider.", f"Write it as {provider}:NAME.")
    region, project, cloud_url = _place_in_cloud(provider)
    address = _address(provider, (url or "").strip() or cloud_url)
    return Endpoint(
        provider,
        model,
        address,
        _effort(effort),
        _key(provider, key),
        _headers(headers),
        max_idle_seconds,
        region,
        project,
    )


def _place_in_cloud(provider: str) -> tuple[str, str, str]:
    """Returns the region, the project and the address that a cloud's usual variables give. All are empty for others."""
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
    value = next(filter(None, (os.environ.get(name, "").strip() for name in names)), default)
    if not re.fullmatch(r"[a-z0-9-]+", value):
        raise UsageError(
            f"The provider {provider}: needs {names[0]}, in lower-case letters, digits and hyphens.",
            f"Set {names[0]} in the environment or in `.env`.",
        )
    return value


def _headers(given: str) -> dict[str, str]:
    lines = filter(None, map(str.strip, given.replace("\\n", "\n").split("\n")))
    headers = {}
    for number, line in enumerate(lines, 1):
        header = _HEADER.fullmatch(line)
        if not header or header[1].lower() in _HEADERS_OF_THE_BODY:
            raise UsageError(
                f"Header {number} in DIFFPROOF_MODEL_HEADERS is not one that can be sent.",
                "Write each as `Name: value` in ASCII, with \\n between two. The body's own headers cannot be set.",
            )
        headers[header[1].lower()] = header[2]
    return headers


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
    path = parts.path.rstrip("/")
    if provider != "vertex":  # Its client adds no version.
        path = re.sub(_APPENDED[row.wire], "", path)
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
