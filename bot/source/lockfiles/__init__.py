"""Parses lock files for the hosts and git repositories that they take packages from."""

from bot.source.lockfiles.addresses import Source
from bot.source.lockfiles.sources import is_text_lock_file, new_sources, read_sources

__all__ = ["Source", "is_text_lock_file", "new_sources", "read_sources"]
