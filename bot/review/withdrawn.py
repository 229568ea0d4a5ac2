"""Finds what the last review saw and the change no longer holds, since a diff against the base cannot show that."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from bot.core.diff.names import names_in
from bot.core.diff.scope import Scope
from bot.core.ledger.facts import ChangeReviewed, ScopeKept
from bot.core.markup import tag, truncate
from bot.core.value import sent_size
from bot.review.review_context import ReviewContext

_REVERSED = {"+": "-", "-": "+", " ": " "}
_CONTEXT_LINES = 3
# Comparing takes quadratic time. Past this, all of a file's earlier lines count as withdrawn.
_MOST_COMPARED_LINES = 2000


@dataclass(frozen=True, slots=True)
class Withdrawal:
    """What was taken back in one file, as a diff from the last reviewed tree to this one."""

    path: str
    note: str
    diff: str


async def remember_change(review: ReviewContext) -> None:
    """Records the scopes of a change that has been reviewed to its end, and the text of those that are new."""
    known = set(review.brief.last_reviewed.scopes if review.brief.last_reviewed else ())
    await review.journal.commit(
        *(
            ScopeKept(key=scope.content, path=scope.path, note=scope.note, lines=_marked_lines(scope))
            for scope in review.scopes.values()
            if scope.content not in known
        ),
        ChangeReviewed(
            head=review.snapshot.new.commit,
            scopes=tuple(scope.content for scope in review.scopes.values()),
            paths=tuple(review.scopes_by_path),
        ),
    )


def withdrawn_scopes(review: ReviewContext) -> list[str]:
    """Returns the content hashes of the scopes that the last review saw, and that the change no longer holds."""
    before = review.brief.last_reviewed.scopes if review.brief.last_reviewed else ()
    now = {scope.content for scope in review.scopes.values()}
    return [content for content in before if content not in now]


async def find_withdrawals(review: ReviewContext) -> list[Withdrawal]:
    """Compares the scopes with those of the last review that reached its end."""
    if review.brief.last_reviewed is None or review.brief.full:
        return []
    gone = withdrawn_scopes(review)
    entries = await review.journal.ledger.recall(gone) if gone else ()
    kept = {entry.fact.key: entry.fact for entry in entries if isinstance(entry.fact, ScopeKept)}
    by_path: dict[str, list[ScopeKept]] = defaultdict(list)
    for content in gone:
        if content in kept and not review.rules.is_ignored(kept[content].path):
            by_path[kept[content].path].append(kept[content])
    unchanged = set(review.brief.last_reviewed.scopes)
    withdrawals = []
    for path, earlier in by_path.items():
        present = [scope for scope in review.scopes_by_path.get(path, ()) if scope.content not in unchanged]
        if withdrawal := await _withdrawal(review, earlier, present):
            withdrawals.append(withdrawal)
    return withdrawals


def show_withdrawals(withdrawals: Sequence[Withdrawal], scopes: Sequence[Scope], room: int) -> list[str]:
    """Writes them within `room` bytes, starting with those that share the most names with the scopes."""
    ours = names_in("\n".join(line.text for scope in scopes for hunk in scope.hunks for line in hunk))
    blocks = []
    for each in sorted(withdrawals, key=lambda each: -len(ours & names_in(f"{each.path}\n{each.diff}"))):
        attributes = {"path": each.path, "why": "withdrawn", "note": each.note}
        free = room - sent_size(tag("excerpt", "", **attributes)) - 4
        if free > 100:
            blocks.append(tag("excerpt", truncate(each.diff, free - 100), **attributes))
            room -= sent_size(blocks[-1]) + 4
    return blocks


def taken_back(earlier: Sequence[str], present: Sequence[str]) -> Iterator[Sequence[str]]:
    """Yields the stretches of an earlier diff that the present one lacks, each with a few lines on either side.

    Lines start with their mark. An edit that was only rewritten is left out, since a scope shows it as it is now.
    """
    comparable = max(len(earlier), len(present)) <= _MOST_COMPARED_LINES
    matcher = SequenceMatcher(None, earlier, present if comparable else [], autojunk=False)
    for kind, start, stop, _, _ in matcher.get_opcodes():
        marks = {line[:1] for line in earlier[start:stop]}
        if marks & {"+", "-"} and (kind == "delete" or (kind == "replace" and " " in marks)):
            before = [f" {line[1:]}" for line in earlier[max(start - _CONTEXT_LINES, 0) : start] if line[:1] != "-"]
            after = [f" {line[1:]}" for line in earlier[stop : stop + _CONTEXT_LINES] if line[:1] != "-"]
            yield [*before, *earlier[start:stop], *after]


async def _withdrawal(
    review: ReviewContext, earlier: Sequence[ScopeKept], present: Sequence[Scope]
) -> Withdrawal | None:
    path, lines = earlier[0].path, [line for scope in earlier for line in scope.lines]
    text = await review.text(path, "new")
    in_head = set(text.lines if text else ())
    stretches = [
        stretch
        for stretch in taken_back(lines, [line for scope in present for line in _marked_lines(scope)])
        # What has been merged into the base has left the diff too, but is still there.
        if any(line[0] != " " and (line[1:] in in_head) == (line[0] == "-") for line in stretch)
    ]
    note = "" if path in review.snapshot.new.entries else "this file no longer exists"
    if not lines and not present:
        note = f"no longer part of the change: {earlier[0].note}"
    elif not stretches:
        return None
    if review.brief.by_outsider:
        # What an outsider took back could sway the model, and would be in no diff that a person reads.
        stretches = [[line for line in stretch if line[0] == "-"] for stretch in stretches]
    diffs = ("\n".join(f"{_REVERSED[line[0]]} {line[1:]}" for line in stretch) for stretch in stretches)
    return Withdrawal(path, note, "\n...\n".join(diffs))


def _marked_lines(scope: Scope) -> tuple[str, ...]:
    return tuple(line.mark + line.text for hunk in scope.hunks for line in hunk)
