"""The code round a change: what encloses it, what it uses, and what uses it."""

from bot.source.symbols.choosing import Context
from bot.source.symbols.symbols import Symbols

__all__ = ["Context", "Symbols"]
