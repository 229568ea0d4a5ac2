"""Searches the redacted text of a tree, in bounded time.

Git sees secrets, so it is given plain text only, and only to name files. A file counts once its redacted text has that
text too. No hit, count or notice therefore depends on what a secret is.
"""

import asyncio
import json
import re
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from bot.core.diff.packing import priority
from bot.core.errors import DiffproofError
from bot.review.patterns import needles_of
from bot.source.git.process import stop_process
from bot.source.git.tree import SEARCH_SECONDS, Tree
from bot.source.notebooks import has_notebook_name

# The processor time for matching one pattern. `SEARCH_SECONDS` bounds the whole search.
MATCH_SECONDS = 3.0
MOST_FILES_SEARCHED = 1000
_MOST_FILES_NAMED = 10
_MATCH_PROGRAM = Path(__file__).with_name("match_process.py")
_LONGEST_MESSAGE_BYTES = 16 * 1024 * 1024
_IGNORE_CASE = "(?i)"


@dataclass(frozen=True, slots=True)
class Query:
    """What to search for. `needles` are plain texts of which each match has one, if any are known."""

    pattern: str
    needles: Sequence[str]
    word: bool
    ignore_case: bool = False

    @classmethod
    def of(cls, text: str, *, regex: bool, word: bool) -> "Query":
        if not regex:
            return cls(re.escape(text), [text], word)
        pattern, ignore_case = text.removeprefix(_IGNORE_CASE), text.startswith(_IGNORE_CASE)
        return cls(pattern, needles_of(pattern, ignore_case), word, ignore_case)


@dataclass
class Hits:
    """The outcome of a search."""

    # By path and line number, the column of the line's first match.
    columns: dict[str, dict[int, int]] = field(default_factory=dict)
    # The first few files that have hits beyond the limit.
    more_in: list[str] = field(default_factory=list)
    # Why some files were not searched.
    stopped: str = ""

    @property
    def count(self) -> int:
        return sum(map(len, self.columns.values()))


async def search(tree: Tree, query: Query, is_wanted: Callable[[str], bool], most_hits: int) -> Hits:
    """Finds the matching lines of the wanted files, code before tests and documents.

    Raises DiffproofError if the pattern is not valid.
    """
    hits = Hits()
    try:
        async with asyncio.timeout(SEARCH_SECONDS), _start_matcher() as matcher:
            if error := await matcher.ask({**asdict(query), "seconds": MATCH_SECONDS, "most_hits": most_hits + 1}):
                raise DiffproofError(f"The pattern is not valid: {error}.")
            await _collect(hits, tree, query, await _candidates(tree, query, is_wanted), matcher, most_hits)
    except (TimeoutError, EOFError, ConnectionError):
        hits.stopped = "it took too long"
    return hits


async def _candidates(tree: Tree, query: Query, is_wanted: Callable[[str], bool]) -> list[str]:
    """Returns the files that may have a match, in the order in which to search them."""
    paths = list(tree.entries)
    if query.needles:
        paths = await tree.files_containing(query.needles, ignore_case=query.ignore_case)
        # A notebook's lines are shown decoded, so git may not find in it what the model has seen.
        paths = list({*paths, *filter(has_notebook_name, tree.entries)})
    return await asyncio.to_thread(sorted, filter(is_wanted, paths), key=lambda path: (priority(path), path))


async def _collect(
    hits: Hits, tree: Tree, query: Query, paths: Sequence[str], matcher: "_Matcher", most_hits: int
) -> None:
    """Adds the matches in these files to `hits`, which keeps those found so far if time runs out."""
    searched = 0
    for path in paths:
        text = await tree.text(path)
        if text is None or (query.needles and not await tree.shows_any(path, query.needles, query.ignore_case)):
            continue
        if searched == MOST_FILES_SEARCHED:
            hits.stopped = f"it reads at most {MOST_FILES_SEARCHED} files"
            return
        searched += 1
        matches = await matcher.ask(text.lines)
        room = most_hits - hits.count
        if matches[:room]:
            hits.columns[path] = dict(matches[:room])
        if matches[room:]:
            hits.more_in.append(path)
            if len(hits.more_in) == _MOST_FILES_NAMED:
                return


@dataclass(frozen=True, slots=True)
class _Matcher:
    """A running `match_process.py`."""

    process: asyncio.subprocess.Process

    async def ask(self, message: object) -> Any:
        """Returns the answer to a message. Raises EOFError or ConnectionError if the process has ended."""
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(f"{json.dumps(message)}\n".encode())
        await self.process.stdin.drain()
        return json.loads(await self.process.stdout.readuntil())


@asynccontextmanager
async def _start_matcher() -> AsyncIterator[_Matcher]:
    # With -I and -S, Python reads no variables, and imports from its standard library only.
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", "-S", _MATCH_PROGRAM),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        limit=_LONGEST_MESSAGE_BYTES,
        start_new_session=True,
    )
    try:
        yield _Matcher(process)
    finally:
        await stop_process(process)
