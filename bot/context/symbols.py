"""What a review asks about the code of one snapshot."""

import asyncio
from collections.abc import Callable, Sequence

from bot.context.choosing import Context, excerpt_of
from bot.context.context import context_for
from bot.context.focus import changed_definitions
from bot.context.index import Index
from bot.context.languages import language_of
from bot.context.lookup import lookup
from bot.context.outline import Definition
from bot.context.spans import between, commented_start, window
from bot.context.syntax import adds_errors
from bot.core.diff.names import DefinedName
from bot.core.diff.scope import Line, Scope
from bot.core.diff.text import Excerpt, Side
from bot.source.git.snapshot import Snapshot

_IMPORT_EACH_NAME = ("python", "script")
_OLD: Side = "old"
_NEW: Side = "new"


class Symbols:
    """Paths for which `skip` is true are never shown. Calls may run concurrently."""

    def __init__(self, snapshot: Snapshot, skip: Callable[[str], bool]) -> None:
        self._index = Index(snapshot, skip)
        # More at once would only compete with each other, and with the event loop, for the interpreter.
        self._gathering = asyncio.Semaphore(2)

    async def context_for(self, scopes: Sequence[Scope], room: int) -> list[Context]:
        """The most telling lines outside these scopes, in reading order, within `room` bytes as sent."""
        async with self._gathering:
            return await context_for(self._index, scopes, room) if room > 0 else []

    async def lookup(self, name: str, side: Side, limit: int) -> list[Excerpt]:
        """At most `limit` excerpts: the definitions of `name` or `Type.name`, then its uses."""
        return await lookup(self._index, name, side, limit)

    async def enclosing(self, path: str, side: Side, start: int, end: int, max_lines: int) -> Excerpt | None:
        """The definition round these lines, or a window where it is longer than `max_lines` or there is none."""
        file = await self._index.file(path, side)
        if file is None or max_lines < 1 or not (asked := between(max(start, 1), min(end, len(file.lines)))):
            return None
        units = [each for each in file.outline.around(asked[0]) if each.end >= asked[-1] and each.kind != "field"]
        # A local function means little without the one that it closes over.
        while len(units) > 1 and units[0].within and len(units[1].span) <= max_lines:
            del units[0]
        if not units:
            return excerpt_of(file, window(asked, between(1, len(file.lines)), max_lines), "")
        unit = units[0]
        whole = between(min(commented_start(unit), asked[0]), unit.end)
        body = between(min(unit.start, asked[0]), unit.end)
        lines = whole[-max_lines:] if len(body) <= max_lines else window(asked, body, max_lines)
        return excerpt_of(file, lines, f"in {unit.title}")

    async def names_in(self, scope: Scope) -> list[str]:
        """The definitions that a scope changes or removes, as `name` or `Type.name`."""
        old = await self._index.file(scope.old_path, "old") if scope.changed("old") else None
        changed = changed_definitions(scope, old, await self._index.file(scope.path, "new"))
        return list(dict.fromkeys(each.title for each in changed if not each.within))

    async def definitions_by_line(self, scopes: Sequence[Scope]) -> dict[Line, list[DefinedName]] | None:
        """For the changed lines of one file, the names by which other code uses them. None if it cannot be parsed."""
        if not language_of(scopes[0].path).grammar:
            return None
        changed = [line for scope in scopes for hunk in scope.hunks for line in hunk if line.mark != " "]
        files = {
            mark: await self._index.file(path, side)
            for mark, (path, side) in (("-", (scopes[0].old_path, _OLD)), ("+", (scopes[0].path, _NEW)))
            if any(line.mark == mark for line in changed)
        }
        names = {}
        for line in changed:
            if (file := files[line.mark]) is None:
                return None
            names[line] = _used_as(file.outline.around(line.new or line.old or 0))
        return names

    async def imported_by(self, path: str) -> frozenset[str] | None:
        """Returns the words of a file's imports. None where a name of another file needs no import of its own."""
        if language_of(path).family not in _IMPORT_EACH_NAME or (file := await self._index.file(path, "new")) is None:
            return None
        return None if any("import *" in line for line in file.lines) else file.outline.imported

    async def still_parses(self, path: str, start: int, end: int, replacement: str) -> bool:
        """False if replacing these lines of the new side adds syntax errors. An empty replacement deletes them."""
        if (text := await self._index.snapshot.new.text(path)) is None:
            return True
        edited = (
            *text.lines[: start - 1],
            *([replacement.removesuffix("\n")] if replacement else []),
            *text.lines[end:],
        )
        before, after = ("\n".join(lines) + "\n" for lines in (text.lines, edited))
        return not await asyncio.to_thread(adds_errors, path, before, after)


def _used_as(holders: Sequence[Definition]) -> list[DefinedName]:
    """Names the definitions round a line, innermost first, up to the first function or type that is not local."""
    names = []
    for definition in (each for each in holders if not each.within):
        # The language calls a method such as `__eq__` wherever its type is used.
        is_special = definition.kind == "function" and definition.name[:2] == definition.name[-2:] == "__"
        if not (is_special or definition.is_constructor):
            names.append(DefinedName(definition.name, is_member=bool(definition.owner)))
        elif definition.owner:
            names.append(DefinedName(definition.owner, is_member=False))
        if definition.kind in ("function", "type"):
            break
    return names
