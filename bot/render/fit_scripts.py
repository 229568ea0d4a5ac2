"""Chooses the scripts that a check has room for. A script never takes the room of a finding, or of anything else."""

from bisect import bisect_left
from collections.abc import Container

from bot.core.verdict.report import Report, ReportedFinding
from bot.render.document import Section
from bot.render.fit import cut_sections
from bot.render.links import Links
from bot.render.reproduction import proving_script
from bot.render.sections import report_header, report_sections


def sections_with_fitting_scripts(report: Report, links: Links | None, closing: str = "") -> list[Section]:
    """Returns the report's sections for `fit_check`, with the scripts of as many of its first findings as fit."""
    in_threads = {finding.id for finding in report.findings if links and finding.id in links.comments}
    findings = (*report.findings, *report.other_findings)
    ids = [finding.id for finding in findings if proving_script(finding) and finding.id not in in_threads]
    if not ids:
        return report_sections(report, links)
    header = report_header(report, links)

    def sections(scripts: int) -> list[Section]:
        return report_sections(_without_scripts(report, ids[scripts:]), links)

    cut_anyway = cut_sections(header, sections(0), closing)

    def is_too_many(scripts: int) -> bool:
        return any(section not in cut_anyway for section in cut_sections(header, sections(scripts), closing))

    # Each trial writes the whole check. One that is full already is the slowest to write, so it gets only one.
    if is_too_many(1):
        return sections(0)
    return sections(bisect_left(range(1, len(ids) + 1), True, key=is_too_many))


def _without_scripts(report: Report, ids: Container[str]) -> Report:
    def strip(finding: ReportedFinding) -> ReportedFinding:
        if finding.reproduction is None or finding.id not in ids:
            return finding
        return finding.model_copy(update={"reproduction": finding.reproduction.model_copy(update={"script": None})})

    findings, others = tuple(map(strip, report.findings)), tuple(map(strip, report.other_findings))
    return report.model_copy(update={"findings": findings, "other_findings": others})
