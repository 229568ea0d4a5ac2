"""The checks that need no model. They look only at what a change adds or breaks."""

from collections.abc import Sequence

from bot.core.findings.finding import Finding
from bot.source.checks.config import config_faults
from bot.source.checks.conflicts import conflict_faults
from bot.source.checks.fault import Fault
from bot.source.checks.ids import Subject, assign_ids
from bot.source.checks.lock_files import lock_file_faults
from bot.source.checks.secrets import secret_faults
from bot.source.git.snapshot import Snapshot
from bot.source.rules import Rules


async def run_checks(snapshot: Snapshot, rules: Rules, earlier: Sequence[Finding] = ()) -> list[Finding]:
    """Returns the findings of all model-free checks.

    `earlier` holds such findings from the pull request's earlier runs, oldest first. One that is found again keeps
    its id, even in a file that has been renamed since.
    """
    faults = [
        *await config_faults(snapshot, rules),
        *await secret_faults(snapshot, rules),
        *await conflict_faults(snapshot, rules),
        *await lock_file_faults(snapshot, rules),
    ]
    faults.sort(key=lambda fault: (fault.span.path, fault.span.start))
    subjects = [Subject(fault.origin, fault.identity, fault.span.path) for fault in faults]
    old_paths = {change.path: change.old_path for change in snapshot.changes}
    ids = assign_ids(subjects, earlier, old_paths, snapshot.new.entries)
    return [_finding(fault, name) for fault, name in zip(faults, ids, strict=True)]


def _finding(fault: Fault, name: str) -> Finding:
    return Finding(
        **fault.span.model_dump(),
        id=name,
        severity="high",
        origin=fault.origin,
        title=fault.title,
        trigger=fault.trigger,
        impact=fault.impact,
        fix=fault.fix,
        doubtful=fault.doubtful,
    )
