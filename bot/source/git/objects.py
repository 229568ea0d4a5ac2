"""Reads a repository's objects through a scratch repository, so that none of its config, attributes or refs apply."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from cachetools import LRUCache

from bot.core.config.limits import Limits
from bot.core.diff.text import Text
from bot.source.decoding import as_utf8, is_binary, to_text
from bot.source.git.path_names import PathNames
from bot.source.git.process import DEADLINE_SECONDS, Git, GitError, borrow_objects, create_bare, stop_process

TEXT_CACHE_BYTES = 64 * 1024 * 1024
SAMPLE_BYTES = 1024 * 1024
# Estimates of the memory that a line and a cache entry take, besides their characters.
_LINE_OVERHEAD = 60
_ENTRY_OVERHEAD = 1024


def _cache_size_of(text: Text | None) -> int:
    """Estimates a text's memory, counting at most a quarter of the cache.

    Without that cap a huge text would not be cached, and would be decoded again at each use.
    """
    size = sum(map(len, text.lines)) + _LINE_OVERHEAD * len(text.lines) if text else 0
    return min(_ENTRY_OVERHEAD + size, TEXT_CACHE_BYTES // 4)


class Objects:
    """Reads blobs, and caches their decoded text.

    `hidden_folder`, with its final slash, is left out of every tree. `damaged` is set once a read has failed.
    """

    def __init__(self, git: Git, limits: Limits, hidden_folder: str | None) -> None:
        self.git = git
        # For commands that read blobs of their own choice: see `mask`.
        self.masked_git = git.with_settings({"core.useReplaceRefs": "true"})
        self.limits = limits
        self.hidden_folder = hidden_folder
        self.damaged = False
        self.names = PathNames()
        self._masked: set[str] = set()
        self._texts: LRUCache[tuple[str, str], Text | None] = LRUCache(TEXT_CACHE_BYTES, _cache_size_of)
        self._reader: asyncio.subprocess.Process | None = None
        self._reader_lock = asyncio.Lock()
        self._closed = False

    async def mask(self, blobs: Iterable[str]) -> None:
        """Makes these blobs read as empty to `masked_git`.

        Git then neither fails on a missing blob nor loads a huge one. The blobs keep their ids, so an exact rename is
        still found.
        """
        if new_blobs := set(blobs) - self._masked:
            empty = await self.git.output("hash-object", "-w", "--stdin")
            self._masked |= new_blobs
            draft = self.git.folder / "packed-refs.new"
            draft.write_text("".join(f"{empty} refs/replace/{blob}\n" for blob in sorted(self._masked)))
            draft.replace(self.git.folder / "packed-refs")

    async def text(
        self, blob: str, path: str, read: Callable[[], Awaitable[bytes | None]] | None = None
    ) -> Text | None:
        """Returns a blob decoded and redacted, or None if it is binary. `path` tells the secret scanner its syntax.

        `read` gives the bytes of a file that git does not have.
        """
        key = (blob, path)
        if key in self._texts:
            return self._texts[key]
        data = await (read() if read else self.read(blob))
        text = None if data is None or is_binary(as_utf8(data)) else await asyncio.to_thread(to_text, data, path)
        self._texts[key] = text
        return text

    async def text_blob(self, blob: str) -> str | None:
        """Returns the blob in which git can compare this one's lines, or None if it is binary.

        That is the blob itself, except for UTF-16, of which a UTF-8 copy is written to the scratch repository.
        """
        data = await self.read(blob)
        content = as_utf8(data)
        if is_binary(content):
            return None
        return blob if content == data else await self.git.output("hash-object", "-w", "--stdin", stdin=content)

    async def read_start(self, blob: str) -> bytes:
        """Reads the start of a blob that is too large to load into memory."""
        start = b""
        async with self.git.stream_blob(blob) as chunks:
            async for chunk in chunks:
                start += chunk
                if len(start) >= SAMPLE_BYTES:
                    break
        return start[:SAMPLE_BYTES]

    async def read(self, blob: str) -> bytes:
        """Reads a whole blob. The caller must know that it is present and not too large."""
        async with self._reader_lock:
            if self._closed:
                raise RuntimeError("A tree was read after its snapshot had closed.")
            if self._reader is None:
                self._reader = await self.git.start("cat-file", "--batch", stderr=asyncio.subprocess.DEVNULL)
            try:
                async with asyncio.timeout(DEADLINE_SECONDS):
                    return await _request_blob(self._reader, blob)
            except BaseException as error:
                # Half an answer may be left in the pipe, where the next caller would take it for its own.
                await self._stop_reader()
                if isinstance(error, ValueError | EOFError | OSError):
                    self.damaged = True
                    raise GitError("cat-file", f"fatal: object {blob} cannot be read") from None
                raise

    async def close(self) -> None:
        self._closed = True
        async with self._reader_lock:
            await self._stop_reader()

    async def _stop_reader(self) -> None:
        reader, self._reader = self._reader, None
        if reader:
            await stop_process(reader)


async def _request_blob(reader: asyncio.subprocess.Process, blob: str) -> bytes:
    """Reads one blob from a running `git cat-file --batch`."""
    assert reader.stdin and reader.stdout
    reader.stdin.write(f"{blob}\n".encode())
    _, _, size = (await reader.stdout.readline()).split()
    data = await reader.stdout.readexactly(int(size))
    # Git writes a line feed after the content.
    await reader.stdout.readexactly(1)
    return data


@asynccontextmanager
async def open_objects(
    folder: Path, object_format: str, limits: Limits, hidden_folder: str | None = None
) -> AsyncIterator[Objects]:
    """Opens a git object folder, such as `.git/objects`, for reading only."""
    with TemporaryDirectory(prefix="diffproof-") as name:
        scratch = Path(name)
        create_bare(scratch, object_format)
        borrow_objects(scratch / "objects", folder.absolute())
        objects = Objects(Git.isolated(scratch), limits, hidden_folder)
        try:
            yield objects
        finally:
            await objects.close()
