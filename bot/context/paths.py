"""What paths and imports alone say about how files relate."""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from posixpath import dirname, splitext

from bot.context.index import File
from bot.context.languages import language_of
from bot.context.outline import WORD

# A file or folder with one of these names is imported by the name of the folder above.
_NAMELESS = frozenset({"index", "mod", "lib", "src", "main", "__init__"})


@lru_cache(maxsize=4096)
def module_words(path: str) -> frozenset[str]:
    """Returns the words that an import of this file must contain."""
    family = language_of(path).family
    parts = (dirname(path) if family == "go" else splitext(path)[0]).split("/")
    named = [part for part in parts if part not in _NAMELESS]
    # A Java import spells out the package too, which tells `java.util.List` from a `List.java` of the repository.
    return frozenset(WORD.findall(" ".join(named[-2:] if family == "jvm" else named[-1:])))


def imports_of(user: File, path: str) -> list[frozenset[str]]:
    """Returns the words of each of a file's imports that names the module at `path`."""
    words = module_words(path)
    if not words or not words <= user.outline.imported or language_of(path).family != user.language.family:
        return []
    return [statement for statement in user.outline.imports if words <= statement]


def can_see(user: File, path: str) -> bool:
    """Whether a file is the one at `path`, imports it, or is in the same package."""
    is_same_package = user.language.shares_folder and dirname(user.path) == dirname(path)
    return user.path == path or is_same_package or bool(imports_of(user, path))


def distance_from(origins: Iterable[str]) -> Callable[[str], int]:
    """Returns a function that counts the steps up and down the folders from the nearest of these files to a path."""
    steps_up: dict[tuple[str, ...], int] = {}
    for origin in origins:
        parts = tuple(origin.split("/")[:-1])
        for depth in range(len(parts) + 1):
            steps_up[parts[:depth]] = min(len(parts) - depth, steps_up.get(parts[:depth], len(parts)))

    @cache
    def to_folder(folder: str) -> int:
        parts = tuple(folder.split("/")) if folder else ()
        depths = (depth for depth in range(len(parts) + 1) if parts[:depth] in steps_up)
        return min((steps_up[parts[:depth]] + len(parts) - depth for depth in depths), default=0)

    return lambda path: to_folder(dirname(path))
