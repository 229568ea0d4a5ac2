"""Reads and parses files on demand, and remembers what it learnt of each blob."""

import asyncio
import re
import threading
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cachetools import LRUCache

from bot.context.languages import Language, language_of
from bot.context.outline import Outline
from bot.context.parsing import outline_of
from bot.core.diff.change import SUBMODULE_MODE, SYMLINK_MODE
from bot.core.diff.text import Side
from bot.source.git.snapshot import Snapshot
from bot.source.git.tree import Tree
from bot.source.grammars import MAX_PARSED_BYTES

_CACHE_BYTES = 32 * 1024 * 1024
_BATCH = 64
_PARSERS = 2
_ONLY_WORDS = bytes(byte if byte > 127 or chr(byte).isalnum() or chr(byte) == "_" else ord(" ") for byte in range(256))
_LEADING = re.compile(rb"\n(?:\t| {0,4})(?!from |import |use |return )(?:func \([^)\n]*\) )?((?:[\w<]|#d)[^\n(=.{]*)")


@dataclass(frozen=True, slots=True)
class File:
    """A parsed file. All of it comes from the redacted text."""

    path: str
    side: Side
    language: Language = field(compare=False)
    lines: tuple[str, ...] = field(compare=False)
    outline: Outline = field(compare=False)


class Vocabulary(NamedTuple):
    """Hashes of a file's words, and of those that lead a shallow line, as the names of definitions do."""

    words: "array[int]"
    leading: "array[int]"

    @property
    def size(self) -> int:
        return 400 + 8 * (len(self.words) + len(self.leading))


# No file counts for more than a quarter, since one that the cache refused would be parsed again for each scope.
_cache: LRUCache[tuple[str, Language | None], Any] = LRUCache(
    _CACHE_BYTES, getsizeof=lambda value: min(value.size, _CACHE_BYTES // 4)
)
_cache_lock = threading.Lock()


def _recall(blob: str, language: Language | None = None) -> Any:
    with _cache_lock:
        return _cache.get((blob, language))


def _remember(value: Outline | Vocabulary, blob: str, language: Language | None = None) -> None:
    with _cache_lock:
        _cache[blob, language] = value


def word_hash(word: str) -> int:
    return hash(word.encode())


def _vocabulary_of(data: bytes) -> Vocabulary:
    parts = (data, b" ".join(_LEADING.findall(b"\n" + data)))
    return Vocabulary(*(array("q", map(hash, set(part.translate(_ONLY_WORDS).split()))) for part in parts))


class Index:
    def __init__(self, snapshot: Snapshot, skip: Callable[[str], bool]) -> None:
        self.snapshot = snapshot
        self._skip = skip
        self._families: dict[str, list[str]] = {}
        self._parsers = asyncio.Semaphore(_PARSERS)
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._reading = asyncio.Lock()

    def family(self, name: str) -> list[str]:
        """The new side's paths in a family of languages. Slow on a large tree, so call it in a thread."""
        if not self._families:
            families: dict[str, list[str]] = {}
            for path in self.snapshot.new.entries:
                families.setdefault(language_of(path).family, []).append(path)
            self._families = families
        return self._families.get(name, [])

    def affordable(self, paths: Iterable[str], side: Side, count: int, room: int) -> list[str]:
        """The first of these that may be used as context, up to a number of files and of bytes."""
        entries = self.snapshot.tree(side).entries
        kept: list[str] = []
        for path in paths:
            if len(kept) == count:
                break
            if (size := entries[path].size) and size <= min(room, MAX_PARSED_BYTES) and self._usable(path, side):
                kept.append(path)
                room -= size
        return kept

    def size_of(self, paths: Iterable[str]) -> int:
        return sum(self.snapshot.new.entries[path].size or 0 for path in paths)

    async def file(self, path: str, side: Side) -> File | None:
        if not self._usable(path, side):
            return None
        tree = self.snapshot.tree(side)
        blob, language = tree.entries[path].blob, language_of(path)
        # Concurrent callers take turns at a blob, so that only the first one parses it.
        async with self._turns[blob], self._parsers:
            if (text := await tree.text(path)) is None:
                return None
            if (outline := _recall(blob, language)) is None:
                outline = await asyncio.to_thread(outline_of, language, text.lines)
                _remember(outline, blob, language)
        return File(path, side, language, text.lines, outline)

    async def files(self, paths: Iterable[str], side: Side) -> list[File]:
        return [file for file in await asyncio.gather(*(self.file(path, side) for path in paths)) if file]

    async def vocabularies(self, paths: Sequence[str], side: Side) -> dict[str, Vocabulary]:
        known: dict[str, Vocabulary] = {}
        for first in range(0, len(paths), _BATCH):
            async with self._reading:
                known |= await self._batch(paths[first : first + _BATCH], self.snapshot.tree(side))
        return known

    async def _batch(self, paths: Sequence[str], tree: Tree) -> dict[str, Vocabulary]:
        known = {path: _recall(tree.entries[path].blob) for path in paths}
        contents = {path: await tree.data(path) for path in paths if known[path] is None}

        def learn() -> None:
            for path, data in contents.items():
                known[path] = _vocabulary_of(data or b"")
                if data is not None:
                    _remember(known[path], tree.entries[path].blob)

        if contents:
            await asyncio.to_thread(learn)
        return known

    def _usable(self, path: str, side: Side) -> bool:
        entry = self.snapshot.tree(side).entries.get(path)
        return entry is not None and entry.mode not in (SYMLINK_MODE, SUBMODULE_MODE) and not self._skip(path)
