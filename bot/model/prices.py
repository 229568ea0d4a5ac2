"""What calls cost in US$, by the price list that ships with genai-prices. An unknown price is None."""

import math

from bot.model.providers import PROVIDERS, split_name

# Source code runs to about four bytes a token, so this errs on the dear side.
BYTES_PER_TOKEN = 3


def cost_of(name: str, request_bytes: int, output_tokens: int) -> float | None:
    """The most that a call of this size is expected to cost."""
    tokens = math.ceil(request_bytes / BYTES_PER_TOKEN)
    plain = cost_of_tokens(name, tokens, output_tokens)
    cached = cost_of_tokens(name, tokens, output_tokens, cache_written=tokens)
    return None if plain is None or cached is None else max(plain, cached)


def cost_of_tokens(
    name: str, input_tokens: int, output_tokens: int, *, cache_read: int = 0, cache_written: int = 0
) -> float | None:
    """`input_tokens` includes those read from the cache and those written to it."""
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
        price = calc_price(usage, model, provider_id=PROVIDERS[provider].prices)
    except (LookupError, ValueError):  # Not on the list, or counts that contradict each other.
        return None
    return None if price.model_price.input_mtok is None else float(price.total_price)
