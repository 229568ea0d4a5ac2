"""Makes what a script printed fit for the model, the ledger and a comment.

A script can print a secret bare, where nothing around it shows what it is. So the output is also compared with the
files that the script could read.
"""

import asyncio
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import filterfalse
from weakref import WeakKeyDictionary

from bot.core.diff.escapes import escape_invisible
from bot.core.errors import DiffproofError
from bot.review.change_source import ChangeSource
from bot.source.git.tree import Tree
from bot.source.redaction import redact_with
from bot.source.withheld import Withheld, ignored_lines_in, longer_words, occurrences, secrets_in

# A repository up to this size is scanned whole, once in a review. In a larger one, git picks files by their words.
MOST_SCANNED_BYTES = 32 * 1024 * 1024
# Git's time grows with each text that it looks for.
MOST_NEEDLES = 500
# A small file takes about as long to scan as one of this size.
_LEAST_COUNTED_BYTES = 4096
_TERMINAL_ESCAPE = re.compile(
    r"""
      (?:\x1b\[|\x9b) [0-?]*+ [ -/]*+ [@-~]          # a colour, or a move of the cursor
    | \x1b[]PX^_] [^\x07\x1b\n]*+ (?:\x07|\x1b\\)    # a title or a link
    | \x1b [ -/]*+ [0-~]
    """,
    re.VERBOSE,
)
_CARRIAGE_RETURN = re.compile(r"\r++\n?")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

# A path and a blob's id.
_Version = tuple[str, str]
_Files = Mapping[_Version, Tree]
# What each review has scanned so far.
_scanned: WeakKeyDictionary[ChangeSource, tuple[dict[_Version, Withheld], asyncio.Lock]] = WeakKeyDictionary()


async def fit_to_show(output: str, source: ChangeSource) -> str:
    """Returns a script's output without secrets, lines of ignored files and control characters. It is not shortened."""
    # Escapes go first, since a colour can change in the middle of a secret.
    plain = await asyncio.to_thread(_without_controls, output)
    if not plain.strip():
        return plain.decode()
    files, unchecked_words = await _scan_for(plain, source)
    lines = await asyncio.to_thread(ignored_lines_in, plain, files)
    hidden = [*unchecked_words, *lines - await _readable_elsewhere(lines, source)]
    redacted = await asyncio.to_thread(
        lambda: redact_with(plain, [*secrets_in(plain, files), *occurrences(plain, hidden)])
    )
    return await asyncio.to_thread(escape_invisible, redacted)


def _without_controls(output: str) -> bytes:
    return _CONTROL.sub("", _CARRIAGE_RETURN.sub("\n", _TERMINAL_ESCAPE.sub("", output))).encode(errors="replace")


async def _scan_for(output: bytes, source: ChangeSource) -> tuple[list[Withheld], Collection[bytes]]:
    """Scans the files from which an output may have something. Also returns the words that it could not check."""
    old, new = source.snapshot.old, source.snapshot.new
    everything = await asyncio.to_thread(
        lambda: {version: tree for tree in _trees(source) for version in _versions(tree, tree.entries)}
    )
    if len(await asyncio.to_thread(_smallest, everything)) == len(everything):
        return await _scan(everything, source), ()

    changed = _versions(old, [change.old_path for change in source.snapshot.changes]) | _versions(new, source.changes)
    found = await _scan(_smallest(changed), source)
    words = await asyncio.to_thread(longer_words, output)
    # An output ends with what matters most.
    words, unchecked = words[-MOST_NEEDLES:], words[:-MOST_NEEDLES]
    # Common words name too many files. The first pass clears them, and the second then finds the files of the rest.
    for _ in range(2):
        try:
            files = await _containing(words, source)
        except DiffproofError:
            break
        chosen = await asyncio.to_thread(_smallest, files)
        found += await _scan(chosen, source)
        if len(chosen) == len(files):
            return found, unchecked
        words = await _not_shown_in(chosen, words, source)
    return found, [*unchecked, *words]


def _trees(source: ChangeSource) -> Collection[Tree]:
    """Returns both sides, and the tree that set-up has read and may have copied from."""
    snapshot = source.snapshot
    return {tree.commit: tree for tree in (snapshot.rules, snapshot.old, snapshot.new)}.values()


def _versions(tree: Tree, paths: Iterable[str]) -> dict[_Version, Tree]:
    """Returns those of a tree's files at these paths that can be read."""
    entries = ((path, tree.entries.get(path)) for path in paths)
    return {(path, entry.blob): tree for path, entry in entries if entry and not tree.unreadable_reason(entry)}


def _smallest(files: _Files) -> _Files:
    """Returns as many of the files as one scan may read."""
    sizes = {version: max(tree.entries[version[0]].size or 0, _LEAST_COUNTED_BYTES) for version, tree in files.items()}
    chosen, free_bytes = {}, MOST_SCANNED_BYTES
    for version in sorted(files, key=sizes.__getitem__):
        free_bytes -= sizes[version]
        if free_bytes < 0:
            break
        chosen[version] = files[version]
    return chosen


async def _containing(needles: Sequence[bytes], source: ChangeSource) -> _Files:
    """Returns the files of any tree that have any of these texts. Raises DiffproofError if that takes too long."""
    texts = [needle.decode(errors="replace") for needle in needles]
    files: dict[_Version, Tree] = {}
    for tree in _trees(source):
        files |= _versions(tree, await tree.files_containing(texts))
    return files


async def _scan(files: _Files, source: ChangeSource) -> list[Withheld]:
    known, lock = _scanned.setdefault(source, ({}, asyncio.Lock()))
    # Scripts run concurrently, and the first one's scan serves the others.
    async with lock:
        contents = {each: await tree.data(each[0]) or b"" for each, tree in files.items() if each not in known}
        known |= await asyncio.to_thread(
            lambda: {
                (path, blob): Withheld.of(content, path, source.rules.is_ignored(path))
                for (path, blob), content in contents.items()
            }
        )
    return [known[version] for version in files]


async def _not_shown_in(files: _Files, texts: Sequence[bytes], source: ChangeSource) -> list[bytes]:
    """Returns the texts that none of these files has, leaving aside the ignored files."""
    left = list(texts)
    for (path, _), tree in files.items():
        if left and not source.rules.is_ignored(path):
            content = await tree.data(path) or b""
            left = await asyncio.to_thread(list, filterfalse(content.__contains__, left))
    return left


async def _readable_elsewhere(lines: Collection[bytes], source: ChangeSource) -> set[bytes]:
    """Returns those lines of ignored files that other files have too, such as `import os`."""
    asked = sorted(lines, key=lambda line: (len(line), line))[:MOST_NEEDLES]
    try:
        files = await asyncio.to_thread(_smallest, await _containing(asked, source))
    except DiffproofError:
        return set()
    return set(asked).difference(await _not_shown_in(files, asked, source))
