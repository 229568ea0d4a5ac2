"""Reasoning, prices, headers and the clouds, as the provider receives them."""

import json
import re

import jwt
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from bot import network
from bot.app.model_pool import ModelPool
from bot.app.settings import Settings
from bot.core.errors import UsageError
from bot.model import providers
from bot.model.client import connect
from bot.model.prices import cost_of_tokens
from bot.server.pages.forms import model_changes
from testkit.model import call, error, text, thought
from testkit.network import Network
from tests.model.builders import send, send_failing, with_protocols

pytestmark = pytest.mark.slow

DONE = {"findings": [{"quote": "</tool_call>"}], "completed": ["s1"]}


def asks_to_reason(seen):
    asked = seen.fields.get("thinking") or seen.fields.get("reasoning") or seen.fields.get("reasoning_effort")
    return bool(asked) and not re.search("none|disabled", str(asked))


@pytest.mark.parametrize(
    ("protocol", "name", "is_asked"),
    [
        ("anthropic", "anthropic:claude-sonnet-4-6", True),
        ("anthropic", "anthropic:claude-haiku-4-5", True),
        ("anthropic", "anthropic:claude-3-5-haiku-latest", False),
        ("openai", "openai:gpt-5.4", True),
        ("openai", "openai:gpt-4.1", False),
        ("openai", "azure:gpt-5.1", True),
        ("openai", "azure:gpt-4.1", False),
        ("openai", "azure:production", True),
        ("compatible", "openrouter:openai/gpt-5.4", True),
        ("compatible", "gemini:gemini-2.5-flash-lite", True),
        ("compatible", "ollama:llama3", False),
    ],
)
async def test_reasoning_is_on_unless_it_is_turned_off(model, open_client, name, is_asked):
    await send(open_client(model, name))
    await send(open_client(model, name, reasoning_effort="none"))
    assert list(map(asks_to_reason, model.requests)) == [is_asked, False]


@with_protocols("openai")
async def test_a_model_that_refuses_to_reason_is_not_asked_again_unless_the_operator_insists(model, open_client):
    refusal = error(400, message="Unsupported parameter: 'reasoning.effort' is not supported with this model.")
    model.script = lambda seen: refusal if asks_to_reason(seen) else text("Hello.")
    client = open_client(model, "azure:production")
    assert (await send(client, (await send_failing(client)).corrected_request)).text == "Hello."
    assert (
        await send_failing(open_client(model, "azure:production", reasoning_effort="low"))
    ).corrected_request is None


@pytest.mark.parametrize(
    "written",
    [
        json.dumps(DONE) + "\n</tool_call>",
        f"<tool_call>{json.dumps(DONE)}</function></tool_call><|im_end|>",
        json.dumps(json.dumps(DONE)),
        json.dumps(json.dumps(DONE) + "</tool_call>") + "</tool_call>",
    ],
)
async def test_arguments_in_a_templates_tags_or_encoded_twice_are_read(model, client, written):
    model.script = lambda _: call("record_review", written)
    assert (await send(client)).calls[0].arguments == DONE


@pytest.mark.parametrize("written", ['{"a": 1}</tool_call>{"b": 2}', '{"a": 1</tool_call>', '"{\\"a\\": 1"', '"1"'])
async def test_arguments_that_are_broken_or_go_on_are_not_read(model, client, written):
    model.script = lambda _: call("record_review", written)
    assert (await send(client)).calls[0].arguments is None


@with_protocols("compatible")
async def test_geminis_thinking_is_counted_and_priced(model, open_client):
    model.script = lambda _: [thought("x" * 40_000), text("Hi.")]
    client = open_client(model, "gemini:gemini-3-pro-preview")
    usage = (await send(client)).usage
    assert usage.output_tokens == 10_001
    assert usage.cost_usd == cost_of_tokens(client.name, usage.input_tokens, 10_001) > 0.1


async def test_a_given_price_is_reserved_and_booked(model, open_client):
    client = open_client(model, prices=f"azure:other=9/9, {model.name} = 2/10/0.2")
    reply = await send(client)
    assert reply.usage.cost_usd == pytest.approx((reply.usage.input_tokens * 2 + reply.usage.output_tokens * 10) / 1e6)
    assert client.cost(reply.request_bytes, 16_000) > 0.16


def test_a_price_without_a_name_serves_only_models_that_have_none():
    assert connect("ollama:qwen3:8b", prices="0/1").cost(0, 10**6) == 1
    assert connect("ollama:qwen3:8b", prices="0/1,ollama:qwen3:8b=0/0").cost(0, 10**6) == 0
    assert connect("openai:gpt-5.4", key="k", prices="0/1").cost(0, 10**6) > 1


@pytest.mark.parametrize(
    "mistake",
    [
        {"prices": "3"},
        {"prices": "m=-1/2"},
        {"headers": "hidden"},
        {"headers": "A: hidden\rB"},
        {"headers": "Content-Length: 1"},
    ],
)
def test_a_bad_price_or_header_is_named_and_no_header_is_repeated(mistake):
    with pytest.raises(UsageError, match=f"DIFFPROOF_MODEL_{next(iter(mistake)).upper()}") as raised:
        connect("ollama:m", **mistake)
    assert "hidden" not in raised.value.message


async def test_extra_headers_go_only_where_the_key_goes(model, monkeypatch, tmp_path):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "other")
    given = {"model": model.name, "model_url": model.url, "model_key": model.key, "other_models": "deepseek:m"}
    settings = Settings(data_dir=tmp_path, model_headers=r"anthropic-workspace-id: wrk_1\nX-Team:a, b: c", **given)
    pool = ModelPool(settings)
    await send(pool.clients[0])
    await pool.aclose()
    assert [model.requests[0].headers[name] for name in ("anthropic-workspace-id", "x-team")] == ["wrk_1", "a, b: c"]
    assert pool.clients[1]._endpoint.headers == {}
    assert "wrk_1" not in repr(settings) + repr(pool.clients[0]._endpoint)


@pytest.mark.parametrize(("provider", "stored"), [("compatible", {"model_headers": "X-Key: 1"}), ("vertex", {})])
def test_set_up_sends_no_stored_secret_to_a_new_address(tmp_path, provider, stored):
    form = {"provider": provider, "name": "m", "model_url": "http://127.0.0.1:1"}
    with pytest.raises(UsageError, match="never sent to a new address"):
        model_changes(form, Settings(data_dir=tmp_path, **stored))
    typed = {"model_key": "k", "model_headers": "X-Key: 2"}
    assert typed.items() <= model_changes(form | typed, Settings(data_dir=tmp_path, **stored)).items()


def write_service_account(folder, key, token_uri):
    form = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    account = {
        "type": "service_account",
        "client_email": "review@acme-1.test",
        "private_key": key.private_bytes(*form).decode(),
        "token_uri": token_uri,
    }
    (folder / "GOOGLE_APPLICATION_CREDENTIALS").write_text(json.dumps(account))


@pytest.fixture
async def private_network(model, tmp_path, monkeypatch):
    """Yields a network and the address of a token server in it, whose certificate a private authority signed."""

    async def grant(_):
        return web.json_response({"access_token": model.key, "expires_in": 3600})

    for name in network.VARIABLES:
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)
    app = web.Application()
    app.router.add_post("/token", grant)
    async with TestServer(app, host="127.0.0.1") as tokens, Network(tmp_path) as private_net:
        yield private_net, await private_net.behind_tls(str(tokens.make_url("/token")))


@pytest.mark.usefixtures("cloud_settings")
class TestClouds:
    def test_the_address_follows_the_region(self, monkeypatch):
        assert providers.resolve("bedrock:m", "", "k", "").url == "https://bedrock-mantle.eu-west-1.api.aws/anthropic"
        assert providers.resolve("vertex:m", "", "k", "").url == "https://aiplatform.googleapis.com/v1"
        monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", "us-east5")
        assert providers.resolve("vertex:m", "", "k", "").url == "https://us-east5-aiplatform.googleapis.com/v1"
        monkeypatch.delenv("AWS_REGION")
        with pytest.raises(UsageError, match="AWS_REGION"):
            connect("bedrock:m")

    def test_a_missing_extra_is_named(self, monkeypatch):
        monkeypatch.setattr(providers, "find_spec", lambda _: None)
        with pytest.raises(UsageError) as raised:
            connect("vertex:m")
        assert "diffproof[vertex]" in raised.value.remedy

    @with_protocols("bedrock", "vertex")
    async def test_a_key_works_and_the_call_has_a_price(self, model, client):
        assert (await send(client)).usage.cost_usd > 0

    @with_protocols("bedrock", "vertex")
    async def test_without_credentials_nothing_is_sent(self, model, open_client):
        fault = await send_failing(open_client(model, key=None))
        assert (fault.kind, fault.request_bytes, model.requests) == ("fatal", 0, [])
        assert "credentials" in fault.message

    @with_protocols("bedrock")
    async def test_a_request_to_bedrock_is_signed(self, model, open_client, monkeypatch):
        for name, value in {"ACCESS_KEY_ID": "id", "SECRET_ACCESS_KEY": "secret", "SESSION_TOKEN": "session"}.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        model.key = None
        await send(open_client(model))
        [seen] = model.requests
        signed = {name: seen.headers[name] for name in ("x-amz-date", "x-amz-security-token")}
        again = AWSRequest("POST", f"{model.url}/v1/messages", signed, seen.body)
        again.context["timestamp"] = signed["x-amz-date"]
        signer = SigV4Auth(Credentials("id", "secret"), "bedrock-mantle", "eu-west-1")
        signature = signer.signature(signer.string_to_sign(again, signer.canonical_request(again)), again)
        assert seen.headers["authorization"].endswith(f"Signature={signature}")

    @with_protocols("vertex")
    async def test_vertex_gets_one_token_for_a_service_account(self, model, open_client, tmp_path):
        key, grants = rsa.generate_private_key(65537, 2048), []

        async def grant(request):
            assertion = (await request.post())["assertion"]
            grants.append(jwt.decode(assertion, key.public_key(), ["RS256"], options={"verify_aud": False}))
            return web.json_response({"access_token": model.key, "expires_in": 3600})

        app = web.Application()
        app.router.add_post("/token", grant)
        async with TestServer(app, host="127.0.0.1") as tokens:
            write_service_account(tmp_path, key, str(tokens.make_url("/token")))
            client = open_client(model, key=None)
            await send(client)
            await send(client)
        assert [each["iss"] for each in grants] == ["review@acme-1.test"]
        assert [seen.model for seen in model.requests] == ["claude-sonnet-4-6"] * 2

    @with_protocols("vertex")
    async def test_vertex_signs_in_under_the_operators_authority_and_proxy(
        self, model, open_client, private_network, tmp_path, monkeypatch
    ):
        private_net, address = private_network
        write_service_account(tmp_path, rsa.generate_private_key(65537, 2048), address)
        fault = await send_failing(open_client(model, key=None))
        assert fault.kind == "fatal" and "certificate" in fault.message and "SSL_CERT_FILE" in fault.remedy
        monkeypatch.setenv("SSL_CERT_FILE", str(private_net.authority))
        await send(open_client(model, key=None))
        monkeypatch.setenv("HTTPS_PROXY", private_net.proxy_url("http"))
        await send(open_client(model, key=None))
        assert (len(model.requests), len(private_net.tunnels)) == (2, 1)

    @with_protocols("bedrock")
    async def test_an_untrusted_certificate_of_aws_is_named(
        self, model, open_client, private_network, tmp_path, monkeypatch
    ):
        (tmp_path / "identity").write_text("made-up")
        monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "identity"))
        monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::000000000000:role/review")
        monkeypatch.setenv("AWS_ENDPOINT_URL", private_network[1])
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
        fault = await send_failing(open_client(model, key=None))
        assert "certificate" in fault.message and "AWS_CA_BUNDLE" in fault.remedy
