"""Decides which installed files a retrieval stands for, and looks up names in them."""

import asyncio
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from bot.context import Symbols
from bot.core.diff.text import Excerpt, Side, Text
from bot.review.change_source import ChangeSource
from bot.review.path_filter import is_file_or_folder, names_a_place, path_filter, path_matches
from bot.source.git.tree import SEARCH_SECONDS
from bot.source.installed import InstalledTree

# What follows the last of these folders starts with a package's name.
_PACKAGE_FOLDER = re.compile(r"(?:.*/)?(?:site-packages|node_modules|vendor)/")
# Setuptools first copies a project's packages to here.
_BUILD_FOLDER = re.compile(r"(?:.*/)?build/lib(?:\.[^/]+)?/")


class InstalledFiles:
    """The files that the set-up command left in `folder`. On a side that tracks a path, the tracked file counts."""

    def __init__(self, folder: Path, source: ChangeSource) -> None:
        self._source = source
        self._tree = InstalledTree(folder, source.snapshot.new, self._is_ignored)

    async def file(self, path: str, side: Side) -> tuple[str, Text | None]:
        """Returns a file's real path and its text. `path` may go through links, or start with a package's name."""
        await self._tree.load()
        real_path = await asyncio.to_thread(self._tree.resolve, path)
        if real_path not in self._tree.entries:
            in_package = await asyncio.to_thread(self._package_files, side, path)
            real_path = min((each for each in in_package if each.endswith(f"/{path}")), key=len, default="")
        if real_path in self._source.snapshot.tree(side).entries or self._source.rules.is_ignored(path):
            return path, None
        return real_path, await self._tree.text(real_path)

    async def select(self, side: Side, place: str, exclude: Sequence[str]) -> InstalledTree:
        """Returns the files in a place, or all if none is named, without the excluded ones."""
        await self._tree.load()
        return await asyncio.to_thread(self._select, side, place, exclude)

    async def find(self, side: Side, query: str, place: str, exclude: Sequence[str]) -> list[str]:
        """Returns the paths in a place that match a glob or a text, with those of the package of that name first."""
        paths = (await self.select(side, place, exclude)).entries

        def matching() -> list[str]:
            in_package = [path for path in self._package_files(side, query) if path in paths]
            pattern = self._without_links(query)
            return list(dict.fromkeys([*in_package, *(path for path in paths if path_matches(path, pattern))]))

        return await asyncio.to_thread(matching)

    async def is_package(self, side: Side, place: str) -> bool:
        """Whether a place is an installed package, or a part of one, and no file or folder of the repository."""
        await self._tree.load()
        return bool(await asyncio.to_thread(self._package_files, side, place))

    async def lookup(self, tree: InstalledTree, name: str, side: Side, limit: int) -> list[Excerpt]:
        """Returns a name's definitions in these files, and then some uses. Raises TimeoutError."""
        symbols = Symbols(replace(self._source.snapshot, old=tree, new=tree), skip=lambda path: False)
        async with asyncio.timeout(SEARCH_SECONDS):
            return await symbols.lookup(name, side, limit)

    def _is_ignored(self, path: str) -> bool:
        """Whether a path is ignored, or is where `pip install .` would copy an ignored file of the repository."""
        folders = filter(None, (_PACKAGE_FOLDER.match(path), _BUILD_FOLDER.match(path)))
        is_copy = any(path[folder.end() :] in self._ignored_endings for folder in folders)
        return is_copy or self._source.rules.is_ignored(path)

    @cached_property
    def _ignored_endings(self) -> set[str]:
        """Each ignored path of the tree that was set up, as seen from each folder above it."""
        ignored = (
            path.split("/") for path in self._source.snapshot.rules.entries if self._source.rules.is_ignored(path)
        )
        return {"/".join(parts[start:]) for parts in ignored for start in range(len(parts))}

    def _select(self, side: Side, place: str, exclude: Sequence[str]) -> InstalledTree:
        tracked = self._source.snapshot.tree(side).entries
        known = {*tracked, *self._tree.entries}
        if package := self._package_files(side, place):
            paths, place = package, ""
        else:
            paths, place = list(self._tree.entries), self._without_links(place)
        is_wanted = path_filter(known, place, [self._without_links(each) for each in exclude])
        return self._tree.only(path for path in paths if path not in tracked and is_wanted(path))

    def _package_files(self, side: Side, place: str) -> list[str]:
        """Returns the files of the package that a place names, as it is written or as Python would import it."""
        if not names_a_place(place) or is_file_or_folder(self._source.snapshot.tree(side).entries, place):
            return []
        name, paths = place.strip("/"), self._tree.entries
        module = name.lower().replace("-", "_").replace(".", "/")
        return _in_package(paths, name) or _in_package(paths, module)

    def _without_links(self, place: str) -> str:
        resolved = self._tree.resolve(place)
        # Text to find in a path keeps its slashes.
        return place if resolved == place.strip("/") else resolved


def _in_package(paths: Collection[str], name: str) -> list[str]:
    """Returns the paths that are in the file, folder or Python module `name`, seen from a folder of packages."""
    starts = (f"{name}/", f"{name}.py/")
    return [
        path
        for path in paths
        if name in path and (folder := _PACKAGE_FOLDER.match(path)) and f"{path}/".startswith(starts, folder.end())
    ]
