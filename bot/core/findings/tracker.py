"""Derives each finding's status and severity from the facts. `lifecycle.py` describes the states."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from bot.core.findings import identity
from bot.core.findings.finding import Finding, Severity, graver, most_severe_first, reaches
from bot.core.findings.learned import Dismissal, Learned, Lesson
from bot.core.ledger.facts import CommentPosted, Decided, Fact, FindingProposed, ReproductionTried, VerdictGiven

FindingStatus = Literal[
    "open",
    "fixed",
    "refuted",
    "dismissed",
    "uncertain",
    "unverified",
    "pre_existing",
    "unlocatable",
    "duplicate",
    "waived",
]
# The verifier has closed it.
REJECTED: tuple[FindingStatus, ...] = ("refuted", "pre_existing", "fixed")
# The review did what it could, and still cannot say whether it is a fault.
INCONCLUSIVE: tuple[FindingStatus, ...] = ("uncertain", "unlocatable")
# Neither confirmed nor closed. A serious finding with such a status keeps a review from passing.
UNDECIDED: tuple[FindingStatus, ...] = ("unverified", *INCONCLUSIVE)


@dataclass(frozen=True, slots=True)
class TrackedFinding:
    """A finding with its latest proposal's flags, and the verdict given since."""

    finding: Finding
    # The key of the result that it is reused with.
    result_key: str
    is_confirmed_earlier: bool
    verdict: VerdictGiven | None = None
    # If it was recovered from our comment: the head at which that comment was posted.
    recovered_head: str = ""

    @property
    def is_recovered(self) -> bool:
        return bool(self.recovered_head)

    @property
    def lacks_quote(self) -> bool:
        """Whether it was recovered from a comment, which gives line numbers but no source."""
        return self.is_recovered and self.finding.has_lines and not self.finding.quote

    @property
    def is_supported(self) -> bool:
        return self.verdict is not None and self.verdict.verdict == "supported"

    @property
    def names_waiver(self) -> bool:
        """Whether its verdict names a lesson that waives it, which may have been forgotten since."""
        return self.verdict is not None and bool(self.verdict.waived_by)

    @property
    def severity(self) -> Severity:
        """The severity that counts: that of a supporting verdict, or else the one that it had before."""
        given = self.verdict.severity if self.verdict else None
        if self.is_supported:
            return given or self.finding.severity
        before = self.finding.earlier_severity or self.finding.severity
        return graver(before, given) if given and self.verdict and self.verdict.verdict == "uncertain" else before

    def is_judged_graver_than(self, severity: Severity) -> bool:
        """Whether the severity that counts is above this one. A claim that no verifier has seen yet does not count."""
        is_only_claimed = self.own_status == "unverified" and self.finding.earlier_severity is None
        return not is_only_claimed and not reaches(severity, self.severity)

    @property
    def judged(self) -> Finding:
        """The finding with the severity that counts."""
        return self.finding.model_copy(update={"severity": self.severity})

    @property
    def duplicate_of(self) -> str | None:
        """The id of the finding that this one repeats, according to the verifier, the reviewer or its wording.

        One that was confirmed earlier stays where it has been shown: in its own thread, or in that of its original.
        """
        if self.is_confirmed_earlier:
            return self.finding.place_of
        if self.verdict and (self.verdict.duplicate_of or self.verdict.distinct):
            return self.verdict.duplicate_of
        return self.finding.place_of or self.finding.likely_duplicate_of

    @property
    def own_status(self) -> FindingStatus:
        """Its status before decisions and duplicates are taken into account."""
        if self.finding.is_unlocatable:
            return "unlocatable"
        if self.verdict is None:
            return "open" if self.is_confirmed_earlier or not self.finding.needs_verdict else "unverified"
        if self.verdict.verdict == "uncertain":
            return "open" if self.is_confirmed_earlier else "uncertain"
        if self.verdict.verdict == "supported":
            return "open" if self.verdict.introduced else "pre_existing"
        return self.verdict.verdict


@dataclass
class FindingTracker:
    """The findings of one run, or of a whole pull request, as a fold over facts. Each dict is keyed by finding id."""

    findings: dict[str, TrackedFinding] = field(default_factory=dict)
    # The latest dismissal or withdrawal, whether or not it still applies.
    decisions: dict[str, Decided] = field(default_factory=dict)
    comments: dict[str, CommentPosted] = field(default_factory=dict)
    learned: Learned = field(default_factory=Learned)
    # Kept apart from the findings, since a reproduction outlasts proposals and verdicts.
    reproductions: dict[str, ReproductionTried] = field(default_factory=dict)

    @classmethod
    def of(cls, facts: Iterable[Fact]) -> "FindingTracker":
        tracker = cls()
        for fact in facts:
            tracker.apply(fact)
        return tracker

    def apply(self, fact: Fact) -> None:
        match fact:
            case FindingProposed():
                self.findings[fact.finding.id] = TrackedFinding(
                    fact.finding, fact.key, is_confirmed_earlier=fact.earlier, recovered_head=fact.confirmed_at
                )
            case VerdictGiven() if fact.finding in self.findings:
                self.findings[fact.finding] = replace(self.findings[fact.finding], verdict=fact)
            case ReproductionTried():
                self.reproductions[fact.finding] = fact
            case Decided(action="dismiss" | "withdraw"):
                self.decisions[fact.subject] = fact
            case Decided(action="reinstate"):
                self.decisions.pop(fact.subject, None)
            case CommentPosted():
                self.comments[fact.finding] = fact
            case Learned():
                self.learned = fact

    @property
    def dismissals(self) -> dict[str, Decided]:
        """The dismissals and withdrawals that apply."""
        return {name: decision for name in self.decisions if (decision := self.dismissal_of(name))}

    def dismissal_of(self, finding_id: str) -> Decided | None:
        """Returns a finding's dismissal or withdrawal, unless it is judged graver than the person saw it."""
        decision, tracked = self.decisions.get(finding_id), self.findings.get(finding_id)
        if decision and decision.severity and tracked and tracked.is_judged_graver_than(decision.severity):
            return None
        return decision

    def inherited_dismissal_of(self, finding_id: str) -> Dismissal | None:
        """Returns the repository's dismissal that closes a finding which has no decision of its own."""
        if not self.learned.dismissals or self.dismissal_of(finding_id):
            return None
        tracked = self.findings[finding_id]
        if tracked.own_status not in ("open", *INCONCLUSIVE):
            return None
        named, is_told_apart = (verdict.dismissed_as, verdict.distinct) if (verdict := tracked.verdict) else ("", False)
        return self.learned.dismissal_for(tracked.judged, named=named, is_told_apart=is_told_apart)

    def waiver_of(self, finding_id: str) -> Lesson | None:
        """Returns the lesson that the verifier named for a finding, if it is still in force and may waive that."""
        tracked = self.findings[finding_id]
        lesson = self.learned.lesson(tracked.verdict.waived_by) if tracked.verdict else None
        if lesson is None or tracked.own_status not in ("open", "uncertain"):
            return None
        return lesson if lesson.may_waive(tracked.finding) and lesson.may_waive(tracked.judged) else None

    def is_set_aside(self, finding_id: str) -> bool:
        """Whether what the repository has learned closes a finding. False also for an id that is not known."""
        if finding_id not in self.findings or self.dismissal_of(finding_id):
            return False
        return bool(self.inherited_dismissal_of(finding_id) or self.waiver_of(finding_id))

    def status(self, finding_id: str) -> FindingStatus:
        if decision := self.dismissal_of(finding_id):
            return "dismissed" if decision.action == "dismiss" else "refuted"
        if self.inherited_dismissal_of(finding_id):
            return "dismissed"
        if self.waiver_of(finding_id):
            return "waived"
        tracked = self.findings[finding_id]
        status = tracked.own_status
        if status == "fixed" and self.further_places(finding_id):
            return "open"
        return "duplicate" if self._covering(tracked) else status

    def further_places(self, finding_id: str) -> list[TrackedFinding]:
        """Returns the duplicates of a finding that are on other lines, the most severe first."""
        places = [each for each in self.findings.values() if each.duplicate_of and self.listed_in(each) == finding_id]
        return sorted(places, key=lambda place: most_severe_first(place.judged))

    def listed_in(self, tracked: TrackedFinding) -> str | None:
        """Returns the id of the open finding of which this one is a further place, if there is one."""
        original = self._covering(tracked)
        if original is None or self.dismissal_of(original.finding.id) or self.is_set_aside(original.finding.id):
            return None
        is_elsewhere = tracked.is_confirmed_earlier or not identity.shares_lines(tracked.finding, original.finding)
        return original.finding.id if is_elsewhere else None

    def is_confirmed(self, finding_id: str) -> bool:
        """Whether a finding is open, a further place of one that is, or would be open if it were not set aside."""
        if self.is_set_aside(finding_id):
            return self.findings[finding_id].own_status == "open"
        return self.is_open(finding_id) or self.listed_in(self.findings[finding_id]) is not None

    def for_next_run(self, finding_id: str) -> Finding:
        """Returns a finding with what must outlast its verdict: its severity, and where it is listed."""
        tracked = self.findings[finding_id]
        place_of = None if self.is_open(finding_id) else self.listed_in(tracked) or tracked.finding.place_of
        return tracked.finding.model_copy(update={"earlier_severity": tracked.severity, "place_of": place_of})

    def is_open(self, finding_id: str) -> bool:
        """False also for an id that is not known."""
        return finding_id in self.findings and self.status(finding_id) == "open"

    def with_status(self, *wanted: FindingStatus) -> list[TrackedFinding]:
        return [tracked for finding_id, tracked in self.findings.items() if self.status(finding_id) in wanted]

    def should_carry_over(self, finding_id: str) -> bool:
        """Whether the next run needs to know this finding of the model's.

        A withdrawn finding is needed, since it may be reinstated. One that a review's own verifier refuted is not.
        """
        if self.dismissal_of(finding_id):
            return True
        return self.findings[finding_id].own_status not in ("refuted", "pre_existing", "unlocatable")

    def forget_rejections(self) -> None:
        """Drops each verdict by which the verifier closed a finding, so that it is verified again."""
        for tracked in self.with_status(*REJECTED):
            if tracked.finding.needs_verdict:
                self.findings[tracked.finding.id] = replace(tracked, verdict=None)

    def with_history(self, past: "FindingTracker") -> "FindingTracker":
        """Returns this run's findings together with the decisions and open findings of earlier runs.

        So a finding stays open even through a run that never got as far as looking at it.
        """
        findings = {}
        for finding_id in filter(past.is_confirmed, past.findings):
            finding = past.for_next_run(finding_id)
            findings[finding_id] = replace(past.findings[finding_id], finding=finding, is_confirmed_earlier=True)
        for finding_id, own in self.findings.items():
            earlier = findings.get(finding_id)
            # Our comment proves that it was confirmed, even if this run's record stops short of that.
            is_proved_by_comment = earlier is not None and earlier.is_recovered and not own.is_confirmed_earlier
            if not is_proved_by_comment:
                findings[finding_id] = own
        # Why an earlier run could not try a finding says nothing about this run.
        results = {name: each for name, each in past.reproductions.items() if each.reproduction.status != "unavailable"}
        decisions, reproductions = past.decisions | self.decisions, results | self.reproductions
        return FindingTracker(findings, decisions, learned=past.learned, reproductions=reproductions)

    def _covering(self, tracked: TrackedFinding) -> TrackedFinding | None:
        """Returns the finding that covers a duplicate: its original, or what covers that in turn.

        Findings that name each other cover nothing, so that one fault cannot vanish between them.
        """
        chain = [tracked]
        while following := self.findings.get(chain[-1].duplicate_of or ""):
            if any(following.finding.id == each.finding.id for each in chain):
                return None
            chain.append(following)
        original = chain.pop()
        for duplicate in reversed(chain):
            if not self._covers(original, duplicate):
                original = duplicate
        return None if original is tracked else original

    def _covers(self, original: TrackedFinding, duplicate: TrackedFinding) -> bool:
        """Whether an original stands for a confirmed duplicate. It must be at least as severe, and open or dismissed.

        A dismissal or a waiver covers it only on the same lines, and only if the verifier names it a duplicate or it
        has the very same title. A place that is already listed stays so when the first place is fixed, and is closed
        only by a dismissal or a waiver of its own.
        """
        name = duplicate.finding.id
        if duplicate.own_status != "open" or self.dismissal_of(name) or self.is_set_aside(name):
            return False
        is_as_severe = reaches(original.severity, duplicate.severity)
        if self.waiver_of(original.finding.id) and duplicate.finding.severity == "critical":
            return False
        decision = self.dismissal_of(original.finding.id)
        if decision or self.is_set_aside(original.finding.id):
            is_named = bool(duplicate.verdict and duplicate.verdict.duplicate_of)
            has_same_title = duplicate.finding.title == original.finding.title
            is_same = (is_named or has_same_title) and identity.shares_lines(duplicate.finding, original.finding)
            is_withdrawn = decision is not None and decision.action == "withdraw"
            return not is_withdrawn and is_as_severe and is_same and not duplicate.is_confirmed_earlier
        if original.own_status == "fixed":
            return duplicate.is_confirmed_earlier and original.is_confirmed_earlier
        return original.own_status == "open" and is_as_severe
