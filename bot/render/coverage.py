"""What became of each changed file."""

from collections import Counter

from bot.core.verdict.report import FileCoverage, Report
from bot.render.document import Block, Line, Name, Paragraph, Row, Section, dotted
from bot.render.wording import count, is_unreviewed

_FEW_FILES = 20
_ORDER = {"unreviewed": 0, "excluded": 1, "reviewed": 2, "reused": 3}
_ESCAPED = "shown with escapes (bytes that are not UTF-8, or invisible characters)"
_POINTERS = {
    "submodule": "only the submodule's pointer was seen, not its content",
    "lfs": "only the Git LFS pointer was seen, not its content",
}


def by_attention(report: Report) -> list[FileCoverage]:
    return sorted(report.files, key=lambda file: (not is_unreviewed(file), not _is_altered(file), _ORDER[file.state]))


def to_send(report: Report) -> set[str]:
    """The files that a dry run would send. It counts their lines as unreviewed."""
    return {path for segment in report.estimate.segments for path in segment.paths} if report.estimate else set()


def line_counts(file: FileCoverage, planned: bool) -> str:
    """`planned`: its unreviewed lines are still to be sent."""
    names = {state: "to send" if planned and state == "unreviewed" else state for state in _ORDER}
    counts = (f"{number:,} {name}" for state, name in names.items() if (number := getattr(file, state)))
    return ", ".join(counts) or names[file.state]


def remarks(file: FileCoverage, planned: bool) -> Line:
    return dotted(
        None if planned else file.reason,
        f"{count(file.redacted, 'line')} redacted" if file.redacted else None,
        f"{count(file.elided, 'line')} elided" if file.elided else None,
        f"{count(file.escaped, 'line')} {_ESCAPED}" if file.escaped else None,
        f"read as {file.encoding}" if file.encoding else None,
        _POINTERS[file.pointer] if file.pointer else None,
        ("renamed from", Name(file.old_path)) if file.status == "renamed" else None,
        "deleted" if file.status == "deleted" else None,
    )


def coverage_sections(report: Report, *, brief: bool) -> tuple[Section, Section]:
    """The files that were not reviewed, and the rest."""
    files, sent = by_attention(report), to_send(report)
    missed = [file for file in files if is_unreviewed(file) and file.path not in sent]
    rest = [file for file in files if not is_unreviewed(file) or file.path in sent]
    shorten = brief and len(files) > _FEW_FILES
    rows: list[Block] = [_row(file, file.path in sent) for file in rest if not shorten or _is_altered(file)]
    if len(rows) < len(rest):
        rows.append(_unlisted([file for file in rest if not _is_altered(file)], sent))
    missed_title = "Would not be reviewed" if report.estimate else "Not reviewed"
    rest_title = "Files" if report.estimate else "Coverage of the rest" if missed else "Coverage"
    return (
        Section(f"{missed_title} ({len(missed):,})", tuple(_row(file, False) for file in missed), urgent=True),
        Section(f"{rest_title} ({len(rest):,})", tuple(rows), folded=len(rest) > _FEW_FILES),
    )


def _is_altered(file: FileCoverage) -> bool:
    return bool(file.redacted or file.elided or file.escaped or file.pointer)


def _row(file: FileCoverage, planned: bool) -> Row:
    cells = ((Name(file.path),), (line_counts(file, planned),), remarks(file, planned))
    return Row(("File", "Changed lines", "Notes"), cells)


def _unlisted(files: list[FileCoverage], sent: set[str]) -> Block:
    states = Counter("to send" if file.path in sent else file.state for file in files)
    counts = ", ".join(f"{count(number, 'file')} {state}" for state, number in states.items())
    return Paragraph((f"{counts}. For the whole list, use `--format markdown`.",))
