"""Decides which files a retrieval's `path` or `exclude` stands for."""

import re
from collections.abc import Callable, Collection, Sequence
from fnmatch import fnmatchcase

_CHOICES = re.compile(r"\{([^{}]*,[^{}]*)\}")


def path_filter(paths: Collection[str], under: str, exclude: Sequence[str]) -> Callable[[str], bool]:
    """Returns a test for being `under` a place, if one is given, and in none of the excluded ones.

    A place that is a file or a folder among `paths` means just that. Any other is a glob, or text in the path.
    """
    is_under = _place(paths, under) if names_a_place(under) else None
    exclusions = [_place(paths, place) for place in exclude if names_a_place(place)]
    return lambda path: (is_under is None or is_under(path)) and not any(excludes(path) for excludes in exclusions)


def names_a_place(place: str) -> bool:
    """Whether a `path` names less than the whole repository."""
    return bool(place.strip("./"))


def path_matches(path: str, pattern: str) -> bool:
    """Whether a path contains the pattern as text, or matches it as a glob from the root or from any folder."""
    globs = [pattern]
    if choices := _CHOICES.search(pattern):
        globs += [pattern[: choices.start()] + choice + pattern[choices.end() :] for choice in choices[1].split(",")]
    return pattern in path or any(fnmatchcase(f"/{path}", f"*/{glob.replace('**/', '*')}") for glob in globs)


def is_file_or_folder(paths: Collection[str], place: str) -> bool:
    """Whether a place is one of the paths, or a folder that has one."""
    place = place.removeprefix("./")
    folder = f"{place.strip('/')}/"
    return place in paths or any(path.startswith(folder) for path in paths)


def _place(paths: Collection[str], place: str) -> Callable[[str], bool]:
    place = place.removeprefix("./")
    folder = f"{place.strip('/')}/"
    if is_file_or_folder(paths, place):
        return lambda path: path == place or path.startswith(folder)
    return lambda path: path_matches(path, place)
