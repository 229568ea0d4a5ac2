import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from bot.core.errors import UsageError
from bot.model.client import connect
from bot.model.prices import cost_of_tokens, estimate_cost
from bot.model.providers import resolve
from tests.model.builders import send

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "options", "remedy"),
    [
        ("gpt-5.4", {}, "PROVIDER:NAME"),
        ("antropic:claude", {}, "anthropic"),
        ("openai: ", {"key": "k"}, "openai:NAME"),
        ("compatible:m", {}, "DIFFPROOF_MODEL_URL"),
        ("azure:m", {"key": "k"}, "/openai/v1"),
        ("compatible:m", {"url": "localhost:8080"}, "DIFFPROOF_MODEL_URL"),
        ("compatible:m", {"url": "http://localhost:port"}, "DIFFPROOF_MODEL_URL"),
        ("compatible:m", {"url": "http://me:hidden@localhost"}, "DIFFPROOF_MODEL_KEY"),
        ("openai:m", {"key": " "}, "OPENAI_API_KEY"),
        ("openai:m", {"key": "hidden\nkey"}, "Copy"),
        ("openai:m", {"key": "k", "reasoning_effort": "hard"}, "medium"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(monkeypatch, name, options, remedy):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with pytest.raises(UsageError) as raised:
        connect(name, **options)
    assert remedy in raised.value.remedy
    assert "hidden" not in raised.value.message + raised.value.remedy


@pytest.mark.parametrize(
    ("name", "typed", "url"),
    [
        ("anthropic:m", None, "https://api.anthropic.com"),
        ("openai:m", "", "https://api.openai.com/v1"),
        ("anthropic:m", "https://gateway.test/claude/v1/", "https://gateway.test/claude"),
        ("compatible:m", " http://box.test:8080/v1/chat/completions ", "http://box.test:8080/v1"),
        ("ollama:m:8b", "http://box.test:11434/", "http://box.test:11434/v1"),
        ("azure:m", "https://resource.test", "https://resource.test/openai/v1"),
    ],
)
def test_the_address_comes_from_settings_alone(monkeypatch, name, typed, url):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "https://ambient.test")
    monkeypatch.setenv("OPENAI_BASE_URL", "https://ambient.test")
    assert resolve(name, typed, "k", None).url == url


@pytest.mark.parametrize("protocol", ["anthropic", "openai"])
async def test_the_usual_key_variable_works(model, open_client, monkeypatch):
    monkeypatch.setenv(f"{model.protocol.upper()}_API_KEY", f"{model.key}\n")
    assert (await send(open_client(model, key=None))).ending == "whole"


def test_the_fingerprint_follows_everything_but_the_key():
    def fingerprint(name="openai:a", **options):
        return connect(name, **{"key": "k"} | options).fingerprint

    assert fingerprint() == fingerprint(key="other")
    others = [fingerprint("openai:b"), fingerprint(url="https://gateway.test"), fingerprint(reasoning_effort="low")]
    assert len({fingerprint(), *others}) == 4


@pytest.mark.parametrize("protocol", ["openai"])
async def test_only_the_sdk_in_use_is_imported_and_only_when_needed(model):
    script = """
import asyncio, sys
from bot.model.client import connect
from bot.core.model import Prompt, Request
loaded = lambda: sorted({"openai", "anthropic", "pydantic_ai"} & set(sys.modules))
client = connect("openai:gpt-5.4", key="k", url=sys.argv[1])
client.cost(client.size(Request("s", (), (Prompt("p"),), 300)), 300)
print(loaded())
asyncio.run(client.warm_up())
print(loaded())
"""
    command = [sys.executable, "-c", script, model.url]
    root = Path(__file__).parents[2]
    done = await asyncio.to_thread(subprocess.run, command, cwd=root, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["[]", "['openai', 'pydantic_ai']"]
    assert model.requests == []


@pytest.mark.parametrize("name", ["anthropic:claude-sonnet-4-6", "openai:gpt-5.4", "deepseek:deepseek-chat"])
def test_an_estimate_covers_any_use_of_the_cache(name):
    spent = [cost_of_tokens(name, 30_000, 900, **use) for use in ({}, {"cache_written": 30_000}, {"cache_read": 9000})]
    assert estimate_cost(name, 90_000, 900) == max(spent) > 0


@pytest.mark.parametrize("name", ["openai:unheard-of", "compatible:gpt-5.4", "ollama:qwen3", "nonsense", ""])
def test_an_unknown_price_is_none(name):
    assert estimate_cost(name, 1000, 1000) is None
