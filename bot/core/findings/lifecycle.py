"""Where each finding stands: a fold over proposals, verdicts and decisions."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from bot.core.findings.finding import Finding, reaches
from bot.core.ledger.facts import CommentPosted, Decided, Fact, FindingProposed, VerdictGiven
from bot.core.verdict.report import FindingStatus


@dataclass(frozen=True, slots=True)
class TrackedFinding:
    finding: Finding
    scope_key: str
    earlier: bool
    verdict: VerdictGiven | None = None
    confirmed_at: str = ""

    @property
    def repeats(self) -> str | None:
        """The id of the finding that this one says again, by the verifier's word or else by its wording."""
        if self.verdict and (self.verdict.duplicate_of or self.verdict.distinct):
            return self.verdict.duplicate_of
        return self.finding.twin


@dataclass
class FindingTracker:
    """The findings of one run, or of a whole pull request."""

    cases: dict[str, TrackedFinding] = field(default_factory=dict)
    dismissals: dict[str, Decided] = field(default_factory=dict)
    comments: dict[str, CommentPosted] = field(default_factory=dict)

    @classmethod
    def of(cls, facts: Iterable[Fact]) -> "FindingTracker":
        tracker = cls()
        for fact in facts:
            tracker.apply(fact)
        return tracker

    def apply(self, fact: Fact) -> None:
        match fact:
            case FindingProposed():
                self.cases[fact.finding.id] = TrackedFinding(
                    fact.finding, fact.key, fact.earlier, None, fact.confirmed_at
                )
            case VerdictGiven() if fact.finding in self.cases:
                self.cases[fact.finding] = replace(self.cases[fact.finding], verdict=fact)
            case Decided(action="dismiss" | "withdraw"):
                self.dismissals[fact.subject] = fact
            case Decided(action="reinstate"):
                self.dismissals.pop(fact.subject, None)
            case CommentPosted():
                self.comments[fact.finding] = fact

    def status(self, finding_id: str) -> FindingStatus:
        if decision := self.dismissals.get(finding_id):
            return "dismissed" if decision.action == "dismiss" else "refuted"
        case = self.cases[finding_id]
        status = _judged(case)
        return "duplicate" if status == "open" and self._is_covered(case) else status

    def forget_rejections(self) -> None:
        """Takes back each verdict that closed a finding of the model's, so that it is checked again."""
        for case in self.with_status("refuted", "pre_existing", "fixed"):
            if case.finding.needs_verdict:
                self.cases[case.finding.id] = replace(case, verdict=None)

    def with_status(self, *wanted: FindingStatus) -> list[TrackedFinding]:
        return [case for name, case in self.cases.items() if self.status(name) in wanted]

    def _is_covered(self, case: TrackedFinding) -> bool:
        """Whether a duplicate yields to its original, which must be at least as severe, and open or dismissed.

        A dismissal covers it only if the verifier names it a duplicate, or it has the very same title.
        """
        original = self.cases.get(case.repeats or "")
        if original is None or case.earlier or (original.repeats and not original.earlier):
            return False
        if not reaches(original.finding.severity, case.finding.severity):
            return False
        if decision := self.dismissals.get(original.finding.id):
            is_named = bool(case.verdict and case.verdict.duplicate_of)
            return decision.action == "dismiss" and (is_named or case.finding.title == original.finding.title)
        return _judged(original) == "open"


def _judged(case: TrackedFinding) -> FindingStatus:
    verdict = case.verdict
    if case.finding.unlocatable:
        return "unlocatable"
    if verdict is None:
        return "open" if case.earlier or not case.finding.needs_verdict else "unverified"
    if verdict.verdict == "uncertain":
        return "open" if case.earlier else "uncertain"
    if verdict.verdict == "supported":
        return "open" if verdict.introduced else "pre_existing"
    return verdict.verdict
