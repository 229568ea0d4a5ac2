"""Turns reports, labels and the judge's answers into figures."""

from collections.abc import Mapping, Sequence
from typing import Literal

from bot.core.value import Value
from bot.core.verdict.report import FindingStatus, ReportedFinding
from bot.evaluation.cases import Bug, Case
from bot.evaluation.evidence import Opening, opening_of
from bot.evaluation.intervals import Mean, Share, mean, share
from bot.evaluation.judge import Match, label_ids
from bot.evaluation.trial import Trial


class ScoredBug(Value):
    """`proposed` holds the fates of the findings that match it but were not confirmed; `held`, one entry a span."""

    id: str
    label: Bug
    found: bool = False
    proposed: tuple[FindingStatus, ...] = ()
    held: tuple[bool, ...] = ()


class ScoredFinding(Value):
    """`same_as` names the labels that it matches, and is None until that is known."""

    finding: ReportedFinding
    inline: bool
    same_as: tuple[str, ...] | None
    judge_said: str = ""


class Cost(Value):
    calls: int
    request_bytes: int
    usd: float | None


class Result(Value):
    """A case that `failed` has no review. One that is `incomplete` lacks a part of it, or the judge's answer."""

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
    """None where there is nothing to count, or where it is unknown. The means are for a case that was reviewed."""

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


class Evaluation(Value):
    schema_version: Literal[1] = 1
    dry_run: bool
    model: str | None
    judge: str | None
    folder: str
    figures: Figures
    cases: tuple[Result, ...]


def failed(case: Case, problem: str) -> Result:
    """Its bugs count as missed, and its evidence as absent."""
    bugs = (
        ScoredBug(id=name, label=bug, held=(False,) * len(bug.evidence))
        for name, bug in zip(label_ids(case.bugs), case.bugs, strict=True)
    )
    return Result(id=case.id, state="failed", problems=(problem,), bugs=tuple(bugs))


def scored(case: Case, trial: Trial, matches: Mapping[str, Match], judge_problem: str | None = None) -> Result:
    report = trial.report
    findings = tuple(
        ScoredFinding(
            finding=finding,
            inline=finding.id in trial.inline,
            same_as=tuple(match.same_as) if (match := matches.get(finding.id)) else None if case.bugs else (),
            judge_said=match.reason if match else "",
        )
        for finding in (*report.findings, *report.other_findings)
    )
    openings = [Opening.of(text) for text in trial.openings]
    renamed = {file.old_path: file.path for file in report.files if file.status == "renamed"}
    bugs = []
    for name, bug in zip(label_ids(case.bugs), case.bugs, strict=True):
        fates = [each.finding.status for each in findings if name in (each.same_as or ())]
        opening = opening_of(bug.model_copy(update={"path": renamed.get(bug.path, bug.path)}), openings)
        proposed = tuple(dict.fromkeys(fate for fate in fates if fate != "open"))
        held = tuple(map(opening.holds, bug.evidence))
        bugs.append(ScoredBug(id=name, label=bug, found="open" in fates, proposed=proposed, held=held))
    problems = [] if report.estimate else [f"{each.text} {each.remedy}".strip() for each in report.problems]
    problems += [judge_problem] if judge_problem else []
    return Result(
        id=case.id,
        state="incomplete" if problems else "complete",
        effort=trial.effort,
        problems=tuple(problems),
        bugs=tuple(bugs),
        findings=findings,
        cost=_cost(trial),
    )


def _cost(trial: Trial) -> Cost:
    if estimate := trial.report.estimate:
        return Cost(calls=0, request_bytes=estimate.request_bytes, usd=None)
    prices = [call.cost_usd for call in trial.calls]
    usd = None if None in prices else sum(price or 0 for price in prices)
    return Cost(calls=len(trial.calls), request_bytes=sum(call.request_bytes for call in trial.calls), usd=usd)


def figures_of(results: Sequence[Result], *, dry_run: bool, judged: bool) -> Figures:
    bugs = [bug for result in results for bug in result.bugs]
    costs = [result.cost for result in results if result.cost]
    figures = Figures(
        evidence_in_first_request=share(held for bug in bugs if bug.label.cross_file for held in bug.held),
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
