"""What a writer's acceptance covers: the gaps that it was given for, known by their content."""

from collections.abc import Sequence

from bot.core.ledger.facts import Decided, LedgerEntry
from bot.core.ledger.state import ReviewState
from bot.core.runs.run import Run
from bot.core.value import digest
from bot.core.verdict.report import ReportedFinding


def gaps_of(state: ReviewState, findings: Sequence[ReportedFinding], tree: str) -> frozenset[str]:
    """Returns a hash of each thing that keeps a review from being complete.

    No hash holds a line number or a commit, unless the change could not be read. Then only its `tree` tells what it is.
    """
    errors = [note.text for note in state.notes if note.topic == "error"]
    gaps = {digest("candidate", each.id, each.title, each.severity, each.quote) for each in findings if _is_gap(each)}
    if state.prepared is None:
        return frozenset({*gaps, digest("unread", tree, errors)})
    files, scopes = state.prepared.files, state.prepared.scopes
    gaps.update(digest("error", text) for text in errors)
    gaps.update(
        digest("file", each.path, each.content or tree) for each in files if each.unreadable and not each.excluded
    )
    gaps.update(
        each.content or each.key for each in (*scopes, *(state.follow_ups or ())) if each.key not in state.completed
    )
    if state.follow_ups is None:
        gaps.add(digest("unfinished", [scope.content or scope.key for scope in scopes]))
    return frozenset(gaps)


def only_unreadable(state: ReviewState, findings: Sequence[ReportedFinding]) -> bool:
    """Whether a review did all that can be done, and left only what cannot be sent to a model, such as a binary."""
    if state.prepared is None or state.follow_ups is None or any(note.topic == "error" for note in state.notes):
        return False
    items = (*state.prepared.scopes, *state.follow_ups)
    return all(item.unsendable or item.key in state.completed for item in items) and not any(map(_is_gap, findings))


def new_acceptance(by: str, reason: str, run: Run, gaps: frozenset[str], origin: str) -> Decided:
    return Decided(action="accept", by=by, reason=reason, subject=run.tree, origin=origin, gaps=tuple(sorted(gaps)))


def find_acceptance(gaps: frozenset[str], history: Sequence[LedgerEntry], run: Run) -> LedgerEntry | None:
    """Returns the latest acceptance that bears on the gaps of a run, if every one of them has been accepted."""
    left, latest = set(gaps), None
    for entry in history:
        decision = entry.fact
        if not isinstance(decision, Decided) or decision.action != "accept":
            continue
        if decision.gaps is None:
            # It names no gaps, so it covers those of the runs that had been made of its head by then.
            covered = gaps if decision.subject == run.tree and run.created <= entry.at else frozenset()
        else:
            covered = gaps.intersection(decision.gaps)
        if covered:
            left -= covered
            latest = entry
    return None if left else latest


def _is_gap(finding: ReportedFinding) -> bool:
    return finding.status == "unverified" or (finding.serious and finding.status in ("uncertain", "unlocatable"))
