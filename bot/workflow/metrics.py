"""Prometheus metrics of this process."""

from prometheus_client import Counter, Gauge, Histogram

from bot.core.verdict.report import Diagnostics

_LONG = (1, 5, 15, 30, 60, 120, 300, 600, 1200, 3600)

webhook_seconds = Histogram("diffproof_webhook_seconds", "Time to answer a delivery", ["status"])
github_seconds = Histogram("diffproof_github_seconds", "Time of a GitHub API request", ["method", "status"])
model_seconds = Histogram("diffproof_model_seconds", "Time of a model call", ["stage"], buckets=_LONG)
run_seconds = Histogram("diffproof_run_seconds", "Time from when a run is scheduled to its end", buckets=_LONG)
runs_finished = Counter("diffproof_runs", "Finished runs", ["outcome"])
runs_unfinished = Gauge("diffproof_unfinished_runs", "Runs that are not done, on all hosts", ["state"])
model_calls = Counter("diffproof_model_calls", "Model calls of finished runs", ["stage"])
sent_bytes = Counter("diffproof_model_request_bytes", "Bytes that finished runs sent to models")
spent_usd = Counter("diffproof_spend_usd", "What finished runs cost, where the model has a price")
reserved_usd = Counter("diffproof_reserved_usd", "The most that calls with no reported tokens can have cost")


def observe_github(method: str, status: int | None, seconds: float) -> None:
    github_seconds.labels(method, str(status)).observe(seconds)


def observe_run(outcome: str, seconds: float, diagnostics: Diagnostics) -> None:
    runs_finished.labels(outcome).inc()
    run_seconds.observe(seconds)
    sent_bytes.inc(diagnostics.request_bytes)
    for call in diagnostics.calls:
        (reserved_usd if call.cost_is_upper_bound else spent_usd).inc(call.cost_usd or 0)
        model_calls.labels(call.stage).inc()
        if call.seconds is not None:
            model_seconds.labels(call.stage).observe(call.seconds)
