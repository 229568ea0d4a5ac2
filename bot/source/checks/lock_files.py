"""Finds the hosts and git repositories that a lock file newly takes packages from."""

import asyncio
import posixpath
from collections.abc import Iterator, Mapping, Sequence

from bot.core.diff.change import SYMLINK_MODE, FileChange
from bot.core.diff.text import Text
from bot.source.checks.fault import Fault, span_of
from bot.source.file_classes import built_in_class
from bot.source.git.snapshot import Snapshot
from bot.source.lockfiles import Source, is_text_lock_file, new_sources, read_sources
from bot.source.redaction import redact
from bot.source.rules import Rules

# The new sources of one lock file that get a finding each. Any more share one finding.
_MAX_NAMED_SOURCES = 20
# A lock file is only parsed, so it may be far larger than a file that is reviewed.
_MAX_LOCK_FILE_BYTES = 128 * 1024 * 1024
_MAX_ADDRESS_CHARACTERS = 200


async def check_lock_files(snapshot: Snapshot, rules: Rules) -> list[Fault]:
    """Reports each host or git repository that a lock file newly takes packages from, since no model reads it."""
    faults: list[Fault] = []
    for change in snapshot.changes:
        is_ignored = rules.is_ignored(change.path) and rules.is_ignored(change.old_path)
        if is_ignored or not is_text_lock_file(change.path) or not change.new_blob:
            continue
        # A link would take its packages from a file of any name.
        data = None if change.new_mode == SYMLINK_MODE else await snapshot.new.data(change.path, _MAX_LOCK_FILE_BYTES)
        if data is None:
            faults.append(_source_fault(change.path, Text(), 0, change.new_blob, "sources that could not be read"))
            continue
        before = []
        for path in _base_versions(change, snapshot.changes):
            old_data = await snapshot.old.data(path, _MAX_LOCK_FILE_BYTES) or b""
            before += await asyncio.to_thread(read_sources, path, old_data)
        after = await asyncio.to_thread(read_sources, change.path, data)
        if sources := new_sources(change.path, before, after):
            text = await snapshot.new.text(change.path) or Text()
            faults += _source_faults(change, text, sources)
    return faults


def _base_versions(change: FileChange, changes: Sequence[FileChange]) -> list[str]:
    """Returns the lock files of the base that this one continues: its old version, or those that it replaces."""
    if change.status == "modified":
        return [change.path]
    removed = [change] if change.old_blob else [other for other in changes if other.status == "deleted"]
    # Nothing was installed from a file of another name, or from a lock file inside vendored code.
    return [
        other.old_path
        for other in removed
        if is_text_lock_file(other.old_path) and not built_in_class(posixpath.dirname(other.old_path) + "/")
    ]


def _source_faults(change: FileChange, text: Text, sources: Sequence[Source]) -> Iterator[Fault]:
    """Yields a fault for each of the first new sources, and one for all the rest."""
    numbers = change.changed("new") or range(1, len(text.lines) + 1)
    lines = {number: text.lines[number - 1].lower() for number in sorted(numbers) if number <= len(text.lines)}
    for source in sources[:_MAX_NAMED_SOURCES]:
        kind = "git repository" if source.repository else "host"
        address = redact(str(source))[:_MAX_ADDRESS_CHARACTERS]
        yield _source_fault(change.path, text, _find_line(source, lines), str(source), f"a new {kind} ({address})")
    if rest := sources[_MAX_NAMED_SOURCES:]:
        yield _source_fault(change.path, text, 0, sorted(map(str, rest)), f"further new sources ({len(rest)})")


def _find_line(source: Source, lines: Mapping[int, str]) -> int:
    """Returns the number of the first line that names a source, trying its fullest spelling first, or else 0."""
    spellings = (str(source), source.repository or source.host, posixpath.basename(source.repository))
    for spelling in filter(None, spellings):
        for number, line in lines.items():
            if spelling in line:
                return number
    return 0


def _source_fault(path: str, text: Text, line: int, identity: object, described: str) -> Fault:
    return Fault(
        origin="dependency",
        identity=identity,
        span=span_of(path, text, line, line),
        title=f"A lock file takes packages from {described}",
        trigger="Installing from this lock file fetches code from an address that its base version did not use.",
        impact="Whoever controls that address can run code wherever the project is built or run.",
        fix="If the address is intended, dismiss this finding. Otherwise generate the lock file again from the "
        "project's usual registry.",
    )
