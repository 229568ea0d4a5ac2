"""Writes the files that were only renamed as lists, each of which is one scope.

Every line of a list has the number 0, which stands for a whole file.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from bot.core.diff.references import Reference
from bot.core.diff.scope import Line, Scope
from bot.core.markup import frame_size, line_size
from bot.core.value import digest

_NOTE = "a list of {count} files that are renamed and otherwise unchanged; a finding may name any of them"
_REFERENCES_HEADING = "[lines that may still use an old path, as PATH:LINE: TEXT; a finding may quote them]"
_NO_REFERENCES = "[a text search found no use of an old path]"
_SEARCH_UNFINISHED = "[the search for uses of the old paths was not finished]"
# Kept for the headings and notices.
_NOTICE_BYTES = 300


def split_into_lists(renames: Iterable[Scope], max_bytes: int) -> Iterator[list[Scope]]:
    """Divides the scopes of renamed files into lists whose names take at most `max_bytes`, or that have one file."""
    members: list[Scope] = []
    used_bytes = 0
    for scope in sorted(renames, key=lambda scope: (_move_of(scope), scope.path)):
        alone = sum(map(line_size, _name_lines([scope])))
        follows = bool(members) and _move_of(members[-1]) == _move_of(scope)
        size = line_size(scope.path) if follows else alone
        if members and used_bytes + size > max_bytes:
            yield members
            members, used_bytes, size = [], 0, alone
        members.append(scope)
        used_bytes += size
    if members:
        yield members


def list_scope(
    members: Sequence[Scope], path: str, references: Sequence[Reference], unsearched: str, max_bytes: int
) -> Scope:
    """Returns the scope that lists these renames under one of their paths, and `max_bytes` of their references.

    `unsearched` is a hash of what the search for references left out, if it left out anything. The key depends on that
    and on all references, shown or not, so that a new one brings a new review.
    """
    old_paths = {member.old_path for member in members}
    own = [reference for reference in references if reference.old_path in old_paths]
    hunks = [_name_lines(members), _reference_lines(own, bool(unsearched), max_bytes - _NOTICE_BYTES)]
    note = members[0].note if len(members) == 1 else _NOTE.format(count=len(members))
    return Scope(
        id="",
        key=digest([member.key for member in members], [(each.path, each.text) for each in own], unsearched),
        path=path,
        old_path=next(member.old_path for member in members if member.path == path),
        hunks=tuple(tuple(Line(" ", 0, 0, text) for text in hunk) for hunk in hunks),
        note=note,
        size=sum(line_size(text) for hunk in hunks for text in hunk) + frame_size(path, note, len(hunks)),
        wants_context=False,
        members=tuple(members),
        references=tuple((each.path, each.line) for each in own),
    )


def _move_of(scope: Scope) -> tuple[str, str]:
    """Returns the old and the new path without the parts that both end in. A folder keeps its final slash."""
    old, new = scope.old_path.split("/"), scope.path.split("/")
    if old[-1] != new[-1]:
        return scope.old_path, scope.path
    while old and new and old[-1] == new[-1]:
        del old[-1], new[-1]
    return "/".join([*old, ""]) or "./", "/".join([*new, ""]) or "./"


def _name_lines(members: Sequence[Scope]) -> list[str]:
    """Names each file. Those that moved together get one heading in place of their old paths."""
    lines = []
    for (old, new), moved in groupby(members, key=_move_of):
        if new.endswith("/"):
            lines += [f"[moved from {old} to {new}]", *(scope.path for scope in moved)]
        else:
            lines.append(f"{old} -> {new}")
    # A line break in a path must not look like the start of another line.
    return [line.replace("\n", r"\x0a") for line in lines]


def _reference_lines(references: Sequence[Reference], is_unfinished: bool, max_bytes: int) -> list[str]:
    """Writes the references that fit. Files take turns, so that one with many does not crowd out the others."""
    by_turn: dict[int, list[Reference]] = defaultdict(list)
    for _, of_file in groupby(references, key=lambda reference: reference.path):
        for turn, reference in enumerate(of_file):
            by_turn[turn].append(reference)
    shown = set()
    for reference in (reference for turn in by_turn.values() for reference in turn):
        max_bytes -= line_size(f"{reference.path}:00000: {reference.text}")
        if max_bytes >= 0:
            shown.add(reference)

    lines = [f"{each.path}:{each.line}: {each.text}".replace("\n", r"\x0a") for each in references if each in shown]
    if references:
        lines.insert(0, _REFERENCES_HEADING)
    if left_out := len(references) - len(shown):
        lines.append(f"[{left_out} more such lines are not shown]")
    if is_unfinished:
        lines.append(_SEARCH_UNFINISHED)
    return lines or [_NO_REFERENCES]
