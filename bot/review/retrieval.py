"""Serves `retrieve`: reads, searches and look-ups in the redacted git objects of base and head."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from bot.core.diff.packing import priority
from bot.core.diff.text import Excerpt
from bot.core.errors import DiffproofError
from bot.core.ledger.fingerprint import Lookup
from bot.core.markup import blocks_that_fit, escape_tags, show_excerpt, truncate
from bot.core.model import Json
from bot.core.value import digest, sent_size
from bot.review.records import Retrieval, RetrieveRecord, each, tool_of
from bot.review.review_context import ReviewContext

TOOL = tool_of(
    "retrieve",
    "read: `count` lines of `path` from `start`. search: lines holding the literal text `query`, under `path` if given."
    " find: file paths matching the glob or text `query`. symbol: definitions and uses of the name `query`.",
    RetrieveRecord,
)
_LINES_AROUND_A_HIT = 2
_MOST_FILES_SEARCHED = 200
_NOTICE_BYTES = 160


@dataclass
class Served:
    text: str = ""
    # What was asked for by name, and so is part of what a result rests on.
    read: list[Excerpt] = field(default_factory=list)
    lookups: list[Lookup] = field(default_factory=list)
    requests: int = 0
    left_out: int = 0


async def serve(review: ReviewContext, arguments: Json, room: int, allowed: int) -> Served:
    """Answers up to `allowed` requests within `room` bytes. Small results go first, so a large one starves none."""
    faults: list[str] = []
    requests = list(each(Retrieval, arguments, "requests", faults))
    results = [await _answer(review, request) for request in requests[:allowed]]
    served = Served(requests=len(results), left_out=len(requests) - len(results))
    for request, result in zip(requests, results, strict=False):
        # The middle of a file is remembered by its lines alone, so that it may move.
        if request.kind != "read" or not await _is_the_middle(review, result[0]):
            asked = request.model_dump(include={"kind", "side", "path", "query"})
            served.lookups.append(Lookup(**asked, answer=await _fingerprint(review, request, result)))
    if served.left_out:
        faults.append(f"{served.left_out} requests were over this round's limit, and are not served.")
    notices = truncate("\n".join(faults), 600)
    room -= sent_size(notices) + _NOTICE_BYTES * len(results)
    shown = [
        [show_excerpt(part) if isinstance(part, Excerpt) else escape_tags(part) for part in parts] for parts in results
    ]
    texts = [""] * len(results)
    by_size = sorted(range(len(results)), key=lambda index: sum(map(len, shown[index])))
    for position, index in enumerate(by_size):
        kept = blocks_that_fit(shown[index], room // (len(results) - position))
        room -= sum(sent_size(block) + 4 for block in kept)
        if requests[index].kind != "search":
            pairs = zip(results[index], shown[index], strict=True)
            served.read += [part for part, block in pairs if isinstance(part, Excerpt) and block in kept]
        if missing := len(shown[index]) - len(kept):
            served.left_out += 1
            kept.append(f"[{missing} of {len(shown[index])} parts are left out for their size; ask for less]")
        texts[index] = "\n".join([f"Result {index + 1} ({requests[index].kind}):", *kept])
    served.text = "\n\n".join(filter(None, [*texts, notices])) or "No request was given."
    return served


async def _is_the_middle(review: ReviewContext, read: Excerpt | str) -> bool:
    """Whether a read gave lines of a file, and neither its first nor its last."""
    if not isinstance(read, Excerpt) or (text := await review.text(read.path, read.side)) is None:
        return False
    return read.start > 1 and read.end < len(text.lines)


async def gives_the_same(review: ReviewContext, lookup: Lookup) -> bool:
    """Whether a retrieval of an earlier run has the same answer in this run's trees."""
    request = Retrieval.model_validate(lookup.model_dump())
    return await _fingerprint(review, request, await _answer(review, request)) == lookup.answer


async def _fingerprint(review: ReviewContext, request: Retrieval, result: Sequence[Excerpt | str]) -> str:
    """Hashes an answer without its line numbers. For a read, that is a short file whole, or a long one's two ends."""
    if request.kind == "read":
        text = await review.text(review.current_path(request.path, request.side), request.side)
        return digest(
            text
            and (text.lines if len(text.lines) <= review.limits.max_read_lines else text.lines[:3] + text.lines[-3:])
        )
    return digest([(part.path, part.lines) if isinstance(part, Excerpt) else part for part in result])


async def _answer(review: ReviewContext, request: Retrieval) -> Sequence[Excerpt | str]:
    if request.kind == "read":
        return await _read(review, request)
    query = request.query.strip() or (request.path if request.kind == "find" else "")
    if not query or "\n" in query or len(query) > 300:
        return ["`query` must be one line of at most 300 characters."]
    if request.kind == "find":
        return _find(review, request, query)
    try:
        if request.kind == "search":
            return await _search(review, request, query)
        return await review.symbols.lookup(query, request.side, 12) or ["That name was not found."]
    except DiffproofError as error:
        return [error.message]


async def _read(review: ReviewContext, request: Retrieval) -> Sequence[Excerpt | str]:
    path = review.current_path(request.path, request.side)
    text = await review.text(path, request.side)
    if text is None:
        return [f"There is no readable file of that path on the {request.side} side."]
    start = max(request.start, 1)
    count = min(max(request.count or review.limits.max_read_lines, 1), review.limits.max_read_lines)
    lines = text.between(start, start + count - 1)
    limit = f", and a read gives at most {count}" if (request.count or 0) > count else ""
    length = f"[the file has {len(text.lines)} lines{limit}]"
    return [Excerpt(path, request.side, start, lines), length] if lines else [length]


def _find(review: ReviewContext, request: Retrieval, query: str) -> list[str]:
    found = [path for path in review.snapshot.tree(request.side).entries if _is_like(path, query)]
    most = review.limits.max_search_hits
    return [*found[:most], f"[{len(found)} paths match]"]


def _is_like(path: str, pattern: str) -> bool:
    return pattern in path or fnmatchcase(path, pattern) or fnmatchcase(f"/{path}", f"*/{pattern.replace('**/', '*')}")


async def _search(review: ReviewContext, request: Retrieval, query: str) -> Sequence[Excerpt | str]:
    """Git only names candidates. Hits come from redacted text, so a search cannot probe a secret."""
    tree = review.snapshot.tree(request.side)
    under = request.path.removeprefix("./").strip(".")
    paths = [path for path in await tree.files_containing([query]) if _is_like(path, under)]
    # Lock files and vendored code would drown the hits, unless they are asked for.
    paths = [p for p in paths if not (review.rules.is_ignored(p) if under else review.is_excluded(p))]
    paths.sort(key=lambda path: (priority(path), path))
    excerpts: list[Excerpt] = []
    room = review.limits.max_search_hits
    for path in paths[:_MOST_FILES_SEARCHED]:
        text = await tree.text(path)
        if text is None:
            continue
        hits = [number for number, line in enumerate(text.lines, 1) if query in line][:room]
        room -= len(hits)
        for number in hits:
            start = max(number - _LINES_AROUND_A_HIT, 1)
            if excerpts and excerpts[-1].path == path and start <= excerpts[-1].end + 1:
                start = excerpts.pop().start
            excerpts.append(Excerpt(path, request.side, start, text.between(start, number + _LINES_AROUND_A_HIT)))
        if not room:
            return [*excerpts, "[there may be more hits; narrow the search]"]
    return excerpts or ["No line holds that text. The query is literal, not a pattern."]
