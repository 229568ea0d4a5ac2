"""Renders the figures as text, and a page in Markdown for each case."""

from collections import Counter
from collections.abc import Iterator

from bot.core.findings.finding import Span
from bot.core.verdict.report import Report
from bot.evaluation.cases import Lines
from bot.evaluation.intervals import Mean, Share
from bot.evaluation.scoring import CaseResult, Evaluation, ScoredBug, ScoredFinding, cross_file_evidence
from bot.render import sanitize


def evaluation_text(evaluation: Evaluation) -> str:
    """Returns what `diffproof eval` prints: some lines for each case, and then the figures."""
    states = ", ".join(f"{n} {state}" for state, n in Counter(case.state for case in evaluation.cases).items())
    efforts = "/".join(sorted({case.effort for case in evaluation.cases if case.effort})) or "none"
    how = "Dry run: nothing was sent." if evaluation.dry_run else f"Model {evaluation.model}, effort {efforts}."
    rows = _figure_rows(evaluation)
    width = max(len(name) for name, _ in rows)
    lines = [
        *(line for case in evaluation.cases for line in _case_lines(case, evaluation)),
        "",
        f"Cases: {states}. {how} Brackets hold 95% intervals.",
        *(f"  {name:<{width}}  {figure}" for name, figure in rows),
        "",
    ]
    if not evaluation.dry_run:
        unjudged = "Nothing is matched yet: read each case's labels beside its findings, or give --judge MODEL."
        lines.append(f"Findings were matched to labels by {evaluation.judge}." if evaluation.judge else unjudged)
    return "\n".join(map(sanitize.escape_to_one_line, [*lines, f"A page for each case is in {evaluation.folder}"]))


def _figure_rows(evaluation: Evaluation) -> list[tuple[str, str]]:
    figures = evaluation.figures
    evidence = ("Evidence in the first request", _share_text(figures.evidence_in_first_request))
    if evaluation.dry_run:
        return [evidence, ("Bytes of the first requests", _mean_text(figures.request_bytes, ",.0f"))]
    matched = [
        ("Bugs found, confirmed", _share_text(figures.bugs_found)),
        ("Bugs proposed, not confirmed", _share_text(figures.bugs_proposed_but_not_confirmed)),
        ("Findings that match no label", _share_text(figures.findings_matching_no_label)),
        ("Inline findings that match no label", _share_text(figures.inline_findings_matching_no_label)),
    ]
    reserved = [("Calls with no reported tokens", f"up to US${figures.reserved_usd or 0:.3f} more")]
    return [
        *(matched if evaluation.judge else []),
        ("Clean changes with a finding", _share_text(figures.clean_changes_with_findings)),
        ("Findings on clean changes", _mean_text(figures.findings_on_clean_changes, ".2f")),
        evidence,
        ("Model calls", _mean_text(figures.model_calls, ".1f")),
        ("Bytes sent", _mean_text(figures.request_bytes, ",.0f")),
        ("US$", _mean_text(figures.cost_usd, ".3f") if figures.cost_usd else "unknown"),
        *(reserved if figures.reserved_usd else []),
    ]


def _share_text(share: Share | None) -> str:
    if share is None:
        return "nothing to count"
    return f"{share.count} of {share.of}, {share.value:.0%} [{share.low:.0%} to {share.high:.0%}]"


def _mean_text(mean: Mean | None, form: str) -> str:
    if mean is None:
        return "nothing to count"
    total = f"{mean.total:,.0f}" if mean.total.is_integer() else f"{mean.total:{form}}"
    return f"{total} in all, {mean.value:{form}} a case [{mean.low:{form}} to {mean.high:{form}}]"


def _case_lines(case: CaseResult, evaluation: Evaluation) -> Iterator[str]:
    shown = cross_file_evidence(case.bugs)
    evidence = f", evidence {sum(shown)} of {len(shown)}" if shown else ""
    size = f", {case.cost.request_bytes:,} bytes" if case.cost else ""
    yield f"{case.id}: {case.state}{evidence}{size}"
    yield from (f"  {problem}" for problem in case.problems)
    if not evaluation.dry_run:
        for bug in case.bugs:
            summary = "" if bug.found else f": {bug.label.summary}"
            yield f"  {bug.id} {_bug_outcome(bug, bool(evaluation.judge))}, {_location(bug.label)}{summary}"
        for each in case.findings:
            yield f"  finding ({_finding_tags(each)}), {_location(each.finding)}: {each.finding.title}"


def _bug_outcome(bug: ScoredBug, judged: bool) -> str:
    if not judged:
        return "label"
    if bug.found:
        return "found"
    return f"MISSED (proposed, then {' and '.join(map(_status_text, bug.proposed))})" if bug.proposed else "MISSED"


def _finding_tags(each: ScoredFinding) -> str:
    """Returns a finding's description, such as "confirmed, high, inline, is b1"."""
    tags = [_status_text(each.finding.status), each.finding.severity]
    if each.inline:
        tags.append("inline")
    if each.same_as:
        tags.append(f"is {' and '.join(each.same_as)}")
    elif each.same_as is not None:
        tags.append("no label")
    return ", ".join(tags)


def _status_text(status: str) -> str:
    return "confirmed" if status == "open" else status.replace("_", "-")


def _location(lines: Lines | Span) -> str:
    return f"{lines.path}:{lines.start}-{lines.end}{' (old)' if lines.side == 'old' else ''}"


def case_page(case: CaseResult, report: Report, judged: bool) -> str:
    """Returns a page with each label and whether it was found, and each finding with its verdict and match."""
    parts = [f"# {sanitize.code(case.id)}: {case.state}", *map(sanitize.line, case.problems)]
    for bug in case.bugs:
        parts += [
            f"## {bug.id} {_bug_outcome(bug, judged)}, {sanitize.code(_location(bug.label))}",
            sanitize.prose(bug.label.summary),
        ]
        for span, is_shown in zip(bug.label.evidence, bug.held, strict=True):
            verb = "is" if is_shown else "is NOT"
            parts.append(f"- {sanitize.code(_location(span))} {verb} in the first request")
    for each in case.findings:
        parts += _finding_parts(each)
    if report.limitations:
        parts += ["## What the reviewer could not check", *(f"- {sanitize.line(text)}" for text in report.limitations)]
    return "\n\n".join(parts) + "\n"


def _finding_parts(each: ScoredFinding) -> list[str]:
    finding = each.finding
    fields = {
        "Trigger": finding.trigger,
        "Impact": finding.impact,
        "Fix": finding.fix,
        "Evidence": ", ".join(map(_location, finding.evidence)),
        "Verifier": finding.reason or finding.unlocatable,
        "Judge": each.judge_said,
    }
    return [
        f"## Finding ({_finding_tags(each)}): {sanitize.line(finding.title)}",
        sanitize.code(_location(finding)),
        sanitize.code_block(finding.quote),
        *(f"**{name}:** {sanitize.line(text)}" for name, text in fields.items() if text),
    ]
