"""Dismisses a finding of a review on this machine, for every branch of that clone."""

from pathlib import Path
from uuid import uuid4

from bot.app.local import local_repository_id, valid_text
from bot.app.local_findings import clean_id, pulls_with_finding, unknown_finding
from bot.app.settings import Settings
from bot.app.storage import open_storage
from bot.core.errors import UsageError
from bot.core.findings.finding import Finding
from bot.core.findings.lifecycle import dismiss
from bot.core.findings.tracker import FindingTracker
from bot.core.runs.run import PullRequestKey
from bot.source.git.local import find_clone
from bot.source.redaction import redact
from bot.store.store import Store

_MAX_REASON_LENGTH = 1000


async def dismiss_locally(settings: Settings, repo: Path, repo_name: str, finding_id: str, reason: str) -> Finding:
    """Dismisses a finding with its further places, and returns it. Raises UsageError if no review here had it."""
    reason = redact(valid_text(reason)).strip()[:_MAX_REASON_LENGTH]
    if not reason:
        raise UsageError("A dismissal needs a reason.", "Write `diffproof dismiss ID REASON`.")
    finding_id = clean_id(finding_id)
    git_folder, user = await find_clone(repo)
    clone = valid_text(repo_name) or git_folder
    async with open_storage(settings) as database:
        store = Store(database)
        pull_key, tracker = await _latest_with(store, local_repository_id(clone), finding_id)
        origin = uuid4().hex
        for tracked in (*tracker.further_places(finding_id), tracker.findings[finding_id]):
            decision = dismiss(tracked.finding.id, by=user, reason=reason, origin=origin, severity=tracked.severity)
            await store.learning.add_dismissal(pull_key, tracked.finding, decision)
            await store.facts.record_decision(pull_key, decision)
    return tracker.findings[finding_id].judged


async def _latest_with(store: Store, repository: str, finding_id: str) -> tuple[PullRequestKey, FindingTracker]:
    """Returns the most recently reviewed branch that has this finding, and all of its findings."""
    async for pull_key, _, tracker in pulls_with_finding(store, [repository], finding_id):
        return pull_key, tracker
    raise unknown_finding(finding_id)
