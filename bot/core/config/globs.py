"""Path patterns, written as in `.gitignore`."""

from fnmatch import fnmatchcase
from functools import lru_cache

from pathspec import GitIgnoreSpec


@lru_cache(maxsize=512)
def _compile(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(patterns)


def matches(patterns: tuple[str, ...], path: str) -> bool:
    """Whether the patterns match a path. Raises ValueError for a malformed pattern."""
    return bool(patterns) and _compile(patterns).match_file(path)


def is_selected(wanted: tuple[str, ...], path: str) -> bool:
    """Whether a path is among the files, folders or globs that a person named. Naming none selects every path."""
    if not wanted:
        return True
    names = (name.removeprefix("./").strip("/") for name in wanted)
    return any(name in ("", ".", path) or path.startswith(f"{name}/") or fnmatchcase(path, name) for name in names)
