"""Finds the edits that a push has taken back since the last review. A diff against the base cannot show them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from bot.core.diff.names import names_in
from bot.core.diff.scope import Scope
from bot.core.ledger.facts import ChangeReviewed, Fact, ScopeKept
from bot.core.markup import tag, truncate
from bot.review.change_source import ChangeSource
from bot.review.inputs import ReviewInput
from bot.review.prompt_blocks import size_of_blocks
from bot.review.result_cache import ResultCache
from bot.review.scope_index import ScopeIndex

_OPPOSITE_MARK = {"+": "-", "-": "+", " ": " "}
_CONTEXT_LINES = 3
# Comparing takes quadratic time. Past this, all of a file's earlier lines count as withdrawn.
_MOST_COMPARED_LINES = 2000
# Kept free in each block, whose diff is escaped only after it has been cut.
_SPARE_BYTES = 100


@dataclass(frozen=True, slots=True)
class WithdrawnEdits:
    """What was taken back in one file, as a diff from the last reviewed tree to this one."""

    path: str
    note: str
    diff: str


def reviewed_change_facts(scopes: ScopeIndex, head: str, last_reviewed: ChangeReviewed | None) -> list[Fact]:
    """Returns the facts that the next review compares with: all the scopes, and the lines of those that are new."""
    known = set(last_reviewed.scopes if last_reviewed else ())
    new_scopes = [
        ScopeKept(key=scope.content, path=scope.path, note=scope.note, lines=_marked_lines(scope))
        for scope in scopes.with_members()
        if scope.content not in known and not scope.members
    ]
    contents = tuple(scope.content for scope in scopes.with_members())
    return [*new_scopes, ChangeReviewed(head=head, scopes=contents, paths=tuple(scopes.by_path))]


def withdrawn_scopes(scopes: ScopeIndex, last_reviewed: ChangeReviewed | None) -> list[str]:
    """Returns the content hashes of the scopes that the last review saw, and that are no longer in the change."""
    if last_reviewed is None:
        return []
    present = {scope.content for scope in scopes.with_members()}
    return [content for content in last_reviewed.scopes if content not in present]


async def find_withdrawn_edits(
    source: ChangeSource, scopes: ScopeIndex, cache: ResultCache, given: ReviewInput
) -> list[WithdrawnEdits]:
    """Compares the scopes with those of the last review that completed all of its own."""
    if given.last_reviewed is None or given.full:
        return []
    withdrawn = withdrawn_scopes(scopes, given.last_reviewed)
    entries = await cache.load_entries(withdrawn)
    stored = {entry.fact.key: entry.fact for entry in entries if isinstance(entry.fact, ScopeKept)}
    by_path: dict[str, list[ScopeKept]] = defaultdict(list)
    for content in withdrawn:
        if content in stored and not source.rules.is_ignored(stored[content].path):
            by_path[stored[content].path].append(stored[content])

    unchanged = set(given.last_reviewed.scopes)
    found = []
    for path, earlier in by_path.items():
        present = [
            scope for scope in scopes.by_path.get(path, ()) if scope.content not in unchanged and not scope.members
        ]
        if edits := await _compare_file(source, earlier, present, given.by_outsider):
            found.append(edits)
    return found


def show_withdrawn_edits(withdrawn: Sequence[WithdrawnEdits], scopes: Sequence[Scope], max_bytes: int) -> list[str]:
    """Writes withdrawn edits within `max_bytes`, starting with those that share the most names with the scopes."""
    names = names_in("\n".join(line.text for scope in scopes for hunk in scope.hunks for line in hunk))
    blocks = []
    free_bytes = max_bytes
    for edits in sorted(withdrawn, key=lambda edits: -len(names & names_in(f"{edits.path}\n{edits.diff}"))):
        attributes = {"path": edits.path, "why": "withdrawn", "note": edits.note}
        diff_bytes = free_bytes - size_of_blocks([tag("excerpt", "", **attributes)]) - _SPARE_BYTES
        if diff_bytes > 0:
            block = tag("excerpt", truncate(edits.diff, diff_bytes), **attributes)
            blocks.append(block)
            free_bytes -= size_of_blocks([block])
    return blocks


def withdrawn_stretches(earlier: Sequence[str], present: Sequence[str]) -> Iterator[Sequence[str]]:
    """Yields the stretches of an earlier diff that the present one lacks, each with a few lines on either side.

    Lines start with their mark. An edit that was only rewritten is left out, since a scope shows it as it is now.
    """
    is_comparable = max(len(earlier), len(present)) <= _MOST_COMPARED_LINES
    matcher = SequenceMatcher(None, earlier, present if is_comparable else [], autojunk=False)
    for kind, start, stop, _, _ in matcher.get_opcodes():
        marks = {line[:1] for line in earlier[start:stop]}
        has_edits = "+" in marks or "-" in marks
        if has_edits and (kind == "delete" or (kind == "replace" and " " in marks)):
            before = _as_context(earlier[max(start - _CONTEXT_LINES, 0) : start])
            after = _as_context(earlier[stop : stop + _CONTEXT_LINES])
            yield [*before, *earlier[start:stop], *after]


def _as_context(lines: Iterable[str]) -> list[str]:
    return [f" {line[1:]}" for line in lines if line[:1] != "-"]


async def _compare_file(
    source: ChangeSource, earlier: Sequence[ScopeKept], present: Sequence[Scope], by_outsider: bool
) -> WithdrawnEdits | None:
    """Compares the scopes that have left a file with those that are new in it."""
    path = earlier[0].path
    earlier_lines = [line for scope in earlier for line in scope.lines]
    present_lines = [line for scope in present for line in _marked_lines(scope)]
    text = await source.text(path, "new")
    in_head = set(text.lines if text else ())
    # What has been merged into the base has left the diff too, but is still in effect.
    stretches = [
        stretch
        for stretch in withdrawn_stretches(earlier_lines, present_lines)
        if any(_is_undone(line, in_head) for line in stretch)
    ]
    if not earlier_lines and not present:
        note = f"no longer part of the change: {earlier[0].note}"
    elif not stretches:
        return None
    else:
        note = "" if path in source.snapshot.new.entries else "this file no longer exists"
    if by_outsider:
        # Lines that an outsider added and took back could sway the model, and are in no diff that a person reads.
        stretches = [[line for line in stretch if line[0] == "-"] for stretch in stretches]
    return WithdrawnEdits(path, note, "\n...\n".join(map(_reverse_diff, stretches)))


def _is_undone(line: str, in_head: set[str]) -> bool:
    """Whether a line that a diff removed is back in the file, or one that it added is gone."""
    mark, text = line[0], line[1:]
    if mark == "-":
        return text in in_head
    return mark == "+" and text not in in_head


def _reverse_diff(lines: Iterable[str]) -> str:
    return "\n".join(f"{_OPPOSITE_MARK[line[0]]} {line[1:]}" for line in lines)


def _marked_lines(scope: Scope) -> tuple[str, ...]:
    return tuple(line.mark + line.text for hunk in scope.hunks for line in hunk)
