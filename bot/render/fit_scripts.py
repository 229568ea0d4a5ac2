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
    ids = [finding.id for finding in (*report.findings, *report.other_findings) if proving_script(finding)]
    if not ids:
        return report_sections(report, links)
    header = report_header(report, links)

    def sections(scripts: int) -> list[Section]:
        return report_sections(_without_scripts(report, ids[scripts:]), links)

    cut_anyway = cut_sections(header, sections(0), closing)

    def is_too_many(scripts: int) -> bool:
        return any(section not in cut_anyway for section in cut_sections(header, sections(scripts), closing))

    return sections(bisect_left(range(1, len(ids) + 1), True, key=is_too_many))


def _without_scripts(report: Report, ids: Container[str]) -> Report:
    def strip(finding: ReportedFinding) -> ReportedFinding:
        if finding.reproduction is None or finding.id not in ids:
            return finding
        return finding.model_copy(update={"reproduction": finding.reproduction.model_copy(update={"script": None})})

    findings, others = tuple(map(strip, report.findings)), tuple(map(strip, report.other_findings))
    return report.model_copy(update={"findings": findings, "other_findings": others})
