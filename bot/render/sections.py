"""The content of a report, in reading order. The check, the Markdown file and the terminal all show this."""

from collections.abc import Iterator, Sequence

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
from bot.render import findings, reproduction, wording
from bot.render.coverage import coverage_sections
from bot.render.diagnostics import diagnostics_section
from bot.render.document import (
    Block,
    CodeBlock,
    Group,
    Line,
    Link,
    Name,
    Paragraph,
    Prose,
    Row,
    Section,
    Strong,
    bullet,
    join_with_dots,
)
from bot.render.formatting import format_bytes, format_count, format_money, format_time, short_sha
from bot.render.links import Links
from bot.render.setting_sources import describe_sources
from bot.render.wording import findings_with_status

_MAX_LISTED_PATHS = 4


def report_header(report: Report, links: Links | None) -> Group:
    """Returns the verdict, what to do next, and the totals."""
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
        files = format_count(len(report.files), "file")
        lines.append(join_with_dots(*_finding_counts(report), str(wording.line_totals(report)), files))
        if counts := reproduction.counts(report):
            lines.append(("Of the open findings:", *join_with_dots(*counts)))
    lines.append(_commits_and_links(report, links))
    return Group(tuple(Paragraph(line) for line in lines if line))


def report_sections(report: Report, links: Links | None, *, compact: bool = False) -> list[Section]:
    """Returns the sections that follow the header, without the empty ones.

    `compact` lists only the files that need attention in a big change, and leaves out the diagnostics.
    """
    unreviewed_files, other_files = coverage_sections(report, compact=compact)
    if report.estimate:
        sections = [
            *_open_finding_sections(report, links),
            Section("Warnings", problem_blocks(report.warnings)),
            unreviewed_files,
            other_files,
            _segments_section(report.estimate),
        ]
    else:
        sections = [
            Section("Why the review is incomplete", problem_blocks(report.problems), urgent=True),
            *_open_finding_sections(report, links),
            *_other_finding_sections(report, links),
            unreviewed_files,
            Section("Warnings", problem_blocks(reproduction.warnings(report)), urgent=True),
            _requirements_section(report, links),
            _section_with_count("Risks checked", [_risk_block(risk) for risk in report.risks], collapsed=True),
            Section("What could not be checked", tuple(map(bullet, report.limitations))),
            Section("Decisions", tuple(bullet(*decision_line(decision)) for decision in report.decisions)),
            other_files,
            Section("About this review", tuple(_about_blocks(report))),
        ]
        if not compact:
            sections.append(diagnostics_section(report.diagnostics))
    return [section for section in sections if section.blocks]


def next_step(report: Report) -> str:
    """Returns what a person should now do on the pull request, or "" if nothing is needed."""
    if report.verdict == "blocked":
        return "Push a fix, or close a finding that does not apply with `/review dismiss ID REASON`."
    if wording.is_unfinished(report) and not report.accepted:
        return "Comment `/review` to continue, or `/review accept REASON` to accept the review as it is."
    return ""


def commit_range(report: Report) -> Line:
    """Returns "From BASE to HEAD". The line is empty for a run that stopped before it had read the change."""
    if not report.head:
        return ()
    head = Name(short_sha(report.head))
    return ("From", Name(short_sha(report.base)), "to", head) if report.base else ("At", head)


def estimate_totals(report: Report, estimate: Estimate) -> str:
    """Returns one line with what a dry run would send, and the least that it would cost."""
    return " · ".join(
        (
            format_count(len(report.files), "file"),
            format_count(len(estimate.segments), "segment"),
            f"{format_bytes(estimate.request_bytes)} to send",
            f"least cost {format_money(estimate.least_cost_usd)}",
        )
    )


def problem_blocks(problems: Sequence[Problem]) -> tuple[Block, ...]:
    """Returns a bullet for each problem, with its remedy and any program's output."""
    blocks: list[Block] = []
    for problem in problems:
        remedy = (Strong("What to do:"), problem.remedy) if problem.remedy else ()
        item = bullet(problem.text, *path_list(problem.paths), *remedy)
        blocks.append(Group((item, CodeBlock(problem.output, "output.text"))) if problem.output else item)
    return tuple(blocks)


def decision_line(decision: Decision) -> Line:
    """Returns who decided what, when and why."""
    action = wording.ACTION_LABELS.get(decision.action, decision.action)
    subject = Name(decision.subject) if decision.action in ("dismiss", "withdraw", "reinstate") else ""
    if decision.action == "allow_scripts":
        subject = Name(short_sha(decision.subject))
    return join_with_dots((Name(decision.by), action, subject), format_time(decision.at), decision.reason)


def _section_with_count(
    title: str, blocks: Sequence[Block], note: str = "", *, collapsed: bool = False, urgent: bool = False
) -> Section:
    return Section(f"{title} ({len(blocks):,})", tuple(blocks), note, collapsed, urgent)


def _finding_counts(report: Report) -> list[str]:
    earlier = sum(finding.is_confirmed_earlier for finding in report.findings)
    new = len(report.findings) - earlier
    if new:
        first = format_count(new, "new finding")
    elif earlier:
        first = "No new findings"
    else:
        first = wording.no_findings(report)
    counts = {
        "still open": earlier,
        "dismissed": len(findings_with_status(report, "dismissed")),
        "waived": len(findings_with_status(report, "waived")),
        "fixed": len(findings_with_status(report, "fixed")),
        "undecided": len(findings_with_status(report, *wording.UNDECIDED)),
    }
    return [first, *(f"{number:,} {label}" for label, number in counts.items() if number)]


def _commits_and_links(report: Report, links: Links | None) -> Line:
    commits = commit_range(report)
    if not links:
        return commits
    compare_url = links.since_last_pass(report.head)
    return join_with_dots(
        commits,
        Link("Changes since the last pass", compare_url) if compare_url else None,
        Link("Full report", links.run_url) if links.run_url else None,
    )


def _open_finding_sections(report: Report, links: Links | None) -> list[Section]:
    new = [finding for finding in report.findings if not finding.is_confirmed_earlier]
    earlier = [finding for finding in report.findings if finding.is_confirmed_earlier]
    return [
        _section_with_count("New findings", _open_finding_blocks(new, report, links), urgent=True),
        _section_with_count("Still open", _open_finding_blocks(earlier, report, links), urgent=True),
    ]


def _open_finding_blocks(open_findings: list[ReportedFinding], report: Report, links: Links | None) -> list[Block]:
    """Returns a table row for each finding that has a thread, followed by the others in full."""
    rows: list[Block] = []
    descriptions: list[Block] = []
    for finding in open_findings:
        if links and finding.id in links.comments:
            rows.append(findings.open_row(finding, report, links))
        else:
            descriptions.append(findings.full_description(finding, report, links))
    return rows + descriptions


def _other_finding_sections(report: Report, links: Links | None) -> list[Section]:
    def descriptions(*statuses: str) -> list[Block]:
        return [findings.full_description(each, report, links) for each in findings_with_status(report, *statuses)]

    def rows(status: str) -> list[Block]:
        return [findings.closed_row(each, links) for each in findings_with_status(report, status)]

    undecided_note = "These are claims only. They may be wrong."
    pre_existing_note = "This change did not cause these, so they do not block."
    return [
        _section_with_count("Fixed", rows("fixed")),
        _section_with_count("Undecided", descriptions(*wording.UNDECIDED), undecided_note, urgent=True),
        _section_with_count("Pre-existing", descriptions("pre_existing"), pre_existing_note),
        _section_with_count("Waived", rows("waived"), "A lesson accepts these, so they do not block."),
        _section_with_count("Dismissed", rows("dismissed")),
    ]


def _requirements_section(report: Report, links: Links | None) -> Section:
    def locations(spans: Sequence[Span]) -> Line:
        return join_with_dots(*(findings.location(span, report, links) for span in spans))

    def row(requirement: ReportedRequirement) -> Row:
        status = wording.REQUIREMENT_LABELS[requirement.status]
        no_test = ("No test found",) if requirement.status == "met" else ()
        return Row(
            ("Status", "Requirement", "Code", "Tests"),
            (
                (Strong(status, "warn") if requirement.status == "unmet" else status,),
                (Strong(requirement.text), requirement.note),
                locations(requirement.code),
                locations(requirement.tests) or no_test,
            ),
        )

    unmet_first = sorted(report.requirements, key=lambda requirement: requirement.status != "unmet")
    return _section_with_count("Requirements", [row(each) for each in unmet_first], "These advise and never block.")


def _risk_block(risk: ReportedRisk) -> Block:
    answers = [Prose("Answer", answer) for answer in risk.answers or ("None was given.",)]
    return Group((Paragraph(join_with_dots(Strong(risk.question), path_list(risk.paths))), *answers))


def path_list(paths: Sequence[str]) -> Line:
    """Returns the first few paths, and how many more there are."""
    names = tuple(Name(path) for path in paths[:_MAX_LISTED_PATHS])
    unlisted = len(paths) - len(names)
    return (*names, f"and {unlisted:,} more") if unlisted else names


def _segments_section(estimate: Estimate) -> Section:
    rows = []
    for number, segment in enumerate(estimate.segments, 1):
        size = format_bytes(segment.request_bytes)
        cells = ((str(number),), (str(segment.scopes),), (size,), path_list(segment.paths))
        rows.append(Row(("Segment", "Scopes", "Size", "Files"), cells))
    return _section_with_count("Segments", rows)


def _about_blocks(report: Report) -> Iterator[Block]:
    diagnostics = report.diagnostics
    if diagnostics.model:
        verifier = Name(diagnostics.verifier or diagnostics.model)
        yield bullet("Reviewer", Name(diagnostics.model), "·", "verifier", verifier)
        yield bullet(wording.independence_note(diagnostics))
    if refuted := len(findings_with_status(report, "refuted")):
        yield bullet(f"The verifier refuted {format_count(refuted, 'candidate')}.")
    if report.inputs:
        yield bullet("Besides the change, the review had:", *join_with_dots(*report.inputs))
    yield from map(bullet, describe_sources(report.settings))
    yield bullet(wording.spend_text(diagnostics))
