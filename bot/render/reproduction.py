"""Presents a finding's reproduction: what its script showed, the script itself, and the totals of a report."""

from collections import Counter

from bot.core.findings.reproduction import Execution, Reproduction, ReproductionStatus, Script
from bot.core.verdict.coverage import with_full_stop
from bot.core.verdict.report import Problem, Report, ReportedFinding
from bot.render.document import Block, CodeBlock, Group, Line, Link, Name, Paragraph, Strong
from bot.render.formatting import format_count, short_sha
from bot.render.links import Links
from bot.render.sanitize import stays_exact
from bot.render.wording import UNDECIDED, findings_with_status

# `unavailable` says nothing about a finding, so it has no label. `warnings` gives its reasons.
LABELS: dict[ReproductionStatus, Strong] = {
    "reproduced": Strong("Reproduced", "good"),
    "not_reproduced": Strong("Not reproduced"),
}
# The words before a link to the report. A developer's machine does not have the server's database.
NEEDS_REPORT = "On your own machine, give `diffproof reproduce` the option `--report FILE`, with"
_LATEST_RESULTS = {
    "passed": "The script now passes on {}",
    "failed_as_predicted": "The script still fails on {}",
    "other": "The script ends in another way on {}, which proves nothing",
}


def shown(finding: ReportedFinding) -> Reproduction | None:
    """Returns a finding's reproduction, unless it has none or that is unavailable."""
    reproduction = finding.reproduction
    return reproduction if reproduction and reproduction.status in LABELS else None


def is_reproduced(finding: ReportedFinding) -> bool:
    return finding.reproduction is not None and finding.reproduction.status == "reproduced"


def proving_script(finding: ReportedFinding) -> Script | None:
    """Returns the script of a finding that is reproduced."""
    return finding.reproduction.script if finding.reproduction and is_reproduced(finding) else None


def outcome(finding: ReportedFinding, reproduction: Reproduction) -> tuple[str, ...]:
    """Returns the sentences that follow the label: what the script showed, and what follows from that."""
    if reproduction.status == "not_reproduced":
        attempts = format_count(reproduction.attempts, "attempt")
        tried = f"No script showed the fault in {attempts}." if reproduction.attempts else "The model wrote no script."
        return tried, with_full_stop(reproduction.reason), "This clears nothing: a true finding can be hard to prove."
    if reproduction.code_is_new:
        proof = "A script fails with this change. The code is new, so there was no base to run."
    else:
        proof = "A script passes before this change and fails after it."
    return proof, latest_result(finding), f"Run it again with `diffproof reproduce {finding.id}`."


def latest_result(finding: ReportedFinding) -> str:
    """Returns a sentence on how the script ended after the latest push, or "" if it has not run again."""
    reproduction = finding.reproduction
    if reproduction is None or reproduction.latest is None:
        return ""
    sentence = _LATEST_RESULTS[reproduction.latest.result].format(f"`{short_sha(reproduction.latest.commit)}`")
    stays_open = reproduction.passes_now and finding.status == "open"
    return (
        f"{sentence}, but the finding stays open until the verifier finds it fixed." if stays_open else f"{sentence}."
    )


def executions(reproduction: Reproduction) -> list[tuple[str, Execution]]:
    """Returns the script's runs that are worth showing, each with a caption."""
    sides = (("Before", None if reproduction.code_is_new else reproduction.base), ("After", reproduction.head))
    return [(f"{side} the change, on `{short_sha(run.commit)}`: {_ending(run)}", run) for side, run in sides if run]


def blocks(finding: ReportedFinding, links: Links | None) -> tuple[Block, ...]:
    """Returns the outcome and, folded away, the proof. Returns nothing for a finding with nothing to show."""
    reproduction = shown(finding)
    if reproduction is None:
        return ()
    label = LABELS[reproduction.status]
    summary = Paragraph((Strong(f"{label.text}:", label.tone), *outcome(finding, reproduction)))
    if script := proving_script(finding):
        return summary, Group(_proof(script, reproduction, links), collapsed_title="Script and output")
    if is_reproduced(finding):
        return summary, Paragraph(("The script is left out for lack of room. The full report has it.",), "small")
    return (summary,)


def brief(finding: ReportedFinding) -> Line:
    """Returns what a table's row says of an open finding's reproduction."""
    reproduction = shown(finding)
    return (Strong(f"{LABELS[reproduction.status].text}."), latest_result(finding)) if reproduction else ()


def counts(report: Report) -> list[str]:
    """Returns how many of the open findings are reproduced, and how many not. A zero is left out."""
    found = Counter(finding.reproduction.status for finding in report.findings if finding.reproduction)
    return [f"{found[status]:,} {label.text.lower()}" for status, label in LABELS.items() if found[status]]


def warnings(report: Report) -> tuple[Problem, ...]:
    """Returns the report's warnings, and one for each distinct reason why findings could not be tried."""
    findings = (*report.findings, *findings_with_status(report, *UNDECIDED))
    tried = [finding.reproduction for finding in findings if finding.reproduction]
    reasons = Counter(each.reason for each in tried if each.status == "unavailable")
    unavailable = (
        Problem(text=f"Reproduction is unavailable for {format_count(number, 'finding')}: {reason}")
        for reason, number in reasons.items()
    )
    return *report.warnings, *unavailable


def _proof(script: Script, reproduction: Reproduction, links: Links | None) -> tuple[Block, ...]:
    proof: list[Block] = [
        Paragraph(("Save this as", Name(script.path))),
        CodeBlock(script.text, script.path),
        Paragraph(("Run it in the root of the repository:",)),
        CodeBlock(script.command_line, "command.sh"),
    ]
    for caption, execution in executions(reproduction):
        proof.append(Paragraph((caption,)))
        if execution.output.strip():
            proof.append(CodeBlock(execution.output, "output.text"))
    if not stays_exact(script.text):
        proof.append(Paragraph(("Some of the script's characters are escaped here, so a copy may not work.",), "small"))
    if links and links.run_url:
        proof.append(Paragraph((NEEDS_REPORT, Link("the run's JSON", f"{links.run_url}.json")), "small"))
    return tuple(proof)


def _ending(execution: Execution) -> str:
    if execution.limit:
        ending = f"stopped at the limit on {execution.limit}"
    else:
        ending = "passed" if execution.result == "passed" else f"failed with exit code {execution.exit_code}"
    return ending if execution.output.strip() else f"{ending}, with no output"
