import asyncio
import socket
import time
import traceback
from email.utils import formatdate

import pytest

from testkit.model import PROTOCOLS, bad_key, cut_prompt, error, hang_up, no_credit, overflow, raw, stall, text
from tests.model.builders import first_request, follow_up, send, send_failing

pytestmark = pytest.mark.slow

SOURCE = "".join(f"{line} total_{line} = price(order, {line * 7}) + tax\n" for line in range(1500))


@pytest.mark.parametrize(
    ("answer", "kind", "words", "maybe_billed"),
    [
        (overflow(), "overflow", "size", False),
        (error(413), "overflow", "HTTP 413", False),
        (no_credit(), "fatal", "credit", False),
        (error(402), "fatal", "credit", False),
        (bad_key(), "fatal", "key", False),
        (error(404), "fatal", "not found", False),
        (error(307), "fatal", "redirect", False),
        (error(400), "rejected", "HTTP 400", False),
        (error(429), "transient", "rate limited", False),
        (error(500), "transient", "HTTP 500", False),
        (error(529), "transient", "overloaded", False),
        (error(504), "transient", "HTTP 504", True),
        (hang_up(), "transient", "connection", True),
        (raw(b"<html>Sign in</html>"), "transient", "no usable reply", True),
        (raw({}), "transient", "no usable reply", True),
        (raw([]), "transient", "no usable reply", True),
    ],
)
async def test_each_fault_is_named_after_one_request(model, client, answer, kind, words, maybe_billed):
    model.script = lambda _: answer
    raised = await send_failing(client)
    [seen] = model.requests
    assert (raised.kind, raised.request_bytes, raised.maybe_billed) == (kind, len(seen.body), maybe_billed)
    assert words in raised.message
    assert raised.remedy


@pytest.mark.parametrize(
    ("protocol", "status", "body", "kind"),
    [
        ("compatible", 400, {"error": {"code": 400, "type": "exceed_context_size_error"}}, "overflow"),
        ("compatible", 500, {"error": {"code": 500, "type": "exceed_context_size_error"}}, "overflow"),
        ("compatible", 400, [{"error": {"message": "It exceeds the maximum number of tokens allowed"}}], "overflow"),
        ("compatible", 400, {"object": "error", "message": "The maximum context length is 4096"}, "overflow"),
        ("compatible", 400, {"error": "the input length exceeds the context length"}, "overflow"),
        ("compatible", 400, {"error": {"message": "gemma does not support tools"}}, "fatal"),
        ("compatible", 400, {"error": {"message": "Function tools with reasoning_effort are not supported"}}, "fatal"),
        ("compatible", 400, {"error": {"code": "unsupported_parameter"}}, "fatal"),
        ("compatible", 200, {"error": {"code": 402, "message": "Pay."}}, "fatal"),
        ("compatible", 200, {"error": {"code": 502, "message": "Upstream."}}, "transient"),
        ("compatible", 200, {"choices": []}, "transient"),
        ("openai", 400, {"error": {"code": "content_filter"}}, "rejected"),
        ("anthropic", 429, {"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}, "fatal"),
        ("anthropic", 200, {"type": "error", "error": {"type": "overloaded_error"}}, "transient"),
    ],
)
async def test_errors_of_particular_servers(model, client, status, body, kind):
    model.script = lambda _: raw(body, status)
    assert (await send_failing(client)).kind == kind


async def test_a_reply_that_ends_in_an_error_is_discarded(model, client):
    body = PROTOCOLS[model.protocol].write(text('{"completed": ["s1"]}'), "m", "1", 200, 20)
    body.get("choices", [body])[0].update(
        {
            "anthropic": {"stop_reason": "schema_enforcement_failed"},
            "openai": {"status": "failed", "error": {"code": "server_error", "message": "Oops."}},
            "compatible": {"finish_reason": "error"},
        }[model.protocol]
    )
    model.script = lambda _: raw(body)
    raised = await send_failing(client)
    assert (raised.kind, raised.maybe_billed) == ("transient", True)


@pytest.mark.parametrize("status", [200, 400, 401, 500])
async def test_an_error_repeats_nothing_that_the_provider_echoed(model, client, status):
    model.script = lambda seen: raw({"error": {"message": seen.text, "code": model.key, "type": seen.opening}}, status)
    raised = await send_failing(client)
    shown = "".join(traceback.format_exception(raised)) + raised.remedy
    assert "private_source" not in shown
    assert model.key not in shown
    assert raised.__context__ is None


async def test_retry_after_is_passed_on(model, client):
    await client.warm_up()
    in_a_minute = formatdate(time.time() + 60, usegmt=True)
    for header, seconds in [(7, 7), (in_a_minute, pytest.approx(60, abs=20)), (-1, 0), ("nan", None), (None, None)]:
        model.script = lambda _, header=header: error(429, retry_after=header)
        assert (await send_failing(client)).retry_after == seconds


async def test_a_stalled_call_hits_its_deadline(model, client):
    model.script = lambda _: stall()
    raised = await send_failing(client, timeout=0.5)
    assert (raised.kind, raised.maybe_billed) == ("transient", True)
    assert "in time" in raised.message


async def test_a_call_can_be_cancelled(model, client):
    def cancel(_):
        sending.cancel()
        return stall()

    model.script = cancel
    sending = asyncio.create_task(send(client))
    with pytest.raises(asyncio.CancelledError):
        await sending


async def test_a_server_that_is_down_bills_nothing(model, open_client):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        raised = await send_failing(open_client(model, url=f"http://127.0.0.1:{silent.getsockname()[1]}"))
    assert (raised.kind, raised.maybe_billed) == ("transient", False)
    assert "cannot be reached" in raised.message


async def test_nothing_is_sent_past_the_size_limit(model, client):
    size = (await send(client)).request_bytes
    raised = await send_failing(client, max_bytes=size - 1)
    assert (raised.kind, raised.request_bytes, raised.maybe_billed, len(model.requests)) == ("overflow", 0, False, 1)
    assert (await send(client, max_bytes=size)).request_bytes == size


async def test_a_reply_to_a_cut_prompt_is_marked(model, client):
    model.script = lambda _: cut_prompt(text("Looks good."))
    reply = await send(client, first_request(SOURCE[:6000]))
    assert (reply.prompt_was_cut, reply.text) == (True, "Looks good.")


def script_token_counts(model, *counts, written=20):
    counts = iter(counts)
    model.script = lambda _: raw(PROTOCOLS[model.protocol].write(text("Hello."), "m", "1", next(counts), written))


@pytest.mark.parametrize("protocol", ["compatible"])
@pytest.mark.parametrize(
    ("prompt", "tokens"),
    [(SOURCE, 0), (SOURCE, 100), (SOURCE, len(SOURCE) // 5), ("x" + (" " * 200 + "=" * 200) * 300, 1200)],
    ids=["unreported", "placeholder", "thrifty", "compressible"],
)
async def test_a_low_count_alone_is_no_cut(model, client, prompt, tokens):
    script_token_counts(model, tokens)
    assert not (await send(client, first_request(prompt))).prompt_was_cut


@pytest.mark.parametrize("protocol", ["compatible"])
async def test_a_count_may_shrink_only_by_old_reasoning(model, client):
    script_token_counts(model, 3000, 8000, 3200, 2000, written=5000)
    request = first_request()
    for _ in range(3):
        reply = await send(client, request)
        assert not reply.prompt_was_cut
        request = follow_up(request, reply)
    assert (await send(client, request)).prompt_was_cut
