"""Makes what a script printed fit for the model, the ledger and a comment."""

import asyncio

from bot.core.diff.escapes import escape_lines
from bot.review.change_source import ChangeSource
from bot.source.redaction import redact


async def fit_to_show(output: str, source: ChangeSource) -> str:
    """Returns a script's output without secrets and control characters. It is not shortened."""
    return "\n".join(escape_lines((await asyncio.to_thread(redact, output)).split("\n")))
