"""The parts that the stages of one run share. A stage gets all of them, and a helper only those that it needs."""

from dataclasses import replace

from bot.core.config.limits import Limits
from bot.core.config.schema import Config
from bot.core.description import visible_text
from bot.core.diff.escapes import escape_invisible
from bot.core.findings.learned import Learned
from bot.core.findings.reproduction import Execution, Script
from bot.core.findings.tracker import FindingTracker
from bot.core.ledger.facts import Decided, ReproductionTried
from bot.core.ledger.state import Journal, Ledger
from bot.core.value import digest
from bot.model.meter import Meter
from bot.review.change_source import ChangeSource
from bot.review.dependencies import DependencyChecker
from bot.review.inputs import Document, ReviewInput
from bot.review.lessons import Briefing
from bot.review.result_cache import ResultCache
from bot.review.retrieval import Retriever
from bot.review.scope_index import ScopeIndex
from bot.review.segments import Segmenter
from bot.source.config_file import without_secrets
from bot.source.exclusions import apply_exclusions
from bot.source.git.snapshot import Snapshot
from bot.source.redaction import redact
from bot.source.rules import Rules, read_rules

_MOST_COMMITS = 30


class ReviewContext:
    """One run's input, source, scopes, journal and meter."""

    def __init__(self, snapshot: Snapshot, rules: Rules, limits: Limits, given: ReviewInput, ledger: Ledger) -> None:
        self.input = _redacted_input(given)
        self.limits = limits

        # What this run has recorded, and the way to call a model.
        decisions = [entry.fact for entry in given.history if isinstance(entry.fact, Decided | Learned)]
        self.journal = Journal(ledger, [*decisions, *given.so_far])
        self.state = self.journal.state
        self.meter = Meter(self.journal, limits, redact)

        # The change. The prepare stage fills in the scopes, and sets the capacity of a segment.
        self.scopes = ScopeIndex()
        self.segments = Segmenter(self.scopes, self.state, given.only)
        self.source = ChangeSource(snapshot, rules, has_scopes=self.scopes.has_file)
        self.retriever = Retriever(self.source, limits)

        # What earlier runs have left: the pull request's findings, and results to reuse.
        self.past = FindingTracker.of(entry.fact for entry in given.history)
        self.cache = ResultCache(ledger, self.source, is_enabled=not given.full)
        self.briefing = Briefing(self.past.learned, self.source, limits)

    def dependency_checker(self) -> DependencyChecker:
        return DependencyChecker(self.source, self.scopes, self.retriever, self.briefing.lessons_in_force)

    def reproduction_of(self, finding_id: str) -> ReproductionTried | None:
        """Returns how far a finding's reproduction has got, in this run or an earlier one."""
        return self.state.tracker.reproductions.get(finding_id) or self.past.reproductions.get(finding_id)

    def script_result(self, finding_id: str) -> tuple[Script, Execution] | None:
        """Returns a reproduced finding's script and its run on this head, if it passed or failed as predicted."""
        tried = self.reproduction_of(finding_id)
        if tried is None or tried.reproduction.status != "reproduced" or tried.reproduction.script is None:
            return None
        execution = tried.reproduction.execution_at(self.source.head)
        return (tried.reproduction.script, execution) if execution and execution.result != "other" else None

    def still_fails(self, finding_id: str) -> bool:
        known = self.script_result(finding_id)
        return known is not None and known[1].result == "failed_as_predicted"

    @property
    def outside_key(self) -> str:
        """The key for this run's findings that are in none of its scopes. They are reused with any of its results."""
        return digest("outside", self.journal.ledger.run_id)


async def open_review(
    snapshot: Snapshot, config: Config, limits: Limits, given: ReviewInput, ledger: Ledger
) -> ReviewContext:
    """Reads the repository's rules for a change, and returns the context for reviewing it."""
    paths = [path for change in snapshot.changes for path in (change.path, change.old_path)]
    rules = await read_rules(snapshot.rules, without_secrets(config), paths)
    return ReviewContext(await apply_exclusions(snapshot, rules), rules, limits, given, ledger)


def _redacted_input(given: ReviewInput) -> ReviewInput:
    """Makes the outside text fit for a model: no secrets, no hidden comments, and no invisible characters."""

    def clean(text: str) -> str:
        return escape_invisible(redact(text))

    return replace(
        given,
        title=clean(given.title),
        description=clean(visible_text(given.description)),
        commit_messages=[clean(visible_text(message)) for message in given.commit_messages[-_MOST_COMMITS:]],
        issues=[Document(clean(issue.name), clean(visible_text(issue.text))) for issue in given.issues],
        ci_results=[Document(clean(result.name), clean(result.text)) for result in given.ci_results],
    )
