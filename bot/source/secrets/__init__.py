"""Finds secrets in bytes, by their format or by the name that they are given. Nothing is ever validated."""

from bot.source.secrets.formats import load_scanner
from bot.source.secrets.hit import Hit
from bot.source.secrets.published import may_be_public
from bot.source.secrets.scan import find_secrets

__all__ = ["Hit", "find_secrets", "load_scanner", "may_be_public"]
