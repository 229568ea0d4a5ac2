"""The figures as text, and a page for each case."""

from collections import Counter
from collections.abc import Iterator

from bot.core.findings.finding import Span
from bot.core.verdict.report import Report
from bot.evaluation.cases import Lines
from bot.evaluation.intervals import Mean, Share
from bot.evaluation.scoring import Evaluation, Result, ScoredBug, ScoredFinding
from bot.render import sanitize


def evaluation_text(evaluation: Evaluation) -> str:
    states = ", ".join(f"{n} {state}" for state, n in Counter(case.state for case in evaluation.cases).items())
    efforts = "/".join(sorted({case.effort for case in evaluation.cases if case.effort})) or "none"
    how = "Dry run: nothing was sent." if evaluation.dry_run else f"Model {evaluation.model}, effort {efforts}."
    rows = _rows(evaluation)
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
    return "\n".join(map(sanitize.visible_line, [*lines, f"A page for each case is in {evaluation.folder}"]))


def _rows(evaluation: Evaluation) -> list[tuple[str, str]]:
    figures = evaluation.figures
    evidence = ("Evidence in the first request", _share(figures.evidence_in_first_request))
    if evaluation.dry_run:
        return [evidence, ("Bytes of the first requests", _mean(figures.request_bytes, ",.0f"))]
    matched = [
        ("Bugs found, confirmed", _share(figures.bugs_found)),
        ("Bugs proposed, not confirmed", _share(figures.bugs_proposed_but_not_confirmed)),
        ("Findings that match no label", _share(figures.findings_matching_no_label)),
        ("Inline findings that match no label", _share(figures.inline_findings_matching_no_label)),
    ]
    return [
        *(matched if evaluation.judge else []),
        ("Clean changes with a finding", _share(figures.clean_changes_with_findings)),
        ("Findings on clean changes", _mean(figures.findings_on_clean_changes, ".2f")),
        evidence,
        ("Model calls", _mean(figures.model_calls, ".1f")),
        ("Bytes sent", _mean(figures.request_bytes, ",.0f")),
        ("US$", _mean(figures.cost_usd, ".3f") if figures.cost_usd else "unknown"),
    ]


def _share(share: Share | None) -> str:
    if share is None:
        return "nothing to count"
    return f"{share.count} of {share.of}, {share.value:.0%} [{share.low:.0%} to {share.high:.0%}]"


def _mean(mean: Mean | None, form: str) -> str:
    if mean is None:
        return "nothing to count"
    total = f"{mean.total:,.0f}" if mean.total.is_integer() else f"{mean.total:{form}}"
    return f"{total} in all, {mean.value:{form}} a case [{mean.low:{form}} to {mean.high:{form}}]"


def _case_lines(case: Result, evaluation: Evaluation) -> Iterator[str]:
    held = [held for bug in case.bugs if bug.label.cross_file for held in bug.held]
    evidence = f", evidence {sum(held)} of {len(held)}" if held else ""
    size = f", {case.cost.request_bytes:,} bytes" if case.cost else ""
    yield f"{case.id}: {case.state}{evidence}{size}"
    yield from (f"  {problem}" for problem in case.problems)
    if not evaluation.dry_run:
        for bug in case.bugs:
            summary = "" if bug.found else f": {bug.label.summary}"
            yield f"  {bug.id} {_fate(bug, bool(evaluation.judge))}, {_place(bug.label)}{summary}"
        for each in case.findings:
            yield f"  finding ({_standing(each)}), {_place(each.finding)}: {each.finding.title}"


def _fate(bug: ScoredBug, judged: bool) -> str:
    if not judged:
        return "label"
    if bug.found:
        return "found"
    return f"MISSED (proposed, then {' and '.join(map(_status, bug.proposed))})" if bug.proposed else "MISSED"


def _standing(each: ScoredFinding) -> str:
    match = f"is {' and '.join(each.same_as)}" if each.same_as else "" if each.same_as is None else "no label"
    words = (_status(each.finding.status), each.finding.severity, "inline" if each.inline else "", match)
    return ", ".join(filter(None, words))


def _status(status: str) -> str:
    return "confirmed" if status == "open" else status.replace("_", "-")


def _place(lines: Lines | Span) -> str:
    return f"{lines.path}:{lines.start}-{lines.end}{' (old)' if lines.side == 'old' else ''}"


def case_page(case: Result, report: Report, judged: bool) -> str:
    """Markdown: every label with its fate, and every finding with what the verifier and the judge said."""
    parts = [f"# {sanitize.code(case.id)}: {case.state}", *map(sanitize.line, case.problems)]
    for bug in case.bugs:
        parts += [
            f"## {bug.id} {_fate(bug, judged)}, {sanitize.code(_place(bug.label))}",
            sanitize.prose(bug.label.summary),
        ]
        spans = zip(bug.label.evidence, bug.held, strict=True)
        parts += [f"- {sanitize.code(_place(s))} is {'' if held else 'NOT '}in the first request" for s, held in spans]
    for each in case.findings:
        parts += _finding_parts(each)
    if report.limitations:
        parts += ["## What the reviewer could not check", *(f"- {sanitize.line(text)}" for text in report.limitations)]
    return "\n\n".join(parts) + "\n"


def _finding_parts(each: ScoredFinding) -> list[str]:
    finding = each.finding
    said = {
        "Trigger": finding.trigger,
        "Impact": finding.impact,
        "Fix": finding.fix,
        "Evidence": ", ".join(map(_place, finding.evidence)),
        "Verifier": finding.reason or finding.unlocatable,
        "Judge": each.judge_said,
    }
    return [
        f"## Finding ({_standing(each)}): {sanitize.line(finding.title)}",
        sanitize.code(_place(finding)),
        sanitize.fenced(finding.quote),
        *(f"**{name}:** {sanitize.line(text)}" for name, text in said.items() if text),
    ]
