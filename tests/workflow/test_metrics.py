"""What the Prometheus counters make of a run's cost."""

import pytest
from prometheus_client import REGISTRY

from bot.core.ledger.facts import CallSettled
from bot.core.ledger.state import ReviewState
from bot.core.verdict.diagnostics import diagnostics
from bot.workflow.metrics import observe_run
from tests.store.builders import charge


def counters():
    return [REGISTRY.get_sample_value(f"diffproof_{name}_usd_total") or 0 for name in ("spend", "reserved")]


def test_a_reservation_is_counted_apart_from_the_spend():
    answered, cut_off, unpriced = charge(cost_usd=1), charge(cost_usd=0.5), charge(cost_usd=None)
    usage = {"request_bytes": 100, "cost_usd": 0.004, "input_tokens": 25, "output_tokens": 10}
    facts = [answered, cut_off, unpriced, CallSettled(call=answered.call, outcome="tool_call", **usage)]
    spent, reserved = counters()
    observe_run("cancelled", 1, diagnostics(ReviewState.of(facts)))
    assert counters() == pytest.approx([spent + 0.004, reserved + 0.5])
