"""Accounts for every changed line of a run, and says why any is unreviewed."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from bot.core.ledger.facts import PlannedFile, PlannedScope
from bot.core.ledger.state import ReviewState
from bot.core.verdict.report import FileCoverage, Problem, ScopeCoverage

_UNREADABLE_REMEDY = "If it needs no review, add it to `ignore` in `.github/diffproof.yml`, and merge that first."


def cause_of(item: str, state: ReviewState) -> Problem:
    """Why an item is still open."""
    if failure := state.unfinished.get(item):
        return Problem(text=failure.cause, remedy=failure.remedy)
    return Problem(text="the run stopped before it got there", remedy="Review again: finished work is kept.")


def coverage(state: ReviewState) -> tuple[FileCoverage, ...]:
    if state.prepared is None:
        return ()
    scopes: dict[str, list[ScopeCoverage]] = defaultdict(list)
    for scope in state.prepared.scopes:
        scopes[scope.path].append(_of_scope(scope, state))
    return tuple(_of_file(file, scopes[file.path]) for file in state.prepared.files)


def gaps(state: ReviewState) -> list[Problem]:
    """One problem for each cause of unreviewed code."""
    if state.prepared is None:
        return []
    paths: dict[Problem, dict[str, None]] = defaultdict(dict)
    for file in state.prepared.files:
        if file.unreadable and not file.excluded:
            paths[Problem(text=file.unreadable, remedy=file.remedy or _UNREADABLE_REMEDY)][file.path] = None
    for scope in state.prepared.scopes:
        if scope.key not in state.completed:
            paths[_why_open(scope, state)][scope.path] = None
    return [
        Problem(text=f"{counted(len(files), 'file')} not fully reviewed: {sentence(cause.text)}", remedy=cause.remedy)
        for cause, files in paths.items()
    ]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def sentence(text: str) -> str:
    return text if text.endswith(".") else f"{text}."


def _why_open(scope: PlannedScope, state: ReviewState) -> Problem:
    return Problem(text=scope.unsendable, remedy=_UNREADABLE_REMEDY) if scope.unsendable else cause_of(scope.key, state)


def _of_scope(scope: PlannedScope, state: ReviewState) -> ScopeCoverage:
    done = state.completed.get(scope.key)
    return ScopeCoverage(
        id=scope.id,
        start=scope.start,
        end=scope.end,
        changed_lines=scope.changed_lines,
        state="unreviewed" if done is None else "reused" if done.reused else "reviewed",
        reason=_why_open(scope, state).text if done is None else None,
    )


def _of_file(file: PlannedFile, scopes: Sequence[ScopeCoverage]) -> FileCoverage:
    lines: Counter[str] = Counter()
    for scope in scopes:
        lines[scope.state] += scope.changed_lines
    states = {scope.state for scope in scopes} or {"unreviewed"}
    # Whatever no finished scope covers is unreviewed, so the counts always sum.
    rest = file.changed_lines - lines["reviewed"] - lines["reused"]
    unreviewed = rest > 0 or "unreviewed" in states
    reasons = dict.fromkeys(scope.reason for scope in scopes if scope.reason)
    return FileCoverage(
        path=file.path,
        old_path=file.old_path,
        status=file.status,
        state="excluded"
        if file.excluded
        else "unreviewed"
        if unreviewed
        else "reviewed"
        if "reviewed" in states
        else "reused",
        changed_lines=file.changed_lines,
        reviewed=lines["reviewed"],
        reused=lines["reused"],
        excluded=rest if file.excluded else 0,
        unreviewed=0 if file.excluded else rest,
        reason=file.excluded or file.unreadable or "; ".join(reasons) or None,
        redacted=file.redacted,
        elided=file.elided,
        escaped=file.escaped,
        encoding=file.encoding,
        pointer=file.pointer,
        scopes=tuple(scopes),
    )
