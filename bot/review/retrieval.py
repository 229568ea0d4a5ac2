"""Serves the model's `retrieve` tool: reads, searches and look-ups in the redacted git objects of base and head.

While there is an environment, its installed files come after those.
"""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from bot.core.config.limits import Limits
from bot.core.diff.text import Excerpt, Side, Text
from bot.core.errors import DiffproofError
from bot.core.ledger.fingerprint import Lookup
from bot.core.markup import escape_tags, truncate
from bot.core.model import Json, Tool
from bot.core.value import digest, sent_size
from bot.review.answers import Answer, write_answers
from bot.review.change_source import ChangeSource
from bot.review.installed_files import InstalledFiles
from bot.review.path_filter import names_a_place, path_filter, path_matches
from bot.review.records import LowerCased, Record, record_tool, valid_entries
from bot.review.search import Hits, Query, search
from bot.review.shown_lines import ShownLines
from bot.source.git.tree import Tree

_MOST_LINES_AROUND = 20
# Unless the model chooses, a search with only a few hits shows these lines around each, and any other shows none.
_USUAL_LINES_AROUND = 2
_FEW_HITS = 5
_MOST_SYMBOL_EXCERPTS = 12
# How many excerpts are looked through for those under a `path`.
_MOST_SYMBOL_EXCERPTS_FILTERED = 200
_LONGEST_QUERY = 300
_LONGEST_PATH = 4096
_MOST_EXCLUSIONS = 20
_MOST_ERROR_BYTES = 600
# The read of a long file is remembered by this many lines at either end of the file.
_END_LINES = 3
_ABOUT_INSTALLED = " Installed dependencies can be read too: give a package's name as `path`."

_Path = Annotated[str, Field(max_length=_LONGEST_PATH)]
_OneOrMany = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)


class Retrieval(Record):
    kind: Annotated[Literal["read", "search", "find", "symbol"], LowerCased]
    path: _Path = ""
    query: str = ""
    side: Annotated[Side, LowerCased] = "new"
    start: int = 1
    count: int | None = None
    regex: bool = False
    word: bool = False
    around: int | None = None
    exclude: Annotated[list[_Path], Field(max_length=_MOST_EXCLUSIONS), _OneOrMany] = []


class RetrieveRecord(Record):
    requests: list[Retrieval]


def tool_for(limits: Limits) -> Tool:
    """Returns the `retrieve` tool, with these limits stated in its description."""
    description = (
        f"Up to {limits.max_retrieval_requests} requests and {limits.max_retrieval_bytes / 1000:.0f} kB a round."
        " symbol: whole definition of `query` (name or Type.name), and some uses."
        f" read: `count` (max {limits.max_read_lines}) lines of `path` from `start`."
        f" search: up to {limits.max_search_hits} lines with literal `query` (Python `regex`, whole `word` if set),"
        f" and `around` (max {_MOST_LINES_AROUND}) more each side."
        " find: paths matching glob or text `query`."
        " `path`, `exclude`: file, folder or glob."
    )
    return replace(_undescribed_tool(), description=description)


@cache
def _undescribed_tool() -> Tool:
    return record_tool("retrieve", "", RetrieveRecord)


# For its name and its size. Other limits change only a few digits.
TOOL = tool_for(Limits())


@dataclass
class RetrievalResult:
    """The outcome of one round of retrieval. `text` goes to the model."""

    text: str = ""
    # The source that was asked for by name and shown, now or earlier, and so is part of what a result relies on.
    read: list[Excerpt] = field(default_factory=list)
    lookups: list[Lookup] = field(default_factory=list)
    requests: int = 0
    # How many requests were not answered in full.
    left_out: int = 0


class Retriever:
    """Answers the model's requests for source, and repeats those of earlier runs to see if the answers changed."""

    def __init__(self, source: ChangeSource, limits: Limits) -> None:
        self._source = source
        self._limits = limits
        self._installed: InstalledFiles | None = None

    def use_installed(self, folder: Path) -> None:
        """Lets requests reach the untracked files that the set-up command left in this folder."""
        self._installed = InstalledFiles(folder, self._source)

    @property
    def tool(self) -> Tool:
        """The `retrieve` tool, which mentions the installed files if there are any."""
        tool = tool_for(self._limits)
        return replace(tool, description=tool.description + _ABOUT_INSTALLED) if self._installed else tool

    async def serve(self, arguments: Json, max_bytes: int, shown: ShownLines | None = None) -> RetrievalResult:
        """Answers as many requests as one round allows, within `max_bytes`, leaving out the lines already `shown`."""
        errors: list[str] = []
        asked = list(valid_entries(Retrieval, arguments, "requests", errors))
        requests = asked[: self._limits.max_retrieval_requests]
        result = RetrievalResult(requests=len(requests), left_out=len(asked) - len(requests))
        if result.left_out:
            errors.append(f"{result.left_out} requests were over this round's limit, and are not served.")
        notices = truncate(escape_tags("\n".join(errors)), _MOST_ERROR_BYTES)

        edits = {path: change.edits for path, change in self._source.changes.items()}
        answers = [replace(await self._answer(request), edits=edits) for request in requests]
        headings = [f"Result {number} ({request.kind}):" for number, request in enumerate(requests, 1)]
        free_bytes = min(max_bytes, self._limits.max_retrieval_bytes) - sent_size(notices)
        written = await asyncio.to_thread(write_answers, headings, answers, shown or ShownLines(), free_bytes)
        for request, answer, each in zip(requests, answers, written, strict=True):
            result.left_out += each.is_cut
            if request.kind != "search":
                result.read += [excerpt for excerpt in each.excerpts if excerpt.path not in answer.installed]
            # The middle of a file is remembered by its lines alone, so that it may move.
            if request.kind != "read" or not await self._is_middle_of_file(answer):
                question = request.model_dump(exclude={"start", "count"})
                result.lookups.append(Lookup(**question, answer=await self._fingerprint(request, answer)))
        result.text = "\n\n".join(filter(None, [*(each.text for each in written), notices])) or "No request was given."
        return result

    async def has_same_answer(self, lookup: Lookup) -> bool:
        """Whether a retrieval of an earlier run has the same answer in this run's trees."""
        request = Retrieval.model_validate(lookup.model_dump())
        return await self._fingerprint(request, await self._answer(request)) == lookup.answer

    async def _is_middle_of_file(self, read: Answer) -> bool:
        """Whether a read gave lines of a tracked file, and neither its first nor its last."""
        if not read.excerpts or read.installed:
            return False
        (excerpt,) = read.excerpts
        text = await self._source.text(excerpt.path, excerpt.side)
        return text is not None and excerpt.start > 1 and excerpt.end < len(text.lines)

    async def _fingerprint(self, request: Retrieval, answer: Answer) -> str:
        """Hashes an answer without its line numbers. For a read, that is a short file whole, or a long one's ends.

        The lines that were left out, as already shown or for their size, are hashed too. An installed file is in no
        basis, so it is hashed whole.
        """
        if request.kind != "read":
            return digest([(excerpt.path, excerpt.lines) for excerpt in answer.excerpts], answer.paths, answer.notice)
        _, text, is_installed = await self._file(request)
        if text is None:
            return digest(None)
        if is_installed or len(text.lines) <= self._limits.max_read_lines:
            return digest(text.lines)
        return digest(text.lines[:_END_LINES] + text.lines[-_END_LINES:])

    async def _answer(self, request: Retrieval) -> Answer:
        if request.kind == "read":
            return await self._read(request)
        # Spaces matter in a search, and in no name.
        query = request.query.strip("\r\n") if request.kind == "search" else request.query.strip()
        if not query and request.kind == "find":
            query = request.path
        if not query or "\n" in query or len(query) > _LONGEST_QUERY:
            return Answer(notice=f"`query` must be one line of at most {_LONGEST_QUERY} characters.")
        answer_to = {"search": self._search, "find": self._find, "symbol": self._symbol}[request.kind]
        try:
            return await answer_to(request, query)
        except DiffproofError as error:
            return Answer(notice=error.message)

    async def _file(self, request: Retrieval) -> tuple[str, Text | None, bool]:
        """Returns the path and the text of the file to read, and whether that is an installed one."""
        path = self._source.current_path(request.path, request.side)
        text = await self._source.text(path, request.side)
        if text is None and self._installed and path not in self._source.snapshot.tree(request.side).entries:
            return *await self._installed.file(path, request.side), True
        return path, text, False

    async def _read(self, request: Retrieval) -> Answer:
        path, text, is_installed = await self._file(request)
        if text is None:
            return Answer(notice=f"There is no readable file of that path on the {request.side} side.")
        start = max(request.start, 1)
        wanted = request.count or self._limits.max_read_lines
        count = min(max(wanted, 1), self._limits.max_read_lines)
        lines = text.between(start, start + count - 1)
        limit = f", and a read gives at most {count}" if wanted > count else ""
        excerpts = [Excerpt(path, request.side, start, lines)] if lines else []
        notice = f"[the file has {len(text.lines)} lines{limit}]"
        return Answer(excerpts, notice=notice, installed=frozenset([path] if is_installed else []))

    async def _path_filter(self, request: Retrieval) -> Callable[[str], bool]:
        paths = self._source.snapshot.tree(request.side).entries
        return await asyncio.to_thread(path_filter, paths, request.path, request.exclude)

    async def _find(self, request: Retrieval, query: str) -> Answer:
        # A `path` that stands in for the query does not narrow it too.
        narrowing = request.model_copy(update={"path": ""}) if query == request.path else request
        is_wanted = await self._path_filter(narrowing)
        paths = self._source.snapshot.tree(request.side).entries
        found = await asyncio.to_thread(list, (path for path in paths if is_wanted(path) and path_matches(path, query)))
        if self._installed:
            found += await self._installed.find(request.side, query, narrowing.path, request.exclude)
        listed = found[: self._limits.max_search_hits]
        advice = "; narrow the query for the rest" if len(listed) < len(found) else ""
        return Answer(paths=listed, notice=f"[{len(found)} paths match{advice}]")

    async def _symbol(self, request: Retrieval, query: str) -> Answer:
        """Looks up a name, in installed files too if it is asked for in a package, or the repository defines none."""
        answer = await self._tracked_symbol(request, query)
        if not self._installed:
            return answer
        # In `requests.get`, the name says where to look.
        place = request.path if names_a_place(request.path) else query.rpartition(".")[0].partition(".")[0]
        is_package = await self._installed.is_package(request.side, place)
        if not is_package and any(map(_defines, answer.excerpts)):
            return answer
        files = await self._installed.select(request.side, place if is_package else request.path, request.exclude)
        try:
            found = await self._installed.lookup(files, query, request.side, _MOST_SYMBOL_EXCERPTS)
        except TimeoutError:
            return replace(answer, notice="[the installed files took too long; give a package's name as `path`]")
        # Where no place is named, uses in other people's code would be noise.
        if not is_package and not names_a_place(request.path):
            found = list(filter(_defines, found))
        if not found:
            return answer
        is_wanted = await self._path_filter(request)
        excerpts = [*found, *(each for each in answer.excerpts if is_wanted(each.path))]
        return Answer(excerpts, columns=answer.columns, installed=frozenset(each.path for each in found))

    async def _tracked_symbol(self, request: Retrieval, query: str) -> Answer:
        """Looks up a name. If that finds nothing in the wanted files, they are searched for it as a word."""
        is_narrowed = names_a_place(request.path) or bool(request.exclude)
        limit = _MOST_SYMBOL_EXCERPTS_FILTERED if is_narrowed else _MOST_SYMBOL_EXCERPTS
        is_wanted = await self._path_filter(request)
        found = await self._source.symbols.lookup(query, request.side, limit)
        if excerpts := [excerpt for excerpt in found if is_wanted(excerpt.path)]:
            return Answer(excerpts[:_MOST_SYMBOL_EXCERPTS])
        if not is_narrowed:
            return Answer(notice="That name was not found.")
        # The look-up reads only the likeliest files, and passes over vendored ones.
        name = query.rpartition(".")[2] or query
        answer = await self._tracked_search(request.model_copy(update={"regex": False, "word": True}), name)
        if not answer.excerpts and found:
            return Answer(found[:_MOST_SYMBOL_EXCERPTS], notice="[that name is not in those files, but in these]")
        return answer

    async def _search(self, request: Retrieval, query: str) -> Answer:
        """Searches the repository, and the installed files in `path` if that is a package or had no tracked hit."""
        answer = await self._tracked_search(request, query)
        if not self._installed:
            return answer
        if not names_a_place(request.path):
            return answer if answer.excerpts else replace(answer, notice=answer.notice + _ABOUT_INSTALLED)
        if answer.excerpts and not await self._installed.is_package(request.side, request.path):
            return answer
        files = await self._installed.select(request.side, request.path, request.exclude)
        if not files.entries:
            return answer
        more = await self._search_in(files, request, query, lambda path: True, sum(map(len, answer.columns.values())))
        if answer.excerpts and not more.excerpts:
            return answer
        return Answer(
            [*answer.excerpts, *more.excerpts],
            notice="\n".join(filter(None, [answer.notice if answer.excerpts else "", more.notice])),
            columns={**answer.columns, **more.columns},
            installed=frozenset(more.columns),
        )

    async def _tracked_search(self, request: Retrieval, query: str) -> Answer:
        tree = self._source.snapshot.tree(request.side)
        is_wanted = await self._path_filter(request)
        # Lock files and vendored code would crowd out the other hits, so they are searched only if a path is given.
        is_skipped = self._source.rules.is_ignored if names_a_place(request.path) else self._source.is_excluded
        answer = await self._search_in(tree, request, query, lambda path: is_wanted(path) and not is_skipped(path))
        if not answer.excerpts and not await asyncio.to_thread(any, map(is_wanted, tree.entries)):
            return Answer(notice="No file matches `path` and `exclude`.")
        return answer

    async def _search_in(
        self, tree: Tree, request: Retrieval, query: str, is_wanted: Callable[[str], bool], earlier_hits: int = 0
    ) -> Answer:
        wanted = Query.of(query, regex=request.regex, word=request.word)
        hits = await search(tree, wanted, is_wanted, self._limits.max_search_hits - earlier_hits)
        usual = _USUAL_LINES_AROUND if hits.count <= _FEW_HITS else 0
        around = usual if request.around is None else min(max(request.around, 0), _MOST_LINES_AROUND)
        excerpts = []
        for path, numbers in hits.columns.items():
            excerpts += _excerpts_around(path, request.side, await tree.text(path) or Text(), numbers, around)
        return Answer(excerpts, notice=_search_notice(request, hits), columns=hits.columns)


def _defines(excerpt: Excerpt) -> bool:
    return excerpt.why.startswith("defines ")


def _excerpts_around(path: str, side: Side, text: Text, numbers: Iterable[int], around: int) -> list[Excerpt]:
    """Returns these lines with `around` more on each side. Excerpts that touch are joined."""
    spans: list[tuple[int, int]] = []
    for number in numbers:
        start = max(number - around, 1)
        if spans and start <= spans[-1][1] + 1:
            start, _ = spans.pop()
        spans.append((start, number + around))
    return [Excerpt(path, side, start, text.between(start, end)) for start, end in spans]


def _search_notice(request: Retrieval, hits: Hits) -> str:
    """Says why a search gave no hits or not all of them, and what to ask for instead."""
    if hits.more_in:
        return f"[more hits, first in {', '.join(hits.more_in)}; narrow with `path`, `exclude` or `word`]"
    if hits.stopped:
        return f"[the search is unfinished, as {hits.stopped}; give a `path`, or a simpler query with more plain text]"
    if hits.columns:
        return ""
    return "No line matches." if request.regex else "No line holds that text. It is no pattern without `regex`."
