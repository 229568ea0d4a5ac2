"""The request of full size that `doctor` and set-up send."""

import pytest

from bot.core.config.limits import Limits
from bot.core.model import ModelError
from bot.server.pages import trial as trials
from bot.server.pages.trial import try_model
from testkit.model import PROTOCOLS, RateLimit, Window, clean, error, overflow, raw, text
from tests.model.builders import with_protocols


@pytest.mark.parametrize("size", [12_288, 196_608])
async def test_a_healthy_model_gets_one_request_of_full_size(model, client, size):
    trial = await try_model(client, Limits(max_request_bytes=size))
    [seen] = model.requests
    assert size - 1500 < len(seen.body) <= size
    assert "whole" in trial.text and not trial.remedy


@with_protocols("compatible")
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


@with_protocols("compatible")
async def test_a_model_that_gives_no_sign_is_not_said_to_read_it_all(model, client):
    model.window, model.script = Window(4096, reports_usage=False), lambda _: text("OK")
    assert "could not be told" in (await try_model(client, Limits())).text


@with_protocols("openai")
async def test_a_refusal_for_size_is_reported_and_a_refused_output_limit_is_corrected(model, client):
    too_much = error(400, message="max_tokens is too large: 25000. This model supports at most 16384.")
    model.script = lambda seen: too_much if seen.max_output_tokens > 16_384 else overflow()
    assert "cannot take a request of this size" in (await try_model(client, Limits())).text


@with_protocols("compatible")
@pytest.mark.parametrize(("tokens", "words"), [(24_570, "not be told"), (32_767, "not be told"), (50_123, "whole")])
async def test_without_ids_only_a_count_as_large_as_the_request_shows_it_whole(model, client, tokens, words):
    model.script = lambda _: raw(PROTOCOLS["compatible"].write(text("This is filler."), "m", "1", tokens, 5))
    assert words in (await try_model(client, Limits())).text


@with_protocols("compatible")
class TestRateLimits:
    @pytest.fixture(autouse=True)
    def short_waits(self, monkeypatch):
        monkeypatch.setattr(trials, "FIRST_WAIT_SECONDS", 0.01)
        monkeypatch.setattr(trials, "MAX_WAIT_SECONDS", 0.1)

    async def test_one_refusal_is_waited_out(self, model, client):
        model.script = lambda seen: error(429) if len(model.requests) == 1 else clean(seen)
        assert "whole" in (await try_model(client, Limits())).text

    @pytest.mark.parametrize("gives_figures", [True, False])
    async def test_a_low_limit_is_a_warning_once_a_small_request_is_answered(self, model, client, gives_figures):
        model.rate_limit = RateLimit(30_000, 60, counts_output=True, names_too_large=False, gives_figures=gives_figures)
        trial = await try_model(client, Limits())
        assert trial.is_warning and trial.remedy and len(model.requests) == 1

    async def test_a_model_that_answers_nothing_fails(self, model, client):
        model.script = lambda _: error(429)
        with pytest.raises(ModelError, match="rate limited"):
            await try_model(client, Limits())
