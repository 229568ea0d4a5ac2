"""The checks that need no model. They look only at what a change adds or breaks.

To add a check:

1. Write a module here with a function `async def check_x(snapshot: Snapshot, rules: Rules) -> list[Fault]`.
   `conflicts.py` is an example, and `fault.py` describes what to return.
2. Add the function to `CHECKS` below.
3. Add a name for its findings to `Origin` in `bot/core/findings/finding.py`, and a rule for that name to
   `bot/render/sarif.py`.
4. Test it in `tests/source/test_checks.py`, and list it in the manual.

Nothing else is needed. `run_checks` turns each fault into a finding of high severity with a stable id, and the review
then tracks and publishes it like any other.
"""

from collections.abc import Awaitable, Callable, Sequence

from bot.core.findings.finding import Finding
from bot.source.checks.config import check_config
from bot.source.checks.conflicts import check_conflict_markers
from bot.source.checks.fault import Fault
from bot.source.checks.ids import assign_ids
from bot.source.checks.lock_files import check_lock_files
from bot.source.checks.secrets import check_secrets
from bot.source.git.snapshot import Snapshot
from bot.source.rules import Rules

Check = Callable[[Snapshot, Rules], Awaitable[list[Fault]]]

CHECKS: tuple[Check, ...] = (
    check_config,
    check_secrets,
    check_conflict_markers,
    check_lock_files,
)


async def run_checks(snapshot: Snapshot, rules: Rules, earlier: Sequence[Finding] = ()) -> list[Finding]:
    """Returns the findings of all model-free checks, sorted by path and line.

    `earlier` is such findings from the pull request's earlier runs, oldest first. One that is found again keeps its
    id, even in a file that has been renamed since.
    """
    faults: list[Fault] = []
    for check in CHECKS:
        faults += await check(snapshot, rules)
    faults.sort(key=lambda fault: (fault.span.path, fault.span.start))
    old_paths = {change.path: change.old_path for change in snapshot.changes}
    ids = assign_ids(faults, earlier, old_paths, snapshot.new.entries)
    return [_to_finding(fault, finding_id) for fault, finding_id in zip(faults, ids, strict=True)]


def _to_finding(fault: Fault, finding_id: str) -> Finding:
    return Finding(
        **fault.span.model_dump(),
        id=finding_id,
        severity="high",
        origin=fault.origin,
        title=fault.title,
        trigger=fault.trigger,
        impact=fault.impact,
        fix=fault.fix,
        doubtful=fault.doubtful,
    )
