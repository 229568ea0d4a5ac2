"""Accounts for every changed line of a run, and says why any is unreviewed."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from bot.core.ledger.facts import PlannedFile, PlannedScope
from bot.core.ledger.state import ReviewState
from bot.core.verdict.report import FileCoverage, FileState, Problem, ScopeCoverage, ScopeState

_UNREADABLE_REMEDY = "If it needs no review, add it to `ignore` in `.github/diffproof.yml`, and merge that first."


def why_unfinished(item: str, state: ReviewState) -> Problem:
    """Returns why a scope, candidate or requirement was left unfinished."""
    if failure := state.unfinished.get(item):
        return Problem(text=failure.cause, remedy=failure.remedy)
    return Problem(text="the run stopped before it got there", remedy="Review again: finished work is kept.")


def file_coverage(state: ReviewState) -> tuple[FileCoverage, ...]:
    """Returns the coverage of each changed file."""
    if state.prepared is None:
        return ()
    scopes: dict[str, list[ScopeCoverage]] = defaultdict(list)
    for scope in state.prepared.scopes:
        scopes[scope.path].append(_scope_coverage(scope, state))
    return tuple(_coverage_of_file(file, scopes[file.path]) for file in state.prepared.files)


def coverage_problems(state: ReviewState) -> list[Problem]:
    """Returns one problem for each cause of unreviewed code."""
    if state.prepared is None:
        return []
    paths: dict[Problem, set[str]] = defaultdict(set)
    for file in state.prepared.files:
        if file.unreadable and not file.excluded:
            paths[Problem(text=file.unreadable, remedy=file.remedy or _UNREADABLE_REMEDY)].add(file.path)
    for scope in state.prepared.scopes:
        if scope.key not in state.completed:
            paths[_why_unreviewed(scope, state)].add(scope.path)
    return [
        Problem(
            text=f"{counted(len(files), 'file')} not fully reviewed: {with_full_stop(cause.text)}", remedy=cause.remedy
        )
        for cause, files in paths.items()
    ]


def counted(number: int, noun: str) -> str:
    """Writes a number with its noun, such as "1 file" or "2 files"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def with_full_stop(text: str) -> str:
    return text if text.endswith(".") else f"{text}."


def _why_unreviewed(scope: PlannedScope, state: ReviewState) -> Problem:
    if scope.unsendable:
        return Problem(text=scope.unsendable, remedy=_UNREADABLE_REMEDY)
    return why_unfinished(scope.key, state)


def _scope_coverage(scope: PlannedScope, state: ReviewState) -> ScopeCoverage:
    scope_state: ScopeState
    if result := state.completed.get(scope.key):
        scope_state = "reused" if result.reused else "reviewed"
        reason = None
    else:
        scope_state = "unreviewed"
        reason = _why_unreviewed(scope, state).text
    return ScopeCoverage(
        id=scope.id,
        start=scope.start,
        end=scope.end,
        changed_lines=scope.changed_lines,
        state=scope_state,
        reason=reason,
    )


def _file_state(file: PlannedFile, scopes: Sequence[ScopeCoverage], uncovered_lines: int) -> FileState:
    states = {scope.state for scope in scopes}
    if file.excluded:
        return "excluded"
    if uncovered_lines > 0 or not scopes or "unreviewed" in states:
        return "unreviewed"
    return "reviewed" if "reviewed" in states else "reused"


def _coverage_of_file(file: PlannedFile, scopes: Sequence[ScopeCoverage]) -> FileCoverage:
    lines: Counter[str] = Counter()
    for scope in scopes:
        lines[scope.state] += scope.changed_lines
    # Whatever no finished scope covers is excluded or unreviewed, so the counts always sum.
    rest = file.changed_lines - lines["reviewed"] - lines["reused"]
    reasons = dict.fromkeys(scope.reason for scope in scopes if scope.reason)
    return FileCoverage(
        path=file.path,
        old_path=file.old_path,
        status=file.status,
        state=_file_state(file, scopes, rest),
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
