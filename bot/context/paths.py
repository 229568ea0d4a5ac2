"""What paths and imports alone say about how files relate."""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from posixpath import dirname, splitext

from bot.context.languages import language_of
from bot.context.outline import WORD

_NAMELESS = frozenset({"index", "mod", "lib", "src", "main", "__init__"})


def is_built(path: str) -> bool:
    """A bundle repeats the source that it was built from."""
    return "/dist/" in f"/{path}"


@lru_cache(maxsize=4096)
def module_words(path: str) -> frozenset[str]:
    """The words by which other files import this one."""
    parts = (dirname(path) if language_of(path).family == "go" else splitext(path)[0]).split("/")
    return frozenset(WORD.findall(next((part for part in reversed(parts) if part not in _NAMELESS), "")))


def is_named_for(path: str, name: str) -> bool:
    """A file that bears a name most likely defines it, as `tool_request.rs` does `ToolRequest`."""
    return _stem(path) == plain(name)


@lru_cache(maxsize=4096)
def _stem(path: str) -> str:
    return plain(path.rpartition("/")[2].partition(".")[0])


def plain(name: str) -> str:
    return name.replace("_", "").replace("-", "").lower()


def imports_of(path: str, imports: Iterable[frozenset[str]]) -> list[frozenset[str]]:
    """Those of the import statements that may mean this file."""
    words = module_words(path)
    return [statement for statement in imports if words and words <= statement]


def distance_from(origins: Iterable[str]) -> Callable[[str], int]:
    """Gives the steps up and down the folders from the nearest of these files to a path."""
    known: dict[tuple[str, ...], int] = {}
    for origin in origins:
        parts = tuple(origin.split("/")[:-1])
        for depth in range(len(parts) + 1):
            known[parts[:depth]] = min(len(parts) - depth, known.get(parts[:depth], len(parts)))

    @cache
    def to_folder(folder: str) -> int:
        parts = tuple(folder.split("/")) if folder else ()
        depths = (depth for depth in range(len(parts) + 1) if parts[:depth] in known)
        return min((known[parts[:depth]] + len(parts) - depth for depth in depths), default=0)

    return lambda path: to_folder(path.rpartition("/")[0])
