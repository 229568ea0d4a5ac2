"""Finds a finding by the id that a person typed: in the database, or in a JSON report."""

from codecs import BOM_UTF8
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from bot.app.local import has_database, local_repository_id
from bot.app.settings import Settings
from bot.app.storage import open_storage
from bot.core.config.policy import Policy
from bot.core.errors import UsageError
from bot.core.findings.reproduction import Script
from bot.core.findings.tracker import FindingTracker
from bot.core.ledger.facts import LedgerEntry, ReproductionTried
from bot.core.runs.run import PullRequestKey
from bot.core.verdict.build import reported_finding
from bot.core.verdict.report import Report, ReportedFinding
from bot.source.decoding import as_utf8
from bot.source.git.local import remote_urls
from bot.store.store import Store

_IF_REVIEWED_ELSEWHERE = (
    "\nIf a server or a CI job found it, name that review's JSON report with --report, or copy the script from the "
    "finding's comment."
)


@dataclass(frozen=True, slots=True)
class FoundFinding:
    finding: ReportedFinding
    # The base commit of the review that last tried to reproduce it, if that is known.
    base: str = ""


def clean_id(typed: str) -> str:
    """Returns an id without the punctuation that was copied with it."""
    return typed.strip("`:, ").lower()


def unknown_finding(finding_id: str, more_advice: str = "") -> UsageError:
    return UsageError(
        f"No review of this repository has a finding {finding_id!r}.",
        "`diffproof review` prints each finding's id. Use the same repository and DIFFPROOF_DATA_DIR as it did."
        + more_advice,
    )


async def pulls_with_finding(
    store: Store, repositories: Iterable[str], finding_id: str
) -> AsyncIterator[tuple[PullRequestKey, list[LedgerEntry], FindingTracker]]:
    """Yields each branch or pull request that has this finding, with its history and all of its findings.

    Within a repository, the most recently reviewed comes first.
    """
    for repository in repositories:
        for pull_key in await store.runs.pulls_of(repository):
            history = await store.facts.history(pull_key)
            tracker = FindingTracker.of(entry.fact for entry in history)
            if finding_id in tracker.findings:
                yield pull_key, history, tracker


async def find_in_database(settings: Settings, repo: Path, clone: str, finding_id: str) -> FoundFinding:
    """Looks among the clone's own findings, and then among a server's. Prefers one that is reproduced, or has a script.

    `clone` is the clone's name or its git folder. Raises UsageError if there is no such finding.
    """
    if not has_database(settings):
        raise unknown_finding(finding_id, _IF_REVIEWED_ELSEWHERE)
    unproved = []
    async with open_storage(settings) as database:
        store = Store(database)
        served = await _served_repositories(store, [clone, *await remote_urls(repo)])
        async for _, history, tracker in pulls_with_finding(store, [local_repository_id(clone), *served], finding_id):
            finding = reported_finding(finding_id, tracker, Policy())
            found = FoundFinding(finding, await _base_of_attempt(store, history, _script_of(finding)))
            if finding.reproduction and finding.reproduction.status == "reproduced":
                return found
            unproved.append(found)
    if not unproved:
        raise unknown_finding(finding_id, _IF_REVIEWED_ELSEWHERE)
    return next((each for each in unproved if _script_of(each.finding)), unproved[0])


def find_in_report(file: Path, finding_id: str) -> FoundFinding:
    """Raises UsageError if the file is no report, or has no such finding."""
    remedy = "Name a file that `diffproof review --reproduce --format json` wrote."
    try:
        report = Report.model_validate_json(as_utf8(file.read_bytes()).removeprefix(BOM_UTF8))
    except OSError as error:
        raise UsageError(f"{file} cannot be read: {error.strerror}.", remedy) from None
    except ValidationError:
        raise UsageError(f"{file} is not a JSON report.", remedy) from None
    findings = {finding.id: finding for finding in (*report.other_findings, *report.findings)}
    if finding_id not in findings:
        raise UsageError(
            f"{file} has no finding {finding_id!r}.", f"Its findings are: {', '.join(findings) or 'none'}."
        )
    return FoundFinding(findings[finding_id], report.base)


async def _served_repositories(store: Store, remotes: Sequence[str]) -> list[str]:
    """Returns the ids of the repositories that a server has reviewed, and that one of these addresses names."""
    found = []
    for repository in sorted(await store.runs.repository_ids()):
        latest = [run for pull in (await store.runs.pulls_of(repository))[:1] for run in await store.runs.of_pull(pull)]
        if any(run.installation and _is_address_of(run.repository_name, url) for run in latest for url in remotes):
            found.append(repository)
    return found


def _script_of(finding: ReportedFinding) -> Script | None:
    return finding.reproduction.script if finding.reproduction else None


async def _base_of_attempt(store: Store, history: Sequence[LedgerEntry], script: Script | None) -> str:
    for entry in reversed(history):
        if isinstance(entry.fact, ReproductionTried) and entry.fact.reproduction.script == script:
            run = await store.runs.get(entry.run)
            return run.base.tip if run else ""
    return ""


def _is_address_of(full_name: str, url: str) -> bool:
    """Whether a remote's address, in the form for HTTPS or for SSH, ends with this OWNER/NAME."""
    path = url.lower().rstrip("/").removesuffix(".git").replace(":", "/")
    return f"/{path}".endswith(f"/{full_name.lower()}")
