"""Writes findings as the verifier is shown them, and makes the key under which a verdict is stored."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from bot.core.diff.change import Edit
from bot.core.diff.scope import Scope
from bot.core.diff.text import Excerpt
from bot.core.findings.finding import Finding, Span
from bot.core.findings.tracker import TrackedFinding
from bot.core.ledger.facts import VerdictGiven
from bot.core.markup import escape_tags, show_diff, truncate
from bot.core.model import Json, Model
from bot.core.value import digest, sent_size
from bot.review.change_source import ChangeSource
from bot.review.listing import Row, rows_of_excerpt, rows_of_scope, show_rows
from bot.review.prompt_blocks import rules_for, size_of_blocks
from bot.review.prompting import in_language, prompt
from bot.review.records import list_field
from bot.review.scope_index import ScopeIndex

MAX_CANDIDATE_BYTES = 16_000
# Kept for the tag around a candidate, and its notice.
CANDIDATE_FRAME_BYTES = 300
_ENCLOSING_LINES = 120
_LINES_ENCLOSING_EVIDENCE = 60
_LINES_AROUND_EVIDENCE = 3
# For the definitions that a finding's lines use, and their callers.
_RELATED_BYTES = 2500
_SHOWN_ABOVE = "[Source that an earlier candidate shows is not repeated.]"


@dataclass(frozen=True, slots=True)
class Candidate:
    """A finding that is waiting for a verdict."""

    tracked: TrackedFinding
    # See `verdict_key`.
    key: str
    # As markup.
    claim: str
    # The source that it needs: its diff, and the excerpts.
    rows: Sequence[Row]
    # What was chosen besides its diff.
    excerpts: Sequence[Excerpt]
    # The verdict that it had before this run, which is no longer valid.
    previous_verdict: VerdictGiven | None = None

    @property
    def finding(self) -> Finding:
        return self.tracked.finding

    @property
    def body(self) -> str:
        """The claim and all its source, as it is shown by itself."""
        return "\n".join([self.claim, *show_rows(self.rows)])

    @property
    def may_be_fixed(self) -> bool:
        """Whether it was confirmed on an earlier version, so that `fixed` is a possible verdict."""
        was_fixed = self.previous_verdict is not None and self.previous_verdict.verdict == "fixed"
        return self.tracked.is_confirmed_earlier or was_fixed


@dataclass(frozen=True, slots=True)
class Batch:
    """Candidates as one request shows them. Each dict is keyed by item."""

    bodies: Mapping[str, str]
    # The item whose body has a line.
    shown_in: Mapping[Row, str]

    def items_showing(self, rows: Iterable[Row]) -> set[str]:
        return {self.shown_in[row] for row in rows if row in self.shown_in}


class AwaitedSource:
    """Holds back a verdict until every candidate that shows some of its source is known to have arrived."""

    def __init__(self) -> None:
        self._showing: dict[str, set[str]] = {}

    def expect(self, item: str, batch: Batch, rows: Iterable[Row]) -> None:
        self._showing[item] = batch.items_showing(rows)

    def complete_items(self, items: Sequence[str], record: Json) -> set[str]:
        """Returns the items that have all their source. A record has only the verdicts that `receipts.py` accepts."""
        arrived = {entry["id"] for entry in list_field(record, "verdicts")}
        for item in items:
            self._showing[item] -= arrived
        return {item for item in items if not self._showing[item]}


async def build_candidate(
    source: ChangeSource, scopes: ScopeIndex, model: Model, tracked: TrackedFinding, max_bytes: int
) -> Candidate:
    """Writes a finding's claim, and chooses as much of its diff and source as fits with that in `max_bytes`."""
    finding = tracked.finding
    claim = truncate(escape_tags(_describe(finding)), max_bytes // 2)
    free_bytes = max_bytes - sent_size(claim) - CANDIDATE_FRAME_BYTES
    diff: list[Row] = []
    for scope in scopes.shown_with(finding):
        # What rows cannot show stays with the claim: a note, or lines that are not whole lines of the file.
        remark = escape_tags(f"[{scope.note}]") if scope.note else ""
        block = remark if scope.wants_context else show_diff(scope, "the change")
        more = diff_rows(source, scope)
        if size_of_blocks([block, *show_rows([*diff, *more])]) <= free_bytes:
            diff += more
            if block:
                claim, free_bytes = f"{claim}\n{block}", free_bytes - size_of_blocks([block])

    rows, excerpts = diff, []
    for excerpt in await _excerpts_for(source, scopes, finding):
        merged = list(dict.fromkeys([*rows, *rows_of_excerpt(excerpt, _edits_of(source, excerpt.path))]))
        if size_of_blocks(show_rows(merged)) <= free_bytes:
            rows = merged
            excerpts.append(excerpt)
    if finding.has_lines and not _shows_quote(rows, finding):
        quote = escape_tags(f"Those lines are:\n{finding.quote}")
        claim = f"{claim}\n{truncate(quote, max(free_bytes - size_of_blocks(show_rows(rows)), 0))}"
    return Candidate(tracked, verdict_key(source, scopes, model, finding), claim, rows, excerpts)


def show_together(candidates: Mapping[str, Candidate]) -> Batch:
    """Writes the candidates of one request, each line in the first that needs it.

    Only the lines that a claim is about come again, so that the first candidate at each place has them beside it.
    So does each earlier finding, whose lines may have changed since its claim was written.
    """
    bodies: dict[str, str] = {}
    shown_in: dict[Row, str] = {}
    # A long line is clipped where it is only context, so another candidate may need more of it.
    shown_length: dict[Row, int] = {}
    claimed: set[Row] = set()
    for item, candidate in candidates.items():
        own = set(_own_rows(candidate.rows, candidate.finding))
        if not candidate.may_be_fixed:
            own -= claimed
        rows = [row for row in candidate.rows if len(row.text) > shown_length.get(row, -1) or row in own]
        notice = [_SHOWN_ABOVE] if len(rows) < len(candidate.rows) else []
        bodies[item] = "\n".join([candidate.claim, *notice, *show_rows(rows)])
        claimed |= own
        for row in rows:
            if len(row.text) > shown_length.get(row, -1):
                shown_in[row], shown_length[row] = item, len(row.text)
    return Batch(bodies, shown_in)


def diff_rows(source: ChangeSource, scope: Scope) -> list[Row]:
    """Returns a scope's rows. It has none if its lines are not whole lines of its file."""
    return rows_of_scope(scope, _edits_of(source, scope.path)) if scope.wants_context else []


def verdict_key(source: ChangeSource, scopes: ScopeIndex, model: Model, finding: Finding) -> str:
    """Hashes the claim, the verifier and its rules. No line number plays a part."""
    if not finding.has_lines:
        deciding_scopes = scopes.nearest_to(finding)
    elif finding.side == "old":
        # A deleted line is the same in every version; what changes is the code that replaced it.
        deciding_scopes = scopes.nearest_to(finding)[:1]
    else:
        deciding_scopes = []
    # The cause of a finding outside the scopes may be in any changed file, so it may go when one of them does.
    deciding_paths = [] if scopes.containing(finding) else sorted(source.changes)
    return digest(
        model.fingerprint,
        in_language(prompt("verify"), source.rules.config),
        [rule.text for rule in rules_for(source.rules, [finding.path])],
        finding.model_dump(include={"id", "path", "side", "quote", "severity", "title", "trigger", "impact"}),
        [span.quote for span in finding.evidence],
        source.touches(finding),
        [scope.key for scope in deciding_scopes],
        deciding_paths,
    )


def _describe(finding: Finding) -> str:
    lines = [
        f"Severity: {finding.severity}",
        f"Title: {finding.title}",
        f"Trigger: {finding.trigger}",
        f"Impact: {finding.impact}",
        f"Proposed fix: {finding.fix}",
    ]
    if finding.has_lines:
        lines.append(f"At {finding.side} lines {finding.start}-{finding.end}.")
    else:
        lines.append("At the file.")
    if finding.place_of:
        lines.append("The fault was reported in several places. Judge this one.")
    if finding.has_changed_lines:
        lines.append(f"Those lines have been rewritten or removed. They were:\n{finding.first_quote}")
    return "\n".join(lines)


def _edits_of(source: ChangeSource, path: str) -> Sequence[Edit]:
    return source.changes[path].edits if path in source.changes else ()


def _own_rows(rows: Iterable[Row], finding: Finding) -> list[Row]:
    """Returns the rows that have the finding's line numbers, on its side."""
    return [
        row
        for row in rows
        if (row.path, row.side if row.is_kept else "old") == (finding.path, finding.side)
        and finding.start <= row.number <= finding.end
    ]


def _shows_quote(rows: Iterable[Row], finding: Finding) -> bool:
    return [row.text for row in sorted(_own_rows(rows, finding))] == finding.quote.split("\n")


async def _excerpts_for(source: ChangeSource, scopes: ScopeIndex, finding: Finding) -> list[Excerpt]:
    """Returns the source that a verdict is likely to need, the most needed first.

    That is the finding's lines and its evidence, the definitions around those, what the change deleted from those
    definitions, and the code that is related to the finding's lines.
    """
    spans: list[tuple[Span, int]] = [(finding, _ENCLOSING_LINES)] if finding.has_lines else []
    spans += [(span, _LINES_ENCLOSING_EVIDENCE) for span in finding.evidence]
    cited, enclosing = [], []
    for span, max_lines in spans:
        text = await source.text(span.path, span.side)
        if text and text.is_notebook:
            # The lines around may be outputs. The finding's scope shows its cell.
            cited.append(Excerpt(span.path, span.side, span.start, text.between(span.start, span.end)))
        elif text:
            start = max(span.start - _LINES_AROUND_EVIDENCE, 1)
            cited.append(Excerpt(span.path, span.side, start, text.between(start, span.end + _LINES_AROUND_EVIDENCE)))
            enclosing += await _enclosing(source, span, max_lines)
    deleted = [lines for excerpt in enclosing for lines in await _deleted_from(source, excerpt)]
    return [*cited, *enclosing, *deleted, *await _related(source, scopes, finding)]


async def _enclosing(source: ChangeSource, span: Span, max_lines: int) -> list[Excerpt]:
    """Returns the definition around a span as it is now. For deleted lines, that is the one they were deleted from."""
    start, end = span.start, span.end
    if span.side == "old":
        edits = _edits_of(source, span.path)
        gaps = [edit.new.start for edit in edits if edit.old.start <= span.end and span.start < edit.old.stop]
        if not gaps:
            return []
        start = end = gaps[0]
    excerpt = await source.symbols.enclosing(span.path, "new", start, end, max_lines)
    return [excerpt] if excerpt and await source.text(span.path, "new") else []


async def _deleted_from(source: ChangeSource, excerpt: Excerpt) -> list[Excerpt]:
    """Returns the lines that the change deleted from between an excerpt's lines."""
    edits = _edits_of(source, excerpt.path)
    deleted = [edit.old for edit in edits if edit.old and excerpt.start <= edit.new.start <= excerpt.end]
    text = await source.text(excerpt.path, "old") if deleted else None
    if text is None:
        return []
    return [Excerpt(excerpt.path, "old", lines.start, text.between(lines[0], lines[-1])) for lines in deleted]


async def _related(source: ChangeSource, scopes: ScopeIndex, finding: Finding) -> list[Excerpt]:
    """Returns the context that a review of just the finding's lines would get."""
    narrowed = []
    for scope in scopes.containing(finding)[:1]:
        hunk = tuple(
            line
            for hunk in scope.hunks
            for line in hunk
            if finding.start <= ((line.new if finding.side == "new" else line.old) or -1) <= finding.end
        )
        if hunk and scope.wants_context:
            narrowed.append(replace(scope, hunks=(hunk,)))
    if not narrowed:
        return []
    return (await source.symbols.context_for(narrowed, 2 * _RELATED_BYTES)).excerpts
