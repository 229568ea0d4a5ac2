"""The request of full size that `doctor` and set-up send."""

import pytest

from bot.core.limits import Limits
from bot.service.pages.trial import try_model
from tests.fakes.model import RateLimit, Window, clean, error, overflow, text
from tests.model.builders import only


@pytest.mark.parametrize("size", [12_288, 196_608])
async def test_a_healthy_model_gets_one_request_of_full_size(model, client, size):
    trial = await try_model(client, Limits(max_request_bytes=size))
    [seen] = model.requests
    assert size - 1500 < len(seen.body) <= size
    assert "whole" in trial.text and not trial.remedy


@only("compatible")
@pytest.mark.parametrize(
    ("window", "script"),
    [
        (Window(4096), lambda _: text("OK")),
        (Window(32_768, "start"), lambda _: text("OK")),
        (Window(40_001), clean),
        (Window(4096, reports_usage=False), clean),
        (Window(30_000, "start", reports_usage=False), clean),
    ],
)
async def test_a_window_that_cuts_the_request_is_reported(model, client, window, script):
    model.window, model.script = window, script
    trial = await try_model(client, Limits())
    assert "window cuts" in trial.text and "DIFFPROOF_MAX_REQUEST_BYTES" in trial.remedy


@only("compatible")
async def test_a_model_that_gives_no_sign_is_not_said_to_read_it_all(model, client):
    model.window, model.script = Window(4096, reports_usage=False), lambda _: text("OK")
    assert "no sign" in (await try_model(client, Limits())).text


@only("openai")
async def test_a_refusal_for_size_is_reported_and_a_refused_output_limit_is_corrected(model, client):
    too_much = error(400, message="max_tokens is too large: 25000. This model supports at most 16384.")
    model.script = lambda seen: too_much if seen.max_output_tokens > 16_384 else overflow()
    assert "cannot take a request of this size" in (await try_model(client, Limits())).text
    model.rate_limit = RateLimit(30_000)
    assert "tokens per minute" in (await try_model(client, Limits())).remedy
