"""What paths and imports alone say about how files relate."""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from posixpath import basename, dirname, splitext

from bot.context.index import File
from bot.context.languages import language_of
from bot.context.outline import WORD

# Imports leave these folders out, and name these files by their folder.
_SOURCE_FOLDERS = ("src", "lib")
_ENTRY_FILES = ("index.", "__init__.", "mod.rs", "lib.rs", "main.rs")


@lru_cache(maxsize=4096)
def _module_and_package(path: str) -> tuple[frozenset[str], frozenset[str]]:
    """Returns the words of the name by which a file is imported, and those of the folder that has that name in it."""
    folders = [folder for folder in dirname(path).split("/") if folder not in _SOURCE_FOLDERS]
    name = basename(path)
    is_its_folder = name.endswith(".go") or name.startswith(_ENTRY_FILES)
    *_, package, module = ["", "", *folders, *([] if is_its_folder else [splitext(name)[0]])]
    return frozenset(WORD.findall(module)), frozenset(WORD.findall(package))


def module_words(path: str) -> frozenset[str]:
    """Returns the words that an import of this file must contain."""
    return _module_and_package(path)[0]


def imports_of(user: File, path: str) -> list[frozenset[str]]:
    """Returns the words of each of a file's imports that names the module at `path`.

    It must name the module's folder too, unless the file is within that. `../utils` is not `platform/utils.js`.
    """
    module, package = _module_and_package(path)
    if not module or not module <= user.outline.imported or language_of(path).family != user.language.family:
        return []
    # Java has no relative imports.
    is_within = user.language.family != "jvm" and package <= folder_words(user.path)
    needed = module if is_within else module | package
    return [statement for statement in user.outline.imports if needed <= statement]


def folder_words(path: str) -> frozenset[str]:
    return frozenset(WORD.findall(dirname(path)))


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
