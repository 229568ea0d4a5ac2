"""What became of each changed file."""

from collections import Counter
from collections.abc import Iterator

from bot.core.report import FileCoverage, Report
from bot.render.document import Block, Line, Name, Paragraph, Row, Section, dotted
from bot.render.wording import count, is_unreviewed

_FEW_FILES = 20
_ORDER = {"unreviewed": 0, "excluded": 1, "reviewed": 2, "reused": 3}


def by_attention(report: Report) -> list[FileCoverage]:
    return sorted(report.files, key=lambda file: (not is_unreviewed(file), not _is_altered(file), _ORDER[file.state]))


def line_counts(file: FileCoverage) -> str:
    counts = {state: getattr(file, state) for state in _ORDER}
    return ", ".join(f"{number:,} {state}" for state, number in counts.items() if number) or file.state


def remarks(file: FileCoverage) -> Line:
    reasons = dict.fromkeys([file.reason, *(scope.reason for scope in file.scopes)])
    return dotted(
        *reasons,
        f"{count(file.redacted, 'line')} redacted" if file.redacted else None,
        f"{count(file.elided, 'line')} elided" if file.elided else None,
        ("renamed from", Name(file.old_path)) if file.status == "renamed" else None,
        "deleted" if file.status == "deleted" else None,
    )


def coverage_sections(report: Report, *, brief: bool) -> Iterator[Section]:
    files = by_attention(report)
    sent = {path for segment in report.estimate.segments for path in segment.paths} if report.estimate else set()
    missed = [file for file in files if is_unreviewed(file) and file.path not in sent]
    rest = [file for file in files if not is_unreviewed(file) or file.path in sent]
    title = "Would not be reviewed" if report.estimate else "Not reviewed"
    yield Section(f"{title} ({count(len(missed), 'file')})", tuple(map(_row, missed)), urgent=True)

    title = f"{'Coverage of the rest' if missed else 'Coverage'} ({count(len(rest), 'file')})"
    shown = [file for file in rest if _is_altered(file)] if brief and len(files) > _FEW_FILES else rest
    rows: list[Block] = [_planned_row(file) if file.path in sent else _row(file) for file in shown]
    if len(shown) < len(rest):
        rows.append(_unlisted([file for file in rest if not _is_altered(file)], sent))
    yield Section(title, tuple(rows), folded=len(rest) > _FEW_FILES)


def _is_altered(file: FileCoverage) -> bool:
    return bool(file.redacted or file.elided)


def _row(file: FileCoverage) -> Row:
    return Row(("File", "Changed lines", "Notes"), ((Name(file.path),), (line_counts(file),), remarks(file)))


def _planned_row(file: FileCoverage) -> Row:
    return Row(("File", "Changed lines", "Notes"), ((Name(file.path),), (f"{file.unreviewed:,} to send",), ()))


def _unlisted(files: list[FileCoverage], sent: set[str]) -> Block:
    states = Counter("to send" if file.path in sent else file.state for file in files)
    counts = ", ".join(f"{count(number, 'file')} {state}" for state, number in states.items())
    return Paragraph((f"{counts}. For the whole list, use `--format markdown`.",))
