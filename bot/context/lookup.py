"""Answers a request for one symbol: its definitions, then its uses."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest

from bot.context.choosing import excerpt_of
from bot.context.index import File, Index, word_hash
from bot.context.languages import language_of
from bot.context.outline import WORD, Definition
from bot.context.paths import distance_from, module_words
from bot.context.spans import between, commented_start
from bot.core.diff.paths import is_test
from bot.core.diff.text import Excerpt, Side

_READ_FILES = 400
_READ_BYTES = 12_000_000
_PARSED_FILES = 30
_PARSED_BYTES = 3_000_000
_DEFINITION_LINES = 120
_ROUND_A_USE = 3
_ARGUMENTS = re.compile(r"\([^()]*\)$|<[^<>]*>")


async def lookup(index: Index, symbol: str, side: Side, limit: int) -> list[Excerpt]:
    if limit < 1 or not (words := WORD.findall(_ARGUMENTS.sub("", symbol.strip()))):
        return []
    name, owner = words[-1], words[-2] if len(words) > 1 else ""
    found = await index.snapshot.tree(side).files_containing([name], whole_word=True)

    def nearest() -> list[str]:
        distance = distance_from(change.path for change in index.snapshot.changes)
        ranked = sorted(found, key=lambda path: (not language_of(path).grammar, is_test(path), distance(path), path))
        return index.affordable(ranked, side, _READ_FILES, _READ_BYTES)

    vocabularies = await index.vocabularies(await asyncio.to_thread(nearest), side)

    def likeliest() -> list[str]:
        def unlikeliness(path: str) -> tuple[bool, bool]:
            words, leading = vocabularies[path]
            knows_owner = not owner or owner in module_words(path) or word_hash(owner) in words
            return not knows_owner, word_hash(name) not in leading

        return index.affordable(sorted(vocabularies, key=unlikeliness), side, _PARSED_FILES, _PARSED_BYTES)

    files = await index.files(await asyncio.to_thread(likeliest), side)
    return await asyncio.to_thread(list, islice(_excerpts(files, name, owner), limit))


def _excerpts(files: Sequence[File], name: str, owner: str) -> Iterator[Excerpt]:
    shown: dict[File, set[int]] = {file: set() for file in files}
    for file, definition in _definitions(files, name, owner):
        if definition.start not in shown[file]:
            start = commented_start(definition) if len(definition.span) < _DEFINITION_LINES else definition.start
            start = max(start, min(definition.start, definition.end + 1 - _DEFINITION_LINES))
            lines = between(start, definition.end)[:_DEFINITION_LINES]
            rest = f", which goes on to line {definition.end}" if lines[-1] < definition.end else ""
            shown[file].update(lines)
            yield excerpt_of(file, lines, f"defines {definition.title}{rest}")
    # The files take turns, so that one with many uses does not hide the others.
    for tests in (False, True):
        uses = (_uses(file, name, shown[file]) for file in files if is_test(file.path) == tests)
        yield from filter(None, chain.from_iterable(zip_longest(*uses)))


def _definitions(files: Sequence[File], name: str, owner: str) -> list[tuple[File, Definition]]:
    """An owner that defines no such name may inherit it, so then all the namesakes are given."""
    named = [(file, definition) for file in files for definition in file.outline.named.get(name, ())]
    named.sort(key=lambda pair: (is_test(pair[0].path), bool(pair[1].within)))
    owned = [(file, each) for file, each in named if owner in ({each.owner} if each.owner else module_words(file.path))]
    return owned or named


def _uses(file: File, name: str, shown: set[int]) -> Iterator[Excerpt]:
    for line, _ in file.outline.mentions_of(name):
        if line not in shown and name not in file.outline.defined_at(line):
            near = between(max(line - _ROUND_A_USE, 1), min(line + _ROUND_A_USE, len(file.lines)))
            first = max((number + 1 for number in near if number < line and number in shown), default=near[0])
            last = min((number - 1 for number in near if number > line and number in shown), default=near[-1])
            shown.update(between(first, last))
            unit = file.outline.unit_at(line)
            yield excerpt_of(file, between(first, last), f"uses {name}" + (f" in {unit.title}" if unit else ""))
