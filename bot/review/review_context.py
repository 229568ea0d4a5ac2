"""What all stages of one run share: the source, the rules, the journal and the meter."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile

from bot.context import Symbols
from bot.core.config.limits import Limits
from bot.core.config.schema import Config
from bot.core.description import visible_text
from bot.core.diff.change import FileChange
from bot.core.diff.escapes import escape_invisible
from bot.core.diff.name_index import NameIndex
from bot.core.diff.scope import Scope
from bot.core.diff.text import Excerpt, Side, Text
from bot.core.findings.finding import Finding, Span
from bot.core.findings.lifecycle import FindingTracker
from bot.core.ledger.facts import Decided
from bot.core.ledger.fingerprint import SourceFingerprint
from bot.core.ledger.state import Journal, Ledger
from bot.core.value import digest
from bot.model.meter import Meter
from bot.review.inputs import Document, ReviewInput
from bot.source.exclusions import apply_exclusions
from bot.source.git.snapshot import Snapshot
from bot.source.redaction import redact
from bot.source.rules import Rules, read_rules


class ReviewContext:
    def __init__(self, snapshot: Snapshot, rules: Rules, limits: Limits, brief: ReviewInput, ledger: Ledger) -> None:
        self.snapshot = snapshot
        self.rules = rules
        self.limits = limits
        self.brief = _redacted(brief)
        decisions = [entry.fact for entry in brief.history if isinstance(entry.fact, Decided)]
        self.journal = Journal(ledger, [*decisions, *brief.so_far])
        self.state = self.journal.state
        self.meter = Meter(self.journal, limits, redact)
        self.symbols = Symbols(snapshot, self.is_excluded)
        self.changes = {change.path: change for change in snapshot.changes}
        self._new_paths = {change.old_path: change.path for change in snapshot.changes if change.status == "renamed"}
        self.scopes: dict[str, Scope] = {}
        self.scopes_by_path: dict[str, list[Scope]] = defaultdict(list)
        self.change_hash = ""
        self.names = NameIndex()
        # The findings of the pull request's earlier runs.
        self.past = FindingTracker.of(entry.fact for entry in brief.history)
        self._pinned: dict[SourceFingerprint, Sequence[str] | None] = {}
        self._nearest: dict[tuple[str, Side, int, int], list[Scope]] = {}

    def lay_out(self, scopes: Iterable[Scope]) -> None:
        for scope in scopes:
            self.scopes[scope.id] = scope
            self.scopes_by_path[scope.path].append(scope)
        self._nearest.clear()
        self.change_hash = digest([scope.key for scope in self.scopes.values()])

    @property
    def outside_key(self) -> str:
        """The key of this run's findings that lie in none of its scopes. They travel with all of its results."""
        return digest("outside", self.journal.ledger.run_id)

    def scopes_with_id(self, item: str) -> list[Scope]:
        """Returns the scope with this id in a list, which is empty for an item of synthesis."""
        return [self.scopes[item]] if item in self.scopes else []

    def is_excluded(self, path: str) -> bool:
        change = self.changes.get(path) or FileChange(path, path, "modified", None, None, None, None)
        return self.rules.exclusion(replace(change, old_path=path)) is not None

    def current_path(self, path: str, side: Side) -> str:
        """A renamed file goes by its new path on both sides."""
        path = path.removeprefix("./")
        if path in self.changes or (side == "new" and path in self.snapshot.new.entries):
            return path
        return self._new_paths.get(path, path)

    async def text(self, path: str, side: Side) -> Text | None:
        """None for what the config ignores, which no quote or request may bring to the model."""
        change = self.changes.get(path)
        stored_at = change.old_path if change and side == "old" else path
        # A file that moves into an ignored path is reviewed one last time, so its edits can be quoted.
        is_reviewed = side == "new" and bool(self.scopes_by_path.get(path))
        if self.rules.is_ignored(stored_at) and not is_reviewed:
            return None
        return await self.snapshot.tree(side).text(stored_at)

    def scopes_near(self, span: Span) -> list[Scope]:
        """The scopes of the span's file, nearest first."""
        if (place := (span.path, span.side, span.start, span.end)) not in self._nearest:
            scopes = self.scopes_by_path.get(span.path, ())
            self._nearest[place] = sorted(scopes, key=lambda scope: scope.distance(span.side, span.start, span.end))
        return self._nearest[place]

    def scopes_holding(self, finding: Finding) -> list[Scope]:
        """Returns the scopes whose changed lines a finding is on. One about a whole file is on all of its scopes."""
        scopes = self.scopes_near(finding)
        if finding.unlocatable or not finding.start:
            return scopes
        return list(takewhile(lambda scope: scope.distance(finding.side, finding.start, finding.end) == 0, scopes))

    def shown_with(self, finding: Span) -> list[Scope]:
        """Returns the scopes that the verifier is shown with a finding."""
        return self.scopes_near(finding)[: 1 if finding.start else 4]

    async def holds(self, basis: Iterable[SourceFingerprint]) -> bool:
        """Whether all the lines that a result rested on are still there."""
        return await self.lines_of(basis) is not None

    async def lines_of(self, basis: Iterable[SourceFingerprint]) -> list[str] | None:
        """Returns the lines that a result rested on, or None if any of them has changed."""
        found: list[str] = []
        for pin in basis:
            if pin not in self._pinned:
                text = await self.text(pin.path, pin.side)
                self._pinned[pin] = None if text is None else pin.find_in(text)
            if (lines := self._pinned[pin]) is None:
                return None
            found += lines
        return found


async def open_review(
    snapshot: Snapshot, config: Config, limits: Limits, brief: ReviewInput, ledger: Ledger
) -> ReviewContext:
    paths = [path for change in snapshot.changes for path in (change.path, change.old_path)]
    rules = await read_rules(snapshot.rules, redacted_config(config), paths)
    return ReviewContext(await apply_exclusions(snapshot, rules), rules, limits, brief, ledger)


def fingerprints_of(sources: Iterable[Excerpt | Span]) -> tuple[SourceFingerprint, ...]:
    return tuple(
        dict.fromkeys(
            SourceFingerprint.of(source.path, source.side, lines)
            for source in sources
            if source.start and (lines := source.lines if isinstance(source, Excerpt) else source.quote.split("\n"))
        )
    )


def redacted_config(config: Config) -> Config:
    paths = tuple(rule.model_copy(update={"instructions": redact(rule.instructions)}) for rule in config.paths)
    return config.model_copy(update={"instructions": redact(config.instructions), "paths": paths})


def _redacted(brief: ReviewInput) -> ReviewInput:
    """Makes the outside text fit for a model: no secrets, no hidden comments, and no invisible characters."""

    def shown(text: str) -> str:
        return escape_invisible(redact(text))

    return replace(
        brief,
        title=shown(brief.title),
        description=shown(visible_text(brief.description)),
        issues=[Document(shown(issue.name), shown(visible_text(issue.text))) for issue in brief.issues],
        ci_results=[Document(shown(result.name), shown(result.text)) for result in brief.ci_results],
    )
