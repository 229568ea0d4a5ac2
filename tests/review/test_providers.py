"""Whole reviews under a provider's limits and faults."""

import asyncio
import time

import pytest

from bot.model import meter, pacing
from testkit import model as fake
from testkit.model import RateLimit, call
from testkit.scripts import BUGGY_SHOP, SHOP, module, reviewer
from tests.review.project import in_turn, problems, statuses

pytestmark = pytest.mark.slow

every_protocol = pytest.mark.parametrize("project", list(fake.PROTOCOLS), indirect=True)
SMALL_REQUESTS = {"max_request_bytes": 16 * 1024}


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(pacing, "FIRST_WAIT_SECONDS", 0.02)


def modules(count, functions=5):
    """With SMALL_REQUESTS, each of these is by default a segment of its own."""
    return {f"m{number}.py": module(f"m{number}", functions) for number in range(count)}


def shows(seen, path):
    return any(scope.path == path for scope in seen.scopes.values())


@every_protocol
async def test_refusals_for_rate_use_no_calls_bytes_or_money(project):
    project.change({"shop.py": SHOP}, {"shop.py": BUGGY_SHOP})
    project.model.script = in_turn(*[lambda _: fake.error(429, retry_after=0)] * 9)
    report = await project.review(max_calls=2, max_run_bytes=30_000, max_cost_usd=0.6)
    spend = report.diagnostics
    assert (report.verdict, report.complete, spend.model_calls, spend.rate_refusals) == ("blocked", True, 2, 9)
    assert spend.request_bytes == sum(len(seen.body) for seen in project.requests[9:])


async def test_a_wait_that_the_body_asks_for_is_kept_and_is_not_running_time(project):
    project.change({}, {"a.py": "a = 1\n"})
    times = []

    def refuse_once(seen):
        times.append(time.monotonic())
        return reviewer(seen) if len(times) > 1 else fake.error(429, message="Please try again in 12s.")

    project.model.script = refuse_once
    assert (await project.review(max_seconds=12)).verdict == "pass"
    assert times[1] - times[0] >= 12


@pytest.mark.parametrize(
    "limit",
    [{"tells": "header"}, {"tells": "body"}, {"tells": None}, {"counts_output": True}, {"names_too_large": False}],
    ids=str,
)
async def test_a_low_limit_on_tokens_makes_a_large_review_slow_and_complete(project, monkeypatch, limit):
    monkeypatch.setattr(meter, "RATE_WINDOW_SECONDS", 0.6)
    project.change({"long.py": module("long_" * 12, 150)}, modules(36, 20) | {"z.py": "z = 1  # BUG\n"})
    reads = [{"kind": "read", "path": "long.py", "start": 1 + 150 * number} for number in range(8)]

    def read_much_first(seen):
        may_read = seen.stage == "review" and len(seen.turns) < 5 and "Retrieval rounds left" in seen.last
        return call("retrieve", {"requests": reads}) if may_read else reviewer(seen)

    project.model.script, project.model.rate_limit = read_much_first, RateLimit(30_000, minute=0.4, **limit)
    report = await project.review()
    assert (report.verdict, report.complete) == ("blocked", True), problems(report)
    assert report.diagnostics.rate_refusals == project.model.rate_limit.refusals > 0
    assert report.diagnostics.model_calls == len(project.requests)


@pytest.mark.parametrize("tokens", [30_000, 11_000])
@pytest.mark.parametrize("gives_figures", [True, False])
async def test_a_limit_that_counts_the_output_lets_a_small_review_through(project, monkeypatch, gives_figures, tokens):
    # As with a real minute, the third refusal comes after the window, and its wait would pass the patience.
    monkeypatch.setattr(meter, "RATE_WINDOW_SECONDS", 0.375)
    monkeypatch.setattr(meter, "RATE_PATIENCE_SECONDS", 0.9)
    project.change({}, modules(4, 10))
    project.model.rate_limit = RateLimit(
        tokens, minute=0.3, counts_output=True, names_too_large=False, gives_figures=gives_figures
    )
    report = await project.review()
    assert report.complete, problems(report)


async def test_refusals_for_even_the_smallest_request_are_an_outage(project, monkeypatch):
    monkeypatch.setattr(meter, "RATE_WINDOW_SECONDS", 0.1)
    monkeypatch.setattr(meter, "RATE_PATIENCE_SECONDS", 0.3)
    project.change({}, modules(4))
    project.model.script = lambda _: fake.error(429, retry_after=0.03)
    report = await project.review()
    assert (report.verdict, report.diagnostics.model_calls) == ("incomplete", 0)
    assert (len(project.requests[-1].scopes), project.requests[-1].max_output_tokens) == (1, 6250)
    assert "Try again later" in problems(report) and "MAX_REQUEST_BYTES" not in problems(report)


@pytest.mark.parametrize(
    ("most", "asked"), [(38_000, [37_500]), (32_000, [37_500, 31_250]), (26_000, [37_500, 31_250, 25_000])]
)
async def test_a_raised_output_limit_that_overflows_never_ends_below_the_usual(project, most, asked):
    project.change({}, {"a.py": "a = 1\n"})
    words = "This model's maximum context length is 40960 tokens. You requested {} in the completion."

    def capped(seen):
        is_over = seen.max_output_tokens > most
        return fake.error(400, message=words.format(seen.max_output_tokens)) if is_over else reviewer(seen)

    project.model.script = lambda seen: fake.cut(reviewer(seen)) if len(project.requests) == 1 else capped(seen)
    assert (await project.review()).complete
    assert [seen.max_output_tokens for seen in project.requests] == [25_000, 50_000, *asked]


async def test_a_lower_output_that_does_not_help_is_not_kept(project):
    project.change({}, modules(3))
    odd = fake.error(422, message="Invalid body: {'max_tokens': 1}")
    project.model.script = lambda seen: odd if shows(seen, "m0.py") else reviewer(seen)
    report = await project.review(max_concurrent_calls=1, **SMALL_REQUESTS)
    assert [file.path for file in report.files if file.unreviewed] == ["m0.py"]
    assert project.requests[-1].max_output_tokens == 25_000


async def test_refusals_lower_the_concurrency(project):
    project.change({}, modules(12))
    in_flight, concurrency = set(), []

    async def refuse_at_first(seen):
        in_flight.add(id(seen))
        concurrency.append(len(in_flight))
        is_early = len(concurrency) <= 4
        await asyncio.sleep(0.5 if is_early else 0.1)
        in_flight.remove(id(seen))
        return fake.error(429) if is_early else reviewer(seen)

    project.model.script = lambda seen: refuse_at_first(seen) if seen.stage == "review" else reviewer(seen)
    assert (await project.review(**SMALL_REQUESTS)).complete
    assert max(concurrency[:4]) > 1 == max(concurrency[4:8])


async def test_refusals_that_never_end_leave_the_review_incomplete_with_the_providers_words(project, monkeypatch):
    monkeypatch.setattr(meter, "RATE_PATIENCE_SECONDS", 0.3)
    project.change({}, {"a.py": "a = 1\n"})
    project.model.script = lambda _: fake.error(429, message="Too many people at once.")
    report = await project.review()
    assert (report.verdict, report.diagnostics.model_calls) == ("incomplete", 0)
    assert "Too many people at once." in problems(report)


@pytest.mark.parametrize("project", ["anthropic", "openai"], indirect=True)
async def test_a_cut_stream_is_retried_and_stays_charged_in_full(project):
    project.change({"shop.py": SHOP}, {"shop.py": BUGGY_SHOP})
    project.model.script = in_turn(lambda seen: fake.interrupted(reviewer(seen), share=0.8))
    report = await project.review()
    lost, again, _ = report.diagnostics.calls
    assert (report.verdict, lost.outcome, again.purpose) == ("blocked", "error", "retry")
    assert lost.cost_usd > 0.3 > again.cost_usd


@pytest.mark.parametrize(
    ("limits", "asked"),
    [
        ({}, [(2, 25_000), (2, 50_000), (1, 50_000), (1, 50_000)]),
        ({"max_output_tokens": 8000}, [(2, 8000), (1, 8000), (1, 8000)]),
        ({"model_prices": "0/10", "max_cost_usd": 0.5}, [(2, 25_000), (1, 25_000), (1, 25_000)]),
    ],
    ids=["default", "at the limit", "beyond the budget"],
)
async def test_a_cut_reply_gets_a_higher_output_limit_once_and_is_then_split(project, limits, asked):
    project.change({}, {"a.py": "a = 1\n", "b.py": "b = 1\n"})
    project.model.script = lambda seen: fake.cut(reviewer(seen)) if len(seen.scopes) > 1 else reviewer(seen)
    assert (await project.review(**limits)).verdict == "pass"
    assert [(len(seen.scopes), seen.max_output_tokens) for seen in project.requests] == asked


async def test_a_reply_that_the_window_cuts_is_split_without_raising_the_output_limit(project):
    project.change({}, {"a.py": "a = 1\n", "b.py": "b = 1\n"})
    full = fake.PROTOCOLS["compatible"].write(fake.cut(fake.text("I think that")), "m", "1", 3950, 146)
    project.model.script = in_turn(lambda _: fake.raw(full))
    report = await project.review()
    assert (report.verdict, report.diagnostics.purposes) == ("pass", {"first": 1, "split: overflow": 2})


async def test_a_model_that_writes_less_than_the_default_is_asked_for_less_from_then_on(project):
    project.change({"shop.py": SHOP}, {"shop.py": BUGGY_SHOP})
    refusal = fake.error(400, message="Invalid max_tokens value, the valid range of max_tokens is [1, 8192]")
    project.model.script = lambda seen: refusal if seen.max_output_tokens > 8192 else reviewer(seen)
    assert (await project.review()).complete
    assert [seen.max_output_tokens for seen in project.requests] == [25_000, 8192, 8192]

    project.model.script = in_turn(lambda _: refusal, lambda seen: fake.cut(reviewer(seen)))
    await project.review(full=True)
    assert [seen.max_output_tokens for seen in project.requests if seen.stage == "review"] == [25_000, 8192]


async def test_a_single_scope_that_overflows_is_sent_again_with_less_context(project):
    before = module("f", 60)
    project.change({"a.py": before}, {"a.py": before + "".join(f"x{n} = f_{n}(1)\n" for n in range(40))})
    project.model.script = in_turn(lambda _: fake.overflow())
    assert (await project.review()).verdict == "pass"
    assert len(project.requests[1].body) < len(project.requests[0].body)


@pytest.mark.parametrize("concurrency", [1, 4])
@pytest.mark.parametrize("failing", [["m0.py"], ["m5.py"], ["m4.py", "m5.py"]], ids=str)
@pytest.mark.parametrize("fault", [fake.stall(), fake.hang_up(), fake.error(500)], ids=["stall", "hang-up", "500"])
async def test_findings_are_verified_beside_segments_that_always_fail(project, fault, failing, concurrency):
    project.change({}, modules(6) | {"m2.py": module("m2", 5) + "check = None  # BUG\n"})
    project.model.script = lambda seen: fault if any(shows(seen, path) for path in failing) else reviewer(seen)
    report = await project.review(max_call_seconds=0.7, max_concurrent_calls=concurrency, **SMALL_REQUESTS)
    assert (report.verdict, statuses(report)) == ("blocked", ["open"])
    assert [file.path for file in report.files if file.unreviewed] == failing


async def test_a_moderation_refusal_costs_only_its_own_segment(project):
    project.change({}, modules(3))
    flagged = fake.raw({"error": {"code": 403, "message": "Your input was flagged."}}, 403)
    project.model.script = lambda seen: flagged if shows(seen, "m0.py") else reviewer(seen)
    report = await project.review(max_concurrent_calls=1, **SMALL_REQUESTS)
    assert [file.path for file in report.files if file.unreviewed] == ["m0.py"]
    assert "key" not in problems(report)
