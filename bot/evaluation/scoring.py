"""Turns reports, labels and the judge's answers into figures.

The classes here are the output of `diffproof eval --format json`, so their fields keep their names.
"""

from collections.abc import Mapping, Sequence
from typing import Literal

from bot.core.findings.tracker import FindingStatus
from bot.core.value import Value
from bot.core.verdict.report import ReportedFinding
from bot.evaluation.case_review import CaseReview
from bot.evaluation.cases import Bug, Case
from bot.evaluation.evidence import FirstRequest, first_request_for
from bot.evaluation.intervals import Mean, Share, mean, share
from bot.evaluation.judge import Match, label_ids


class ScoredBug(Value):
    """A label, and what the review made of it."""

    id: str
    label: Bug
    found: bool = False
    # The statuses of the findings that match it but were not confirmed.
    proposed: tuple[FindingStatus, ...] = ()
    # For each span of the label's evidence, whether the first request showed it.
    held: tuple[bool, ...] = ()


class ScoredFinding(Value):
    """A finding, and the labels that it matches."""

    finding: ReportedFinding
    inline: bool
    # The ids of the labels. None if the case has labels, but no judge has compared the finding with them.
    same_as: tuple[str, ...] | None
    judge_said: str = ""


class Cost(Value):
    calls: int
    request_bytes: int
    usd: float | None
    # The most that calls with no reported tokens can have cost. It is no part of `usd`.
    reserved_usd: float = 0


class CaseResult(Value):
    """The result of one case.

    A case that `failed` has no review. One that is `incomplete` lacks a part of the review, or the judge's answer.
    """

    id: str
    state: Literal["complete", "incomplete", "failed"]
    effort: str | None = None
    problems: tuple[str, ...] = ()
    bugs: tuple[ScoredBug, ...] = ()
    findings: tuple[ScoredFinding, ...] = ()
    cost: Cost | None = None
    page: str | None = None

    @property
    def confirmed(self) -> list[ScoredFinding]:
        return [each for each in self.findings if each.finding.status == "open"]


class Figures(Value):
    """The figures over all cases. One is None if there is nothing to count, or if it is unknown.

    The means count only the cases that were reviewed.
    """

    evidence_in_first_request: Share | None
    request_bytes: Mean | None
    bugs_found: Share | None = None
    bugs_proposed_but_not_confirmed: Share | None = None
    findings_matching_no_label: Share | None = None
    inline_findings_matching_no_label: Share | None = None
    clean_changes_with_findings: Share | None = None
    findings_on_clean_changes: Mean | None = None
    model_calls: Mean | None = None
    cost_usd: Mean | None = None
    reserved_usd: float | None = None


class Evaluation(Value):
    schema_version: Literal[1] = 1
    dry_run: bool
    model: str | None
    judge: str | None
    folder: str
    figures: Figures
    cases: tuple[CaseResult, ...]


def failed_result(case: Case, problem: str) -> CaseResult:
    """Returns the result of a case that could not be reviewed. Its bugs count as missed, and its evidence as absent."""
    bugs = (
        ScoredBug(id=name, label=bug, held=tuple(False for _ in bug.evidence))
        for name, bug in zip(label_ids(case.bugs), case.bugs, strict=True)
    )
    return CaseResult(id=case.id, state="failed", problems=(problem,), bugs=tuple(bugs))


def score_case(
    case: Case, review: CaseReview, matches: Mapping[str, Match], judge_problem: str | None = None
) -> CaseResult:
    """Compares a review with its case's labels. `matches` are the judge's answers, by the finding's id."""
    report = review.report
    findings = tuple(
        _score_finding(finding, matches.get(finding.id), case, is_inline=finding.id in review.inline)
        for finding in (*report.findings, *report.other_findings)
    )
    problems = []
    # A dry run always reports that nothing was reviewed, which is no problem here.
    if not report.estimate:
        problems += [f"{each.text} {each.remedy}".strip() for each in report.problems]
    if judge_problem:
        problems.append(judge_problem)
    return CaseResult(
        id=case.id,
        state="incomplete" if problems else "complete",
        effort=review.effort,
        problems=tuple(problems),
        bugs=_score_bugs(case, review, findings),
        findings=findings,
        cost=_cost(review),
    )


def _score_finding(finding: ReportedFinding, match: Match | None, case: Case, is_inline: bool) -> ScoredFinding:
    if match:
        return ScoredFinding(finding=finding, inline=is_inline, same_as=tuple(match.same_as), judge_said=match.reason)
    # On a clean change, it takes no judge to know that a finding matches no label.
    return ScoredFinding(finding=finding, inline=is_inline, same_as=None if case.bugs else ())


def _score_bugs(case: Case, review: CaseReview, findings: Sequence[ScoredFinding]) -> tuple[ScoredBug, ...]:
    first_requests = [FirstRequest.parse(text) for text in review.first_requests]
    # A scope names a renamed file by its new path, on both sides.
    new_paths = {file.old_path: file.path for file in review.report.files if file.status == "renamed"}
    bugs = []
    for name, bug in zip(label_ids(case.bugs), case.bugs, strict=True):
        statuses = [each.finding.status for each in findings if name in (each.same_as or ())]
        unconfirmed = tuple(dict.fromkeys(status for status in statuses if status != "open"))
        request = first_request_for(bug.model_copy(update={"path": new_paths.get(bug.path, bug.path)}), first_requests)
        shown = tuple(request.contains(span) for span in bug.evidence)
        bugs.append(ScoredBug(id=name, label=bug, found="open" in statuses, proposed=unconfirmed, held=shown))
    return tuple(bugs)


def _cost(review: CaseReview) -> Cost:
    if estimate := review.report.estimate:
        return Cost(calls=0, request_bytes=estimate.request_bytes, usd=None)
    prices = [call.cost_usd for call in review.calls if not call.cost_is_upper_bound]
    return Cost(
        calls=len(review.calls),
        request_bytes=sum(call.request_bytes for call in review.calls),
        usd=None if None in prices else sum(price or 0 for price in prices),
        reserved_usd=sum(call.cost_usd or 0 for call in review.calls if call.cost_is_upper_bound),
    )


def cross_file_evidence(bugs: Sequence[ScoredBug]) -> list[bool]:
    """Returns, for each evidence span of the cross-file bugs, whether the first request showed it."""
    shown: list[bool] = []
    for bug in bugs:
        if bug.label.cross_file:
            shown += bug.held
    return shown


def compute_figures(results: Sequence[CaseResult], *, dry_run: bool, judged: bool) -> Figures:
    """Returns the figures over all cases. Those that need a model or a judge are left out if there was none."""
    bugs = [bug for result in results for bug in result.bugs]
    costs = [result.cost for result in results if result.cost]
    figures = Figures(
        evidence_in_first_request=share(cross_file_evidence(bugs)),
        request_bytes=mean([cost.request_bytes for cost in costs]),
    )
    if dry_run:
        return figures
    # A clean change that was not reviewed to its end has not shown that it gets no finding.
    clean = [len(each.confirmed) for each in results if not each.bugs and (each.state == "complete" or each.confirmed)]
    prices = [cost.usd for cost in costs if cost.usd is not None]
    more = {
        "clean_changes_with_findings": share(map(bool, clean)),
        "findings_on_clean_changes": mean(clean),
        "model_calls": mean([cost.calls for cost in costs]),
        "cost_usd": mean(prices) if len(prices) == len(costs) else None,
        "reserved_usd": sum(cost.reserved_usd for cost in costs),
    }
    if judged:
        confirmed = [each for result in results for each in result.confirmed]
        more |= {
            "bugs_found": share(bug.found for bug in bugs),
            "bugs_proposed_but_not_confirmed": share(bool(bug.proposed) and not bug.found for bug in bugs),
            "findings_matching_no_label": share(not each.same_as for each in confirmed),
            "inline_findings_matching_no_label": share(not each.same_as for each in confirmed if each.inline),
        }
    return figures.model_copy(update=more)
