"""Finds the hosts and git repositories that a lock file newly takes packages from."""

from bot.source.lockfiles.addresses import Source
from bot.source.lockfiles.sources import is_text_lock_file, new_sources, read_sources

__all__ = ["Source", "is_text_lock_file", "new_sources", "read_sources"]
