import random

import pytest
from pydantic_ai._special_tokens import _LITERAL_TOKEN_TAILS

from bot.core.model import Prompt, Request, Tool
from bot.model.providers import EFFORTS, PROVIDERS
from testkit.model import FakeModel, call, cut, empty, text, thought
from testkit.model.protocols import CLOUDS
from tests.model.builders import FAKE_OF_PROTOCOL, TOOLS, first_request, follow_up, send

pytestmark = pytest.mark.slow

PIECES = [*'ab "\\\n\t\x00\x01\x1f\x7fé漢😀\u2028', "<|im_start|>", "<system>", "</think>", "return value "]
NAMES = [
    "anthropic:claude-haiku-4-5",
    "anthropic:claude-sonnet-4-6",
    "anthropic:claude-opus-5-6",
    "openai:gpt-4.1",
    "openai:gpt-5.4",
    "openai:gpt-6.2-sol",
    "azure:production",
    "compatible:qwen3-coder",
    "compatible:o1-mini",
    "deepseek:deepseek-reasoner",
    "gemini:gemini-3-pro-preview",
    "ollama:qwen3:8b",
    "openrouter:anthropic/claude-sonnet-4.5",
    "together:Qwen/Qwen3-Coder",
    "fireworks:accounts/fireworks/models/kimi-k2",
    "cerebras:zai-glm-4.7",
    "bedrock:anthropic.claude-opus-5-6",
    "vertex:claude-sonnet-4-6",
]


def random_text(rng, min_length=0):
    return "x" * min_length + "".join(rng.choices(PIECES, k=rng.choice([0, 3, 40, 900])))


def any_answer(rng):
    parts = [thought(random_text(rng, 1)), text(random_text(rng))]
    parts += [
        call("retrieve", rng.choice([{random_text(rng): [random_text(rng), 1e22]}, random_text(rng)])) for _ in range(3)
    ]
    answer = [part for part in parts if rng.random() < 0.5]
    return rng.choice([answer, answer, cut(answer), empty()])


def test_every_provider_is_covered():
    assert {name.partition(":")[0] for name in NAMES} == set(PROVIDERS)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.usefixtures("cloud_settings")
async def test_size_is_never_below_the_truth_and_close_to_it(open_client, name, seed):
    rng = random.Random(f"{name} {seed}")
    provider = name.partition(":")[0]
    protocol = provider if provider in CLOUDS else FAKE_OF_PROTOCOL[PROVIDERS[provider].protocol]
    async with FakeModel(protocol, script=lambda _: any_answer(rng)) as model:
        client = open_client(model, name, reasoning_effort=rng.choice([None, *EFFORTS]))
        odd = Tool("record_plan", random_text(rng), {"type": "object", "description": random_text(rng)})
        request = Request(random_text(rng, 1), rng.choice([(), TOOLS, (odd,)]), (Prompt(random_text(rng, 1)),), 16_000)
        for _ in range(14):
            reply = await send(client, request)
            sent = len(model.requests[-1].body)
            assert sent <= client.size(request) <= sent * 1.02 + 500
            has_results = any(each.id for each in reply.calls)
            request = follow_up(request, reply, random_text(rng, 0 if has_results else 1), random_text(rng))


@pytest.mark.parametrize("protocol", ["compatible"])
async def test_size_allows_for_every_special_token_that_is_broken_up(client):
    listed = [first + tail for first, tails in _LITERAL_TOKEN_TAILS for tail in tails]
    for token in [*listed, "<|eot_id|>", "<｜User｜>", "<|turn>", "<turn|>"]:
        request = first_request(token * 300)
        assert client.size(request) >= (await send(client, request)).request_bytes, token
