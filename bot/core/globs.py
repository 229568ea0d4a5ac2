"""Path patterns, written as in `.gitignore`."""

from functools import lru_cache

from pathspec import GitIgnoreSpec


@lru_cache(maxsize=512)
def _compiled(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(patterns)


def matches(patterns: tuple[str, ...], path: str) -> bool:
    """Raises ValueError for a malformed pattern."""
    return bool(patterns) and _compiled(patterns).match_file(path)
