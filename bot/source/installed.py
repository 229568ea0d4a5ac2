"""The untracked files that a set-up command left in a tree, such as installed dependencies."""

import asyncio
import os
import stat
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from functools import partial
from itertools import islice
from pathlib import Path

from bot.core.diff.text import Text
from bot.source.decoding import as_utf8, is_binary
from bot.source.git.path_names import safe_names
from bot.source.git.tree import Tree, TreeEntry, pattern_for

# Files, folders and links together. The deepest are left out.
MOST_ENTRIES = 300_000
# A larger file is a bundle, and takes many seconds to redact.
_MOST_FILE_BYTES = 2 * 1024 * 1024
_SKIPPED_FOLDERS = (".git", "__pycache__")
_FILE_MODE = "100644"
# A thread cannot be interrupted, so it gets this many files at a time.
_FILES_IN_A_BATCH = 500


class InstalledTree(Tree):
    """A folder's regular files, read as a commit's are. The folder must not change while it is in use.

    A dependency decides what is in the folder. So the listing follows no link, and only a listed file is opened.
    `beside` is any tree of the review, whose limits and cache of texts apply.
    """

    def __init__(self, folder: Path, beside: Tree, is_ignored: Callable[[str], bool]) -> None:
        super().__init__(beside._objects, beside.commit)
        self._folder = Path(os.path.realpath(folder))
        self._is_ignored = is_ignored
        self._loading = asyncio.Lock()

    async def load(self) -> None:
        """Lists the files that are not ignored, unless that has been done."""
        async with self._loading:
            if self._entries is None:
                self._entries = await asyncio.to_thread(self._list)

    def only(self, paths: Iterable[str]) -> "InstalledTree":
        """Returns a tree with just these of the files."""
        narrowed = copy(self)
        narrowed._entries = {path: self.entries[path] for path in paths}
        return narrowed

    def resolve(self, path: str) -> str:
        """Returns a path with its links followed. One that leads out of the folder is returned as it is."""
        try:
            return str(Path(os.path.realpath(self._folder / path)).relative_to(self._folder))
        except (ValueError, OSError, RecursionError):
            return path

    async def text(self, path: str) -> Text | None:
        if path not in self.entries:
            return None
        read = partial(asyncio.to_thread, self._read, path)
        return await self._objects.text(self.entries[path].blob, path, read)

    async def data(self, path: str, max_bytes: int | None = None) -> bytes | None:
        data = await asyncio.to_thread(self._read, path)
        return data and as_utf8(data)

    async def _files_with(self, needles: Sequence[bytes], whole_word: bool, ignore_case: bool) -> list[str]:
        pattern = pattern_for(needles, whole_word, ignore_case)
        plain = [needle.lower() for needle in needles] if ignore_case else needles

        def has_needle(path: str) -> bool:
            data = as_utf8(self._read(path) or b"")
            content = data.lower() if ignore_case else data
            # The pattern is far slower than the test for plain text.
            return not is_binary(data) and any(each in content for each in plain) and bool(pattern.search(data))

        paths, found = list(self.entries), []
        for start in range(0, len(paths), _FILES_IN_A_BATCH):
            found += await asyncio.to_thread(list, filter(has_needle, paths[start : start + _FILES_IN_A_BATCH]))
        return found

    def _read(self, path: str) -> bytes | None:
        entry = self.entries.get(path)
        if entry is None or (entry.size or 0) > min(self._objects.limits.max_file_bytes, _MOST_FILE_BYTES):
            return None
        try:
            with open(os.open(f"{self._folder}/{path}", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", 0) as file:
                return file.read(entry.size or 0)
        except OSError:
            return None

    def _list(self) -> dict[str, TreeEntry]:
        entries: dict[str, TreeEntry] = {}
        ignored_targets = []
        for path, status in islice(_walk(self._folder), MOST_ENTRIES):
            if stat.S_ISLNK(status.st_mode) and self._is_ignored(f"{path}/"):
                ignored_targets.append(f"{self.resolve(path)}/")
            elif stat.S_ISREG(status.st_mode) and not self._is_ignored(path):
                # Caches take this for a blob's id, so it must differ whenever the content does.
                version = f"{status.st_dev} {status.st_ino} {status.st_ctime_ns} {status.st_size}"
                entries[path] = TreeEntry(_FILE_MODE, version, status.st_size)
        paths, hidden = sorted(entries), tuple(ignored_targets)
        return {
            path: entries[path]
            for path, name in zip(paths, safe_names(paths), strict=True)
            if name == path and not f"{path}/".startswith(hidden)
        }


def _walk(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Yields what a folder has under printable names, level by level and in a fixed order. It follows no link."""
    waiting = deque([""])
    while waiting:
        prefix = waiting.popleft()
        try:
            with os.scandir(folder / prefix) as listing:
                found = {entry.name: entry.stat(follow_symlinks=False) for entry in islice(listing, MOST_ENTRIES)}
        except OSError:
            continue
        for name in sorted(filter(str.isprintable, found)):
            if stat.S_ISDIR(found[name].st_mode) and name not in _SKIPPED_FOLDERS:
                waiting.append(f"{prefix}{name}/")
            yield prefix + name, found[name]
