"""Answers a request for one symbol: its definitions whole, and then a few of its uses."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest

from bot.context.index import File, Index
from bot.context.languages import language_of
from bot.context.outline import WORD
from bot.context.paths import distance_from, module_words
from bot.context.ties import Defined
from bot.core.diff.paths import is_test
from bot.core.diff.text import Excerpt, Side

_MOST_SEARCHED_FILES = 400
_MOST_SEARCHED_BYTES = 12_000_000
_MOST_PARSED_FILES = 20
_MOST_PARSED_BYTES = 2_000_000
_MOST_DEFINITION_LINES = 300
_MOST_COMMENT_LINES = 20
_MOST_USES = 12
_ARGUMENTS = re.compile(r"\([^()]*\)$|<[^<>]*>")


async def lookup(index: Index, symbol: str, side: Side, limit: int) -> list[Excerpt]:
    """Returns at most `limit` excerpts for a symbol, which is written as `name`, `Type.name` or the like."""
    words = WORD.findall(_ARGUMENTS.sub("", symbol.strip()))
    if limit < 1 or not words:
        return []
    name, owner = words[-1], words[-2] if len(words) > 1 else ""
    paths = await _nearest_files_with(index, name, side)
    found = await index.search([name, owner], paths, side)
    declaring, naming_owner = set(found.declaring[name]), set(found.containing[owner])
    naming_owner.update(path for path in paths if owner in module_words(path))
    paths.sort(key=lambda path: (path not in naming_owner, path not in declaring))
    files = await index.files(index.first_that_fit(paths, side, _MOST_PARSED_FILES, _MOST_PARSED_BYTES), side)
    return await asyncio.to_thread(list, islice(_excerpts(files, name, owner), limit))


async def _nearest_files_with(index: Index, name: str, side: Side) -> list[str]:
    """Returns the files nearest to the change that show a name, up to a number of files and of bytes.

    Git also finds the name inside secrets. Such a file must not use up the limits, or their effect could reveal it.
    """
    tree = index.snapshot.tree(side)
    hits = await tree.files_containing([name], whole_word=True)
    distance = distance_from(change.path for change in index.snapshot.changes)
    ranked = await asyncio.to_thread(
        sorted, hits, key=lambda path: (not language_of(path).grammar, is_test(path), distance(path), path)
    )
    paths: list[str] = []
    free_bytes = _MOST_SEARCHED_BYTES
    for path in ranked:
        if len(paths) == _MOST_SEARCHED_FILES:
            break
        if index.first_that_fit([path], side, 1, free_bytes) and await tree.shows_any(path, [name]):
            paths.append(path)
            free_bytes -= tree.entries[path].size or 0
    return paths


def _excerpts(files: Sequence[File], name: str, owner: str) -> Iterator[Excerpt]:
    shown: dict[File, set[int]] = {file: set() for file in files}
    for file, definition in _definitions(files, name, owner):
        if definition.start not in shown[file]:
            lines = range(definition.lines_to_read(_MOST_COMMENT_LINES)[0], definition.end + 1)[:_MOST_DEFINITION_LINES]
            rest = f", which goes on to line {definition.end}" if lines[-1] < definition.end else ""
            shown[file].update(lines)
            yield file.excerpt(lines, f"defines {definition.title}{rest}")
    # The files take turns, so that one with many uses does not hide the others. Tests come last.
    product = zip_longest(*(_uses(file, name, shown[file]) for file in files if not is_test(file.path)))
    tests = zip_longest(*(_uses(file, name, shown[file]) for file in files if is_test(file.path)))
    yield from islice(filter(None, chain.from_iterable(chain(product, tests))), _MOST_USES)


def _definitions(files: Sequence[File], name: str, owner: str) -> list[Defined]:
    """An owner that defines no such name may inherit it, so then all definitions of the name are given."""
    named = [Defined(file, definition) for file in files for definition in file.outline.named.get(name, ())]
    named.sort(key=lambda each: (is_test(each.file.path), bool(each.definition.local_to)))
    owned = [
        Defined(file, definition)
        for file, definition in named
        if owner in ({definition.owner} if definition.owner else module_words(file.path))
    ]
    return owned or named


def _uses(file: File, name: str, shown: set[int]) -> Iterator[Excerpt]:
    for number in dict.fromkeys(mention.line for mention in file.outline.mentions_of(name)):
        if number not in shown:
            unit = file.outline.unit_at(number)
            yield file.excerpt(range(number, number + 1), f"uses {name}" + (f" in {unit.title}" if unit else ""))
