"""The code around a change: what encloses it, what it uses, and what uses it. docs/context.md gives the rules."""

from bot.context.selection import Context
from bot.context.symbols import Symbols

__all__ = ["Context", "Symbols"]
