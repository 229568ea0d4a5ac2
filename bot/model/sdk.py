"""Sets up pydantic-ai for one endpoint. Only that provider's SDK is imported."""

import logging
import re
from typing import Any, cast

import httpx2
from pydantic_ai.models import Model
from pydantic_ai.profiles import ModelProfile
from pydantic_ai.settings import ModelSettings

from bot.model.providers import PROVIDERS, Endpoint

# `GuardedHttpClient` adds the real key. Without some key here, an SDK would look for one in the environment.
_NO_KEY = "unused"
# There is no read timeout, because `ModelAdapter` sets one deadline for the whole call.
_TIMEOUT = httpx2.Timeout(None, connect=15)
_MIN_THINKING_TOKENS = 1024
# Models for which pydantic-ai's profiles are wrong or silent about reasoning.
_CANNOT_REASON = re.compile(r"claude-3-(?!7)")
_GEMINI_THAT_MUST_BE_ASKED = re.compile(r"gemini-(?!1\.|2\.0).*flash-lite")


def build_model(endpoint: Endpoint, transport: httpx2.AsyncBaseTransport) -> Model:
    """Returns the pydantic-ai model for an endpoint, which sends its requests through `transport`."""
    options: dict[str, Any] = {
        "base_url": endpoint.url,
        "api_key": _NO_KEY,
        "http_client": httpx2.AsyncClient(transport=transport, trust_env=False),
        "max_retries": 0,
        "timeout": _TIMEOUT,
    }
    model = _anthropic_model(endpoint, options) if endpoint.protocol == "messages" else _openai_model(endpoint, options)
    for sdk in ("anthropic", "openai"):  # At lower levels they log the prompt.
        logging.getLogger(sdk).setLevel(logging.WARNING)
    return model


def must_be_asked_to_reason(endpoint: Endpoint, model: Model) -> bool:
    """Whether the operator has set no effort, and the model may be able to reason but does not by itself."""
    if endpoint.effort or model.profile.get("thinking_enabled_by_default") or _CANNOT_REASON.search(endpoint.model):
        return False
    if endpoint.provider == "gemini":
        return bool(_GEMINI_THAT_MUST_BE_ASKED.search(endpoint.model))
    if endpoint.provider == "azure" and not model.profile.get("context_window"):
        return True  # The deployment's name does not say which model it is.
    # Open models reason by themselves, and OpenAI refuses tools with reasoning in the chat protocol.
    return endpoint.provider not in ("compatible", "ollama") and bool(model.profile.get("supports_thinking"))


def settings_for(endpoint: Endpoint, model: Model, max_output_tokens: int, asks_to_reason: bool) -> ModelSettings:
    """Returns pydantic-ai's settings for one call: the output limit, streaming, reasoning and caching."""
    # This goes in the extra body because `GuardedHttpClient` joins the stream before the SDK sees it.
    extra: dict[str, Any] = {"stream": True}
    if endpoint.protocol == "chat":
        extra["stream_options"] = {"include_usage": True}
    settings: dict[str, Any] = {"max_tokens": max_output_tokens, "extra_body": extra}
    if endpoint.effort == "none":
        settings["thinking"] = False
    elif endpoint.effort:
        settings["thinking"] = endpoint.effort
    elif asks_to_reason and model.profile.get("supports_thinking"):
        settings["thinking"] = True
    elif asks_to_reason:
        settings["openai_reasoning_effort"] = "medium"
    if endpoint.protocol == "messages":
        settings |= {"anthropic_cache_instructions": True, "anthropic_cache_messages": True}
        if settings.get("thinking") and not model.profile.get("anthropic_supports_adaptive_thinking"):
            settings |= _thinking_budget(settings["thinking"], max_output_tokens)
    if endpoint.protocol == "responses":
        settings |= {"openai_store": False, "openai_prompt_cache_diagnostics": False}
    if endpoint.provider == "openrouter":
        settings |= {"openrouter_cache_instructions": True, "openrouter_cache_messages": True}
        # This plugin would cut the middle out of a long prompt.
        extra["plugins"] = [{"id": "context-compression", "enabled": False}]
    return cast(ModelSettings, settings)


def _thinking_budget(effort: Any, max_output_tokens: int) -> dict[str, Any]:
    """Returns the reasoning settings for older Claude models, which take a budget of tokens.

    The budget is at most two thirds of the output limit, so that some is left for the answer.
    """
    from pydantic_ai.profiles.anthropic import ANTHROPIC_THINKING_BUDGET_MAP

    budget = min(ANTHROPIC_THINKING_BUDGET_MAP[effort], max_output_tokens * 2 // 3)
    if budget < _MIN_THINKING_TOKENS:
        return {"thinking": False}
    return {"anthropic_thinking": {"type": "enabled", "budget_tokens": budget}}


def _profile(endpoint: Endpoint) -> ModelProfile:
    """Returns our overrides of pydantic-ai's profile for this model."""
    profile: dict[str, Any] = {
        "json_schema_transformer": None,
        "may_tokenize_special_tokens_in_content": endpoint.breaks_special_tokens,
        # pydantic-ai would also strip <think> from source code quoted in a JSON answer, so it is given other tags.
        "thinking_tags": ("<think >", "</think >"),
    }
    if endpoint.protocol == "chat":
        profile |= {
            "openai_system_prompt_role": "system",
            "openai_chat_supports_max_completion_tokens": False,
            "openai_chat_function_tools_require_reasoning_off": False,
        }
    if endpoint.effort and PROVIDERS[endpoint.provider].opaque_names:
        profile |= {"supports_thinking": True, "openai_supports_encrypted_reasoning_content": True}
    return cast(ModelProfile, profile)


def _anthropic_model(endpoint: Endpoint, options: dict[str, Any]) -> Model:
    from anthropic import AsyncAnthropic, AsyncAnthropicBedrockMantle, AsyncAnthropicVertex
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client: AsyncAnthropic | AsyncAnthropicBedrockMantle | AsyncAnthropicVertex
    if endpoint.provider == "bedrock":
        client = AsyncAnthropicBedrockMantle(aws_region=endpoint.region, **options)
    elif endpoint.provider == "vertex":
        token = options.pop("api_key")
        client = AsyncAnthropicVertex(
            region=endpoint.region, project_id=endpoint.project, access_token=token, **options
        )
    else:
        client = AsyncAnthropic(**options)
    provider = AnthropicProvider(anthropic_client=client)
    return AnthropicModel(endpoint.model, provider=provider, profile=_profile(endpoint))


def _openai_model(endpoint: Endpoint, options: dict[str, Any]) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.models.openrouter import OpenRouterModel
    from pydantic_ai.providers import infer_provider_class
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    client = AsyncOpenAI(**options)
    if endpoint.provider in ("compatible", "gemini"):
        provider: Any = OpenAICompatibleProvider(endpoint.provider, openai_client=client)
    else:
        provider = cast(Any, infer_provider_class(endpoint.provider))(openai_client=client)
    profile = _profile(endpoint)
    if endpoint.protocol == "responses":
        return OpenAIResponsesModel(endpoint.model, provider=provider, profile=profile)
    if endpoint.provider == "openrouter":
        return OpenRouterModel(endpoint.model, provider=provider, profile=profile)
    return OpenAIChatModel(endpoint.model, provider=provider, profile=profile)
