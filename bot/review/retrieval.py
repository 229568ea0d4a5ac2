"""Serves the model's `retrieve` tool: reads, searches and look-ups in the redacted git objects of base and head."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Annotated, Literal

from bot.core.config.limits import Limits
from bot.core.diff.packing import priority
from bot.core.diff.text import Excerpt, Side
from bot.core.errors import DiffproofError
from bot.core.ledger.fingerprint import Lookup
from bot.core.markup import blocks_that_fit, escape_tags, show_excerpt, truncate
from bot.core.model import Json
from bot.core.value import digest, sent_size
from bot.review.change_source import ChangeSource
from bot.review.prompt_blocks import size_of_blocks
from bot.review.records import LowerCased, Record, record_tool, valid_entries


class Retrieval(Record):
    kind: Annotated[Literal["read", "search", "find", "symbol"], LowerCased]
    path: str = ""
    query: str = ""
    side: Annotated[Side, LowerCased] = "new"
    start: int = 1
    count: int | None = None


class RetrieveRecord(Record):
    requests: list[Retrieval]


TOOL = record_tool(
    "retrieve",
    "read: `count` lines of `path` from `start`. search: lines holding the literal text `query`, under `path` if given."
    " find: file paths matching the glob or text `query`. symbol: definitions and uses of the name `query`.",
    RetrieveRecord,
)
_LINES_AROUND_A_HIT = 2
_MOST_FILES_SEARCHED = 200
_MOST_SYMBOL_EXCERPTS = 12
_LONGEST_QUERY = 300
_MOST_ERROR_BYTES = 600
# Kept for each answer's heading, and its notice of what was left out.
_FRAME_BYTES = 160
# The read of a long file is remembered by this many lines at either end of the file.
_END_LINES = 3

# The answer to one request: source, and notices.
Answer = Sequence[Excerpt | str]


@dataclass
class RetrievalResult:
    """The outcome of one round of retrieval. `text` goes to the model."""

    text: str = ""
    # The source that was asked for by name and shown, and so is part of what a result relies on.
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

    async def serve(self, arguments: Json, max_bytes: int) -> RetrievalResult:
        """Answers as many requests as one round allows, within `max_bytes`."""
        errors: list[str] = []
        asked = list(valid_entries(Retrieval, arguments, "requests", errors))
        requests = asked[: self._limits.max_retrieval_requests]
        answers = [await self._answer(request) for request in requests]
        result = RetrievalResult(requests=len(requests), left_out=len(asked) - len(requests))
        for request, answer in zip(requests, answers, strict=True):
            # The middle of a file is remembered by its lines alone, so that it may move.
            if request.kind != "read" or not await self._is_middle_of_file(answer[0]):
                question = request.model_dump(include={"kind", "side", "path", "query"})
                result.lookups.append(Lookup(**question, answer=await self._fingerprint(request, answer)))
        if result.left_out:
            errors.append(f"{result.left_out} requests were over this round's limit, and are not served.")
        notices = truncate("\n".join(errors), _MOST_ERROR_BYTES)
        texts = _show_answers(requests, answers, max_bytes - sent_size(notices), result)
        result.text = "\n\n".join(filter(None, [*texts, notices])) or "No request was given."
        return result

    async def has_same_answer(self, lookup: Lookup) -> bool:
        """Whether a retrieval of an earlier run has the same answer in this run's trees."""
        request = Retrieval.model_validate(lookup.model_dump())
        return await self._fingerprint(request, await self._answer(request)) == lookup.answer

    async def _is_middle_of_file(self, read: Excerpt | str) -> bool:
        """Whether a read gave lines of a file, and neither its first nor its last."""
        if not isinstance(read, Excerpt):
            return False
        text = await self._source.text(read.path, read.side)
        return text is not None and read.start > 1 and read.end < len(text.lines)

    async def _fingerprint(self, request: Retrieval, answer: Answer) -> str:
        """Hashes an answer without its line numbers. For a read, that is a short file whole, or a long one's ends."""
        if request.kind != "read":
            return digest([(part.path, part.lines) if isinstance(part, Excerpt) else part for part in answer])
        text = await self._source.text(self._source.current_path(request.path, request.side), request.side)
        if text is None:
            return digest(None)
        if len(text.lines) <= self._limits.max_read_lines:
            return digest(text.lines)
        return digest(text.lines[:_END_LINES] + text.lines[-_END_LINES:])

    async def _answer(self, request: Retrieval) -> Answer:
        if request.kind == "read":
            return await self._read(request)
        query = request.query.strip()
        if not query and request.kind == "find":
            query = request.path
        if not query or "\n" in query or len(query) > _LONGEST_QUERY:
            return [f"`query` must be one line of at most {_LONGEST_QUERY} characters."]
        if request.kind == "find":
            return self._find(request, query)
        try:
            if request.kind == "search":
                return await self._search(request, query)
            excerpts = await self._source.symbols.lookup(query, request.side, _MOST_SYMBOL_EXCERPTS)
            return excerpts or ["That name was not found."]
        except DiffproofError as error:
            return [error.message]

    async def _read(self, request: Retrieval) -> Answer:
        path = self._source.current_path(request.path, request.side)
        text = await self._source.text(path, request.side)
        if text is None:
            return [f"There is no readable file of that path on the {request.side} side."]
        start = max(request.start, 1)
        wanted = request.count or self._limits.max_read_lines
        count = min(max(wanted, 1), self._limits.max_read_lines)
        lines = text.between(start, start + count - 1)
        limit = f", and a read gives at most {count}" if wanted > count else ""
        notice = f"[the file has {len(text.lines)} lines{limit}]"
        return [Excerpt(path, request.side, start, lines), notice] if lines else [notice]

    def _find(self, request: Retrieval, query: str) -> Answer:
        found = [path for path in self._source.snapshot.tree(request.side).entries if _path_matches(path, query)]
        return [*found[: self._limits.max_search_hits], f"[{len(found)} paths match]"]

    async def _search(self, request: Retrieval, query: str) -> Answer:
        """Finds the lines that contain a text.

        Git only names the files to look in. Hits come from redacted text, so a search cannot probe a secret.
        """
        tree = self._source.snapshot.tree(request.side)
        under = request.path.removeprefix("./").strip(".")
        # Lock files and vendored code would crowd out the other hits, so they are searched only if a path is given.
        is_skipped = self._source.rules.is_ignored if under else self._source.is_excluded
        paths = [path for path in await tree.files_containing([query]) if _path_matches(path, under)]
        paths = sorted((path for path in paths if not is_skipped(path)), key=lambda path: (priority(path), path))
        excerpts: list[Excerpt] = []
        hits_left = self._limits.max_search_hits
        for path in paths[:_MOST_FILES_SEARCHED]:
            text = await tree.text(path)
            if text is None:
                continue
            hits = [number for number, line in enumerate(text.lines, 1) if query in line][:hits_left]
            hits_left -= len(hits)
            for number in hits:
                start = max(number - _LINES_AROUND_A_HIT, 1)
                if excerpts and excerpts[-1].path == path and start <= excerpts[-1].end + 1:
                    # Join it to the previous excerpt.
                    start = excerpts.pop().start
                excerpts.append(Excerpt(path, request.side, start, text.between(start, number + _LINES_AROUND_A_HIT)))
            if not hits_left:
                return [*excerpts, "[there may be more hits; narrow the search]"]
        return excerpts or ["No line holds that text. The query is literal, not a pattern."]


def _show_answers(
    requests: Sequence[Retrieval], answers: Sequence[Answer], max_bytes: int, result: RetrievalResult
) -> list[str]:
    """Writes each answer within its share of `max_bytes`, and notes in `result` what was shown and left out.

    Small answers get their share first, so that a large one does not crowd them out.
    """
    free_bytes = max_bytes - _FRAME_BYTES * len(answers)
    blocks = [list(map(_show_part, answer)) for answer in answers]
    texts = [""] * len(answers)
    smallest_first = sorted(range(len(answers)), key=lambda index: sum(map(len, blocks[index])))
    for written, index in enumerate(smallest_first):
        kept = blocks_that_fit(blocks[index], free_bytes // (len(answers) - written))
        free_bytes -= size_of_blocks(kept)
        if requests[index].kind != "search":
            pairs = zip(answers[index], blocks[index], strict=True)
            result.read += [part for part, block in pairs if isinstance(part, Excerpt) and block in kept]
        if missing := len(blocks[index]) - len(kept):
            result.left_out += 1
            kept.append(f"[{missing} of {len(blocks[index])} parts are left out for their size; ask for less]")
        texts[index] = "\n".join([f"Result {index + 1} ({requests[index].kind}):", *kept])
    return texts


def _show_part(part: Excerpt | str) -> str:
    return show_excerpt(part) if isinstance(part, Excerpt) else escape_tags(part)


def _path_matches(path: str, pattern: str) -> bool:
    """Whether a path contains the pattern as text, or matches it as a glob from the root or from any folder."""
    return pattern in path or fnmatchcase(path, pattern) or fnmatchcase(f"/{path}", f"*/{pattern.replace('**/', '*')}")
