"""The content of a report, in reading order. The check, the Markdown file and the terminal all show this."""

from collections.abc import Iterable, Iterator, Sequence

from bot.core.findings.finding import Span
from bot.core.verdict.report import (
    Decision,
    Estimate,
    Problem,
    Report,
    ReportedFinding,
    ReportedRequirement,
    ReportedRisk,
)
from bot.render import findings, wording
from bot.render.coverage import coverage_sections
from bot.render.diagnostics import diagnostics_section
from bot.render.document import Block, Group, Line, Link, Name, Paragraph, Prose, Row, Section, Strong, bullet, dotted
from bot.render.links import Links
from bot.render.wording import count, with_status

_PATHS_NAMED = 4


def head(report: Report, links: Links | None) -> Group:
    """The verdict, what to do next, and the totals."""
    headline = wording.headline(report)
    lines: list[Line] = [(Strong(f"{headline.word}.", headline.tone), headline.sentence)]
    if report.estimate:
        lines.append((estimate_totals(report, report.estimate),))
    else:
        if report.advisory:
            lines.append(("Advisory mode: this verdict does not hold up the merge.",))
        if report.accepted:
            lines.append(decision_line(report.accepted))
        if links and (step := next_step(report)):
            lines.append((step,))
        lines.append(dotted(*_finding_counts(report), str(wording.totals(report)), count(len(report.files), "file")))
    lines.append(_commits(report, links))
    return Group(tuple(Paragraph(line) for line in lines if line))


def sections(report: Report, links: Links | None, *, brief: bool = False) -> list[Section]:
    """`brief` lists only the files that need attention in a big change, and leaves out the diagnostics."""
    missed, covered = coverage_sections(report, brief=brief)
    if report.estimate:
        found = [
            *_open_findings(report, links),
            Section("Warnings", problem_blocks(report.warnings)),
            missed,
            covered,
            _segments(report.estimate),
        ]
    else:
        found = [
            Section("Why the review is incomplete", problem_blocks(report.problems), urgent=True),
            *_open_findings(report, links),
            *_other_findings(report, links),
            missed,
            Section("Warnings", problem_blocks(report.warnings), urgent=True),
            _requirements(report, links),
            _counted("Risks checked", map(_risk, report.risks), folded=True),
            Section("What could not be checked", tuple(map(bullet, report.limitations))),
            Section("Decisions", tuple(bullet(*decision_line(decision)) for decision in report.decisions)),
            covered,
            Section("About this review", tuple(_about(report))),
            *([] if brief else [diagnostics_section(report.diagnostics)]),
        ]
    return [section for section in found if section.blocks]


def next_step(report: Report) -> str:
    """What to do on the pull request."""
    if report.verdict == "blocked":
        return "Push a fix, or close a finding that does not apply with `/review dismiss ID REASON`."
    if wording.is_unfinished(report) and not report.accepted:
        return "Comment `/review` to continue, or `/review accept REASON` to accept the review as it is."
    return ""


def commit_range(report: Report) -> Line:
    """Empty for a run that stopped before it had read the change."""
    if not report.head:
        return ()
    head = Name(wording.short(report.head))
    return ("From", Name(wording.short(report.base)), "to", head) if report.base else ("At", head)


def estimate_totals(report: Report, estimate: Estimate) -> str:
    return " · ".join(
        (
            count(len(report.files), "file"),
            count(len(estimate.segments), "segment"),
            f"{wording.data(estimate.request_bytes)} to send",
            f"least cost {wording.money(estimate.least_cost_usd)}",
        )
    )


def problem_blocks(problems: Sequence[Problem]) -> tuple[Block, ...]:
    return tuple(bullet(problem.text, *_remedy(problem)) for problem in problems)


def decision_line(decision: Decision) -> Line:
    action = wording.ACTIONS.get(decision.action, decision.action)
    subject = Name(decision.subject) if decision.action in ("dismiss", "withdraw", "reinstate") else ""
    return dotted((Name(decision.by), action, subject), wording.moment(decision.at), decision.reason)


def _remedy(problem: Problem) -> Line:
    return (Strong("What to do:"), problem.remedy) if problem.remedy else ()


def _counted(
    title: str, blocks: Iterable[Block], note: str = "", *, folded: bool = False, urgent: bool = False
) -> Section:
    rows = tuple(blocks)
    return Section(f"{title} ({len(rows):,})", rows, note, folded, urgent)


def _finding_counts(report: Report) -> list[str]:
    earlier = sum(finding.earlier for finding in report.findings)
    new = len(report.findings) - earlier
    counts = {
        "still open": earlier,
        "fixed": len(with_status(report, "fixed")),
        "undecided": len(with_status(report, *wording.UNDECIDED)),
    }
    first = count(new, "new finding") if new else "No new findings" if earlier else "No findings"
    return [first, *(f"{number:,} {name}" for name, number in counts.items() if number)]


def _commits(report: Report, links: Links | None) -> Line:
    commits = commit_range(report)
    if not links:
        return commits
    since = links.since_last_pass(report.head)
    return dotted(
        commits,
        since and Link("Changes since the last pass", since),
        links.run_url and Link("Full report", links.run_url),
    )


def _open_findings(report: Report, links: Links | None) -> Iterator[Section]:
    def told(group: list[ReportedFinding]) -> Iterator[Block]:
        threads = links.comments if links else {}
        if links:
            yield from (findings.open_row(finding, report, links) for finding in group if finding.id in threads)
        yield from (findings.in_full(finding, report, links) for finding in group if finding.id not in threads)

    yield _counted("New findings", told([each for each in report.findings if not each.earlier]), urgent=True)
    yield _counted("Still open", told([each for each in report.findings if each.earlier]), urgent=True)


def _other_findings(report: Report, links: Links | None) -> Iterator[Section]:
    def full(*statuses: str) -> Iterator[Block]:
        return (findings.in_full(finding, report, links) for finding in with_status(report, *statuses))

    def rows(status: str) -> Iterator[Block]:
        return (findings.closed_row(finding, links) for finding in with_status(report, status))

    yield _counted("Fixed", rows("fixed"))
    yield _counted("Undecided", full(*wording.UNDECIDED), "These are claims only. They may be wrong.", urgent=True)
    yield _counted("Pre-existing", full("pre_existing"), "This change did not cause these, so they do not block.")
    yield _counted("Dismissed", rows("dismissed"))


def _requirements(report: Report, links: Links | None) -> Section:
    def places(spans: Sequence[Span]) -> Line:
        return dotted(*(findings.place(span, report, links) for span in spans))

    def row(requirement: ReportedRequirement) -> Row:
        status = wording.REQUIREMENT_STATUSES[requirement.status]
        no_test = ("No test found",) if requirement.status == "met" else ()
        return Row(
            ("Status", "Requirement", "Code", "Tests"),
            (
                (Strong(status, "warn") if requirement.status == "unmet" else status,),
                (Strong(requirement.text), requirement.note),
                places(requirement.code),
                places(requirement.tests) or no_test,
            ),
        )

    unmet_first = sorted(report.requirements, key=lambda requirement: requirement.status != "unmet")
    return _counted("Requirements", map(row, unmet_first), "These advise and never block.")


def _risk(risk: ReportedRisk) -> Block:
    answers = [Prose("Answer", answer) for answer in risk.answers or ("None was given.",)]
    return Group((Paragraph(dotted(Strong(risk.question), _paths(risk.paths))), *answers))


def _paths(paths: Sequence[str]) -> Line:
    more = len(paths) - _PATHS_NAMED
    return (*map(Name, paths[:_PATHS_NAMED]), *([f"and {more:,} more"] if more > 0 else []))


def _segments(estimate: Estimate) -> Section:
    columns = ("Segment", "Scopes", "Size", "Files")
    rows = (
        Row(columns, ((str(number),), (str(each.scopes),), (wording.data(each.request_bytes),), _paths(each.paths)))
        for number, each in enumerate(estimate.segments, 1)
    )
    return _counted("Segments", rows)


def _about(report: Report) -> Iterator[Block]:
    diagnostics = report.diagnostics
    if diagnostics.model:
        verifier = Name(diagnostics.verifier or diagnostics.model)
        yield bullet("Reviewer", Name(diagnostics.model), "·", "verifier", verifier)
        yield bullet(wording.independence(diagnostics))
    if refuted := len(with_status(report, "refuted")):
        yield bullet(f"The verifier refuted {count(refuted, 'candidate')}.")
    if report.inputs:
        yield bullet("Besides the change, the review had:", *dotted(*report.inputs))
    yield bullet(wording.spend(diagnostics))
