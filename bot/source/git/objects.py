"""A repository's objects, seen through a scratch repository so that none of its config, attributes or refs apply."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from cachetools import LRUCache

from bot.core.config.limits import Limits
from bot.core.diff.text import Text
from bot.source.decoding import as_utf8, is_binary, to_text
from bot.source.git.path_names import PathNames
from bot.source.git.process import DEADLINE_SECONDS, Git, GitError, borrow_objects, create_bare, stop

TEXT_CACHE_BYTES = 64 * 1024 * 1024
SAMPLE_BYTES = 1024 * 1024
_LINE_OVERHEAD = 60


def _weight(text: Text | None) -> int:
    """Estimates a text's memory, up to a quarter of the cache. One that was not kept would be decoded at each use."""
    size = sum(map(len, text.lines)) + _LINE_OVERHEAD * len(text.lines) if text else 0
    return min(1024 + size, TEXT_CACHE_BYTES // 4)


class Objects:
    """`hidden` is a folder, with its final slash, that no tree shows. `damaged` is set once a read has failed."""

    def __init__(self, git: Git, limits: Limits, hidden: str | None) -> None:
        self.git = git
        # For commands that read blobs of their own choice: see `mask`.
        self.masked_git = git.using({"core.useReplaceRefs": "true"})
        self.limits = limits
        self.hidden = hidden
        self.damaged = False
        self.names = PathNames()
        self._masked: set[str] = set()
        self._texts: LRUCache[tuple[str, str], Text | None] = LRUCache(TEXT_CACHE_BYTES, _weight)
        self._reader: asyncio.subprocess.Process | None = None
        self._turn = asyncio.Lock()
        self._closed = False

    async def mask(self, blobs: Iterable[str]) -> None:
        """Makes these blobs read as empty to `masked_git`, which then neither dies of a missing one nor loads a huge
        one. They keep their ids, so an exact rename is still found."""
        if fresh := set(blobs) - self._masked:
            empty = await self.git.line("hash-object", "-w", "--stdin")
            self._masked |= fresh
            draft = self.git.folder / "packed-refs.new"
            draft.write_text("".join(f"{empty} refs/replace/{blob}\n" for blob in sorted(self._masked)))
            draft.replace(self.git.folder / "packed-refs")

    async def text(self, blob: str, path: str) -> Text | None:
        key = (blob, path)
        if key in self._texts:
            return self._texts[key]
        data = await self.read(blob)
        text = None if is_binary(as_utf8(data)) else await asyncio.to_thread(to_text, data, path)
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
        return blob if content == data else await self.git.line("hash-object", "-w", "--stdin", stdin=content)

    async def read_start(self, blob: str) -> bytes:
        """Reads the start of a blob that is too large to hold in memory."""
        start = b""
        async with self.git.using({"core.bigFileThreshold": "1m"}).stream("cat-file", "blob", blob) as chunks:
            async for chunk in chunks:
                start += chunk
                if len(start) >= SAMPLE_BYTES:
                    break
        return start[:SAMPLE_BYTES]

    async def read(self, blob: str) -> bytes:
        """For a blob that is known to be present and of a fit size."""
        async with self._turn:
            if self._closed:
                raise RuntimeError("A tree was read after its snapshot had closed.")
            self._reader = self._reader or await self.git.start(
                "cat-file", "--batch", stderr=asyncio.subprocess.DEVNULL
            )
            try:
                async with asyncio.timeout(DEADLINE_SECONDS):
                    return await _exchange(self._reader, blob)
            except BaseException as error:
                # Half an answer may be left in the pipe, where the next caller would take it for its own.
                await self._stop_reader()
                if isinstance(error, ValueError | EOFError | OSError):
                    self.damaged = True
                    raise GitError("cat-file", f"fatal: object {blob} cannot be read") from None
                raise

    async def close(self) -> None:
        self._closed = True
        async with self._turn:
            await self._stop_reader()

    async def _stop_reader(self) -> None:
        reader, self._reader = self._reader, None
        if reader:
            await stop(reader)


async def _exchange(reader: asyncio.subprocess.Process, blob: str) -> bytes:
    assert reader.stdin and reader.stdout
    reader.stdin.write(f"{blob}\n".encode())
    _, _, size = (await reader.stdout.readline()).split()
    data = await reader.stdout.readexactly(int(size))
    await reader.stdout.readexactly(1)
    return data


@asynccontextmanager
async def open_objects(
    folder: Path, object_format: str, limits: Limits, hidden: str | None = None
) -> AsyncIterator[Objects]:
    """`folder` is an object folder, which is only read."""
    with TemporaryDirectory(prefix="diffproof-") as name:
        scratch = Path(name)
        create_bare(scratch, object_format)
        borrow_objects(scratch / "objects", folder.absolute())
        objects = Objects(Git.isolated(scratch), limits, hidden)
        try:
            yield objects
        finally:
            await objects.close()
