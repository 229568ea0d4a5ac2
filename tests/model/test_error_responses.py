"""What providers' errors are taken to mean, and how much of them is shown."""

import json

import pytest

from bot.model.error_responses import parse_error_response
from bot.source.redaction import redact
from testkit.model import error, raw
from tests.model.builders import first_request, send_failing, with_protocols

pytestmark = with_protocols("compatible")
TOO_LARGE = "Request too large for o3 in organization org-1 on tokens per min (TPM): Limit 30000, Requested {}."
QUOTA = "You exceeded your current quota, please check your plan and billing details."


def error_body(message, **fields):
    return {"error": {"message": message, **fields}}


def google_quota_error(quota_id):
    details = [
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota_id}]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "34s"},
    ]
    return [error_body(QUOTA, code=429, status="RESOURCE_EXHAUSTED", details=details)]


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [
        (400, {"error": "the prompt is longer than the context length"}, "cannot take"),
        (400, error_body("prompt too long; exceeded max context length by 12 tokens"), "cannot take"),
        (400, error_body("Please reduce the length of the messages or completion."), "cannot take"),
        (400, {"message": "Input is too long for requested model."}, "cannot take"),
        (
            400,
            error_body("Provider returned error", metadata={"raw": json.dumps(error_body("prompt is too long"))}),
            "cannot take",
        ),
        (400, error_body("Provider returned error", metadata={"raw": "Input is too long"}), "cannot take"),
        (429, error_body(f"litellm.RateLimitError: {TOO_LARGE.format(31000)}", code="429"), "too low for a request"),
        (429, error_body("This would exceed the rate limit of 100 input tokens per minute."), "too low for a request"),
        (429, error_body("This would exceed the rate limit of 30,000 input tokens per minute."), "is rate limited"),
        (429, google_quota_error("GenerateRequestsPerMinutePerProjectPerModel"), "is rate limited"),
        (429, google_quota_error("GenerateRequestsPerDayPerProjectPerModel"), "used up its quota"),
        (429, error_body(f"litellm.RateLimitError: {QUOTA}", code="429"), "out of credit"),
        (429, error_body("Insufficient balance. Please recharge."), "out of credit"),
        (400, error_body("Budget has been exceeded!", type="budget_exceeded"), "out of credit"),
        (
            403,
            error_body("Refused.", code=403, metadata={"reasons": ["violence"], "flagged_input": "x"}),
            "content policy",
        ),
        (403, error_body("Refused.", code=403, metadata={"reasons": ["violence"]}), "content policy"),
        (403, error_body("Blocked by our moderation system."), "content policy"),
        (403, error_body("This key may not use the model."), "refused the key"),
        (400, error_body("This key needs the anthropic-workspace-id header."), "needs a workspace"),
    ],
)
async def test_what_an_error_means(model, client, status, body, words):
    model.script = lambda _: raw(body, status)
    raised = await send_failing(client)
    assert words in raised.message.partition("The provider said")[0]
    assert raised.is_rate_limit == ("rate" in words or "too low" in words)


@pytest.mark.parametrize(
    ("headers", "message", "seconds"),
    [
        ({"retry-after-ms": "1500", "retry-after": "2"}, "", 1.5),
        ({}, "Please try again in 1m2.5s. Visit", 62.5),
        ({}, "Please try again in 20ms.", 0.02),
        ({}, "Please retry after 6 seconds.", 6),
        ({}, "Retry in 2 minutes", 120),
        ({}, json.dumps(google_quota_error("PerMinute")), 34),
        ({"retry-after": "1"}, "Please try again in 1.9s", 1.9),
        ({}, "Try again in a while, or in 5 other ways.", None),
    ],
)
def test_how_long_to_wait(protocol, headers, message, seconds):
    assert parse_error_response(429, headers, error_body(message), b"").retry_after == seconds


@pytest.mark.parametrize(
    ("status", "message", "fitting"),
    [
        (400, "max_tokens is too large: 25000. This model supports at most 16384 completion tokens.", 16384),
        (400, "max_tokens: 25000 > 4096, which is the maximum for claude-3-haiku-20240307", 4096),
        (400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8192),
        (400, "`max_tokens` is too large", 12500),
        (400, "The maximum context length is 16384 tokens. You requested 25300 (25000 in the completion).", 4096),
        (400, "The maximum context length is 131072 tokens. You requested 140000 (25000 in the completion).", None),
        (429, TOO_LARGE.format(30200), 7500),
        (429, "Rate limit reached on tokens per min: Limit 30000, Used 0, Requested 30200.", 7500),
        (429, "Rate limit reached on tokens per min: Limit 30000, Used 9000, Requested 25200.", None),
        (400, "The maximum tokens you requested exceeds the model limit of 16384.", 16384),
        (400, "It has a maxOutputTokens value of 25000 but the supported range is 1 to 16385 (exclusive).", 16384),
        (422, "Range of max_tokens should be [1, 16384]", 16384),
        (402, "This needs more credits, or fewer max_tokens. You requested 25000, but can only afford 20000.", 20000),
        (402, "This needs more credits: 20000 are left.", None),
        (400, "prompt is too long: 250000 tokens > 200000 maximum", None),
    ],
)
async def test_a_limit_on_output_that_is_refused_is_lowered(model, client, status, message, fitting):
    model.script = lambda _: error(status, message=message)
    corrected = (await send_failing(client, first_request(max_output_tokens=25_000))).corrected_request
    assert (corrected and corrected.max_output_tokens) == fitting


async def test_the_limit_on_output_is_kept_where_the_input_alone_is_too_large(model, client):
    model.script = lambda _: error(429, message=TOO_LARGE.format(31000))
    assert (
        await send_failing(client, first_request("word " * 25_000, max_output_tokens=25_000))
    ).corrected_request is None


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        (error_body("The region\n\x1b is closed."), '"The region is closed."'),
        ({"detail": "No such route."}, '"No such route."'),
        (b"<html><style>p {}</style><h1>Blocked by the proxy</h1></html>", '"Blocked by the proxy"'),
        (
            error_body("Provider returned error", metadata={"raw": json.dumps(error_body("No seats."))}),
            "error: No seats.",
        ),
    ],
)
async def test_the_providers_message_is_shown(model, client, body, shown):
    model.script = lambda _: raw(body, 400)
    assert shown in (await send_failing(client)).message


async def test_the_quoted_message_is_short_and_contains_no_secret_or_source(model, open_client):
    token = "ghp_" + "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1eF3hJ5"
    client = open_client(model, headers="X-Team: night-owls", redact=redact)
    model.script = lambda seen: error(
        400, message=f"Denied {model.key[:14]}, night-owls and {token} for {seen.fields['messages']}" + " and so" * 9000
    )
    message = (
        await send_failing(client, first_request('if name == "x":\n\tprivate_source = read_the_ledger(1)'))
    ).message
    assert "Denied" in message
    assert len(message) < 550
    assert not any(secret in message for secret in (model.key[:10], "night-owls", token[4:], "private_source"))
