"""Streams: how they are joined, and that one that stops early is never a reply."""

import json
import socket

import pytest

from bot.model import guarded_client
from bot.model.guarded_client import new_http_client
from bot.model.sse import EventReader
from testkit.model import PROTOCOLS, Answer, call, error, events, interrupted, raw, slow, text, thought
from testkit.model.answers import combined
from tests.model.builders import first_request, follow_up, send, send_failing, with_protocols

pytestmark = pytest.mark.slow

DONE = {"findings": [], "completed": ["s1"]}
LONG = combined([thought("Let me look."), text("A whole 😀."), call("record_review", DONE), call("retrieve", {})])
USAGE = {"choices": [], "usage": {"prompt_tokens": 700, "completion_tokens": 9, "total_tokens": 709}}
LIMITED = {"error": {"code": 429, "message": "Rate limited upstream"}}


def chunk(finish=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


def tool_call_chunk(arguments, name=None, **fields):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


async def test_a_stream_and_plain_json_give_the_same_reply(model, client):
    model.script = lambda _: LONG
    streamed = await send(client)
    model.streams = False
    plain = await send(client)
    assert [(each.name, each.arguments) for each in streamed.calls] == [("record_review", DONE), ("retrieve", {})]
    assert [each.arguments for each in plain.calls] == [DONE, {}]
    assert (streamed.text, streamed.usage) == (plain.text, plain.usage)
    assert model.requests[0].fields["stream"] is True
    assert streamed.usage.input_tokens and streamed.usage.output_tokens


@pytest.mark.parametrize("how", ["close", "abort", "error"])
async def test_a_stream_that_stops_anywhere_is_a_fault_that_may_be_billed(model, client, how):
    protocol = PROTOCOLS[model.protocol]
    length = len(
        list(protocol.events(protocol.write(LONG, "m", "1", 1, 1), LONG, {"stream_options": {"include_usage": True}}))
    )
    # Where only the closing event is missing and the connection was closed normally, the reply is complete.
    may_lack_last_event = how == "close" and model.protocol != "openai"
    lengths = range(length - 1 if may_lack_last_event else length)
    for sent in lengths:
        model.script = lambda _, sent=sent: interrupted(LONG, how, (sent + 0.5) / length)
        raised = await send_failing(client)
        assert (raised.kind, raised.maybe_billed, raised.is_rate_limit) == ("transient", True, False), sent
    assert len(model.requests) == len(lengths)


async def test_silence_in_a_stream_meets_the_idle_deadline_and_a_slow_stream_does_not(model, open_client):
    client = open_client(model, max_idle_seconds=0.8)
    model.script = lambda _: slow(LONG, 0.1)
    assert len((await send(client)).calls) == 2
    model.script = lambda _: interrupted(LONG, "stall")
    raised = await send_failing(client)
    assert (raised.kind, raised.maybe_billed) == ("transient", True)
    assert "DIFFPROOF_MAX_IDLE_SECONDS" in raised.remedy


async def test_silence_after_the_headers_of_a_stream_meets_the_idle_deadline(model, open_client):
    model.script = lambda _: interrupted(LONG, "stall", share=0)
    raised = await send_failing(open_client(model, max_idle_seconds=0.3), timeout=10)
    assert "DIFFPROOF_MAX_IDLE_SECONDS" in raised.remedy


async def test_a_connection_that_stays_open_after_the_last_event_is_not_waited_for(model, client):
    model.script = lambda _: interrupted(LONG, "stall", share=1)
    assert (await send(client, timeout=20)).ending == "whole"


@with_protocols("compatible")
async def test_connections_have_tcp_keep_alive(model):
    async with new_http_client(model.url) as http, http.stream("GET", model.url) as response:
        connection = response.extensions["network_stream"].get_extra_info("socket")
        assert connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL) == 30


@with_protocols("compatible")
@pytest.mark.parametrize(
    "parts",
    [
        [
            tool_call_chunk('{"a":', "x", index=0),
            tool_call_chunk('{"b":', "y", index=1),
            tool_call_chunk("1}", index=0),
            tool_call_chunk("2}", index=1),
        ],
        [tool_call_chunk('{"a":1}', "x", index=0, id="1"), tool_call_chunk('{"b":2}', "y", index=0, id="2")],
        [tool_call_chunk('{"a":1}', "x", id=""), tool_call_chunk('{"b":2}', "y", id="")],
        [
            tool_call_chunk('{"a"', "x", index=0, id="1"),
            tool_call_chunk(":1}", "x", index=0, id="1"),
            tool_call_chunk('{"b":2}', "y", index=1, id="2"),
        ],
    ],
    ids=["interleaved", "one index", "no index or id", "repeated name"],
)
async def test_tool_calls_are_told_apart(model, client, parts):
    model.script = lambda _: events(*parts, chunk("stop"), "[DONE]")
    assert [(each.name, each.arguments) for each in (await send(client)).calls] == [("x", {"a": 1}), ("y", {"b": 2})]


@with_protocols("compatible")
@pytest.mark.parametrize("ending", [(chunk("stop"), "[DONE]"), (chunk("stop"), USAGE)])
async def test_a_server_may_leave_out_the_usage_or_the_last_event(model, client, ending):
    model.script = lambda _: events(chunk(content="Hello."), *ending)
    assert (await send(client)).text == "Hello."


@with_protocols("compatible")
@pytest.mark.parametrize(
    "rest", [("[DONE]",), (USAGE, "[DONE]"), ([1], chunk("stop"), "[DONE]"), ({"choices": 7}, "[DONE]")]
)
async def test_a_stream_that_lost_something_is_no_reply(model, client, rest):
    model.script = lambda _: events(chunk(content="Hello."), *rest)
    assert (await send_failing(client)).kind == "transient"


def stream_of(model, answer):
    protocol = PROTOCOLS[model.protocol]
    return list(protocol.events(protocol.write(answer, "m", "1", 1, 1), answer, {}))


@with_protocols("compatible")
@pytest.mark.parametrize(("reason", "ending"), [("length", "cut"), ("content_filter", "refused"), ("error", None)])
async def test_a_later_stop_does_not_hide_why_a_chat_ended(model, client, reason, ending):
    model.script = lambda _: events(chunk(content="Hello."), chunk(reason), chunk("stop"), USAGE, "[DONE]")
    if ending:
        assert (await send(client)).ending == ending
    else:
        assert (await send_failing(client)).maybe_billed


@with_protocols("anthropic")
async def test_a_message_ends_for_the_first_reason_that_comes_after_its_start(model, client):
    start, *content, end, stop = stream_of(model, text("Hello."))
    model.script = lambda _: events(start, *content, end | {"delta": {"stop_reason": "max_tokens"}}, end, stop)
    assert (await send(client)).ending == "cut"
    start["message"]["stop_reason"] = "end_turn"
    model.script = lambda _: events(start, *content, stop)
    assert (await send_failing(client)).kind == "transient"


@with_protocols("openai")
async def test_a_response_is_whole_only_if_every_sign_says_so(model, client):
    *first, item_done, last = stream_of(model, call("record_review", DONE) + call("retrieve", {}))
    response = last["response"]
    cut_items = [item | {"status": "incomplete"} for item in response["output"]]
    for change in ({"type": "response.incomplete"}, {"response": response | {"output": cut_items}}):
        model.script = lambda _, change=change: events(*first, item_done, last | change)
        assert (await send(client)).ending == "cut"
    for change in ({"output": []}, {"status": "in_progress"}):
        model.script = lambda _, change=change: events(*first, last | {"response": response | change})
        assert (await send_failing(client)).kind == "transient"


@pytest.mark.parametrize(
    ("protocol", "answer", "is_free"),
    [
        ("compatible", events(chunk(role="assistant", content=""), LIMITED), True),
        ("compatible", events(chunk(reasoning_details=[{"type": "reasoning.encrypted", "data": "x"}]), LIMITED), False),
        ("compatible", events(USAGE, LIMITED), False),
        ("compatible", events(LIMITED | USAGE), False),
        ("compatible", raw(LIMITED | USAGE), False),
        ("compatible", raw(LIMITED | USAGE, 429), False),
        ("anthropic", events({"type": "message_start", "message": {"usage": {"output_tokens": 1}}}, LIMITED), False),
        ("openai", events({"type": "response.failed", "response": LIMITED | {"usage": {"output_tokens": 9}}}), False),
    ],
)
async def test_any_sign_of_output_makes_a_rate_limit_error_a_paid_call(model, client, answer, is_free):
    model.script = lambda _: answer
    raised = await send_failing(client)
    assert (raised.is_rate_limit, raised.maybe_billed) == (is_free, not is_free)


@with_protocols("compatible")
async def test_openrouter_gets_its_reasoning_back_whole(model, open_client):
    detail = {"type": "reasoning.text", "index": 0, "format": "anthropic-claude-v1"}
    pieces = [{"text": "Let me "}, {"text": "look."}, {"signature": "sealed"}]
    stream = [chunk(reasoning_details=[detail | piece]) | {"provider": "Anthropic"} for piece in pieces]
    model.script = lambda _: events(
        *stream, tool_call_chunk("{}", "retrieve", index=0, id="1"), chunk("tool_calls"), "[DONE]"
    )
    client = open_client(model, "openrouter:anthropic/claude-sonnet-4.5")
    await send(client, follow_up(first_request(), await send(client)))
    [sent] = model.requests[1].fields["messages"][2]["reasoning_details"]
    assert (sent["text"], sent["signature"]) == ("Let me look.", "sealed")


@with_protocols("openai")
@pytest.mark.parametrize("had_begun", [False, True])
async def test_a_rate_limit_error_in_a_stream_is_free_only_before_any_output(model, client, had_begun):
    output = [{"type": "response.output_text.delta", "delta": "Hel"}] if had_begun else []
    refusal = {"type": "error", "code": "rate_limit_exceeded", "message": "Please try again in 3s."}
    model.script = lambda _: events({"type": "response.created", "response": {}}, *output, refusal)
    raised = await send_failing(client)
    assert (raised.is_rate_limit, raised.maybe_billed, raised.retry_after) == (not had_begun, had_begun, 3)


@with_protocols("compatible")
async def test_the_content_type_is_not_relied_on(model, client):
    stream = events(chunk(content="Hello."), chunk("stop"), "[DONE]").body
    plain = json.dumps(PROTOCOLS["compatible"].write(text("Hello."), "m", "1", 1, 1), indent=1).encode()
    for answer in (Answer(body=stream), Answer(body=b"\n\n" + plain, content_type="text/event-stream")):
        model.script = lambda _, answer=answer: answer
        assert (await send(client)).text == "Hello."


@with_protocols("compatible")
async def test_an_endless_reply_is_dropped(model, client, monkeypatch):
    monkeypatch.setattr(guarded_client, "MAX_RESPONSE_BYTES", 2000)
    for answer in (text("word " * 1000), error(500, message="word " * 1000)):
        model.script = lambda _, answer=answer: answer
        assert "no usable reply" in (await send_failing(client)).message


def test_events_are_read_however_the_bytes_are_divided():
    body = '\ufeff: waiting\r\n\r\nevent: a\r\ndata: {"x":\r\ndata: "é\u2028"}\r\n\r\ndata:{"y":1}'.encode()
    for size in range(1, len(body)):
        reader = EventReader()
        for start in range(0, len(body), size):
            reader.feed(body[start : start + size])
        reader.close()
        assert reader.events == [{"type": "a", "x": "é\u2028"}, {"y": 1}]
