"""Writes what `diffproof stats` prints, as text, JSON or CSV."""

import csv
import io
import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

from bot.core.outcomes.figures import OUTCOME_LABELS, SEVERITIES, Figures
from bot.core.outcomes.listing import DismissalReason, ListedAcceptance, ListedLesson, Selection
from bot.render.formatting import format_count, format_duration, format_money, format_tally, format_time
from bot.render.sanitize import escape_to_one_line

_MOST_LISTED = 10
# Where a spreadsheet would see a formula begin. In many languages it also starts a new cell after a semicolon.
_FORMULA = re.compile(r"(?:^|(?<=;))(?=[\s\"]*[-=+@\uff0d\uff1d\uff0b\uff20])")


@dataclass(frozen=True, slots=True)
class Section:
    """All that is printed of one repository, or of all together."""

    figures: Figures
    acceptances: Sequence[ListedAcceptance]
    reasons: Sequence[DismissalReason]
    lessons: Sequence[ListedLesson]


@dataclass(frozen=True, slots=True)
class Stats:
    selection: Selection
    totals: Section
    repositories: dict[str, Section]


def as_json(stats: Stats) -> str:
    document = {
        "since": _iso_time(stats.selection.since),
        "until": _iso_time(stats.selection.until),
        "totals": _numbers(stats.totals.figures),
        "repositories": [
            {"repository": name, **_numbers(section.figures), **_json_lists(section)}
            for name, section in stats.repositories.items()
        ],
    }
    return json.dumps(document, indent=2) + "\n"


def as_csv(stats: Stats) -> str:
    """Returns a row for each repository. A figure that is not known is an empty cell."""
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(["repository", *_numbers(Figures()), "accepted", "dismissal_reasons", "lessons"])
    for name, section in stats.repositories.items():
        lists = (
            [f"{each.reason} ({each.by}, #{each.number})" for each in section.acceptances],
            [f"{each.reason} ({each.findings})" for each in section.reasons],
            [f"{each.lesson.text} ({each.lesson.id}, {_uses(each)})" for each in section.lessons],
        )
        texts = [text_cell(" | ".join(entries)) for entries in lists]
        writer.writerow([text_cell(name), *_numbers(section.figures).values(), *texts])
    return output.getvalue()


def text_cell(text: str) -> str:
    """Returns text on one line, with an apostrophe before anything that a spreadsheet would take for a formula."""
    return _FORMULA.sub("'", escape_to_one_line(text))


def as_text(stats: Stats) -> str:
    selection, totals = stats.selection, stats.totals
    start = "the first run" if selection.since is None else format_time(selection.since)
    end = "now" if selection.until is None else format_time(selection.until)
    subject = selection.repository or selection.owner or "All repositories"
    blocks = [[f"{subject}, from {start} until {end}"]]
    if stats.repositories:
        blocks.append(_table(_summary(totals.figures)))
    else:
        blocks.append(["No pull request was reviewed. Runs of the command line are not counted."])
    if len(stats.repositories) > 1:
        blocks.append(_table(_by_repository(stats.repositories)))
    accepted = [
        [format_time(each.at), f"{each.repository}#{each.number}", each.by, each.reason] for each in totals.acceptances
    ]
    reasons = [[f"{each.findings:,}", each.reason] for each in totals.reasons]
    lessons = [[each.repository, each.lesson.id, _uses(each), each.lesson.text] for each in totals.lessons]
    for heading, rows in (("Acceptances", accepted), ("Dismissal reasons", reasons), ("Lessons", lessons)):
        if rows:
            more = [f"… and {len(rows) - _MOST_LISTED:,} more in `--format json`"] if rows[_MOST_LISTED:] else []
            blocks.append([heading, *(f"  {line}" for line in (*_table(rows[:_MOST_LISTED]), *more))])
    return "\n\n".join("\n".join(map(escape_to_one_line, lines)) for lines in blocks) + "\n"


def _numbers(figures: Figures) -> dict[str, float | None]:
    """Returns the figures under the names that JSON and CSV give them."""
    numbers: dict[str, float | None] = {
        "pull_requests": figures.pull_requests,
        "reviews": figures.reviews,
        "findings": figures.findings,
        "reproduced": figures.reproduced,
        "not_reproduced": figures.not_reproduced,
        **{str(severity): figures.severities[severity] for severity in SEVERITIES},
        **{str(outcome): figures.outcomes[outcome] for outcome in OUTCOME_LABELS},
        "blocks": figures.blocks,
        "blocks_ended": figures.blocks_ended,
        "blocks_fixed": figures.blocks_fixed,
        "share_of_blocks_fixed": figures.share_of_blocks_fixed,
        "acceptances": figures.acceptances,
        "median_seconds_to_verdict": figures.median_seconds,
        "p90_seconds_to_verdict": figures.p90_seconds,
        "spend_usd": figures.spend_usd,
        "reserved_usd": figures.reserved_usd,
        "unpriced_calls": figures.unpriced_calls,
        "reused_lines": figures.reused_lines,
        "saved_usd": figures.saved_usd,
        "usd_per_fixed": figures.usd_per_fixed,
    }
    return {name: None if value is None else round(value, 6) for name, value in numbers.items()}


def _json_lists(section: Section) -> dict[str, object]:
    return {
        "accepted": [
            {"pull": each.number, "at": _iso_time(each.at), "by": each.by, "reason": each.reason}
            for each in section.acceptances
        ],
        "dismissal_reasons": [asdict(each) for each in section.reasons],
        "lessons": [
            each.lesson.model_dump(include={"id", "text", "paths", "by"})
            | {"waived": each.waived, "asked_for": each.asked_for}
            for each in section.lessons
        ],
    }


def _summary(figures: Figures) -> list[list[str]]:
    severities = format_tally({name: figures.severities[name] for name in SEVERITIES})
    blocks = f"{figures.blocks:,}"
    if figures.share_of_blocks_fixed is not None:
        share = f"{figures.share_of_blocks_fixed:.0%}"
        blocks += f"; {figures.blocks_ended:,} ended, {figures.blocks_fixed:,} of them in a fix ({share})"
    waits = f"median {format_duration(figures.median_seconds)}, 90% within {format_duration(figures.p90_seconds)}"
    spend = _spend(figures)
    if figures.unpriced_calls:
        spend += f"; {format_count(figures.unpriced_calls, 'call')} with no known price"
    if figures.reserved_usd:
        spend += f"; up to {format_money(figures.reserved_usd)} more for calls whose cost was never reported"
    saved = f"{'about ' if figures.saved_usd else ''}{format_money(figures.saved_usd)}"
    tried = ["Reproduced", f"{figures.reproduced:,}; {figures.not_reproduced:,} not reproduced"]
    return [
        ["Pull requests reviewed", f"{figures.pull_requests:,}, in {format_count(figures.reviews, 'review')}"],
        ["Findings", f"{figures.findings:,} ({severities})"],
        *(
            [f"  {label}", f"{figures.outcomes[outcome]:,}"]
            for outcome, label in OUTCOME_LABELS.items()
            if outcome != "unknown" or figures.outcomes[outcome]
        ),
        *([tried] if figures.reproduced or figures.not_reproduced else []),
        ["Blocks", blocks],
        ["Acceptances", f"{figures.acceptances:,}"],
        ["Time to a verdict", waits if figures.reviews else "-"],
        ["Spend", spend],
        ["Saved by reuse", f"{saved}, for {format_count(figures.reused_lines, 'line')}"],
        ["Cost for each fixed finding", format_money(figures.usd_per_fixed) if figures.outcomes["fixed"] else "-"],
    ]


def _by_repository(sections: dict[str, Section]) -> list[list[str]]:
    rows = [["REPOSITORY", "PULL REQUESTS", "FINDINGS", "FIXED", "DISMISSED", "OPEN AT THE MERGE", "SPEND"]]
    for name, section in sections.items():
        figures, outcomes = section.figures, section.figures.outcomes
        ends = (outcomes["fixed"], outcomes["dismissed"], outcomes["open_at_merge"])
        counts = (f"{count:,}" for count in (figures.pull_requests, figures.findings, *ends))
        rows.append([name, *counts, _spend(figures)])
    return rows


def _spend(figures: Figures) -> str:
    return f"{'at least ' if figures.unpriced_calls and figures.spend_usd else ''}{format_money(figures.spend_usd)}"


def _uses(listed: ListedLesson) -> str:
    return format_count(listed.waived + listed.asked_for, "use")


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]


def _iso_time(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
