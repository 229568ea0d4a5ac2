"""Where a run, and a commit, stand now, from the ledger alone."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bot.core.findings.finding import Finding
from bot.core.findings.identity import is_covered_by
from bot.core.findings.lifecycle import FindingTracker
from bot.core.ledger.state import ReviewState
from bot.core.runs.run import PullRequestKey, Run
from bot.core.verdict.acceptance import find_acceptance, gaps_of, only_unreadable
from bot.core.verdict.build import build_report, decisions
from bot.core.verdict.commit import CommitVerdict, PullVerdict, ReviewStatus, combine_verdicts, worst_conclusion
from bot.core.verdict.report import Decision, Report, ReportedFinding
from bot.store.ledger import Facts
from bot.store.runs import Runs
from bot.workflow.admission import last_review


@dataclass(frozen=True, slots=True)
class Assessment:
    """A run's report, with its gaps and the acceptance that covers them all, if there is one."""

    report: Report
    gaps: frozenset[str]
    acceptance: Decision | None
    only_unreadable: bool


@dataclass(frozen=True, slots=True)
class PullAtCommit:
    """A pull request that has been at a commit. `runs` are its reviews of that commit, oldest first."""

    runs: Sequence[Run]
    is_present: bool

    @property
    def pull_key(self) -> PullRequestKey:
        return self.runs[-1].pull_key

    @property
    def is_insider(self) -> bool:
        return self.runs[-1].by_insider is not False

    def needs(self, check_name: str) -> bool:
        """Whether it is at the commit now, and goes by the check of this name."""
        return self.is_present and self.runs[-1].check_name == check_name


async def assess(facts: Facts, run: Run) -> Assessment:
    """Builds a run's report with the decisions made since."""
    state, history = ReviewState.of(await facts.of_run(run.id)), await facts.history(run.pull_key, before=run.id)
    report = build_report(state, history, run.policy)
    gaps = gaps_of(state, report.other_findings, run.tree)
    entry = find_acceptance(gaps, history, run)
    acceptance = decisions([entry])[0] if entry else None
    accepted = acceptance if report.verdict == "incomplete" else None
    report = report.model_copy(update={"head": report.head or run.head, "accepted": accepted})
    return Assessment(report, gaps, acceptance, only_unreadable(state, report.other_findings))


async def load_report(facts: Facts, run: Run) -> Report:
    return (await assess(facts, run)).report


async def pulls_at_commit(runs: Runs, repository: str, head: str, base_ref: str) -> list[PullAtCommit]:
    """Returns the pull requests that have had this commit as their head, against this base."""
    by_place: dict[PullRequestKey, list[Run]] = defaultdict(list)
    for run in await runs.of_commit(repository, head, base_ref):
        if run.request.kind == "review":
            by_place[run.pull_key].append(run)
    sharers = []
    for pull_key, reviews in by_place.items():
        last = last_review(await runs.of(pull_key))
        is_latest = last is not None and last.id == reviews[-1].id and last.stop != "superseded"
        sharers.append(PullAtCommit(reviews, is_latest and await runs.is_open(pull_key)))
    return sharers


def shares_verdict(run: Run, other: Run) -> bool:
    """Whether two runs on one commit bear on each other: they review the same change, or write the same check."""
    return run.base_ref == other.base_ref or run.check_name == other.check_name


async def verdict_under(runs: Runs, facts: Facts, on_commit: Sequence[Run], check_name: str) -> CommitVerdict | None:
    """Decides the check of one name from all the runs on its commit. None if no pull request goes by it now.

    A layer of a stack has the name of the stack's base, but brings less than its head would bring there directly.
    So where several bases share a name, the worst of their verdicts holds.
    """
    verdicts = {}
    for run in {run.base_ref: run for run in on_commit if run.check_name == check_name}.values():
        sharers = await pulls_at_commit(runs, run.pull_key.repository, run.head, run.base_ref)
        if any(sharer.needs(check_name) for sharer in sharers) and (verdict := await commit_verdict(facts, sharers)):
            verdicts[verdict.conclusion] = verdict
    return verdicts[worst_conclusion(list(verdicts))] if verdicts else None


async def commit_verdict(facts: Facts, sharers: Sequence[PullAtCommit]) -> CommitVerdict | None:
    """Decides the check of the commit that these pull requests share.

    Once an insider's pull request is at it, an outsider's has no say, except for what it had found before, and
    what it finds in a review that a writer asks for.
    """
    insiders = [sharer for sharer in sharers if sharer.is_insider and sharer.is_present]
    since = min((sharer.runs[0].created for sharer in insiders), default=None)
    closed = [each for sharer in insiders or sharers if sharer.is_present for each in await _decided(facts, sharer)]
    standings = []
    for sharer in sharers:
        if since is not None and not sharer.is_insider:
            sharer = PullAtCommit(
                [run for run in sharer.runs if run.created < since or run.request.by_writer], is_present=False
            )
        if sharer.runs:
            standings.append(await _standing_of(facts, sharer, () if sharer.is_present else closed))
    return combine_verdicts(standings)


async def open_on_commit(facts: Facts, sharer: PullAtCommit) -> list[ReportedFinding]:
    """Returns the findings that a pull request's runs have confirmed on the commit, and that are still open."""
    findings: dict[str, ReportedFinding] = {}
    for run in reversed(sharer.runs):
        # A run that did not finish has not checked whether the findings of earlier heads still stand.
        report = await load_report(facts, run)
        findings |= {finding.id: finding for finding in report.findings if run.reviewed or not finding.earlier}
        if run.reviewed:
            break
    return list(findings.values())


async def _decided(facts: Facts, sharer: PullAtCommit) -> list[Finding]:
    """Returns the findings that have been dismissed or withdrawn in a pull request."""
    tracker = FindingTracker.of(entry.fact for entry in await facts.history(sharer.pull_key))
    return [tracker.cases[name].finding for name in tracker.dismissals if name in tracker.cases]


async def _standing_of(facts: Facts, sharer: PullAtCommit, closed: Collection[Finding]) -> PullVerdict:
    """`closed` holds the findings that no longer count, since a successor of this pull request has closed them."""
    run = sharer.runs[-1]
    report = await load_report(facts, run)
    return PullVerdict(
        pull=int(run.pull_key.pull),
        stage=_stage_of(run, report) if sharer.is_present else None,
        blocking=[
            finding
            for finding in await open_on_commit(facts, sharer)
            if finding.serious and not any(is_covered_by(finding, each) for each in closed)
        ],
        problems=[run.notice] if run.notice else report.problems if run.reviewed else (),
        advisory=report.advisory,
        ordered=max(run.created, report.accepted.at if report.accepted else 0),
    )


def _stage_of(run: Run, report: Report) -> ReviewStatus:
    if run.outcome in ("draft", "paused", "capped"):
        return "held"
    if run.outcome == "skipped":
        return "skipped"
    if run.outcome == "cancelled":
        return "cancelled"
    if not run.reviewed:
        return "incomplete" if run.state == "done" else "pending"
    if report.verdict == "blocked":
        return "blocked"
    if report.verdict == "pass" or report.accepted:
        return "passed"
    undecided = ("unverified", "uncertain", "unlocatable")
    return (
        "undecided"
        if any(each.serious and each.status in undecided for each in report.other_findings)
        else "incomplete"
    )
