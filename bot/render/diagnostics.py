"""Formats the counters of a run. A figure that was not observed reads "unknown", never 0."""

from bot.core.verdict.report import Diagnostics, Spend
from bot.render.document import Line, Row, Section, bullet, join_with_dots
from bot.render.formatting import format_bytes, format_count, format_duration, format_money, format_number, format_tally

STAGE_COLUMNS = ("Stage", "Calls", "Sent", "Input tokens", "Cached", "Output tokens", "Cost", "Time")


def stage_rows(diagnostics: Diagnostics) -> list[tuple[str, ...]]:
    """Returns the cells under `STAGE_COLUMNS`: a row for each stage, and one for the whole run."""
    stages = [_stage_row(name.replace("_", " "), spend) for name, spend in diagnostics.stages.items()]
    return [*stages, _stage_row("whole run", diagnostics)]


def counter_lines(diagnostics: Diagnostics) -> dict[str, Line]:
    """Returns the counters that are not kept by stage, by their labels."""
    lines: dict[str, Line] = {
        "Why calls were made": (format_tally(diagnostics.purposes) or "none",),
        "Replies": (format_tally(diagnostics.replies) or "none",),
    }
    if diagnostics.rate_refusals:
        lines["Refused for rate, at no cost"] = (f"{diagnostics.rate_refusals:,}",)
    lines["Retrieval"] = (
        f"{format_count(diagnostics.retrieval_rounds, 'round')}, "
        f"{format_count(diagnostics.retrieval_requests, 'request')}, "
        f"{format_bytes(diagnostics.retrieval_bytes)}, {diagnostics.retrieval_left_out:,} left out",
    )
    lines["Reused"] = (
        f"{diagnostics.scopes_reused:,} of {format_count(diagnostics.scopes, 'scope')}, "
        f"{format_count(diagnostics.verdicts_reused, 'verdict')}",
    )
    lines["Limits hit"] = join_with_dots(*diagnostics.limits_hit) or ("none",)
    lines["Fallbacks"] = join_with_dots(*diagnostics.fallbacks) or ("none",)
    lines["Diffproof version"] = (diagnostics.version,)
    return lines


def diagnostics_section(diagnostics: Diagnostics) -> Section:
    table = [Row(STAGE_COLUMNS, tuple((cell,) for cell in row)) for row in stage_rows(diagnostics)]
    counters = [bullet(f"{label}:", *line) for label, line in counter_lines(diagnostics).items()]
    return Section("Diagnostics", (*table, *counters), collapsed=True)


def _stage_row(name: str, spend: Spend) -> tuple[str, ...]:
    return (
        name,
        format_number(spend.model_calls),
        format_bytes(spend.request_bytes),
        format_number(spend.input_tokens),
        format_number(spend.cached_tokens),
        format_number(spend.output_tokens),
        format_money(spend.cost_usd),
        format_duration(spend.seconds),
    )
