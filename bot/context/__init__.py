"""The code round a change: what encloses it, what it uses, and what uses it."""

from bot.context.choosing import Context
from bot.context.symbols import Symbols

__all__ = ["Context", "Symbols"]
