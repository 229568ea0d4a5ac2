"""The counters of a run. What was not observed reads "unknown", never 0."""

from bot.core.verdict.report import Diagnostics, Spend
from bot.render.document import Line, Row, Section, bullet, dotted
from bot.render.wording import count, data, duration, figure, money, tally

STAGE_COLUMNS = ("Stage", "Calls", "Sent", "Input tokens", "Cached", "Output tokens", "Cost", "Time")


def stage_rows(diagnostics: Diagnostics) -> list[tuple[str, ...]]:
    def row(name: str, spend: Spend) -> tuple[str, ...]:
        tokens = (spend.input_tokens, spend.cached_tokens, spend.output_tokens)
        sent = (figure(spend.model_calls), data(spend.request_bytes))
        return (name, *sent, *map(figure, tokens), money(spend.cost_usd), duration(spend.seconds))

    stages = [row(name.replace("_", " "), spend) for name, spend in diagnostics.stages.items()]
    return [*stages, row("whole run", diagnostics)]


def counters(diagnostics: Diagnostics) -> dict[str, Line]:
    retrieval = (
        f"{count(diagnostics.retrieval_rounds, 'round')}, {count(diagnostics.retrieval_requests, 'request')}, "
        f"{data(diagnostics.retrieval_bytes)}, {diagnostics.retrieval_left_out:,} left out"
    )
    reuse = (
        f"{diagnostics.scopes_reused:,} of {count(diagnostics.scopes, 'scope')}, "
        f"{count(diagnostics.verdicts_reused, 'verdict')}"
    )
    return {
        "Why calls were made": (tally(diagnostics.purposes) or "none",),
        "Replies": (tally(diagnostics.replies) or "none",),
        **({"Refused for rate, at no cost": (f"{diagnostics.rate_refusals:,}",)} if diagnostics.rate_refusals else {}),
        "Retrieval": (retrieval,),
        "Reused": (reuse,),
        "Limits hit": dotted(*diagnostics.limits_hit) or ("none",),
        "Fallbacks": dotted(*diagnostics.fallbacks) or ("none",),
        "Diffproof version": (diagnostics.version,),
    }


def diagnostics_section(diagnostics: Diagnostics) -> Section:
    table = (Row(STAGE_COLUMNS, tuple((cell,) for cell in row)) for row in stage_rows(diagnostics))
    facts = (bullet(f"{name}:", *line) for name, line in counters(diagnostics).items())
    return Section("Diagnostics", (*table, *facts), folded=True)
