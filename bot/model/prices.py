"""Calculates what calls cost in US$, from the operator's price or else the list in genai-prices.

The cost is None for a model with no known price.
"""

import math
import re
from dataclasses import dataclass

from bot.core.errors import UsageError
from bot.model.providers import PROVIDERS, split_name

# Source code runs to about four bytes a token, so this overestimates the cost.
BYTES_PER_TOKEN = 3
# What Anthropic and OpenAI charge for writing to the cache, relative to plain input.
_CACHE_WRITE_FACTOR = 1.25
_AMOUNT = r"\$?(\d+(?:\.\d+)?|\.\d+)"
# [PROVIDER:NAME=]INPUT/OUTPUT[/CACHED_INPUT]
_ENTRY = re.compile(rf"(?:(\S+:\S+?)\s*=\s*)?{_AMOUNT}\s*/\s*{_AMOUNT}(?:\s*/\s*{_AMOUNT})?")


@dataclass(frozen=True, slots=True)
class Price:
    """US$ for a million tokens."""

    input: float
    output: float
    cached_input: float


def configured_price(setting: str, name: str) -> Price | None:
    """Returns the model's price in DIFFPROOF_MODEL_PRICES, or None.

    An entry without a name applies to models that have neither an entry of their own nor a listed price.
    """
    prices: dict[tuple[str, str] | None, Price] = {}
    for entry in filter(None, map(str.strip, setting.split(","))):
        if not (parts := _ENTRY.fullmatch(entry)):
            raise UsageError(
                f"{entry!r} in DIFFPROOF_MODEL_PRICES is not a price.",
                "Write PROVIDER:NAME=INPUT/OUTPUT in US$ for a million tokens, such as azure:review=2.50/15.",
            )
        model, input_price, output_price, cached_price = parts.groups()
        price = Price(float(input_price), float(output_price), float(cached_price or input_price))
        prices[split_name(model) if model else None] = price
    if None in prices and cost_of_tokens(name, 1, 1) is None:
        prices.setdefault(split_name(name), prices[None])
    return prices.get(split_name(name))


def estimate_cost(name: str, request_bytes: int, output_tokens: int, price: Price | None = None) -> float | None:
    """Returns the most that a call of this size is expected to cost."""
    tokens = math.ceil(request_bytes / BYTES_PER_TOKEN)
    plain = cost_of_tokens(name, tokens, output_tokens, price)
    cached = cost_of_tokens(name, tokens, output_tokens, price, cache_written=tokens)
    return None if plain is None or cached is None else max(plain, cached)


def cost_of_tokens(
    name: str,
    input_tokens: int,
    output_tokens: int,
    price: Price | None = None,
    *,
    cache_read: int = 0,
    cache_written: int = 0,
) -> float | None:
    """Returns the cost of these token counts.

    `input_tokens` includes those read from the cache and those written to it.
    """
    if price:
        fresh = max(input_tokens - cache_read - cache_written, 0) + cache_written * _CACHE_WRITE_FACTOR
        return (fresh * price.input + cache_read * price.cached_input + output_tokens * price.output) / 1e6
    provider, model = split_name(name)
    if provider not in PROVIDERS or PROVIDERS[provider].prices is None:
        return None
    from genai_prices import Usage, calc_price

    try:
        usage = Usage(
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cache_read_tokens=cache_read,
            cache_write_tokens=cache_written,
        )
        listed = calc_price(usage, model, provider_id=PROVIDERS[provider].prices)
    except (LookupError, ValueError):  # Not on the list, or counts that contradict each other.
        return None
    return None if listed.model_price.input_mtok is None else float(listed.total_price)
